package fcrdns

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/miekg/dns"
)

const (
	// maxSteps bounds the referrals and CNAMEs on the way to one answer.
	maxSteps = 3 * maxAliases
	// maxFailures is how many of a zone's servers may fail before the zone is given up.
	maxFailures = 3
	// farRoundTrip is assumed for a zone's server, so that a question is not sent again too soon.
	farRoundTrip = 150 * time.Millisecond
)

// Location is where a name leads. With no addresses and no error, it leads nowhere.
type Location struct {
	Addrs []netip.Addr
	// Err means that there is no answer.
	Err error
}

// Locate returns each name's A and AAAA records as its zone's own servers give them now, and the number of queries
// sent. No cache can hide a move from it, not even a move to other name servers: the resolver names only the servers
// of the topmost zone, such as com, and their referrals are followed. A referral up to maxAge old is used again.
// If the resolver knows no name server for a name, its own answer stands.
func (r *Resolver) Locate(ctx context.Context, names []string, maxAge time.Duration) (found []Location, queries int) {
	r.ready(ctx) // Without a working server, the first question to one fails.
	w := &walk{Resolver: r, ctx: ctx, began: time.Now(), maxAge: maxAge}
	found = make([]Location, len(names))
	// The first name of a domain learns the referrals that the others need.
	firsts := map[string]chan struct{}{}
	var all sync.WaitGroup
	for i, name := range names {
		labels := dns.SplitDomainName(name)
		domain := strings.Join(labels[max(len(labels)-2, 0):], ".")
		first, follows := firsts[domain]
		if !follows {
			first = make(chan struct{})
			firsts[domain] = first
		}
		all.Go(func() {
			if follows {
				<-first
			} else {
				defer close(first)
			}
			found[i].Addrs, found[i].Err = w.locate(dns.CanonicalName(name))
		})
	}
	all.Wait()
	return found, int(w.queries.Load())
}

// walk is one call of Locate.
type walk struct {
	*Resolver
	ctx     context.Context
	began   time.Time
	maxAge  time.Duration
	queries atomic.Int64
	asked   sync.Map // see once
}

// once lets the names of a walk share the reply to a question. The zone is "" for the resolver.
func once[T any](w *walk, zone string, q inquiry, ask func() (T, error)) (T, error) {
	shared, _ := w.asked.LoadOrStore([2]any{zone, q}, sync.OnceValues(ask))
	return shared.(func() (T, error))()
}

func (w *walk) locate(name string) ([]netip.Addr, error) {
	if _, ok := dns.IsDomainName(name); !ok || name == "." {
		return nil, nil
	}
	name, four, err := w.follow(name, dns.TypeA)
	if err != nil {
		return nil, err
	}
	_, six, err := w.follow(name, dns.TypeAAAA)
	return slices.Concat(four, six), err
}

// follow goes by referrals and CNAMEs to the name that holds the addresses.
func (w *walk) follow(name string, qtype uint16) (owner string, addrs []netip.Addr, err error) {
	var in *zone
	for range maxSteps {
		if in == nil {
			if in, err = w.closestZone(name); err != nil {
				return "", nil, err
			}
		}
		if in == nil {
			said, err := w.askResolver(inquiry{name, qtype})
			return name, said.value.addrs, err
		}
		reply, err := w.askZone(in, inquiry{name, qtype})
		if err != nil {
			return "", nil, err
		}
		if child, ttl := referral(reply, in.name, name); child != nil {
			w.zones.delegated.put(child.name, remembered[*zone]{value: child, asked: w.began, ttl: ttl})
			in = child
			continue
		}
		// Only the name's own records count. What a server adds about a CNAME's target may come from a cache.
		var said answer
		alias := said.collect(reply.Answer, name, qtype)
		if alias == "" {
			return name, said.addrs, nil
		}
		name, in = dns.CanonicalName(alias), nil
	}
	return "", nil, errAliases
}

// closestZone returns the zone at which to start asking about name, or nil if the resolver knows none.
func (w *walk) closestZone(name string) (*zone, error) {
	starts := dns.Split(name)
	for _, start := range starts {
		if known, ok := w.zones.delegated.get(name[start:], w.began.Add(-w.maxAge), w.began); ok {
			return known, nil
		}
	}
	for _, start := range slices.Backward(starts) {
		top, ok := w.zones.tops.get(name[start:], time.Time{}, w.began)
		if !ok {
			said, err := w.askResolver(inquiry{name[start:], dns.TypeNS})
			if err != nil {
				return nil, err
			}
			if top = (&zone{name: name[start:]}); said.value.aliases == 0 {
				top.hosts = said.value.names
			}
			w.zones.tops.put(top.name, remembered[*zone]{top, said.asked, said.ttl, said.from})
		}
		if len(top.hosts) > 0 {
			return top, nil
		}
	}
	return nil, nil
}

// referral returns the zone between parent and name to which a reply points, if it does.
func referral(reply *dns.Msg, parent, name string) (child *zone, ttl time.Duration) {
	if reply.Rcode != dns.RcodeSuccess || len(reply.Answer) > 0 || reply.Authoritative {
		return nil, 0
	}
	for _, record := range reply.Ns {
		owner := dns.CanonicalName(record.Header().Name)
		if owner == parent || !dns.IsSubDomain(parent, owner) || !dns.IsSubDomain(owner, name) {
			continue
		}
		said := answer{ttl: maxTTL}
		if said.collect(reply.Ns, owner, dns.TypeNS); len(said.names) > 0 {
			return &zone{name: owner, hosts: said.names}, said.ttl
		}
	}
	return nil, 0
}

// askZone returns the reply of the first server that answers for the zone, or refers to a zone below it.
func (w *walk) askZone(z *zone, q inquiry) (*dns.Msg, error) {
	return once(w, z.name, q, func() (*dns.Msg, error) {
		var err error
		var hosts, failed []string
		for _, host := range z.hosts {
			if _, lately := w.zones.failed.get(host, time.Time{}, w.began); lately {
				failed = append(failed, host)
			} else {
				hosts = append(hosts, host)
			}
		}
		for _, host := range append(hosts, failed...)[:min(len(z.hosts), maxFailures)] {
			var reply *dns.Msg
			if reply, err = w.askHost(host, z.name, q); err == nil {
				return reply, nil
			}
			w.zones.failed.put(host, remembered[struct{}]{asked: w.began, ttl: maxTTL})
		}
		return nil, fmt.Errorf("the name servers of %s do not answer: %w", strings.TrimSuffix(z.name, "."), rootCause(err))
	})
}

// askHost tries one IPv4 address of a name server, and then one IPv6 address.
func (w *walk) askHost(host, zone string, q inquiry) (*dns.Msg, error) {
	var failure error
	for _, family := range []uint16{dns.TypeA, dns.TypeAAAA} {
		addrs, err := w.hostAddresses(inquiry{dns.Fqdn(host), family})
		if len(addrs) > 0 {
			var reply *dns.Msg
			if reply, err = w.askAddress(addrs[0], zone, q); err == nil {
				return reply, nil
			}
		}
		if failure == nil {
			failure = err
		}
	}
	if failure == nil {
		failure = fmt.Errorf("%s has no address", host)
	}
	return nil, failure
}

func (w *walk) askAddress(addr netip.Addr, zone string, q inquiry) (*dns.Msg, error) {
	s := w.server(netip.AddrPortFrom(addr, 53).String())
	s.ofZone = true
	defer func() { w.queries.Add(s.sent.Load()) }()
	if err := s.packets.wait(w.ctx, 1); err != nil {
		return nil, err
	}
	reply, err := s.exchange(w.ctx, q.name, q.qtype, time.Now().Add(s.timeout))
	if err != nil {
		return nil, err
	}
	if reply.Rcode != dns.RcodeSuccess && reply.Rcode != dns.RcodeNameError {
		return nil, fmt.Errorf("%v replied %s", addr, dns.RcodeToString[reply.Rcode])
	}
	// Some networks send all DNS traffic to a cache of their own.
	if child, _ := referral(reply, zone, q.name); !reply.Authoritative && (child == nil || reply.RecursionAvailable) {
		return nil, fmt.Errorf("the reply from %v is not the zone's own", addr)
	}
	return reply, nil
}

func (w *walk) hostAddresses(q inquiry) ([]netip.Addr, error) {
	if addrs, ok := w.zones.hosts.get(q, time.Time{}, w.began); ok {
		return addrs, nil
	}
	said, err := w.askResolver(q)
	if err == nil {
		w.zones.hosts.put(q, remembered[[]netip.Addr]{said.value.addrs, said.asked, said.ttl, said.from})
	}
	return said.value.addrs, err
}

// askResolver returns the answer of the first working server that gives one.
func (w *walk) askResolver(q inquiry) (remembered[answer], error) {
	return once(w, "", q, func() (remembered[answer], error) {
		failure := errors.New("no DNS server works")
		for _, from := range w.pool.Load().servers {
			if !from.state.Load().working {
				continue
			}
			s, asked := w.server(from.address), time.Now()
			said, err := s.resolve(w.ctx, q.name, q.qtype)
			w.queries.Add(s.sent.Load())
			if err == nil {
				return remembered[answer]{said, asked, said.ttl, from}, nil
			}
			failure = fmt.Errorf("the resolver does not answer: %w", rootCause(err))
		}
		return remembered[answer]{}, failure
	})
}

// server returns one for a single question, which shares nothing with the lookups.
func (w *walk) server(address string) *server {
	s := newServer(address, w.config.Timeout, w.zones.packets)
	s.noteRoundTrip(farRoundTrip)
	return s
}
