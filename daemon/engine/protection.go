package engine

import (
	"net/netip"
	"time"

	"github.com/gaissmai/bart"

	"crawlvet/daemon/bans"
	"crawlvet/daemon/stored"
	"crawlvet/rules"
	"crawlvet/rules/monotime"
)

const (
	// hostRetention is how long an address proven by DNS alone stays protected after it was last seen.
	hostRetention = 24 * time.Hour
	hostRenewal   = time.Hour
	maxHosts      = 20_000
)

// protection is how much of a prefix no ban may touch, and why.
type protection struct {
	some, all bool
	// learnt is the reason, unless that lies in the policy.
	learnt rules.Decision
}

// protection is the one place that says whether an address is protected.
func (e *Engine) protection(prefix netip.Prefix) protection {
	var p protection
	p.some, p.all = e.policy.Protects(prefix)
	if p.all {
		return p
	}
	if e.hosts.index.OverlapsPrefix(prefix) {
		host, _ := e.hosts.Get(prefix.Addr())
		return protection{some: true, all: prefix.IsSingleIP(), learnt: host.decision()}
	}
	return p
}

// why gives the reason for an address that protection has found protected.
func (e *Engine) why(p protection, addr netip.Addr) rules.Decision {
	if p.learnt.Verdict != "" {
		return p.learnt
	}
	decision, _ := e.policy.Protection(addr)
	return decision
}

// banOf returns the ban that stops addr. The kernel lets protected addresses pass a wider ban, and so does this.
func (e *Engine) banOf(addr netip.Addr) (bans.Record, bool) {
	record, banned := e.bans.Banned(addr)
	return record, banned && !e.protection(rules.Single(addr)).all
}

// liftIfProtected lifts a running pause or ban that may no longer stand.
func (e *Engine) liftIfProtected(record bans.Record) {
	switch p := e.protection(record.Prefix); {
	case p.all:
		why := e.why(p, record.Prefix.Addr())
		e.lift(record, "protected: "+why.String(), why.Verdict == rules.Genuine)
	case p.some && !record.Flags.Has(bans.Manual): // A ban by hand may have protected addresses inside it, which stay served.
		e.lift(record, "it holds a protected address", e.hosts.holdCrawler(record.Prefix) || e.policy.Listed().OverlapsPrefix(record.Prefix))
	}
}

// liftIfUsed ends the pause, or the fleet's ban, of a subject that people turn out to use. This host's own ban stands,
// or one request that slips through it would clear an impostor.
func (e *Engine) liftIfUsed(subject netip.Prefix) {
	for _, record := range [...]bans.Record{e.pauseOf(subject), e.bans.Get(subject)} {
		if record.Ends > e.now && record.Flags.Has(bans.Paused|bans.Received) && e.used(subject) {
			e.lift(record, "people use it on this host", false)
		}
	}
}

func (e *Engine) lift(record bans.Record, why string, crawler bool) {
	e.endPause(record.Prefix)
	if !record.Flags.Has(bans.Paused) {
		e.bans.LiftProtected(record.Prefix, why)
	}
	e.notify(Notice{Kind: Lifted, Record: record, Detail: why, Crawler: crawler})
}

// Policy returns the policy in force, with the addresses that are allowed by hand.
func (e *Engine) Policy() *rules.Policy {
	e.lock()
	defer e.unlock()
	return e.policy
}

// SetPolicy takes in new lists or settings. It lifts the bans that they forbid, and tries undecided claims again.
func (e *Engine) SetPolicy(policy *rules.Policy) {
	e.lock()
	e.listPolicy = policy
	e.policyVersion++
	e.unlock()
	e.applyPolicy()
}

// applyPolicy takes the lock itself. Merging can be slow, so it is done outside, and again if its inputs change.
func (e *Engine) applyPolicy() {
	var old, merged *rules.Policy
	for applied := false; !applied; {
		e.lock()
		base, version := e.listPolicy, e.policyVersion
		e.unlock()
		var allowed []netip.Prefix
		each(e, e.allowed.Keys(), func(prefix netip.Prefix) { allowed = append(allowed, prefix) })
		merged = base.Allowing(allowed)

		e.lock()
		applied = version == e.policyVersion
		if applied {
			old, e.policy, e.kernel.Policy = e.policy, merged, merged
			e.KernelDue.Raise()
			e.retryClaims(true)
		}
		e.unlock()
	}
	if old == nil || !old.Protected().Equal(merged.Protected()) {
		e.eachActive(e.liftIfProtected)
	}
}

// provenHosts are addresses that a confirmed name proves, where no list does.
type provenHosts struct {
	*stored.Map[netip.Addr, provenHost]
	index bart.Lite
}

type provenHost struct {
	Verdict  rules.Verdict    `json:"verdict"`
	Reason   rules.Reason     `json:"reason"`
	Hostname string           `json:"hostname"`
	Ends     monotime.Instant `json:"ends"`
}

func (h provenHost) decision() rules.Decision {
	basis := rules.BasisOperatorNetwork
	if h.Reason == rules.Proxy {
		basis = rules.BasisCDNName
	}
	return rules.Decision{Verdict: h.Verdict, Reason: h.Reason, Basis: basis, Hostname: h.Hostname}
}

func newProvenHosts() provenHosts {
	return provenHosts{Map: stored.NewMap[netip.Addr, provenHost]("hosts")}
}

func (h *provenHosts) Restore(key, value []byte) error {
	addr, _, err := h.Load(key, value)
	if err == nil {
		h.index.Insert(rules.Single(addr))
	}
	return err
}

func (h *provenHosts) holdCrawler(network netip.Prefix) bool {
	for host := range h.index.Subnets(network) {
		if h.At(host.Addr()).Verdict == rules.Genuine {
			return true
		}
	}
	return false
}

func (h *provenHosts) expire(addr netip.Addr, now monotime.Instant) {
	if h.At(addr).Ends <= now {
		h.Delete(addr)
		h.index.Delete(rules.Single(addr))
	}
}

// protectHost protects an address that DNS has proved. When the table is full it takes the place of another, a CDN's
// edge if one is at hand. That is still spared by each of its verdicts.
func (e *Engine) protectHost(addr netip.Addr, decision rules.Decision) {
	ends := e.now.Add(hostRetention)
	old, known := e.hosts.Get(addr)
	if known && ends.Sub(old.Ends) < hostRenewal || decision.Verdict != rules.Genuine && e.policy.Protected().Contains(addr) {
		return
	}
	if !known && e.hosts.Len() >= maxHosts {
		var other netip.Addr
		tries := 0
		for other = range e.hosts.Keys() {
			tries++
			if e.hosts.At(other).Verdict != rules.Genuine || tries == stored.StepsPerHold {
				break
			}
		}
		e.hosts.expire(other, ends)
		e.passHost(other, 0)
	}
	e.hosts.Put(addr, provenHost{decision.Verdict, decision.Reason, decision.Hostname, ends})
	e.hosts.index.Insert(rules.Single(addr))
	e.passHost(addr, ends)
	for _, record := range e.around(rules.Single(addr)) {
		e.liftIfProtected(record)
	}
}

func (e *Engine) passHost(addr netip.Addr, until monotime.Instant) {
	if e.kernel.Hosts == nil {
		e.kernel.Hosts = map[netip.Addr]monotime.Instant{}
	}
	e.kernel.Hosts[addr] = until
	e.KernelDue.Raise()
}
