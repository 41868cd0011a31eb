package fcrdns

import (
	"net/netip"
	"sync"
	"time"
)

const (
	// Locate has a rate of its own, so that no lookup waits for it. Few of its packets go to the resolver.
	locatePackets = 550
	// maxRemembered bounds each table of zones.
	maxRemembered = 20_000
)

// zones is what Locate keeps between calls: whom to ask, and never what they said about a site.
type zones struct {
	packets *pacer
	// delegated holds the zones that their parents' servers have named.
	delegated table[string, *zone]
	// tops holds the resolver's word on a name's own servers. A zone without hosts says that there are none.
	tops table[string, *zone]
	// hosts holds the resolver's word on the servers' addresses.
	hosts table[inquiry, []netip.Addr]
	// failed holds the servers that gave no answer lately. They are asked last.
	failed table[string, struct{}]
}

type inquiry struct {
	name  string
	qtype uint16
}

// zone is a part of the DNS, with the names of its servers.
type zone struct {
	name  string
	hosts []string
}

func newZones() *zones { return &zones{packets: newPacer(locatePackets)} }

// table is a small cache. The zero value is ready for use.
type table[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]remembered[V]
}

type remembered[V any] struct {
	value V
	asked time.Time
	ttl   time.Duration
	// from is the resolver that said so, or nil.
	from *server
}

// get returns a value that was asked for no earlier than since, and was still good when the caller began.
func (t *table[K, V]) get(key K, since, began time.Time) (V, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	e, found := t.entries[key]
	return e.value, found && !e.asked.Before(since) && began.Sub(e.asked) <= e.ttl && (e.from == nil || e.from.trustedSince(e.asked))
}

func (t *table[K, V]) put(key K, e remembered[V]) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.entries == nil || len(t.entries) >= maxRemembered {
		t.entries = map[K]remembered[V]{}
	}
	t.entries[key] = e
}
