package engine

import (
	"cmp"
	"slices"
	"time"

	"crawlvet/daemon/subjects"
	"crawlvet/rules"
	"crawlvet/rules/accesslog"
	"crawlvet/rules/evidence"
	"crawlvet/rules/monotime"
)

// Lines is what one read of a log has shown. The engine keeps none of its slices but Position.
type Lines struct {
	Source string
	// History lines lie before the start of reading. They are evidence, and their claims are neither judged nor counted.
	History bool
	// Missed history was written while the daemon was stopped, and goes into the daily totals.
	Missed   bool
	Ordinary []Ordinary
	Claims   []Claim
	// Position is where reading resumes after these lines. Its key is empty if there is none.
	PositionKey string
	Position    []byte

	// now is date on the engine's clock.
	now  monotime.Instant
	date time.Time
	text accesslog.Copies
}

// Claim is one request that claims a crawler.
type Claim struct {
	rules.Claim
	// Known is the judge's verdict if that needed no waiting, and otherwise zero.
	Known rules.Decision
	// Suspect says that, short of a verdict, the lists speak against it.
	Suspect bool
	Seen    monotime.Instant
	// Written is the line's own time, and zero if it has none. The gate knows neither that nor the answer.
	Written monotime.Instant
	// Date is the Unix time for the daily totals.
	Date       int64
	Status     int
	Bytes      int64
	Site, Line []byte
}

// Reset empties the lines, and keeps their memory.
func (l *Lines) Reset(source string) {
	*l = Lines{Source: source, Ordinary: l.Ordinary[:0], Claims: l.Claims[:0], text: l.text[:0]}
}

// SetTime says when the lines are read, and returns that.
func (l *Lines) SetTime(clock monotime.Clock) monotime.Instant {
	l.now = clock.Now()
	l.date = clock.Date(l.now)
	return l.now
}

// Date returns when the lines were read.
func (l *Lines) Date() time.Time { return l.date }

// Written returns a line's own time, or zero. One from long ago counts as a few years old.
func (l *Lines) Written(request *accesslog.Request) monotime.Instant {
	const limit = 200 * evidence.Week
	written, dated := request.Time()
	if !dated {
		return 0
	}
	return l.now.Add(min(max(written.Sub(l.date), -limit), limit))
}

// Add takes a request from a rules.Reader that samples one line in every.
func (l *Lines) Add(judge *rules.Judge, found rules.Claim, request *accesslog.Request, seen monotime.Instant, every int) {
	seen += monotime.Instant(len(l.Ordinary) + len(l.Claims)) // Lines that are read together keep their order.
	if found.Token == nil {
		if request.Sampled {
			sample := evidence.Sample{Request: found.Ordinary, Weight: every, Seen: seen, Proxied: found.Via.IsValid()}
			l.Ordinary = append(l.Ordinary, Ordinary{Addr: found.Addr, Sample: sample, Forgeable: found.Forgeable, Site: l.text.KeepSite(request.Site)})
			if last := &l.Ordinary[len(l.Ordinary)-1]; found.Named != nil {
				last.Named, last.Date, last.Bytes = found.Named, l.unix(l.Written(request)), request.Bytes
			}
		}
		return
	}
	l.Claims = append(l.Claims, Claim{Claim: found, Seen: seen, Written: l.Written(request), Status: request.Status, Bytes: request.Bytes, Site: l.text.KeepSite(request.Site)})
	claim := &l.Claims[len(l.Claims)-1]
	claim.Date = l.unix(claim.Written)
	if decision, known := judge.Known(found); known {
		claim.Known = decision
	} else {
		claim.Suspect = judge.Suspects(found)
	}
	if !claim.Known.Spares() {
		claim.Line = l.text.Keep(request.Line)
	}
}

// unix dates a line for the daily totals, and never in the future.
func (l *Lines) unix(written monotime.Instant) int64 {
	return l.date.Add(min(cmp.Or(written, l.now), l.now).Sub(l.now)).Unix()
}

// Observe takes in lines. Their claims are settled or stored together with their position.
func (e *Engine) Observe(together ...*Lines) {
	e.lock()
	defer e.unlock()
	for _, lines := range together {
		e.observe(lines)
	}
}

func (e *Engine) observe(lines *Lines) {
	// The claims come last, when the other lines have shown which addresses people use.
	var log *logState
	if len(lines.Ordinary)+len(lines.Claims) > 0 {
		log = e.logs.get(lines.Source)
	}
	if len(lines.Ordinary) > 0 && (!lines.History || lines.Missed) {
		e.Observer.Read(lines)
	}
	for requests := range slices.Chunk(lines.Ordinary, subjects.PrefetchSize/len(e.subjects)) {
		e.prefetch(requests)
		for i := range requests {
			if request := &requests[i]; inWeek(request.Seen, e.now) {
				log.noteVia(request.Proxied, request.Seen)
				e.handleOrdinary(request, log, lines.History)
			}
		}
	}
	for i := range lines.Claims {
		log.noteVia(lines.Claims[i].Via.IsValid(), lines.Claims[i].Seen)
		switch claim := &lines.Claims[i]; {
		case !lines.History:
			e.handleClaim(claim, lines.Source)
		case inWeek(claim.Seen, e.now):
			e.handleOld(claim, lines.Source)
		}
		if lines.Missed {
			e.handleMissed(&lines.Claims[i], lines.Source)
		}
	}
	switch {
	case lines.PositionKey == "":
	case lines.Position == nil:
		e.positions.Delete(lines.PositionKey)
	default:
		known := e.positions.Len()
		e.positions.Put(lines.PositionKey, lines.Position)
		if e.positions.Len() > known {
			e.SaveDue.Raise() // Without a stored position, a restart would take the log's end for its start.
		}
	}
}

// Positions returns where each log is to be resumed.
func (e *Engine) Positions() map[string][]byte {
	e.lock()
	defer e.unlock()
	positions := map[string][]byte{}
	for key := range e.positions.Keys() {
		positions[key] = e.positions.At(key)
	}
	return positions
}
