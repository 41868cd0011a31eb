package fcrdns

import (
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"
)

const (
	// The cache is bounded by size, not by count, because a stranger chooses how long its names are.
	// It holds about 5,000 usual results. An impostor needs none once it is banned.
	cacheBytes = 1 << 20
	entryBytes = 176 // an entry without names, with otter's share
	nameBytes  = 24  // a Name without its text

	minTTL      = time.Second // so that a TTL of 0 does not cost a lookup for each request
	maxTTL      = time.Hour
	unstatedTTL = 30 * time.Second // a "no" that comes without an SOA record
	failureTTL  = 5 * time.Second  // a result that lacks an answer
)

// cache holds results until their TTL ends, or their server fails a probe. The zero value is ready for use.
type cache struct {
	once    sync.Once
	entries atomic.Pointer[otter.Cache[[16]byte, entry]] // nil until the first put: most hosts idle with none
}

type entry struct {
	names   []Name
	server  *server
	at      time.Time
	seconds uint16
	outcome Outcome
}

func (c *cache) get(addr netip.Addr) (Result, bool) {
	entries := c.entries.Load()
	if entries == nil || !addr.IsValid() {
		return Result{}, false
	}
	e, ok := entries.GetIfPresent(addr.As16())
	if !ok || !e.server.trustedSince(e.at) {
		return Result{}, false
	}
	return Result{Outcome: e.outcome, Names: e.names, Server: e.server.address, At: e.at, server: e.server}, true
}

func (c *cache) put(addr netip.Addr, found serverResult) {
	c.once.Do(c.open)
	ttl := max(found.ttl, minTTL)
	if !found.complete() {
		ttl = failureTTL
	}
	if entries := c.entries.Load(); entries != nil {
		entries.Set(addr.As16(), entry{found.Names, found.server, found.At, uint16(ttl / time.Second), found.Outcome})
	}
}

func (c *cache) forget(addr netip.Addr) {
	if entries := c.entries.Load(); entries != nil {
		entries.Invalidate(addr.As16())
	}
}

func (c *cache) open() {
	entries := otter.Must(&otter.Options[[16]byte, entry]{
		MaximumWeight: cacheBytes,
		Weigher: func(_ [16]byte, e entry) uint32 {
			size := entryBytes
			for _, name := range e.names {
				size += nameBytes + len(name.Name)
			}
			return uint32(size)
		},
		ExpiryCalculator: otter.ExpiryWritingFunc(func(e otter.Entry[[16]byte, entry]) time.Duration {
			return time.Duration(e.Value.seconds) * time.Second
		}),
	})
	entries.StopAllGoroutines() // It would wake up every second to do what expire does.
	c.entries.Store(entries)
}

// expire frees the results whose TTL has ended. get never returns those.
func (c *cache) expire() {
	if entries := c.entries.Load(); entries != nil {
		entries.CleanUp()
	}
}

func (c *cache) close() {
	c.once.Do(func() {})
	c.entries.Store(nil)
}
