package engine

import (
	"cmp"
	"net/netip"

	"crawlvet/daemon/bans"
	"crawlvet/rules"
	"crawlvet/rules/evidence"
)

// A stored line keeps its start, with the address and time, and its end, with the User-Agent.
const evidenceHead, evidenceTail = 600, 400

var noAnswer = rules.Decision{Verdict: rules.Undecided, Reason: rules.DNSUnavailable}

// unjudged returns a claim that still lacks its verdict. Its tallies are valid until the next call.
func (e *Engine) unjudged(claim *Claim, source string) judgedClaim {
	c := judgedClaim{
		Lookup:   Lookup{Addr: claim.Addr, Token: claim.Token.Name, AtGate: source == GateSource},
		requests: requests{First: claim.Seen, Last: claim.Seen, Requests: 1, Source: source, Site: string(claim.Site), Via: claim.Via, Line: clip(claim.Line)},
		token:    claim.Token,
	}
	if claim.Forgeable || claim.Static && e.config.Pause > 0 {
		c.Uncounted = 1
	}
	if claim.Date != 0 {
		e.tally[0] = Tally{claim.Date, c.siteName(), claim.Status, 1, claim.Bytes}
		c.Tallies = e.tally[:]
	}
	return c
}

// siteName lets a log whose lines name no site stand for it.
func (r *requests) siteName() string {
	if r.Source == GateSource {
		return ""
	}
	return cmp.Or(r.Site, r.Source)
}

// handleClaim settles a claim if that takes no waiting. Otherwise a lookup is under way, and the decision is zero.
func (e *Engine) handleClaim(claim *Claim, source string) rules.Decision {
	e.Observer.Claimed(source, claim, e.stopOf(claim))
	c := e.unjudged(claim, source)
	known := e.knowVerdict(claim, &c)
	if !c.decision.Spares() {
		e.keepEvidence(&c)
	}
	if known {
		return e.settle(&c)
	}
	if earlier, pending := e.pending.Get(c.Lookup); pending {
		// They will count or not as the earlier one does.
		if earlier.counted() > 0 && e.counts(&earlier) && !e.counts(&c.requests) {
			c.Uncounted = 1
		}
		e.pending.join(c.Lookup, c.requests, e.config.Bans.Window)
		if earlier.doubt == "" {
			return rules.Decision{}
		}
		return rules.Decision{Verdict: rules.Undecided, Reason: earlier.doubt}
	}
	if !e.pending.add(c.Lookup, c.requests, e.now) {
		c.decision = noAnswer
		return e.settle(&c)
	}
	if claim.Suspect {
		e.pauseAhead(&c)
	}
	e.asked = true
	return rules.Decision{}
}

// handleOld takes a claim from before the start, which is evidence of crawlers and proxies but earns no ban.
func (e *Engine) handleOld(claim *Claim, source string) {
	c := e.unjudged(claim, source)
	switch alone := rules.Single(c.Addr); {
	case claim.Known.Spares():
		c.decision = claim.Known
		e.recordSpared(&c)
	case c.Via.IsValid() || e.seesClients(e.logs.get(source)):
	case claim.Relays:
		e.evidence.Touch(alone, c.Last, e.now).AddRelay(c.Last)
		fallthrough
	case e.evidence.Get(alone, e.now).Sign(e.now) != "":
		e.logs.addRelay(e.logs.get(source), c.Last)
	}
}

// handleMissed takes a claim from while the daemon was stopped. It is too old for a ban, and only goes into the totals.
func (e *Engine) handleMissed(claim *Claim, source string) {
	c := e.unjudged(claim, source)
	c.Requests, c.Uncounted, c.Line = 0, 0, ""
	_, pending := e.pending.Get(c.Lookup)
	switch {
	case e.knowVerdict(claim, &c):
		e.settle(&c)
	case pending:
		e.pending.join(c.Lookup, c.requests, e.config.Bans.Window)
	case e.pending.claims < MaxPending/2 && e.pending.text < maxPendingText/2: // The rest is for new claims.
		e.pending.add(c.Lookup, c.requests, e.now)
		e.asked = true
	}
}

// knowVerdict fills in a verdict that needs no lookup, and reports whether there is one.
func (e *Engine) knowVerdict(claim *Claim, c *judgedClaim) (known bool) {
	c.decision, c.at = claim.Known, e.now
	if claim.Relays && !c.decision.Spares() &&
		(!e.takesForClient(c) || e.evidence.Get(rules.Single(c.Addr), e.now).BelievesRelay(claim.Static, e.now)) {
		c.decision = c.decision.ProtectedBy(rules.ProxyDecision(evidence.RelaysCrawler))
	}
	if c.decision.Verdict != "" {
		return true
	}
	// The judge does not know what is allowed by hand.
	if c.decision, known = e.policy.ByAddress(claim.Claim); known {
		return true
	}
	if last := e.recent[e.subjectOf(claim.Addr)]; last != nil && last.Addr == c.Addr && last.Token == c.Token &&
		e.now.Sub(last.at) < verdictLasts && !last.decision.Lookup.Withdrawn() {
		c.decision, c.at = last.decision, last.at
		return true
	}
	c.decision, known = e.convicted(claim.Addr)
	return known
}

// takesForClient reports whether a claim's address is taken for the client's own, whatever else it has done.
func (e *Engine) takesForClient(c *judgedClaim) bool {
	return c.Via.IsValid() || e.seesClients(e.logs.get(c.Source))
}

// convicted spares DNS a flood from a client that is banned. A ban by hand or from the fleet proves nothing.
func (e *Engine) convicted(addr netip.Addr) (rules.Decision, bool) {
	record, banned := e.banOf(addr)
	return rules.Decision{Verdict: rules.Impostor, Reason: rules.Reason(record.Reason)}, banned && !record.Flags.Has(bans.Manual|bans.Received)
}

// Answer takes in the judge's verdict on a lookup. That may rest on a policy that has just been replaced: whatever the
// present one protects is still spared.
func (e *Engine) Answer(lookup Lookup, decision rules.Decision) {
	e.lock()
	defer e.unlock()
	claim, pending := e.pending.Get(lookup)
	again := decision.Verdict == rules.Undecided || lookup.isCheck() && decision.Basis == rules.BasisSilent
	// The token is nil for a check, and for an operator that has been turned off.
	decision = e.settle(&judgedClaim{lookup, claim, e.policy.Crawlers.Token(lookup.Token), decision, e.now})
	if pending && again && !decision.Spares() {
		e.pending.postpone(lookup, decision.Reason, e.now)
	} else {
		e.pending.remove(lookup)
	}
	e.pending.announce(lookup, decision)
}

// settle acts on the judge's verdict, and returns the one that stands.
func (e *Engine) settle(c *judgedClaim) rules.Decision {
	live := c.token != nil && c.Requests > 0 // The requests are gone after a flush.
	if c.decision.Spares() {
		e.recordSpared(c)
	} else if live || len(c.Tallies) > 0 {
		c.decision = e.overrule(c)
	}
	if c.token != nil && c.Confirms == "" {
		judged := Judged{c.Addr, c.token, c.Source, c.decision.Verdict, c.decision.Reason, c.Requests, c.Tallies}
		if c.decision.Verdict == rules.Undecided && c.backoff > 0 {
			judged.Requests = 0
		}
		e.Observer.Judged(judged)
	}
	if live && c.decision.Verdict == rules.Impostor {
		e.applyRule(c)
	}
	return c.decision
}

// overrule applies what this host knows and the judge does not.
func (e *Engine) overrule(c *judgedClaim) rules.Decision {
	alone := rules.Single(c.Addr)
	if p := e.protection(alone); p.all {
		return c.decision.ProtectedBy(e.why(p, c.Addr))
	}
	if e.takesForClient(c) {
		return c.decision
	}
	if sign := e.evidence.Get(alone, e.now).Sign(e.now); sign != "" {
		e.recordProxy(c, false)
		return c.decision.ProtectedBy(rules.ProxyDecision(sign))
	}
	if c.AtGate && c.decision.Verdict == rules.Impostor && !e.gateMayRefuse() {
		return rules.Decision{Verdict: rules.Undecided, Reason: rules.MaybeProxy}
	}
	return c.decision
}

// recordSpared protects a host that DNS has proved, and notes the real crawlers and the proxies that a log shows.
func (e *Engine) recordSpared(c *judgedClaim) {
	if c.decision.ByName() {
		e.protectHost(c.Addr, c.decision)
		for _, subject := range e.subjectsOf(c.Addr) {
			e.pardon(subject)
		}
	}
	switch {
	case c.isCheck(), c.Requests == 0:
	case c.decision.Verdict == rules.Genuine && !c.Via.IsValid():
		e.logs.addCrawls(e.logs.get(c.Source), c.Last, c.Requests)
	case c.decision.ProxyKind == string(evidence.RelaysCrawler):
		e.recordProxy(c, true)
	}
}

// recordProxy notes a claim from an address that is taken for a proxy, and says so the first time.
func (e *Engine) recordProxy(c *judgedClaim, relays bool) {
	if c.Requests == 0 {
		return
	}
	alone, log := rules.Single(c.Addr), e.logs.get(c.Source)
	entry := e.evidence.TouchClaimant(alone, c.Last, e.now)
	if e.takesForClient(c) {
		// The header spares only this request here, or one forged line would protect its sender for a week.
		entry.Relays = uint8(min(int(entry.Relays)+c.Requests, keepsRelaying))
		return
	}
	if relays {
		entry.AddRelay(c.Last)
	}
	entry.Uncounted.FalseClaims.Add(c.Last, c.Requests)
	entry.Outcome, entry.Log = uint8(TakenForProxy), log.sum
	e.logs.addRelay(log, c.Last)
	if entry.Told&(1<<TakenForProxy) == 0 {
		e.tell(Notice{Kind: Spared, Record: bans.Record{Prefix: alone, Reason: string(rules.Proxy)}}, TakenForProxy, entry, c)
		e.SaveDue.Raise()
	}
	e.liftIfUsed(alone)
}

func clip(line []byte) string {
	const gap = " [...] "
	if len(line) <= evidenceHead+len(gap)+evidenceTail {
		return string(line)
	}
	return string(line[:evidenceHead]) + gap + string(line[len(line)-evidenceTail:])
}
