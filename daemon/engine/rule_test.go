package engine

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	"crawlvet/daemon/bans"
	"crawlvet/daemon/subjects"
	"crawlvet/rules"
	"crawlvet/rules/evidence"
)

const pauseLength = 5 * time.Second

// doubtingHost has the shipped defaults, and no real crawler has reached it yet.
func doubtingHost(t *testing.T) *host {
	config := usual()
	config.Pause = pauseLength
	return newHost(t, config)
}

func directHost(t *testing.T) *host {
	h := doubtingHost(t)
	h.claim(googlebot)
	return h
}

func (h *host) claims(client netip.Addr, count int, gap time.Duration) {
	for range count {
		h.wait(gap)
		h.claim(client)
	}
}

func (h *host) claimAs(source string, claim Claim) {
	h.clock.Advance(time.Millisecond)
	claim.Token, claim.Seen = google().Token("Googlebot"), h.clock.At
	h.Observe(&Lines{Source: source, Claims: []Claim{claim}})
	h.answer()
}

func (h *host) visits(client netip.Addr, count int) {
	for i := range count {
		h.visit(client, uint16(1+i%3))
	}
}

// fail asks for so many different pages that are not there.
func (h *host) fail(client netip.Addr, count int) {
	for range count {
		h.request(client, evidence.Request{Kind: evidence.Failure, Agent: 1, Path: uint16(h.clock.At/1e6%60_000) + 1})
		h.answer()
	}
}

// expect checks the outcome of a subject's last claim, and how long the kernel is to drop it.
func (h *host) expect(what string, subject netip.Prefix, want Outcome, left time.Duration) {
	h.t.Helper()
	got := max(h.dropped()[subject], h.clock.At).Sub(h.clock.At).Round(time.Second)
	entry := h.evidence.Get(subject, h.clock.At)
	if outcome := Outcome(entry.Outcome); outcome != want || got != left {
		h.t.Fatalf("%s: %q, dropped for %v; want %q, for %v", what, outcome.words(entry, h.clock.At), got, want.words(entry, h.clock.At), left)
	}
}

func TestEachLineOfTheRule(t *testing.T) {
	subject, ban := rules.Single(impostor), 10*time.Minute
	static := Claim{Claim: rules.Claim{Addr: impostor, Static: true}}
	for name, c := range map[string]struct {
		story   func(*host)
		outcome Outcome
		left    time.Duration
	}{
		"the first":                          {func(*host) {}, Pause, pauseLength},
		"within 10 s of a pause":             {func(h *host) { h.claim(impostor); h.wait(14 * time.Second) }, Pause, 0},
		"10 s after a pause":                 {func(h *host) { h.claim(impostor); h.wait(15 * time.Second) }, Pause, pauseLength},
		"the fourth in an hour":              {func(h *host) { h.claims(impostor, 3, time.Minute); h.wait(time.Minute) }, Pause, pauseLength},
		"the fifth in an hour":               {func(h *host) { h.claims(impostor, 4, 14*time.Minute); h.wait(14 * time.Minute) }, Repeated, ban},
		"the fifth in over an hour":          {func(h *host) { h.claims(impostor, 4, 16*time.Minute); h.wait(16 * time.Minute) }, Pause, pauseLength},
		"the fifth, through a restart":       {func(h *host) { h.claims(impostor, 4, 0); h.restart() }, Repeated, ban},
		"the next after a ban":               {func(h *host) { h.claims(impostor, 5, 0); h.wait(ban) }, Repeated, time.Hour},
		"the next after an unban":            {func(h *host) { h.claims(impostor, 5, 0); h.Unban([]netip.Prefix{subject}) }, Pause, pauseLength},
		"after four failures":                {func(h *host) { h.fail(impostor, 4) }, Pause, pauseLength},
		"after five failures":                {func(h *host) { h.fail(impostor, 5) }, Probing, ban},
		"twice as many as visits":            {func(h *host) { h.visits(impostor, 3); h.fail(impostor, 6) }, UsedByPeople, 0},
		"over twice as many":                 {func(h *host) { h.visits(impostor, 3); h.fail(impostor, 7) }, Probing, ban},
		"the 100th for one visit":            {func(h *host) { h.visits(impostor, 1); h.claims(impostor, 99, 0) }, UsedByPeople, 0},
		"the 101st":                          {func(h *host) { h.visits(impostor, 1); h.claims(impostor, 100, 0) }, Repeated, ban},
		"three User-Agents are three visits": {func(h *host) { h.visits(impostor, 3); h.claims(impostor, 300, 0) }, Repeated, ban},
		"a visit six days ago":               {func(h *host) { h.visits(impostor, 1); h.wait(6 * day) }, UsedByPeople, 0},
		"a visit eight days ago":             {func(h *host) { h.visits(impostor, 1); h.wait(8 * day); h.claim(googlebot) }, Pause, pauseLength},
		"after many for static files": {func(h *host) {
			for range 9 {
				h.claimAs(accessLog, static)
			}
			h.expect("static", subject, NotCounted, 0)
		}, Pause, pauseLength},
		"after many that a visitor may have forged": {func(h *host) {
			for range 9 {
				h.claimAs(accessLog, Claim{Claim: rules.Claim{Addr: impostor, Via: edge, Forgeable: true}})
			}
			h.expect("forgeable", subject, NotCounted, 0)
		}, Pause, pauseLength},
		"after many in a log in doubt": {func(h *host) {
			for range 9 {
				h.claimAs("other.log", Claim{Claim: rules.Claim{Addr: impostor}})
			}
			h.expect("in doubt", subject, InDoubt, 0)
		}, Pause, pauseLength},
		"after a forged X-Forwarded-For": {func(h *host) {
			h.claimAs(accessLog, Claim{Claim: rules.Claim{Addr: impostor, Relays: true, Static: true}})
			for range 4 {
				h.claimAs(accessLog, Claim{Claim: rules.Claim{Addr: impostor, Relays: true}})
			}
		}, Repeated, ban},
		"no real crawler for a week": {func(h *host) { h.wait(week); h.claims(impostor, 9, time.Second) }, InDoubt, 0},
		"failures from a time of doubt": {func(h *host) {
			h.wait(week)
			h.fail(impostor, 9)
			h.claim(googlebot)
		}, Pause, pauseLength},
		"vouched for, with no crawler": {func(h *host) { h.wait(week); h.Follow(accessLog, true); h.claims(impostor, 4, 0) }, Repeated, ban},
	} {
		t.Run(name, func(t *testing.T) {
			h := directHost(t)
			c.story(h)
			h.claim(impostor)
			h.expect(name, subject, c.outcome, c.left)
		})
	}
}

func TestAFailureWithinAnHourOfAClaimBringsOnTheBan(t *testing.T) {
	for gap, banned := range map[time.Duration]bool{59 * time.Minute: true, 61 * time.Minute: false} {
		h := directHost(t)
		h.claim(impostor)
		h.wait(gap)
		h.fail(impostor, 5)
		h.expectBanned("after "+gap.String(), impostor, banned)
	}
}

func TestWithoutPausesTheFirstClaimBans(t *testing.T) {
	for name, c := range map[string]struct {
		visits, failures int
		banned           bool
	}{"alone": {0, 0, true}, "as many visits": {2, 0, false}, "fewer visits": {1, 0, true}, "probing": {2, 5, true}} {
		h := newHost(t, usual())
		h.visits(impostor, c.visits)
		h.fail(impostor, c.failures)
		for range 2 {
			h.claimAs("any.log", Claim{Claim: rules.Claim{Addr: impostor, Static: true}})
		}
		h.expectBanned(name, impostor, c.banned)
	}
}

func TestASuspectIsPausedBeforeDNSAnswers(t *testing.T) {
	suspect := func(h *host, client netip.Addr) {
		h.clock.Advance(time.Millisecond)
		h.Observe(&Lines{Source: accessLog, Claims: []Claim{{Claim: rules.Claim{Addr: client, Token: google().Token("Googlebot")}, Suspect: true, Seen: h.clock.At}}})
	}
	h, browser := directHost(t), addr("203.0.113.10")
	h.visit(browser, 1)
	for _, client := range []netip.Addr{impostor, edge, browser} {
		suspect(h, client)
	}
	h.expect("before the answer", rules.Single(impostor), Unanswered, pauseLength)
	h.expect("before the answer", rules.Single(edge), Unanswered, pauseLength)
	h.expect("a client that browses", rules.Single(browser), Unanswered, 0)
	h.answer()
	h.expect("once DNS has spared it", rules.Single(edge), Unanswered, 0)
	h.expect("once DNS has convicted it", rules.Single(impostor), Pause, pauseLength)
	if h.Explain(edge).Claimant != nil || h.Bans()[0].Reason != string(rules.NoPTR) {
		t.Errorf("the edge is remembered as a claimant, or the pause lacks its reason: %v", h.Bans())
	}

	late := addr("203.0.113.11")
	suspect(h, late)
	h.wait(time.Minute)
	h.expect("after a late answer", rules.Single(late), Pause, 0)

	for _, h := range []*host{newHost(t, usual()), doubtingHost(t)} {
		suspect(h, impostor)
		h.expect("with no pauses, or in doubt", rules.Single(impostor), Unanswered, 0)
	}
}

func TestABanNeedsANewAnswer(t *testing.T) {
	for _, client := range []netip.Addr{edge, impostor} {
		h := directHost(t)
		h.dnsDown = true
		for range 30 {
			h.wait(time.Second)
			h.claimAs(accessLog, Claim{Claim: rules.Claim{Addr: client}, Known: rules.Decision{Verdict: rules.Impostor, Reason: rules.NoPTR}})
		}
		h.expectBanned("on a cached denial", client, false)
		h.dnsDown = false
		h.wait(time.Second)
		h.expectBanned("on a new answer", client, client == impostor)
	}
}

func TestABanWaitsForACheckOfTheNames(t *testing.T) {
	for _, moved := range []bool{false, true} {
		h := directHost(t)
		h.claim(impostor) // Its check agrees, and is too old by the time of the rest.
		h.wait(30 * time.Minute)
		h.moved = moved
		for range 9 {
			h.claimFrom(impostor)
			h.answerLookups()
		}
		h.expect("before the check", rules.Single(impostor), Pause, pauseLength)
		if h.answer(); moved {
			h.expect("after a move", rules.Single(impostor), InDoubt, 0)
		} else {
			h.expect("after the check", rules.Single(impostor), Repeated, 10*time.Minute)
		}
	}
}

func TestInDoubtAProxyIsExempt(t *testing.T) {
	for name, c := range map[string]struct {
		story  func(*host)
		exempt bool
	}{
		"three User-Agents":      {func(h *host) { h.visits(impostor, 3) }, true},
		"two":                    {func(h *host) { h.visits(impostor, 2) }, false},
		"three, not in one week": {func(h *host) { h.visit(impostor, 9); h.wait(8 * day); h.visits(impostor, 2) }, false},
		"three, and probing":     {func(h *host) { h.visits(impostor, 3); h.fail(impostor, 7) }, false},
		"a relay, six days ago": {func(h *host) {
			h.claimAs(accessLog, Claim{Claim: rules.Claim{Addr: impostor, Relays: true}})
			h.restart()
			h.wait(6 * day)
		}, true},
		"a relay, eight days ago": {func(h *host) {
			h.claimAs(accessLog, Claim{Claim: rules.Claim{Addr: impostor, Relays: true}})
			h.wait(8 * day)
		}, false},
	} {
		h := doubtingHost(t)
		c.story(h)
		h.claims(impostor, 9, 0)
		status := h.Status()
		if exempt := h.verdicts.counts[rules.Impostor] == 0; exempt != c.exempt || (len(status.Proxies) == 1) != exempt || len(h.dropped()) > 0 {
			t.Errorf("%s: got %v and %+v", name, h.verdicts.counts, status)
		}
	}
}

func TestDoubtThatKeepsAnImpostorFromItsBanIsReported(t *testing.T) {
	h := doubtingHost(t)
	expect := func(when string, want bool) {
		t.Helper()
		if got := h.Status().Logs[accessLog]; got.Unstopped.IsValid() != want {
			t.Errorf("%s: got %+v", when, got)
		}
	}
	h.visits(edge.Next(), 1)
	h.claims(edge.Next(), 9, 0)
	h.claims(impostor, 4, 0)
	expect("after four claims, and those of an address that people use", false)
	h.claim(impostor)
	expect("after five", true)
	h.restart()
	expect("after a restart", true)
	if next := h.Explain(impostor).Claimant.Next; !strings.Contains(next, "until its log is known to be direct") {
		t.Errorf("in doubt: %s", next)
	}
	h.Follow(accessLog, true)
	expect("once the user vouches", false)
	if next := h.Explain(impostor).Claimant.Next; !strings.Contains(next, "earns a pause, and 5 more") {
		t.Errorf("once the user vouches: %s", next)
	}
	h.Allow([]netip.Prefix{rules.Single(impostor)}, ForGood)
	if next := h.Explain(impostor).Claimant.Next; !strings.Contains(next, "protected") {
		t.Errorf("once it is allowed: %s", next)
	}
}

func TestADirectLogBelievesARelayThatHasVisits(t *testing.T) {
	h := directHost(t)
	h.visits(impostor, evidence.RelayVisits)
	for range 600 {
		h.claimAs(accessLog, Claim{Claim: rules.Claim{Addr: impostor, Relays: true}})
	}
	if proxies := h.Status().Proxies; h.verdicts.counts[rules.Exempt] != 600 || len(proxies) != 1 || len(h.dropped()) > 0 {
		t.Errorf("got %v and %v", h.verdicts.counts, proxies)
	}
}

func TestAClientBehindATrustedProxyCountsInAnyLog(t *testing.T) {
	h := doubtingHost(t)
	for range 5 {
		h.claimAs(accessLog, Claim{Claim: rules.Claim{Addr: impostor, Via: addr("10.0.0.1")}})
	}
	h.expect("behind a proxy", rules.Single(impostor), Repeated, 10*time.Minute)
	h.claimAs(accessLog, Claim{Claim: rules.Claim{Addr: googlebot, Via: addr("10.0.0.1")}})
	if log := h.Status().Logs[accessLog]; log.Direct || !log.Proxied {
		t.Errorf("got %+v", log)
	}
}

func TestAnIPv6NetworkIsTheSubjectUnlessOthersBrowse(t *testing.T) {
	h, client := directHost(t), addr("2001:db8::9")
	h.claim(client)
	h.expect("alone", prefix("2001:db8::/64"), Pause, pauseLength)
	h.wait(time.Minute)
	h.visit(client.Next(), 1)
	h.claim(client)
	h.expect("with a neighbour", rules.Single(client), Pause, pauseLength)
	h.expect("the neighbour", prefix("2001:db8::/64"), Pause, 0)
}

func TestABanFromTheFleetHoldsInDoubtUnlessPeopleUseTheAddress(t *testing.T) {
	h := doubtingHost(t)
	h.Receive([]bans.Entry{h.fleetBan(rules.Single(impostor), day)})
	h.expectBanned("at first", impostor, true)
	h.visit(impostor, 1)
	h.expectBanned("after a visit", impostor, false)
	h.wait(time.Second)
	h.Receive([]bans.Entry{h.fleetBan(rules.Single(impostor), day)})
	h.expectBanned("when it comes again", impostor, false)
	if h.claim(googlebot, addr("203.0.113.10")); len(h.Unshared(10)) > 0 {
		t.Errorf("the fleet is told of %v", h.Unshared(10))
	}
}

func TestABanForSilenceIsLookedUpAgain(t *testing.T) {
	h := newHost(t, usual())
	silent := rules.Decision{Verdict: rules.Impostor, Reason: rules.Unlisted, Basis: rules.BasisSilent}
	h.claimFrom(edge)
	for range 5 {
		h.clock.Advance(time.Minute)
		h.Tick(true)
		lookup, _ := h.NextLookup()
		h.Answer(lookup, silent)
		h.expectBanned("while DNS is silent", edge, true)
	}
	h.wait(time.Minute)
	h.expectBanned("once it answers", edge, false)
}

func (h *host) atGate(client netip.Addr) rules.Verdict {
	decision, _ := h.AtGate(&Claim{Claim: rules.Claim{Addr: client, Token: google().Token("Googlebot")}, Known: h.judge(client)})
	return decision.Verdict
}

func TestTheGateGoesByTheLogs(t *testing.T) {
	h, office := doubtingHost(t), addr("192.0.2.80")
	h.visits(office, 3)
	expect := func(when string, alone, shared rules.Verdict) {
		t.Helper()
		if first, second := h.atGate(impostor), h.atGate(office); first != alone || second != shared || len(h.dropped()) > 0 {
			t.Errorf("%s: %s and %s, and dropped %v", when, first, second, h.dropped())
		}
	}
	expect("before any real crawler", rules.Undecided, rules.Exempt)
	h.claim(googlebot)
	expect("on a direct log", rules.Impostor, rules.Impostor)
	h.wait(gateChecksLast)
	expect("on an old check", rules.Impostor, rules.Exempt)
	h.checkNames()
	expect("on a new one", rules.Impostor, rules.Impostor)
	h.Follow("balanced.log", false)
	expect("beside a log that no crawler reaches", rules.Impostor, rules.Impostor)
	h.claimAs("balanced.log", Claim{Claim: rules.Claim{Addr: office}})
	expect("beside a log that shows a proxy with claims", rules.Impostor, rules.Exempt)
}

func TestARequestAtTheGateAndInTheLogCountsOnce(t *testing.T) {
	h := directHost(t)
	config := h.config
	config.Direct = true
	h.Configure(config)
	for range 3 {
		h.atGate(impostor)
		h.claim(impostor)
	}
	if _, banned := h.BanOf(impostor, rules.Decision{}); banned || h.Explain(impostor).Claimant.FalseClaims != 3 {
		t.Errorf("a pause refuses at the gate, or requests count twice: %+v", h.Explain(impostor).Claimant)
	}
}

func TestALogsPastIsNotCountedTwice(t *testing.T) {
	h := doubtingHost(t)
	visit := evidence.Sample{Request: evidence.Request{Kind: evidence.Visit, Agent: 1}, Weight: 1, Seen: h.clock.At}
	crawl := Claim{Claim: rules.Claim{Addr: googlebot, Token: google().Token("Googlebot")}, Known: rules.Decision{Verdict: rules.Genuine}, Seen: h.clock.At}
	history := &Lines{Source: accessLog, History: true, Ordinary: []Ordinary{{Addr: impostor, Sample: visit}}, Claims: []Claim{crawl}}
	h.Observe(history)
	h.claim(impostor)
	h.restart()
	h.Observe(history)
	if got, log := h.Explain(impostor).Claimant, h.Status().Logs[accessLog]; got.Visits != 1 || got.FalseClaims != 1 || log.Crawls != 1 || !log.Direct {
		t.Errorf("got %+v and %+v", got, log)
	}
}

func TestAnOfficeOutlastsADayOfOtherVisitors(t *testing.T) {
	h, office, home := directHost(t), addr("192.0.2.80"), addr("2001:db8::1")
	h.visits(office, 480)
	h.visits(home, 9)
	for _, visitor := range many(200_000) {
		h.clock.Advance(day / 200_000)
		h.visits(visitor.Addr(), 2)
	}
	if h.save(); len(h.diskItems) != 1 {
		t.Errorf("visitors are stored: %d items", len(h.diskItems))
	}
	h.claims(office, 5000, 0)
	h.claims(home, 50, 0)
	if len(h.dropped()) > 0 || len(h.notices) != 2 {
		t.Errorf("dropped %v, with %d notices", h.dropped(), len(h.notices))
	}
	h.wait(week + time.Hour)
	if h.save(); len(h.diskItems) != 0 || h.Explain(office).Claimant != nil {
		t.Errorf("after a week: %v", h.diskItems)
	}
}

func TestAFullTableKeepsAProxyWhileItsClaimWaits(t *testing.T) {
	for _, proxy := range []netip.Addr{impostor, addr("2001:db8::1")} {
		h := doubtingHost(t)
		for _, claimant := range many(3 * subjects.Capacity) {
			h.evidence.TouchClaimant(claimant, h.clock.At, h.clock.At)
		}
		h.visits(proxy, evidence.ProxyAgents)
		h.claimFrom(proxy)
		for _, visitor := range many(50_000) {
			h.visit(visitor.Addr(), 1)
		}
		h.answer()
		if got := h.Explain(proxy); got.Protection == nil || len(h.Status().Proxies) != 1 {
			t.Errorf("%s: got %+v", proxy, got)
		}
	}
}

// The logs that showed the visits may be gone at the restart, while the claims are still stored.
func TestVisitsAreStoredWithTheClaimsThatTheyExcuse(t *testing.T) {
	convicted := rules.Decision{Verdict: rules.Impostor, Reason: rules.NoPTR}
	for _, office := range []netip.Addr{impostor, addr("2001:db8::1")} {
		for _, agents := range []int{1, evidence.ProxyAgents} {
			for _, known := range []rules.Decision{{}, convicted} {
				h := directHost(t)
				h.dnsDown = true
				h.visits(office, agents)
				for range evidence.RepeatedClaims {
					h.claimAs(accessLog, Claim{Claim: rules.Claim{Addr: office}, Known: known})
				}
				h.restart()
				h.dnsDown = false
				h.wait(time.Minute)
				h.claims(office, evidence.RepeatedClaims, time.Second)
				if got := h.Explain(office); got.Claimant == nil || got.Claimant.Visits != agents || len(h.dropped()) > 0 {
					t.Errorf("%s with %d visits and the verdict %q: got %+v, and dropped %v", office, agents, known.Verdict, got.Claimant, h.dropped())
				}
			}
		}
	}
}

func TestTheSitesOfAnEarlierStoreBecomeLogs(t *testing.T) {
	h := doubtingHost(t)
	h.diskItems[[2]string{"sources", `"access.log\nexample.com"`}] = `{"genuine":1799999000000000000,"busiest":{"newest":1,"counts":[1,0,0,0,0,0,0,0,0,0,0,0]}}`
	h.restart()
	h.restart()
	if _, moved := h.diskItems[[2]string{"sources", `"access.log"`}]; !moved || len(h.diskItems) != 1 || !h.Status().Logs[accessLog].Direct {
		t.Errorf("got %v", h.diskItems)
	}
}
