package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"crawlvet/cmd/crawlvet-bench/lab"
)

// slowDNS is the round trip to the resolver wherever a delay is measured.
const slowDNS = 50 * time.Millisecond

// steadySeconds of writing hold one round of the daemon's periodic work, such as saving its positions.
const steadySeconds = 5

// lineByLine is how nginx and Apache write. Waking up then costs more than reading.
func (b *bench) lineByLine() error {
	rates, shares := []int{100, 1000, 10_000}, []float64{0.6, 0.15, 0.04}
	var measures []*measure
	for i, rate := range rates {
		measures = append(measures, b.measure(fmt.Sprintf("CPU at %s lines/s, µs/line", number(float64(rate))), target{limit: shares[i], yardstick: tailGrep}))
	}
	inTurns := func(tools ...*tool) error {
		traffic := b.traffic("", 10)
		for i, rate := range slices.Backward(rates) {
			for range b.Repeats {
				lines := splitLines(traffic.Append(nil, rate*steadySeconds))
				for _, t := range tools {
					cpu, err := t.cost(func() error { return writeEvenly(t.log, lines, rate) })
					if err != nil {
						return err
					}
					measures[i].add(t.name, cpu.Seconds()*1e6/float64(len(lines)))
				}
			}
		}
		return b.checkReading(tools[0])
	}
	return b.withEach(func(t *tool) error {
		if t.name != crawlvet {
			return inTurns(t)
		}
		// The cost of waking up drifts from minute to minute, and so should hit both alike.
		return b.withPeer(tailGrep, func(yardstick *tool) error { return inTurns(t, yardstick) })
	})
}

// checkReading returns once the tool has read its log to the end. It fails if someone is dropped wrongly.
func (b *bench) checkReading(t *tool) error {
	_, err := t.drop(b.newImpostors(1)...)
	return err
}

func (b *bench) bulk() error {
	m := b.measure("CPU in bulk, µs/line", target{limit: 0.01, yardstick: bestPeer})
	b.measure("The same, beside an old build", target{limit: 1.3, yardstick: baseline}).samples = m.samples
	use := func(t *tool) error {
		const perWrite = 4000 // about 1 MiB
		lines := 100_000
		if t.site != nil {
			lines = 1_000_000
		}
		var parts [][]byte
		for traffic := b.traffic("", lines/5000); len(parts) < lines/perWrite; {
			parts = append(parts, traffic.Append(nil, perWrite))
		}
		cpu, err := t.cost(func() error {
			for _, part := range parts {
				if err := t.write(part); err != nil {
					return err
				}
			}
			return b.checkReading(t)
		})
		if err == nil {
			m.add(t.name, cpu.Seconds()*1e6/float64(lines))
		}
		return err
	}
	return repeat(b.Repeats, func() error { return errors.Join(b.withBaseline(use), b.withEach(use)) })
}

// timeNft gives a measure its yardstick: one run of "nft add element", in milliseconds.
func (b *bench) timeNft(m *measure) error {
	_, err := lab.Time(exec.Command("nft", "flush ruleset; add table ip t; add set ip t s { type ipv4_addr; }"))
	for i := 0; i < 31 && err == nil; i++ {
		var timing lab.Timing
		if timing, err = lab.Time(exec.Command("nft", fmt.Sprintf("add element ip t s { 198.18.0.%d }", i))); err == nil {
			m.add("nft", milliseconds(timing.Wall))
		}
	}
	return err
}

func (b *bench) latency() error {
	quiet := b.measure("Delay, quiet log, median ms", target{limit: 1.3, yardstick: floor})
	busy := b.measure("Delay, busy log, p99 ms", target{limit: 60})
	b.DNS.SetDelay(slowDNS)
	defer b.DNS.SetDelay(0)
	return b.withEach(func(t *tool) error {
		if t.name != crawlvet {
			return b.timeSingles(t, quiet, 9, 0, time.Second) // The peers look for work once a second.
		}
		// The two take turns, so that the machine's load hits both alike.
		err := b.withPeer(floor, func(bare *tool) error {
			single := func(t *tool) error { return b.timeSingles(t, quiet, 1, 100*time.Millisecond, 20*time.Millisecond) }
			return repeat(61, func() error { return errors.Join(single(t), single(bare)) })
		})

		ctx, stop := context.WithCancel(context.Background())
		var writer errgroup.Group
		writer.Go(func() (err error) {
			for traffic := b.traffic("", 0); ctx.Err() == nil && err == nil; {
				err = writeEvenly(t.log, splitLines(traffic.Append(nil, 100)), 1000)
			}
			return err
		})
		each := &measure{samples: map[string][]float64{}}
		busyErr := b.timeSingles(t, each, 200, 0, 50*time.Millisecond)
		stop()
		busy.add(t.name, percentile(each.samples[t.name], 99))
		return errors.Join(err, busyErr, writer.Wait())
	})
}

// timeSingles times one impostor after another. Each comes after a gap and a random part of the tool's period.
func (b *bench) timeSingles(t *tool, m *measure, count int, gap, period time.Duration) error {
	for _, impostor := range b.newImpostors(count) {
		time.Sleep(gap + time.Duration(b.random.Int64N(int64(period))))
		delay, err := t.drop(impostor)
		if err != nil {
			delete(m.samples, t.name)
			return err
		}
		m.add(t.name, milliseconds(delay))
	}
	return nil
}

// burst gives the peers a fifth of the impostors, since they need over a minute for all.
func (b *bench) burst() error {
	idle := b.measure("Memory, idle, MiB", target{limit: 6})
	few := b.measure("2,000 impostors, ms", target{})
	many := b.measure("10,000 impostors, ms", target{limit: 100, yardstick: "nft"})
	waiting := b.measure("Memory while they wait for DNS, MiB", target{limit: 20})
	after := b.measure("Memory afterwards, MiB", target{limit: 20})
	b.DNS.SetDelay(slowDNS)
	defer b.DNS.SetDelay(0)
	timeBurst := func(t *tool, m *measure, count int) error {
		took, err := t.drop(b.newImpostors(count)...)
		if err == nil {
			m.add(t.name, milliseconds(took))
		}
		return err
	}
	runs := 0
	return errors.Join(b.timeNft(many),
		b.withEach(func(t *tool) error { return cmp.Or(restingMemory(t, idle), timeBurst(t, few, 2000)) }),
		repeat(b.Repeats, func() error {
			return b.withCrawlvet("", func(t *tool) error {
				if runs++; runs > 1 {
					return timeBurst(t, many, 10_000)
				}
				peak, err := lab.Peak(t.pids[0], func() error { return cmp.Or(timeBurst(t, many, 10_000), restingMemory(t, after)) })
				if err == nil {
					waiting.add(crawlvet, peak.Memory)
				}
				return err
			})
		}))
}

// restingMemory is read three seconds after the last verdict.
func restingMemory(t *tool, m *measure) (err error) {
	if t.name == crawlvet {
		err = awaitVerdicts(t.site, 0)
	}
	time.Sleep(3 * time.Second)
	usage, usageErr := lab.UsageOf(t.pids...)
	if err = errors.Join(err, usageErr); err == nil {
		m.add(t.name, usage.Memory)
	}
	return err
}
