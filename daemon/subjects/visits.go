package subjects

import (
	"math"
	"time"

	"crawlvet/rules/evidence"
	"crawlvet/rules/monotime"
)

// visitSets take 2 MiB, and hold 262,144 subjects.
const (
	visitSetBits = 15
	visitSets    = 1 << visitSetBits
)

// visitCounts keeps the visits of the subjects that a Table has no room for, so that a busy site does not forget its
// people. A subject is known by a part of its hash. A mix-up can only spare somebody.
type visitCounts struct {
	// sets is nil until the table first overflows.
	sets *[visitSets][ways]visitCount
}

type visitCount struct {
	tag uint32
	// period is that of the last visit, and all of them count as made then.
	period, visits uint16
}

func (c visitCount) at(now monotime.Instant) int {
	if uint16(evidence.PeriodOf(now))-c.period >= evidence.Periods {
		return 0
	}
	return int(c.visits)
}

func tagOf(hash uint64) uint32 { return uint32(hash >> 16) }

// setOf goes by the top of the hash, as the Table does. So a subject lies near the one that it pushes out.
func (v *visitCounts) setOf(hash uint64) *[ways]visitCount { return &v.sets[hash>>(64-visitSetBits)] }

// get returns a subject's visits, and when they were made.
func (v *visitCounts) get(hash uint64, now monotime.Instant) (monotime.Instant, int) {
	if v.sets != nil {
		for _, c := range v.setOf(hash) {
			if c.tag == tagOf(hash) {
				return now.Add(-evidence.Period * time.Duration(uint16(evidence.PeriodOf(now))-c.period)), c.at(now)
			}
		}
	}
	return 0, 0
}

// put takes the place of the subject with the fewest visits.
func (v *visitCounts) put(hash uint64, visits int, last uint32, now monotime.Instant) {
	if v.sets == nil {
		v.sets = new([visitSets][ways]visitCount)
	}
	set := v.setOf(hash)
	place := &set[0]
	for i := range set {
		if set[i].tag == tagOf(hash) {
			place = &set[i]
			break
		}
		if set[i].at(now) < place.at(now) {
			place = &set[i]
		}
	}
	*place = visitCount{tagOf(hash), uint16(last), uint16(min(visits, math.MaxUint16))}
}
