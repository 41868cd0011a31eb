package bench

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"slices"
	"time"

	"crawlvet/cmd/crawlvet-bench/lab"
	"crawlvet/cmd/crawlvet-bench/peers"
	"crawlvet/daemon/daemontest"
	"crawlvet/rules/accesslog/logtest"
)

// The tools, as the tables name them.
const (
	crawlvet = "crawlvet"
	fail2ban = "fail2ban"
	crowdSec = "CrowdSec"
	tailGrep = "tail+grep"
	ripgrep  = "ripgrep"
	floor    = "bare Go"
	// baseline is the commit that was quickest in bulk.
	baseline = "0569a3a"
)

// A tool runs with fresh state, and follows a log.
type tool struct {
	lab  *lab.Lab
	name string
	pids []int
	log  io.Writer
	// site is nil for all but crawlvet.
	site *daemontest.Site
}

// withEach calls use for crawlvet and the peers in turn.
func (b *bench) withEach(use func(*tool) error) error {
	err := b.withCrawlvet("", use)
	if b.NoPeers {
		return err
	}
	for _, name := range []string{fail2ban, crowdSec} {
		err = errors.Join(err, b.Ruleset.Flush(), b.withPeer(name, use))
	}
	return err
}

// withCrawlvet runs the daemon at its defaults, but for the top-level keys in settings, which is YAML.
func (b *bench) withCrawlvet(settings string, use func(*tool) error) error {
	site, err := b.NewSite(settings)
	if err != nil {
		return err
	}
	return b.withSite(crawlvet, site, use)
}

// withBaseline does nothing if that binary is absent.
func (b *bench) withBaseline(use func(*tool) error) error {
	if _, err := os.Stat(b.baselineBinary()); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	site, err := b.NewSite("")
	if err != nil {
		return err
	}
	// It takes every log as direct, and does not know the key that says so.
	site.Binary = b.baselineBinary()
	return errors.Join(site.Configure(""), b.withSite(baseline, site, use))
}

func (b *bench) withSite(name string, site *daemontest.Site, use func(*tool) error) error {
	defer os.RemoveAll(site.Dir)
	defer site.Kill()
	if err := site.Start(); err != nil {
		return err
	}
	return b.warm(&tool{name: name, pids: []int{site.Process().Pid}, site: site}, site.Log, site.Output, use)
}

func (b *bench) withPeer(name string, use func(*tool) error) error {
	dir, err := os.MkdirTemp(b.Dir, "")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	peer := &peers.Peer{Dir: dir}
	defer peer.Stop()
	start := map[string]func(*peers.Peer) error{
		fail2ban: b.cache.Fail2ban,
		crowdSec: b.cache.CrowdSec,
		floor:    func(p *peers.Peer) error { return p.Start(floorReady, "/proc/self/exe", "floor", p.Log()) },
		tailGrep: func(p *peers.Peer) error {
			return p.Start("", "sh", "-c", "tail -F access.log | grep -i --line-buffered googlebot >/dev/null")
		},
	}[name]
	if err := errors.Join(os.WriteFile(peer.Log(), nil, 0o644), start(peer)); err != nil {
		return withOutput(name, err, peer.Output())
	}
	return b.warm(&tool{name: name, pids: peer.PIDs()}, peer.Log(), peer.Output(), use)
}

// warm calls use once the tool has read some honest lines, Googlebot's among them, and is idle.
func (b *bench) warm(t *tool, logPath, outputPath string, use func(*tool) error) error {
	log, err := os.OpenFile(logPath, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	defer log.Close()
	t.lab, t.log = b.Lab, dater{log}
	_, err = t.settle()
	if err == nil && t.name != floor {
		_, err = t.cost(func() error { return t.write(b.traffic("", 0).Append(nil, 200)) })
	}
	if err == nil {
		err = use(t)
	}
	return withOutput(t.name, err, outputPath)
}

// dater gives combined lines the time at which they are written, as a server does. The ban rule goes by it.
type dater struct{ io.Writer }

func (d dater) Write(lines []byte) (int, error) { return d.Writer.Write(redate(lines, time.Now())) }

// redate changes combined lines in place.
func redate(lines []byte, to time.Time) []byte {
	date := to.Format("[02/Jan/2006:15:04:05 -0700]")
	for line := range bytes.Lines(lines) {
		copy(line[bytes.IndexByte(line, '['):], date)
	}
	return lines
}

func withOutput(name string, err error, path string) error {
	if err == nil {
		return nil
	}
	printed, _ := os.ReadFile(path) // The tool may not have started.
	return fmt.Errorf("%s: %w\nthe end of its output:\n%s", name, err, printed[max(0, len(printed)-1500):])
}

// traffic is an ordinary site's: 5% Googlebot, and 1% from that many impostors. It begins early enough that a million
// lines end in the past.
func (b *bench) traffic(format string, impostors int) *logtest.Generator {
	mix := logtest.Mix{Seed: b.Seed, Format: format, Genuine: 0.05, IPv6: 0.1, Impostors: impostors, Start: time.Now().Add(-4 * time.Hour)}
	if impostors > 0 {
		mix.Fake = 0.01
	}
	return logtest.NewGenerator(mix)
}

// newImpostors returns addresses that no tool has seen. A tenth are IPv6.
func (b *bench) newImpostors(count int) (addrs []netip.Addr) {
	for range count {
		b.impostors++
		addr := lab.Claimant(b.impostors)
		if n := b.impostors % (254 * 256); n%10 != 0 {
			addr = netip.AddrFrom4([4]byte{198, 19, byte(n / 254), byte(1 + n%254)})
		}
		addrs = append(addrs, addr)
	}
	return addrs
}

func (t *tool) write(lines []byte) error {
	_, err := t.log.Write(lines)
	return err
}

// drop logs a false claim from each impostor, all at once, and returns the time until the kernel drops them.
func (t *tool) drop(impostors ...netip.Addr) (time.Duration, error) {
	lines, mayMiss := lab.Claims(impostors...), 0.0
	if t.name == crowdSec {
		mayMiss = 0.02 // Its bouncer misses the bans that are stored while it polls.
	}
	return t.lab.TimeDrops(func() error { return t.write(lines) }, mayMiss, impostors...)
}

// settle waits until the tool uses under 5% of a core, and returns its usage then.
func (t *tool) settle() (usage lab.Usage, err error) {
	const window = 150 * time.Millisecond
	usage, err = lab.UsageOf(t.pids...)
	awaitErr := lab.Await("the tool to be idle", func() bool {
		before := usage.CPU
		time.Sleep(window)
		usage, err = lab.UsageOf(t.pids...)
		return err != nil || usage.CPU-before < window/20
	})
	return usage, errors.Join(err, awaitErr)
}

// cost returns the CPU that the tool uses from the start of work until it is idle.
func (t *tool) cost(work func() error) (time.Duration, error) {
	before, err := lab.UsageOf(t.pids...)
	workErr := work()
	after, settleErr := t.settle()
	return after.CPU - before.CPU, errors.Join(err, workErr, settleErr)
}

// writeEvenly gives each line a write of its own, at a steady rate.
func writeEvenly(to io.Writer, lines [][]byte, perSecond int) error {
	start := time.Now()
	for i, line := range lines {
		if early := time.Duration(i)*time.Second/time.Duration(perSecond) - time.Since(start); early > 0 {
			lab.Sleep(early)
		}
		if _, err := to.Write(line); err != nil {
			return err
		}
	}
	return nil
}

func splitLines(text []byte) [][]byte { return slices.Collect(bytes.Lines(text)) }
