package engine

import (
	"net/netip"

	"crawlvet/daemon/subjects"
	"crawlvet/rules"
	"crawlvet/rules/crawler"
	"crawlvet/rules/evidence"
)

// Ordinary is a request that claims nothing.
type Ordinary struct {
	Addr netip.Addr
	evidence.Sample
	// Forgeable says that a visitor may have chosen Addr.
	Forgeable bool
	// Site is the one that the line names, if any.
	Site []byte
	// Named is set if it names a crawler that is not checked. Only then are Date, a Unix time, and Bytes.
	Named       *crawler.Token
	Date, Bytes int64
}

// handleOrdinary records a request for its address and, in IPv6, for its network too.
func (e *Engine) handleOrdinary(request *Ordinary, log *logState, history bool) {
	if request.Kind == evidence.Neutral {
		return
	}
	direct := !request.Forgeable && (request.Proxied || e.isDirect(log))
	for _, subject := range e.subjectsOf(request.Addr) {
		if history && e.evidence.Counted(subject, request.Seen) {
			continue
		}
		entry := e.evidence.Touch(subject, request.Seen, e.now)
		entry.Add(request.Sample, direct, e.now)
		switch {
		case history:
		case request.Kind == evidence.Visit:
			e.liftIfUsed(subject)
		case direct && entry.Claimed != 0:
			e.banIfProbing(subject, entry, request.Seen)
		}
	}
}

// prefetch makes handleOrdinary quicker for several requests.
func (e *Engine) prefetch(requests []Ordinary) {
	if len(requests) == 1 {
		return
	}
	all := make([]netip.Prefix, 0, subjects.PrefetchSize)
	for i := range requests {
		all = append(all, e.subjectsOf(requests[i].Addr)...)
	}
	e.evidence.Prefetch(all)
}

// keepEvidence stores what speaks for a client together with its claim, even one that still waits for its verdict.
// Otherwise a restart or a full table could keep the claims, and forget the visits that excuse them.
func (e *Engine) keepEvidence(c *judgedClaim) {
	for _, subject := range e.subjectsOf(c.Addr) {
		if entry := e.evidence.Get(subject, e.now); entry.Visits.At(e.now) > 0 || entry.Sign(e.now) != "" {
			e.evidence.TouchClaimant(subject, c.Last, e.now)
		}
	}
}

// subjectsOf returns the address alone, and then its network if that is wider. It is valid until the next call.
func (e *Engine) subjectsOf(addr netip.Addr) []netip.Prefix {
	e.subjects = [2]netip.Prefix{rules.Single(addr), rules.BanPrefix(addr, e.config.IPv6Prefix)}
	if e.subjects[1].IsSingleIP() {
		return e.subjects[:1]
	}
	return e.subjects[:]
}

// subjectOf returns what would be dropped for a client: its network, unless others browse or are protected there.
func (e *Engine) subjectOf(addr netip.Addr) netip.Prefix {
	alone, network := rules.Single(addr), rules.BanPrefix(addr, e.config.IPv6Prefix)
	visits := func(subject netip.Prefix) int { return e.evidence.Get(subject, e.now).Visits.At(e.now) }
	if network != alone && visits(network) <= visits(alone) && !e.protection(network).some {
		return network
	}
	return alone
}

// used reports whether a subject is not to be dropped, because people use it or it may be the site's proxy.
func (e *Engine) used(subject netip.Prefix) bool {
	entry := e.evidence.Get(subject, e.now)
	return entry.Counted(e.now).UsedByPeople(e.claimsPerVisit()) || e.proxySign(entry) != ""
}

// proxySign returns "" unless a subject is taken for a proxy where it last claimed, or else at the gate.
func (e *Engine) proxySign(entry *subjects.Entry) evidence.Sign {
	sign := entry.Sign(e.now)
	if sign == "" || e.seesClients(e.logs.bySum[entry.Log]) {
		return ""
	}
	return sign
}
