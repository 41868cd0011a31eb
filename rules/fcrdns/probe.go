package fcrdns

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// server is one DNS server and what is known of its health.
type server struct {
	address    string
	timeout    time.Duration
	roundTrip  atomic.Int64 // nanoseconds
	packets    *pacer       // shared by all servers
	state      atomic.Pointer[health]
	retired    atomic.Bool  // no longer in resolv.conf
	ofZone     bool         // it is to answer from its own zones, and to ask no other server
	sent       atomic.Int64 // questions, with those that were sent again
	escortAsks string       // the PTR name that escorts each question, if any
}

func newServer(address string, timeout time.Duration, packets *pacer) *server {
	s := &server{address: address, timeout: timeout, packets: packets}
	s.state.Store(&health{})
	return s
}

// health is the outcome of a server's last probe. It is zero before the first.
type health struct {
	working        bool
	err            error
	known          string // the PTR name of the known address that it confirmed
	started, ended time.Time
	failed         time.Time // when a probe last failed

	nextProbe sync.Once
	replaced  chan struct{} // made by nextProbe, and closed when that probe has ended
}

// trustedSince reports whether what the server said at a given time still stands. A server that fails a probe may
// have been denying everything for a while, so nothing older than the failure does.
func (s *server) trustedSince(at time.Time) bool {
	state := s.state.Load()
	return state.working && state.failed.Before(at) && !s.retired.Load()
}

// passesProbe reports whether s passes a probe that starts no earlier than at, and has failed none since.
func (r *Resolver) passesProbe(ctx context.Context, s *server, at time.Time) bool {
	for last := s.state.Load(); s.trustedSince(at) && last.started.Before(at); last = s.state.Load() {
		if !await(ctx, r.probe(s, last)) {
			return false
		}
	}
	return s.trustedSince(at)
}

// probe returns a channel that tells of the end of the probe that follows last. All who saw last share that probe, even
// if it has ended since they looked.
func (r *Resolver) probe(s *server, last *health) <-chan struct{} {
	last.nextProbe.Do(func() {
		last.replaced = make(chan struct{})
		go func() {
			defer close(last.replaced)
			next := health{started: time.Now(), failed: last.failed}
			next.known, next.err = r.test(s)
			next.working, next.ended = next.err == nil, time.Now()
			if !next.working {
				next.failed = next.ended
			}
			s.state.Store(&next)
			r.noteProbed()
		}()
	})
	return last.replaced
}
