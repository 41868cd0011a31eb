// Package fcrdns does forward-confirmed reverse DNS: it finds an address's PTR names and checks that they resolve
// back to it. It keeps "no answer" apart from "the answer is no", and believes a server only while that server
// confirms an address that is known to be good, and answers a question that no cache can hold.
package fcrdns

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
)

const (
	// maxLookups is how many lookups ask at once. A stock dnsmasq refuses more than 150 open questions.
	maxLookups = 100
	// maxPackets is the most that are sent in any second. AWS allows a host 1,024, which the site needs too.
	maxPackets = 800
)

// Config sets up a Resolver. Its functions are called from many goroutines at once.
type Config struct {
	// Servers are host:port, in order of preference. With none, those of ResolvConf are used.
	Servers []string
	// ResolvConf is followed as it changes. The default is /etc/resolv.conf.
	ResolvConf string
	// Timeout is for one question to one server. The default is 2 s.
	Timeout time.Duration
	// Probes are known addresses. A server works while it confirms one of them under a name that ProbeName accepts.
	Probes    []netip.Addr
	ProbeName func(name string) bool
	// Wanted picks the PTR names that are worth resolving forward.
	Wanted func(name string) bool
	// Observe, if set, hears of each lookup that asked a server.
	Observe func(took time.Duration, answered bool)
}

// Resolver looks addresses up. It is safe for concurrent use.
type Resolver struct {
	config  Config
	ctx     context.Context // ends with Close
	cancel  context.CancelFunc
	cache   cache
	zones   *zones
	packets *pacer
	slots   chan struct{} // holds a token for each lookup in progress

	pool         atomic.Pointer[pool]
	maintaining  sync.Mutex
	maintainedAt time.Time
	probed       chan struct{} // closed once a server has passed, or all have failed
	setProbed    func()

	lookups singleflight.Group // by address
}

// New returns a Resolver. It sends nothing until Maintain or Lookup is called.
func New(config Config) *Resolver {
	config.ResolvConf = cmp.Or(config.ResolvConf, "/etc/resolv.conf")
	config.Timeout = cmp.Or(config.Timeout, 2*time.Second)
	r := &Resolver{
		config:  config,
		zones:   newZones(),
		slots:   make(chan struct{}, maxLookups),
		packets: newPacer(maxPackets),
		probed:  make(chan struct{}),
	}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	r.setProbed = sync.OnceFunc(func() { close(r.probed) })
	r.pool.Store(&pool{})
	r.loadServers()
	return r
}

// Close ends every lookup and probe in progress. Later lookups are Unavailable.
func (r *Resolver) Close() {
	r.cancel()
	r.setProbed()
	r.cache.close()
}

// Cached returns the result that Lookup would give without asking a server. It never blocks.
func (r *Resolver) Cached(addr netip.Addr) (Result, bool) {
	return r.cache.get(bare(addr))
}

// Lookup returns what DNS says about addr. It waits for the first probe; after that, with no working server, it is
// Unavailable at once. Past the limits it waits its turn. A lookup that has begun when ctx ends still fills the cache.
func (r *Resolver) Lookup(ctx context.Context, addr netip.Addr) Result {
	addr = bare(addr)
	if result, ok := r.cache.get(addr); ok || !addr.IsValid() {
		return result
	}
	if !r.ready(ctx) {
		return Result{}
	}
	for {
		select {
		case shared := <-r.lookups.DoChan(addr.String(), func() (any, error) { return r.fetchInTurn(ctx, addr) }):
			// An error means that the caller who started it left before its turn came.
			if shared.Err == nil || ctx.Err() != nil {
				return shared.Val.(Result)
			}
		case <-ctx.Done():
			return Result{}
		}
	}
}

// ready waits for the first probe, and reports whether there is a server to ask.
func (r *Resolver) ready(ctx context.Context) bool {
	r.Maintain()
	return await(ctx, r.probed) && r.ctx.Err() == nil && r.pool.Load().working()
}

// takeSlot waits until fewer than maxLookups are in progress. A free slot is taken even if ctx has ended.
func (r *Resolver) takeSlot(ctx context.Context) bool {
	select {
	case r.slots <- struct{}{}:
		return true
	default:
	}
	select {
	case r.slots <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

// fetchInTurn fails only if ctx ends before there is a slot.
func (r *Resolver) fetchInTurn(ctx context.Context, addr netip.Addr) (Result, error) {
	if !r.takeSlot(ctx) {
		return Result{}, ctx.Err()
	}
	defer func() { <-r.slots }()
	// Another lookup may have ended since the caller looked in the cache.
	if result, ok := r.cache.get(addr); ok {
		return result, nil
	}
	return r.fetch(addr), nil
}

func (r *Resolver) fetch(addr netip.Addr) Result {
	start := time.Now()
	found := r.askServers(addr)
	if r.ctx.Err() != nil {
		return Result{}
	}
	if found.Outcome != Unavailable {
		r.cache.put(addr, found)
	}
	if r.config.Observe != nil {
		r.config.Observe(time.Since(start), found.complete())
	}
	return found.Result
}

// Recheck reports whether res, the result for addr, still stands when its server is put to the test. Concurrent calls
// share probes. A failed probe drops all of that server's cached results.
func (r *Resolver) Recheck(ctx context.Context, addr netip.Addr, res Result) bool {
	s := r.pool.Load().find(res.Server)
	if s == nil || !r.passesProbe(ctx, s, res.At) {
		return false
	}
	if res.Outcome != Answered {
		return true // Silence has had its second try already.
	}
	// The answer may come from a spell of denying everything that ended before the probe. So ask again, with an escort.
	if !r.takeSlot(ctx) {
		return false
	}
	again := r.confirm(ctx, s.escorted(), bare(addr), r.config.Wanted)
	<-r.slots
	again.server = s
	if !again.complete() {
		// The "no" may have been false, and the zone broken. Kept, it would fail here again until its TTL ends.
		r.cache.forget(bare(addr))
		r.probe(s, s.state.Load())
		return false
	}
	// A probe that has failed meanwhile has left no known address to escort with.
	if !s.trustedSince(res.At) {
		return false
	}
	r.cache.put(bare(addr), again)
	return slices.Equal(again.Names, res.Names) || !again.confirms()
}

func bare(addr netip.Addr) netip.Addr { return addr.Unmap().WithZone("") }

// await reports whether done was ready before ctx ended. If both hold, done wins.
func await(ctx context.Context, done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
	}
	select {
	case <-done:
		return true
	case <-ctx.Done():
		return false
	}
}
