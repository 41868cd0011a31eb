package fcrdns

import (
	"errors"
	"flag"
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"crawlvet/rules/fcrdns/dnstest"
)

func TestLookup(t *testing.T) {
	const name = "crawl-new.googlebot.com"
	v4, v6 := ip(stranger), ip("2001:db8::9")
	host := func(addr netip.Addr, name string) func(*dnstest.Server) {
		return func(s *dnstest.Server) { s.Host(addr, name) }
	}
	pointsTo := func(addrs ...netip.Addr) func(*dnstest.Server) {
		return func(s *dnstest.Server) { s.PTR(v4, name); s.Forward(name, addrs...) }
	}
	forwardIs := func(mode dnstest.Mode) func(*dnstest.Server) {
		return func(s *dnstest.Server) { s.Host(v4, name); s.SetModeForName(name, mode) }
	}
	var crowd []netip.Addr
	for n := range 200 {
		crowd = append(crowd, nth(n))
	}
	for title, test := range map[string]struct {
		zone func(*dnstest.Server)
		addr netip.Addr
		want []Name
	}{
		"IPv4":                   {host(v4, name), v4, []Name{{name, Confirmed}}},
		"IPv6":                   {host(v6, name), v6, []Name{{name, Confirmed}}},
		"mapped IPv4":            {host(v4, name), ip("::ffff:" + stranger), []Name{{name, Confirmed}}},
		"zone":                   {host(v6, name), v6.WithZone("eth0"), []Name{{name, Confirmed}}},
		"upper case":             {host(v4, "Crawl-NEW.GoogleBot.com"), v4, []Name{{name, Confirmed}}},
		"no PTR":                 {host(v6, name), v4, nil},
		"PTR to the root":        {func(s *dnstest.Server) { s.PTR(v4, ".") }, v4, nil},
		"foreign name":           {host(v4, "host.example"), v4, []Name{{"host.example", NotAsked}}},
		"dot inside a label":     {host(v4, `x\.googlebot.com`), v4, []Name{{`x\.googlebot.com`, NotAsked}}},
		"control bytes":          {host(v4, `\027[2j\010\255.example`), v4, []Name{{`\027[2j\010\255.example`, NotAsked}}},
		"forged: no such name":   {pointsTo(), v4, []Name{{name, Denied}}},
		"forged: other address":  {pointsTo(ip("66.249.66.1")), v4, []Name{{name, Denied}}},
		"forged: other family":   {pointsTo(ip("::ffff:" + stranger)), v4, []Name{{name, Denied}}},
		"last of many, over TCP": {pointsTo(append(crowd, v4)...), v4, []Name{{name, Confirmed}}},
		"forward SERVFAIL":       {forwardIs(dnstest.ServFail), v4, []Name{{name, NoAnswer}}},
		"forward REFUSED":        {forwardIs(dnstest.Refused), v4, []Name{{name, NoAnswer}}},
		"forward referral":       {forwardIs(dnstest.Referral), v4, []Name{{name, NoAnswer}}},
		"classless reverse zone": {func(s *dnstest.Server) {
			s.CNAME(dnstest.Reverse(v4), "9.0/25.113.0.203.in-addr.arpa")
			s.PTRAt("9.0/25.113.0.203.in-addr.arpa", name)
			s.Forward(name, v4)
		}, v4, []Name{{name, Confirmed}}},
		"CNAME to nowhere": {func(s *dnstest.Server) { s.CNAME(dnstest.Reverse(v4), "gone.example") }, v4, nil},
		"chain over several replies": {func(s *dnstest.Server) {
			s.PTR(v4, name)
			s.CNAME(name, "a.example")
			s.CNAME("a.example", "b.example")
			s.CNAME("b.example", "c.example")
			s.Forward("c.example", v4)
		}, v4, []Name{{name, Confirmed}}},
	} {
		t.Run(title, func(t *testing.T) {
			server := dnstest.Start(t)
			test.zone(server)
			got := open(t, configFor(patient, server)).Lookup(t.Context(), test.addr)
			expect(t, got, Answered, test.want...)
			if got.Server != server.Addr() {
				t.Errorf("server %q, want %q", got.Server, server.Addr())
			}
		})
	}
}

func TestGooglesExamples(t *testing.T) {
	r := open(t, configFor(patient, dnstest.Start(t)))
	for addr, name := range map[string]string{
		"66.249.66.1":    "crawl-66-249-66-1.googlebot.com",
		"35.247.243.240": "geo-crawl-35-247-243-240.geo.googlebot.com",
		"66.249.90.77":   "rate-limited-proxy-66-249-90-77.google.com",
	} {
		expect(t, r.Lookup(t.Context(), ip(addr)), Answered, Name{name, Confirmed})
	}
	expect(t, r.Lookup(t.Context(), netip.Addr{}), Unavailable)
}

func TestBrokenReverseZoneIsSilent(t *testing.T) {
	t.Parallel()
	server := dnstest.Start(t)
	r := ready(t, configFor(hasty, server))
	for n, mode := range []dnstest.Mode{dnstest.Silent, dnstest.ServFail, dnstest.Referral} {
		server.SetModeFor(nth(n), mode)
		got := r.Lookup(t.Context(), nth(n))
		expect(t, got, Silent)
		if !r.Recheck(t.Context(), nth(n), got) {
			t.Errorf("mode %d: the server is not vouched for", mode)
		}
	}
	server.CNAME(dnstest.Reverse(ip(stranger)), "loop.example")
	server.CNAME("loop.example", "loop.example")
	expect(t, r.Lookup(t.Context(), ip(stranger)), Silent)
}

func TestADenialThatCannotBeRepeatedIsNotKept(t *testing.T) {
	t.Parallel()
	server := dnstest.Start(t)
	r := ready(t, configFor(hasty, server))
	denied := r.Lookup(t.Context(), ip(stranger))
	expect(t, denied, Answered)
	server.SetModeFor(ip(stranger), dnstest.ServFail)
	if r.Recheck(t.Context(), ip(stranger), denied) {
		t.Error("the denial is vouched for")
	}
	expect(t, r.Lookup(t.Context(), ip(stranger)), Silent)
}

func TestRefusalIsNotSilence(t *testing.T) {
	server := dnstest.Start(t)
	r := ready(t, configFor(patient, server))
	server.SetModeFor(ip(stranger), dnstest.Refused)
	expect(t, r.Lookup(t.Context(), ip(stranger)), Unavailable)
}

func TestOneFailureIsNotEnough(t *testing.T) {
	server := dnstest.Start(t)
	config := configFor(patient, server)
	// The zone recovers during the probe that stands between the two attempts.
	config.ProbeName = func(string) bool {
		server.SetModeFor(ip(stranger), dnstest.Normal)
		return true
	}
	r := ready(t, config)
	server.SetModeFor(ip(stranger), dnstest.ServFail)
	expect(t, r.Lookup(t.Context(), ip(stranger)), Answered)
}

func TestLostPacketsAreSentAgain(t *testing.T) {
	server := dnstest.Start(t)
	r := ready(t, configFor(patient, server))
	server.Lose(2)
	expect(t, r.Lookup(t.Context(), ip(stranger)), Answered)
	if asked := server.QueriesFor(ip(stranger)); asked != 1 {
		t.Errorf("%d questions, want the same one three times", asked)
	}
}

// However a PTR set is padded, the crawler's own name is confirmed, a forged one is denied, and both get an answer.
func TestPaddedNames(t *testing.T) {
	server := dnstest.Start(t)
	r := ready(t, configFor(patient, server))
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "40")); err != nil {
			t.Fatal(err)
		}
	}
	n := 0
	rapid.Check(t, func(rt *rapid.T) {
		n++
		addr := nth(n)
		var names []string
		for i := range rapid.IntRange(0, 300).Draw(rt, "foreign") {
			names = append(names, fmt.Sprintf("a%d.example", i))
		}
		genuine := rapid.Bool().Draw(rt, "genuine")
		forged := rapid.IntRange(1, 40).Draw(rt, "forged")
		if genuine {
			forged %= MaxNames
			names = append(names, "real.googlebot.com")
			server.Forward("real.googlebot.com", addr)
		}
		for i := range forged {
			names = append(names, fmt.Sprintf("crawl-%d.googlebot.com", i))
		}
		server.PTR(addr, rapid.Permutation(names).Draw(rt, "order")...)

		got := r.Lookup(t.Context(), addr)
		if !got.complete() || len(got.Names) != min(len(names), MaxNames) || got.Names[0].Forward == NotAsked {
			rt.Fatalf("got %v %v", got.Outcome, got.Names)
		}
		if slices.ContainsFunc(got.Names, func(n Name) bool { return n.Forward == Confirmed }) != genuine {
			rt.Fatalf("genuine is %v, but got %v", genuine, got.Names)
		}
	})
}
