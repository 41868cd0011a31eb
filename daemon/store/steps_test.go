package store

import (
	"net/netip"
	"strconv"
	"testing"

	"crawlvet/daemon/engine"
	"crawlvet/rules"
)

// readBacklog gives the engine claims that wait for DNS, 100 at a time. The read position is their number.
func readBacklog(s *Store, claims int) {
	addr, token := netip.MustParseAddr("198.18.0.0"), s.Engine.Policy().Crawlers.Token("Googlebot")
	for read := 100; read <= claims; read += 100 {
		lines := &engine.Lines{Source: "access.log", PositionKey: "log", Position: []byte(strconv.Itoa(read))}
		for range 100 {
			addr = addr.Next()
			lines.Claims = append(lines.Claims, engine.Claim{Claim: rules.Claim{Addr: addr, Token: token}, Seen: s.Clock.Now()})
		}
		s.Engine.Observe(lines)
	}
}

func TestACrashBetweenTheStepsOfASaveLosesAndRepeatsNoClaim(t *testing.T) {
	const claims = 2300
	for done, last := 1, 0; last < claims; done++ {
		s := open(t, t.TempDir())
		must(t, s.Save())
		readBacklog(s, claims)
		for range done {
			must(t, s.save())
		}
		must(t, s.Close())
		after := open(t, s.folder.path).Engine
		position, _ := strconv.Atoi(string(after.Positions()["log"]))
		if stored := after.Status().Pending; stored != position || stored <= last || stored > last+500 {
			t.Fatalf("step %d has stored %d claims after %d, and the position %d", done, stored, last, position)
		}
		last = position
	}
}

func TestOneSaveStoresAWholeBacklog(t *testing.T) {
	for name, prepare := range map[string]func(*Store){
		"in a new file":   func(*Store) {},
		"in the old file": func(s *Store) { must(t, s.Save()) },
	} {
		s := open(t, t.TempDir())
		prepare(s)
		const claims = 20_000 // More than there is room for in steps.
		readBacklog(s, claims)
		after := reopen(t, s).Engine
		if stored, position := after.Status().Pending, string(after.Positions()["log"]); stored != claims || position != strconv.Itoa(claims) {
			t.Errorf("%s: %d claims are stored, and the position %s", name, stored, position)
		}
	}
}
