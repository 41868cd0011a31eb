package fcrdns

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"crawlvet/rules/fcrdns/dnstest"
)

// burst looks up count addresses as the daemon does, with 512 workers, and returns how many were answered.
func burst(ctx context.Context, r *Resolver, first, count int) int {
	var next, answered atomic.Int64
	var wg sync.WaitGroup
	for range 512 {
		wg.Go(func() {
			for n := int(next.Add(1)); n <= count; n = int(next.Add(1)) {
				if r.Lookup(ctx, nth6(first+n)).Outcome == Answered {
					answered.Add(1)
				}
			}
		})
	}
	wg.Wait()
	return int(answered.Load())
}

func TestOneLookupForEachAddress(t *testing.T) {
	server := dnstest.Start(t)
	var observed atomic.Int64
	config := configFor(patient, server)
	config.Observe = func(took time.Duration, answered bool) {
		if observed.Add(1); !answered || took < 50*time.Millisecond {
			t.Errorf("observed %v, %v", took, answered)
		}
	}
	r := ready(t, config)
	server.SetDelay(50 * time.Millisecond)
	var wg sync.WaitGroup
	for range 2 * maxLookups {
		wg.Go(func() {
			if got := r.Lookup(t.Context(), ip(stranger)); got.Outcome != Answered {
				t.Errorf("got %v", got.Outcome)
			}
		})
	}
	wg.Wait()
	if asked := server.QueriesFor(ip(stranger)); asked != 1 || observed.Load() != 1 || len(r.slots) != 0 {
		t.Errorf("%d questions, %d observed, %d slots still taken", asked, observed.Load(), len(r.slots))
	}
}

func TestLookupOutlivesItsCaller(t *testing.T) {
	server := dnstest.Start(t)
	r := ready(t, configFor(patient, server))
	server.SetModeFor(ip(stranger), dnstest.Silent)
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	expect(t, r.Lookup(ctx, ip(stranger)), Unavailable)
	server.SetModeFor(ip(stranger), dnstest.Normal)
	eventually(t, "the answer is cached", func() bool {
		got, ok := r.Cached(ip(stranger))
		return ok && got.Outcome == Answered
	})
}

func TestCacheHonoursTTLs(t *testing.T) {
	t.Parallel()
	server := dnstest.Start(t)
	r := ready(t, configFor(patient, server))
	if r.cache.entries.Load() != nil {
		t.Error("the cache was made before it was needed")
	}
	server.Host(nth(1), "a.googlebot.com")
	server.Host(nth(3), "b.googlebot.com")
	long := []Result{r.Lookup(t.Context(), nth(0)), r.Lookup(t.Context(), nth(1))}
	server.SetTTL(time.Second)
	start := time.Now()
	for _, n := range []int{2, 3} {
		r.Lookup(t.Context(), nth(n))
	}
	for _, n := range []int{2, 3} {
		eventually(t, "a short TTL ends", func() bool { _, ok := r.Cached(nth(n)); return !ok })
		if time.Since(start) < time.Second {
			t.Error("an entry left before its TTL")
		}
	}
	for n, want := range long {
		expect(t, r.Lookup(t.Context(), nth(n)), Answered, want.Names...)
		if asked := server.QueriesFor(nth(n)); asked != 1 {
			t.Errorf("an answer with a long TTL was asked for %d times", asked)
		}
	}
}

func TestCacheIsBounded(t *testing.T) {
	var long []Name
	for n := range MaxNames {
		long = append(long, Name{Name: fmt.Sprint(n, strings.Repeat(`\255`, 240))})
	}
	for _, test := range []struct {
		names       []Name
		least, most int
	}{{nil, 5_000, 6_250}, {long, 100, 150}} {
		var c cache
		for n := range 2 * test.most {
			c.put(nth(n), serverResult{Result: Result{Outcome: Answered, Names: test.names}, ttl: time.Hour})
		}
		c.entries.Load().CleanUp()
		if size := c.entries.Load().EstimatedSize(); size < test.least || size > test.most {
			t.Errorf("%d entries of %d names, want %d to %d", size, len(test.names), test.least, test.most)
		}
		c.close()
	}
}

func TestBurstOverflowsTheServersBuffer(t *testing.T) {
	server := dnstest.Start(t)
	if err := server.SetReadBuffer(8 << 10); err != nil {
		t.Fatal(err)
	}
	if got := burst(t.Context(), ready(t, configFor(patient, server)), 0, 600); got != 600 {
		t.Errorf("%d of 600 answered", got)
	}
}

func TestServerThatNeverAnswers(t *testing.T) {
	descriptors := func() int {
		entries, err := os.ReadDir("/proc/self/fd")
		if err != nil {
			t.Fatal(err)
		}
		return len(entries)
	}
	server := dnstest.Start(t)
	r := ready(t, configFor(time.Hour, server))
	server.SetMode(dnstest.Silent)
	files, goroutines := descriptors(), runtime.NumGoroutine()

	// Callers that give up at once, as the gate's do, are the fastest way to pile lookups up.
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	burst(gone, r, 0, 50_000)
	eventually(t, "every slot has its socket", func() bool { return descriptors() >= files+maxLookups-10 })
	// One probe may run beside the lookups: a socket and a goroutine for each of its questions, and a goroutine more.
	probes := len(r.config.Probes) + 2
	if grown := descriptors() - files; grown > maxLookups+probes {
		t.Errorf("%d more descriptors", grown)
	}
	eventually(t, "the callers are gone", func() bool { return runtime.NumGoroutine() <= goroutines+maxLookups+probes+1 })

	r.Close()
	eventually(t, "Close has freed all", func() bool { return descriptors() <= files && runtime.NumGoroutine() <= goroutines })
	expect(t, r.Lookup(t.Context(), ip(stranger)), Unavailable)
}

func TestCallersPastTheLimitWaitTheirTurn(t *testing.T) {
	t.Parallel()
	r := ready(t, configFor(hasty, dnstest.Start(t)))
	for range maxLookups {
		r.slots <- struct{}{}
	}
	// The caller that starts the lookup leaves, and the one that shares it must not fail for that.
	brief, cancel := context.WithTimeout(t.Context(), hasty)
	defer cancel()
	var first sync.WaitGroup
	defer first.Wait()
	first.Go(func() { r.Lookup(brief, ip(stranger)) })
	time.Sleep(hasty / 10)
	time.AfterFunc(2*hasty, func() { <-r.slots })
	expect(t, r.Lookup(t.Context(), ip(stranger)), Answered)
}

// A slow machine can only lower the rate, so this holds under any load.
func TestPacketsASecondAreLimited(t *testing.T) {
	t.Parallel()
	server := dnstest.Start(t)
	r := ready(t, configFor(patient, server))
	const lookups, lost = 1200, 400
	server.Lose(lost)
	start := time.Now()
	got := burst(t.Context(), r, 0, lookups)
	if perSecond := (lookups + lost) / time.Since(start).Seconds(); got != lookups || perSecond > 800 {
		t.Errorf("%d of %d answered, at %.0f packets a second", got, lookups, perSecond)
	}
}

func BenchmarkLookup(b *testing.B) {
	r := ready(b, configFor(0, dnstest.Start(b)))
	r.packets.limiter.SetLimit(rate.Inf)
	b.ReportAllocs()
	for n := 0; b.Loop(); n++ {
		expect(b, r.Lookup(b.Context(), nth6(n)), Answered)
	}
}

func BenchmarkCached(b *testing.B) {
	r, addr := ready(b, configFor(0, dnstest.Start(b))), ip("66.249.66.1")
	r.Lookup(b.Context(), addr)
	b.ReportAllocs()
	for b.Loop() {
		if _, ok := r.Cached(addr); !ok {
			b.Fatal("not cached")
		}
	}
}
