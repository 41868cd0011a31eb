package fcrdns

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"strings"
	"time"

	"github.com/miekg/dns"
)

// maxAliases bounds a CNAME chain. Classless reverse zones need one.
const maxAliases = 8

var (
	// A forwarder refuses when it is overloaded or has no upstream, which says nothing about the name.
	errRefused  = errors.New("the server replied REFUSED")
	errReferral = errors.New("the server does not resolve names for this host (it sent a referral)")
	errAliases  = errors.New("the chain of CNAMEs is too long, or loops")
)

// answer is what a server said to one question. With no names and no addresses, the answer is no.
type answer struct {
	names   []string // in the form of Name.Name
	addrs   []netip.Addr
	ttl     time.Duration // the shortest among the records used
	aliases int
}

// resolve asks one question and follows its CNAMEs, all within one timeout. An error means that there is no answer.
func (s *server) resolve(ctx context.Context, name string, qtype uint16) (answer, error) {
	left := s.timeout
	a := answer{ttl: maxTTL}
	for name != "" {
		// The wait for a turn is this host's, and does not count against the server.
		if err := s.packets.wait(ctx, s.packetsPerQuestion()); err != nil {
			return answer{}, fmt.Errorf("%w: %w", errNotSent, err)
		}
		deadline := time.Now().Add(left)
		reply, err := s.exchange(ctx, name, qtype, deadline)
		left = time.Until(deadline)
		if err != nil {
			return answer{}, err
		}
		if name, err = a.read(reply, name, qtype); err != nil {
			return answer{}, err
		}
	}
	return a, nil
}

// read takes in a reply. If that stops at a CNAME, next is the name that is still to be asked for.
func (a *answer) read(reply *dns.Msg, asked string, qtype uint16) (next string, err error) {
	if reply.Rcode == dns.RcodeRefused {
		return "", errRefused
	}
	if reply.Rcode != dns.RcodeSuccess && reply.Rcode != dns.RcodeNameError {
		return "", fmt.Errorf("the server replied %s (code %d)", dns.RcodeToString[reply.Rcode], reply.Rcode)
	}
	owner := asked
	for {
		alias := a.collect(reply.Answer, owner, qtype)
		if len(a.names)+len(a.addrs) > 0 {
			return "", nil
		}
		if alias == "" {
			break
		}
		a.aliases++
		if a.aliases > maxAliases {
			return "", errAliases
		}
		owner = alias
	}

	delegates := false
	negativeTTL, hasSOA := uint32(unstatedTTL/time.Second), false
	for _, record := range reply.Ns {
		switch record := record.(type) {
		case *dns.SOA:
			negativeTTL, hasSOA = min(record.Hdr.Ttl, record.Minttl), true
		case *dns.NS:
			delegates = true
		}
	}
	if reply.Rcode == dns.RcodeSuccess {
		switch {
		case owner != asked && !hasSOA:
			return owner, nil
		case !reply.RecursionAvailable && !reply.Authoritative, delegates && !hasSOA:
			return "", errReferral
		}
	}
	a.limit(negativeTTL)
	return "", nil
}

// collect takes the records that belong to owner, and no others, and returns the target of its CNAME if it has one.
func (a *answer) collect(records []dns.RR, owner string, qtype uint16) (alias string) {
	for _, record := range records {
		header := record.Header()
		if header.Class != dns.ClassINET || (header.Rrtype != qtype && header.Rrtype != dns.TypeCNAME) ||
			header.Rdlength == 0 || !strings.EqualFold(header.Name, owner) {
			continue
		}
		a.limit(header.Ttl)
		switch record := record.(type) {
		case *dns.CNAME:
			alias = record.Target
		case *dns.PTR:
			if record.Ptr != "." {
				a.names = append(a.names, strings.ToLower(strings.TrimSuffix(record.Ptr, ".")))
			}
		case *dns.NS:
			a.names = append(a.names, strings.ToLower(strings.TrimSuffix(record.Ns, ".")))
		case *dns.A:
			addr, _ := netip.AddrFromSlice(record.A)
			a.addrs = append(a.addrs, addr.Unmap())
		case *dns.AAAA:
			addr, _ := netip.AddrFromSlice(record.AAAA)
			a.addrs = append(a.addrs, addr)
		}
	}
	return alias
}

func (a *answer) limit(seconds uint32) {
	if seconds > math.MaxInt32 { // RFC 2181, section 8
		seconds = 0
	}
	a.ttl = min(a.ttl, time.Duration(seconds)*time.Second)
}
