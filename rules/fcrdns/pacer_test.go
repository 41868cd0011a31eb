package fcrdns

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestWaitingPacketsLeaveTogetherAndWithinTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPacer(maxPackets)
		time.Sleep(7 * time.Millisecond)
		var sent []time.Duration
		for range 3 * maxPackets {
			delay, _ := p.reserve(1)
			sent = append(sent, delay)
		}
		for i, at := range sent[maxPackets:] {
			if at-sent[i] < time.Second {
				t.Fatalf("packets %d to %d leave within %v", i, i+maxPackets, at-sent[i])
			}
		}
		if last, wakeUps := sent[len(sent)-1], len(slices.Compact(sent)); last > 3300*time.Millisecond || wakeUps > 170 {
			t.Errorf("the last packet leaves after %v and %d wake-ups", last, wakeUps)
		}
	})
}
