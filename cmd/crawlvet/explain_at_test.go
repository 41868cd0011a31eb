package main

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	"crawlvet/daemon/bans"
	"crawlvet/daemon/control"
	"crawlvet/daemon/daemontest"
	"crawlvet/rules/accesslog/logtest"
	"crawlvet/rules/fcrdns/dnstest"
)

func TestTimesAsPeopleGiveThem(t *testing.T) {
	zone := time.FixedZone("", 2*3600)
	now := time.Date(2026, 10, 13, 9, 0, 0, 0, zone)
	for text, want := range map[string]string{
		"08:14": "13 08:14:00 1m0s", "10:14": "12 10:14:00 1m0s", " Yesterday  08:14:05": "12 08:14:05 1s", "10:14 yesterday": "12 10:14:00 1m0s",
		"2026-10-01 10:14": "01 10:14:00 1m0s", "2026-10-01T10:14Z": "01 12:14:00 1m0s", "yesterday": "12 00:00:00 24h0m0s", "2h": "13 07:00:00 1s",
		"today 10:14": "", "2026-10-14": "", "teatime": "",
	} {
		from, until, err := parseMoment(text, now)
		if got := fmt.Sprint(from.In(zone).Format("02 15:04:05 "), until.Sub(from)); (err == nil) != (want != "") || err == nil && got != want {
			t.Errorf("%q: got %s, %v", text, got, err)
		}
	}
}

func TestTheAnswerGoesByWhatReallyHeld(t *testing.T) {
	minute := func(n int) time.Time { return time.Date(2026, 10, 13, 10, n, 0, 0, time.UTC) }
	event := func(action bans.Action, from, until int) control.Event {
		return control.Event{Address: impostor, Event: bans.Event{Action: action, Time: minute(from), Expires: minute(until)}}
	}
	known := control.Explanation{
		Address: addr(impostor), CompleteSince: minute(5),
		History:  []control.Event{event(bans.ActionBan, 10, 50), event(bans.ActionLift, 20, 0)},
		Refusals: []control.Event{event("refusal", 30, 32), event("blocked", 40, 42)},
	}
	for at, want := range map[int]string{0: "unknown", 7: "no", 10: "yes", 19: "yes", 21: "no", 31: "yes", 41: "no"} {
		if got := explainAt(known, minute(at), minute(at+1)); got.Answer != want {
			t.Errorf("at minute %d: got %+v, want %s", at, got, want)
		}
	}
}

func TestPausesAndRefusalsAreAnsweredForAfterARestart(t *testing.T) {
	isolated(t, func(s *site) {
		const office = "192.0.2.80"
		s.start("{ban: {pause: 1s}, direct: true, gate: {listen: '" + gateAddress + "'}}")
		s.must(s.Append(daemontest.Line(addr(office), daemontest.Browser)))
		s.claim(impostor)
		s.awaitImpostors(1)
		s.gated(office, daemontest.Googlebot, 403, "impostor")
		s.gated(office, daemontest.Googlebot, 403, "impostor")
		s.awaitImpostors(3) // The gate does not wait for DNS, and a claim that still did would count after the restart.
		s.must(s.Stop())
		s.must(s.Start())

		paused := decoded[control.Explanation](s, s.run(0, "explain", impostor, "--json")).History[0].Time.Format(time.RFC3339)
		refused := decoded[control.Explanation](s, s.run(0, "explain", office, "--json")).Refusals[0].Time.Format(time.RFC3339)
		s.claim(impostor) // What the pause rested on must not change.
		s.awaitImpostors(1)
		s.run(0, "explain", impostor, "--at", paused, "=>", "Yes. "+impostor+" was paused", "paused: 1 false claim this hour", "no reverse DNS name")
		s.run(0, "explain", office, "--at", refused, "=>", "Yes. The gate turned away", "2 requests", "falsely claimed to be Googlebot")
		s.run(0, "explain", office, "--at", "yesterday 10:14", "=>", "Unknown.", "complete only from")
		s.await("a whole second of records", func() bool {
			return decoded[struct{ At answerAt }](s, s.run(0, "explain", "198.51.100.1", "--at", "1s", "--json")).At.Answer == "no"
		})
		s.run(0, "explain", "198.51.100.1", "--at", "1s", "=>", "No. crawlvet did not", "Where else to look", "fail2ban")
		s.run(0, "report", "=>", "refused 2 requests", "blocked 0 real crawlers, and refused a request from 1 address that people also use", office)
	})
}

func TestTheReportCountsARealCrawlerThatWasBlocked(t *testing.T) {
	isolated(t, func(s *site) {
		s.start(usualDirect)
		s.DNS.SetModeFor(addr(unlisted), dnstest.ServFail)
		s.run(0, "ban", unlisted)
		s.run(0, "report", "=>", "blocked 0 real crawlers")
		s.DNS.SetModeFor(addr(unlisted), dnstest.Normal)
		s.expectBans()
		s.run(0, "report", "=>", "blocked 1 real crawler,", unlisted)
	})
}

func TestARestartCountsNoRequestTwice(t *testing.T) {
	isolated(t, func(s *site) {
		s.must(s.Configure("gate: {listen: '" + gateAddress + "'}"))
		s.must(s.Start())
		for range 150 {
			s.gated(googlebot, daemontest.Googlebot, 204, "genuine")
		}
		s.must(s.Stop())
		s.must(s.Start())
		s.run(0, "report", "=>", "Real crawlers made 150 requests")
		s.claim(slices.Repeat([]string{googlebot}, 150)...) // The web server empties its buffer.
		s.await("the log's lines", func() bool { return s.status().Verdicts["genuine"] == 150 })
		s.run(0, "report", "=>", "Real crawlers made 150 requests")
	})
}

func TestTheReportSaysWhatEachCrawlerCosts(t *testing.T) {
	isolated(t, func(s *site) {
		s.must(s.Configure("{gate: {listen: '" + gateAddress + "'}, refuse: [GoogleOther]}"))
		s.must(s.Start())
		first := time.Now().Add(-2 * time.Minute).Truncate(time.Minute)
		write := func(count int, client netip.Addr, agent string, status int, at time.Time) {
			s.must(s.Append(slices.Repeat(logtest.Append(nil, "", logtest.Entry{Peer: client, Agent: agent, Status: status, Bytes: 1000, Time: at}), count)))
		}
		write(7, addr("198.51.100.1"), "Mozilla/5.0 (compatible; Bytespider)", 200, first)
		write(3, addr("198.51.100.1"), "Mozilla/5.0 (compatible; Bytespider)", 200, first.Add(time.Minute))
		write(3, addr(googlebot), daemontest.Googlebot, 200, first)
		write(1, addr(googlebot), daemontest.Googlebot, 500, first)
		write(120, addr(googlebot), "GoogleOther", 403, first)
		s.gated(googlebot, "GoogleOther", 403, "refused")
		s.claim(impostor)
		s.awaitImpostors(1)
		got := map[string]string{}
		for _, crawler := range decoded[control.Report](s, s.run(0, "report", "--json")).Crawlers {
			got[crawler.Name] = fmt.Sprint(crawler.Cost)
		}
		if want := "map[Bytespider:{10 10 10000 7 0 0} GoogleOther:{120 0 120000 120 1 0} Googlebot:{4 0 4000 4 0 0}]"; fmt.Sprint(got) != want {
			t.Errorf("got %v", got)
		}
		s.run(0, "report", "=>", "of which 25.0% failed, not counting the 120 that you refuse", "unverified", "blocked 0 real crawlers")
		s.run(0, "status")
	})
}
