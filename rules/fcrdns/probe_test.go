package fcrdns

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"crawlvet/rules/fcrdns/dnstest"
)

func TestFailingServerConvictsNobody(t *testing.T) {
	t.Parallel()
	for _, mode := range []dnstest.Mode{dnstest.Silent, dnstest.ServFail, dnstest.Refused, dnstest.DenyAll, dnstest.Referral} {
		t.Run(fmt.Sprint("mode ", mode), func(t *testing.T) {
			t.Parallel()
			server := dnstest.Start(t)
			server.SetMode(mode)
			config := configFor(hasty, server)
			config.Observe = func(_ time.Duration, answered bool) {
				if !answered {
					t.Error("a server that has not passed was asked")
				}
			}
			r := open(t, config)
			if r.Status().Probed {
				t.Error("probed before any use")
			}
			expect(t, r.Lookup(t.Context(), ip(stranger)), Unavailable)
			status := r.Status()
			if !status.Probed || status.Working || !strings.Contains(fmt.Sprint(status.Servers[0].Err), "dns.servers") {
				t.Errorf("status %+v", status)
			}
			if _, ok := r.Cached(ip(stranger)); ok {
				t.Error("Unavailable was cached")
			}

			server.SetMode(dnstest.Normal)
			eventually(t, "lookups alone bring it back", func() bool {
				return r.Lookup(t.Context(), ip(stranger)).Outcome == Answered
			})
		})
	}
}

func TestOutageIsNotSilence(t *testing.T) {
	t.Parallel()
	for title, outage := range map[string]func(*dnstest.Server){
		"silent":   func(s *dnstest.Server) { s.SetMode(dnstest.Silent) },
		"SERVFAIL": func(s *dnstest.Server) { s.SetMode(dnstest.ServFail) },
		"stopped":  (*dnstest.Server).Close,
	} {
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			server := dnstest.Start(t)
			r := ready(t, configFor(hasty, server))
			outage(server)
			expect(t, r.Lookup(t.Context(), ip(stranger)), Unavailable)
			if r.Status().Working {
				t.Error("the outage went unnoticed")
			}
		})
	}
}

func TestOutageThatStartsBetweenTheTwoAttempts(t *testing.T) {
	server := dnstest.Start(t)
	var armed atomic.Bool
	config := configFor(patient, server)
	config.ProbeName = func(string) bool {
		if armed.Load() { // this probe has its PTR and passes; the next one cannot
			server.SetModeFor(config.Probes[0], dnstest.ServFail)
		}
		return true
	}
	r := ready(t, config)
	server.SetModeFor(ip(stranger), dnstest.ServFail)
	armed.Store(true)
	expect(t, r.Lookup(t.Context(), ip(stranger)), Unavailable)
}

func TestProbe(t *testing.T) {
	t.Run("one known address is enough, and the others are not waited for", func(t *testing.T) {
		server := dnstest.Start(t)
		config := configFor(time.Hour, server)
		server.SetModeFor(config.Probes[0], dnstest.Silent)
		config.Probes = append(config.Probes, nth(1), ip("66.249.90.77"))
		ready(t, config)
	})
	t.Run("a made-up name does not pass", func(t *testing.T) {
		server := dnstest.Start(t)
		server.Host(ip("66.249.66.1"), "ip-66-249-66-1.compute.internal")
		expect(t, open(t, configFor(patient, server)).Lookup(t.Context(), ip(stranger)), Unavailable)
	})
	t.Run("a blocked forward name does not pass", func(t *testing.T) {
		server := dnstest.Start(t)
		server.Forward("crawl-66-249-66-1.googlebot.com", ip("0.0.0.0"))
		expect(t, open(t, configFor(patient, server)).Lookup(t.Context(), ip(stranger)), Unavailable)
	})
}

func TestServerThatSitsOnDenialsOfPTRsIsNamed(t *testing.T) {
	t.Parallel()
	server := dnstest.Start(t)
	server.SetModeForName(namelessAddress, dnstest.Refused)
	ready(t, configFor(patient, server))

	server.SetModeForName(namelessAddress, dnstest.Silent)
	r := open(t, configFor(hasty, server))
	expect(t, r.Lookup(t.Context(), ip(stranger)), Unavailable)
	if status := r.Status(); status.Working || !strings.Contains(fmt.Sprint(status.Servers[0].Err), "LLMNR=no") {
		t.Errorf("status %+v", status)
	}
}

func TestFailover(t *testing.T) {
	t.Parallel()
	first, second := dnstest.Start(t), dnstest.Start(t)
	r := ready(t, configFor(hasty, first, second))
	answeredBy := func(n int, server *dnstest.Server, names ...Name) {
		t.Helper()
		got := r.Lookup(t.Context(), nth(n))
		expect(t, got, Answered, names...)
		if got.Server != server.Addr() {
			t.Fatalf("lookup %d went to %s, want %s", n, got.Server, server.Addr())
		}
	}
	answeredBy(0, first)

	first.PTR(nth(1), "new.googlebot.com")
	first.SetModeForName("new.googlebot.com", dnstest.ServFail)
	second.Host(nth(1), "new.googlebot.com")
	answeredBy(1, second, Name{"new.googlebot.com", Confirmed})

	first.SetMode(dnstest.Silent)
	answeredBy(2, second)
	eventually(t, "the first is known to be down", func() bool { return !r.Status().Servers[0].Working })
	answeredBy(3, second)
	if first.QueriesFor(nth(3)) > 0 || !r.Status().Working {
		t.Errorf("the dead server is still asked, or counts for both: %+v", r.Status())
	}
}

func TestDeadFirstServerDelaysNothing(t *testing.T) {
	dead := dnstest.Start(t)
	dead.SetMode(dnstest.Silent)
	expect(t, open(t, configFor(time.Hour, dead, dnstest.Start(t))).Lookup(t.Context(), ip(stranger)), Answered)
}

func TestRecheckCatchesAServerThatStartsDenying(t *testing.T) {
	t.Parallel()
	server := dnstest.Start(t)
	server.Host(ip(stranger), "new.googlebot.com")
	r := ready(t, configFor(patient, server))
	server.SetMode(dnstest.DenyAll)
	lie := r.Lookup(t.Context(), ip(stranger))
	expect(t, lie, Answered)
	r.Lookup(t.Context(), nth(1))
	if r.Recheck(t.Context(), ip(stranger), lie) {
		t.Fatal("a server that denies everything passed")
	}

	server.SetMode(dnstest.Normal)
	go keepMaintaining(t, r)
	eventually(t, "Maintain sees the server recover", func() bool { return r.Status().Working })
	if !lie.Withdrawn() || r.Lookup(t.Context(), nth(2)).Withdrawn() {
		t.Error("the results from before the failed probe must be withdrawn, and no others")
	}
	if r.Recheck(t.Context(), ip(stranger), lie) {
		t.Error("the recovery vouched for an answer from before it")
	}
	if _, ok := r.Cached(nth(1)); ok {
		t.Error("another denial of that time is still cached")
	}
	expect(t, r.Lookup(t.Context(), ip(stranger)), Answered, Name{"new.googlebot.com", Confirmed})
}

func TestADenialNeedsARecentProbe(t *testing.T) {
	t.Parallel()
	server := dnstest.Start(t)
	r := ready(t, configFor(patient, server))
	server.SetMode(dnstest.DenyAll)
	state := &r.pool.Load().servers[0].state
	last := state.Load()
	state.Store(&health{working: last.working, known: last.known, started: last.started, ended: last.ended.Add(-probeValidFor)})
	expect(t, r.Lookup(t.Context(), ip(stranger)), Unavailable)
}

func TestRechecksShareAProbe(t *testing.T) {
	server := dnstest.Start(t)
	r := ready(t, configFor(patient, server))
	var results []Result
	for n := range 100 {
		results = append(results, r.Lookup(t.Context(), nth(n)))
	}
	before := server.Queries()
	var wg sync.WaitGroup
	for n, result := range results {
		result.Outcome = Silent // An answer would also be asked for again, and hide the probes in the count.
		wg.Go(func() {
			if !r.Recheck(t.Context(), nth(n), result) {
				t.Error("a working server failed")
			}
		})
	}
	wg.Wait()
	if asked := server.Queries() - before; asked != 4 {
		t.Errorf("%d questions, want the 4 of one probe", asked)
	}
	if r.Recheck(t.Context(), nth(0), Result{}) {
		t.Error("a result from no server passed")
	}
}

func TestALateCallerStartsNoSecondProbe(t *testing.T) {
	r := ready(t, configFor(patient, dnstest.Start(t)))
	s := r.pool.Load().servers[0]
	seen := s.state.Load()
	<-r.probe(s, seen)
	next := s.state.Load()
	<-r.probe(s, seen)
	if next == seen || s.state.Load() != next {
		t.Error("want exactly one probe after the state that both callers saw")
	}
}

func TestResolvConfIsFollowed(t *testing.T) {
	t.Parallel()
	config := configFor(patient)
	config.ResolvConf = filepath.Join(t.TempDir(), "resolv.conf")
	r := open(t, config)
	go keepMaintaining(t, r)
	expect(t, r.Lookup(t.Context(), ip(stranger)), Unavailable)
	if s := r.Status(); !s.Probed || s.Working || !errors.Is(s.Servers[0].Err, os.ErrNotExist) {
		t.Fatalf("status without the file: %+v", s)
	}

	for _, server := range []*dnstest.Server{dnstest.Start(t), dnstest.Start(t)} {
		if err := os.WriteFile(config.ResolvConf, []byte("nameserver "+server.Addr()+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		eventually(t, "the new server is used", func() bool { return r.Lookup(t.Context(), ip(stranger)).Server == server.Addr() })
	}

	if err := os.Truncate(config.ResolvConf, 0); err != nil {
		t.Fatal(err)
	}
	r.loadServers()
	expect(t, r.Lookup(t.Context(), nth(1)), Answered)
}

func TestNameservers(t *testing.T) {
	for text, want := range map[string][]string{
		"": nil,
		"# nameserver 192.0.2.1\n; x\nsearch example\nnameserver\nnameserver dns.example\n": nil,
		"\ufeffnameserver 192.0.2.1\r\n\r\n  nameserver\t2001:db8::1  # second\r\n":         {"192.0.2.1:53", "[2001:db8::1]:53"},
		"nameserver fe80::1%eth0\nnameserver 192.0.2.1:5353":                                {"[fe80::1%eth0]:53", "192.0.2.1:5353"},
		strings.Repeat("nameserver 192.0.2.1\n", 9):                                         slices.Repeat([]string{"192.0.2.1:53"}, 3),
	} {
		if got := nameservers([]byte(text)); !slices.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func FuzzNameservers(f *testing.F) {
	f.Add([]byte("nameserver 192.0.2.1\noptions ndots:2 timeout:\nnameserver [::1]:53"))
	f.Fuzz(func(t *testing.T, text []byte) {
		for _, server := range nameservers(text) {
			if _, err := netip.ParseAddrPort(server); err != nil {
				t.Error(err)
			}
		}
	})
}

func keepMaintaining(t *testing.T, r *Resolver) {
	for ; t.Context().Err() == nil; time.Sleep(100 * time.Millisecond) {
		r.Maintain()
	}
}
