package fcrdns

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"time"

	"github.com/miekg/dns"
)

// probeValidFor is how long after a passed probe a server's "no" is believed without another.
const probeValidFor = time.Second

// serverResult is a Result with what the cache and the probes need to know about it.
type serverResult struct {
	Result
	ttl time.Duration
	err error // why it is not complete
}

// trusted is false if the server failed a probe while the lookup was under way.
func (f serverResult) trusted() bool { return f.server.trustedSince(f.At) }

// askServers asks the working servers in order until one answers in full, and then those that did not once more.
// All of a result comes from a single server, so that one probe can vouch for it.
func (r *Resolver) askServers(addr netip.Addr) serverResult {
	var failed []serverResult
	for _, s := range r.pool.Load().servers {
		if !s.state.Load().working {
			continue
		}
		found := r.confirmProbed(s, addr)
		if found.complete() && found.trusted() {
			return found
		}
		failed = append(failed, found)
		// If the server is down, learn that now, so that other lookups stop waiting for it.
		r.probe(s, s.state.Load())
	}

	var partial, silent serverResult
	for _, first := range failed {
		if first.Outcome == Answered {
			partial = first
		}
		if !r.passesProbe(r.ctx, first.server, first.At) {
			continue
		}
		second := r.confirm(r.ctx, first.server, addr, r.config.Wanted)
		switch {
		case !second.trusted():
		case second.complete():
			return second
		case second.Outcome == Answered:
			partial = second
		case first.Outcome == Silent && second.Outcome == Silent:
			silent = second
		}
	}
	if partial.Outcome == Answered && partial.trusted() {
		return partial
	}
	// With a passed probe on both sides of the second silence, an outage cannot pass for a broken reverse zone.
	if silent.Outcome == Silent && r.passesProbe(r.ctx, silent.server, silent.At) {
		return silent
	}
	return serverResult{}
}

// confirmProbed is confirm, with a probe beside it unless there was one just now. Otherwise a server that starts to
// deny everything would be believed until the next routine probe, about CDN edges and crawlers that only DNS proves.
func (r *Resolver) confirmProbed(s *server, addr netip.Addr) serverResult {
	last := s.state.Load()
	if time.Since(last.ended) < probeValidFor {
		return r.confirm(r.ctx, s, addr, r.config.Wanted)
	}
	probed := r.probe(s, last)
	found := r.confirm(r.ctx, s, addr, r.config.Wanted)
	if found.Outcome == Answered && !found.confirms() {
		await(r.ctx, probed)
	}
	return found
}

func (f serverResult) confirms() bool {
	return slices.ContainsFunc(f.Names, func(name Name) bool { return name.Forward == Confirmed })
}

// confirm asks one server for the names of addr, and then for the addresses of those that are wanted.
func (r *Resolver) confirm(ctx context.Context, s *server, addr netip.Addr, wanted func(string) bool) serverResult {
	found := serverResult{Result: Result{Server: s.address, server: s}}
	arpa, _ := dns.ReverseAddr(addr.String()) // fails only for text that is no address
	ptr, err := s.resolve(ctx, arpa, dns.TypePTR)
	if err != nil {
		if !errors.Is(err, errNotSent) && !errors.Is(err, errRefused) {
			found.Outcome = Silent
		}
		found.At, found.err = time.Now(), err
		return found
	}

	found.Outcome, found.Names, found.ttl = Answered, pickNames(ptr.names, wanted), ptr.ttl
	family := dns.TypeAAAA
	if addr.Is4() {
		family = dns.TypeA
	}
	for i := range found.Names {
		name := &found.Names[i]
		if name.Forward == NotAsked {
			break
		}
		forward, err := s.resolve(ctx, name.Name+".", family)
		if err != nil {
			found.err = err
			continue
		}
		name.Forward = Denied
		if slices.Contains(forward.addrs, addr) {
			name.Forward = Confirmed
		}
		found.ttl = min(found.ttl, forward.ttl)
	}
	found.At = time.Now()
	return found
}

// pickNames keeps MaxNames different names: first the wanted ones, marked NoAnswer until they get one, and then the
// rest. Padding a PTR set therefore hides no name that matters, and never turns an answer into a failure.
func pickNames(names []string, wanted func(string) bool) []Name {
	slices.Sort(names) // servers rotate their records; the evidence should not
	var first, rest []Name
	for _, name := range slices.Compact(names) {
		if wanted(name) {
			first = append(first, Name{name, NoAnswer})
			if len(first) == MaxNames {
				break
			}
		} else if len(rest) < MaxNames {
			rest = append(rest, Name{name, NotAsked})
		}
	}
	return append(first, rest[:min(len(rest), MaxNames-len(first))]...)
}
