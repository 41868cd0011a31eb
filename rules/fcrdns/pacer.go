package fcrdns

import (
	"context"
	"time"

	"golang.org/x/time/rate"
)

const (
	// packetBurst fits a server's receive buffer, which holds about 250 questions on a stock kernel.
	packetBurst = 50
	// Packets that have to wait leave together, at the next multiple of packetInterval. Waking up for each would cost
	// more than sending it.
	packetInterval = 20 * time.Millisecond
)

// pacer limits the packets that are sent in any second.
type pacer struct {
	limiter *rate.Limiter
	began   time.Time
}

func newPacer(perSecond float64) *pacer {
	steady := (perSecond - packetBurst) / (time.Second + packetInterval).Seconds()
	return &pacer{rate.NewLimiter(rate.Limit(steady), packetBurst), time.Now()}
}

// reserve returns how long the packets have to wait, and a function that gives their turn back.
func (p *pacer) reserve(packets int) (delay time.Duration, cancel func()) {
	now := time.Now()
	turn := p.limiter.ReserveN(now, packets)
	if delay = turn.DelayFrom(now); delay > 0 {
		delay += packetInterval - (now.Sub(p.began)+delay)%packetInterval
	}
	return delay, turn.Cancel
}

// wait fails only if ctx ends first.
func (p *pacer) wait(ctx context.Context, packets int) error {
	delay, cancel := p.reserve(packets)
	if delay > 0 {
		select {
		case <-time.After(delay):
		case <-ctx.Done():
		}
	}
	if ctx.Err() != nil {
		cancel()
	}
	return ctx.Err()
}
