package engine

import (
	"encoding/json"
	"flag"
	"maps"
	"net/netip"
	"os"
	"sync"
	"testing"
	"time"

	"go4.org/netipx"

	"crawlvet/daemon/bans"
	"crawlvet/rules"
	"crawlvet/rules/crawler"
	"crawlvet/rules/evidence"
	"crawlvet/rules/monotime"
	"crawlvet/rules/ranges"
)

const (
	day       = 24 * time.Hour
	week      = 7 * day
	accessLog = "access.log"
)

var (
	addr   = netip.MustParseAddr
	prefix = netip.MustParsePrefix

	googlebot = addr("66.249.66.1")
	impostor  = addr("203.0.113.9")
	// Only DNS proves these two, and the first lies in Google's rented space.
	unlisted = addr("34.100.0.1")
	edge     = addr("198.51.101.250")

	google = sync.OnceValue(func() *crawler.Set {
		set, err := crawler.Load([]string{"google"}, "", nil)
		if err != nil {
			panic(err)
		}
		return set
	})
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // The command line overrides it.
	os.Exit(m.Run())
}

// usual has no pauses, so that the first false claim bans.
func usual() Config {
	return Config{
		Bans:       bans.Config{Strikes: 1, Window: 10 * time.Minute, Durations: []time.Duration{10 * time.Minute, time.Hour, day, 7 * day}, Max: 1000},
		IPv6Prefix: 64,
	}
}

// policyListing returns a policy whose crawler list holds Googlebot and the given prefixes.
func policyListing(more ...netip.Prefix) *rules.Policy {
	lists := &ranges.Snapshot{Attempted: true, Lists: map[string]*ranges.List{}}
	for name, prefixes := range map[string][]netip.Prefix{
		"common-crawlers.json": append(more, prefix("66.249.66.0/27")),
		"goog.json":            {prefix("66.249.64.0/19"), prefix("34.64.0.0/10")},
		"cloud.json":           {prefix("34.64.0.0/10")},
	} {
		var builder netipx.IPSetBuilder
		for _, one := range prefixes {
			builder.AddPrefix(one)
		}
		set, _ := builder.IPSet()
		lists.Lists[name] = &ranges.List{Name: name, Set: set}
	}
	return rules.NewPolicy(google(), lists, rules.Addresses{})
}

type failer interface {
	Helper()
	Fatalf(string, ...any)
}

// host is an engine with models of all that stands around it: the clock, DNS, the kernel and the disk.
type host struct {
	*Engine
	t        failer
	clock    *monotime.ManualClock
	dnsDown  bool
	asked    int
	notices  []Notice
	verdicts verdictCounts
	// moved has the checks of names find a proxy in front.
	moved bool

	kernelDrops map[netip.Prefix]monotime.Instant
	diskRecords map[netip.Prefix]bans.Change
	diskItems   map[[2]string]string
}

func newHost(t failer, config Config) *host {
	h := &host{t: t, clock: &monotime.ManualClock{At: 1.8e18}, diskRecords: map[netip.Prefix]bans.Change{}, diskItems: map[[2]string]string{}}
	h.boot(config, policyListing())
	return h
}

// boot starts an engine from the disk.
func (h *host) boot(config Config, policy *rules.Policy) {
	h.notices, h.verdicts = nil, verdictCounts{counts: map[rules.Verdict]int{}}
	h.Engine = New(config, Options{Clock: h.clock, Shares: true, Observer: h.verdicts, Notify: func(n Notice) { h.notices = append(h.notices, n) }})
	for _, stored := range h.diskRecords {
		h.RestoreRecord(stored)
	}
	for key, value := range h.diskItems {
		if err := h.RestoreItem(key[0], []byte(key[1]), []byte(value)); err != nil {
			h.t.Fatalf("%v: %v", key, err)
		}
	}
	h.SetPolicy(policy)
	h.Follow(accessLog, false)
	h.checkNames()
	h.TakeKernelChanges()
	h.kernelDrops = h.KernelState().Drops
}

func store(unsaved Unsaved, records map[netip.Prefix]bans.Change, items map[[2]string]string) {
	for prefix, change := range unsaved.Records {
		change.Events = nil
		if records[prefix] = change; change.Forgotten {
			delete(records, prefix)
		}
	}
	for _, bucket := range unsaved.Items {
		for item := range bucket {
			key, _ := json.Marshal(item.Key)
			value, _ := json.Marshal(item.Value)
			if items[[2]string{item.Bucket, string(key)}] = string(value); item.Value == nil {
				delete(items, [2]string{item.Bucket, string(key)})
			}
		}
	}
}

func (h *host) save() {
	for range h.UnsavedSteps() {
		store(h.TakeUnsaved(), h.diskRecords, h.diskItems)
	}
}

func (h *host) restart() {
	h.save()
	h.boot(h.config, h.listPolicy)
}

func (h *host) judge(client netip.Addr) rules.Decision {
	switch {
	case h.dnsDown:
		return noAnswer
	case client == unlisted:
		return rules.Decision{Verdict: rules.Genuine, Reason: rules.DNS, Hostname: "geo-crawl.geo.googlebot.com"}
	case client == edge:
		return rules.Decision{Verdict: rules.Exempt, Reason: rules.Proxy, Hostname: "a1.deploy.static.akamaitechnologies.com"}
	}
	return rules.Decision{Verdict: rules.Impostor, Reason: rules.NoPTR, Basis: rules.BasisDenied}
}

type verdictCounts struct {
	noObserver
	counts map[rules.Verdict]int
}

func (v verdictCounts) Judged(judged Judged) { v.counts[judged.Verdict] += judged.Requests }

func (h *host) checkNames() {
	check := NameCheck{Began: h.clock.At}
	if h.moved {
		check.Doubt = "example.com leads elsewhere"
	}
	h.SetNames(accessLog, check)
}

// answerLookups answers every lookup that is due.
func (h *host) answerLookups() {
	for lookup, found := h.NextLookup(); found; lookup, found = h.NextLookup() {
		h.asked++
		h.Answer(lookup, h.judge(lookup.Addr))
	}
}

// answer also makes the checks that are wanted.
func (h *host) answer() {
	for h.answerLookups(); len(h.TakeWantedChecks()) > 0; h.answerLookups() {
		h.checkNames()
	}
}

func (h *host) wait(d time.Duration) {
	h.clock.Advance(d)
	h.Tick(!h.dnsDown)
	h.answer()
}

// claimFrom makes a claim in a log's line, and leaves its lookup unanswered.
func (h *host) claimFrom(client netip.Addr) {
	h.clock.Advance(time.Millisecond)
	h.Observe(&Lines{Source: accessLog, Claims: []Claim{{
		Claim: rules.Claim{Addr: client, Token: google().Token("Googlebot")}, Seen: h.clock.At, Line: []byte("a line"),
	}}})
}

func (h *host) claim(clients ...netip.Addr) {
	for _, client := range clients {
		h.claimFrom(client)
		h.answer()
	}
}

func (h *host) request(client netip.Addr, request evidence.Request) {
	h.clock.Advance(time.Millisecond)
	h.Observe(&Lines{Source: accessLog, Ordinary: []Ordinary{{Addr: client, Sample: evidence.Sample{Request: request, Weight: 1, Seen: h.clock.At}}}})
}

func (h *host) visit(client netip.Addr, agent uint16) {
	h.request(client, evidence.Request{Kind: evidence.Visit, Agent: agent})
}

// dropped returns what a kernel that is only told the changes now drops.
func (h *host) dropped() map[netip.Prefix]monotime.Instant {
	maps.Copy(h.kernelDrops, h.TakeKernelChanges().Drops)
	maps.DeleteFunc(h.kernelDrops, func(_ netip.Prefix, ends monotime.Instant) bool { return ends <= h.clock.At })
	return h.kernelDrops
}

func (h *host) expectBanned(what string, client netip.Addr, want bool) {
	h.t.Helper()
	if got := h.Explain(client).Banned; got != want {
		h.t.Fatalf("%s: %s is banned: %v, want %v", what, client, got, want)
	}
}

func (h *host) fleetBan(banned netip.Prefix, length time.Duration) bans.Entry {
	now := h.clock.Date(h.clock.At)
	return bans.Entry{Prefix: banned, Event: bans.Event{Time: now, Action: bans.ActionBan, Reason: "no-ptr", Expires: now.Add(length), Offence: 1}}
}
