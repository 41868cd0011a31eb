package daemon

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// heapTrimmer hands free memory back once a burst is over. An idle Go program would keep it for minutes.
// A trickle of garbage is left to the collector, whose own cycles cost a fraction of a forced one.
type heapTrimmer struct {
	// allocated is the bytes ever allocated, as of the last tick. inBursts is those of busy ticks since the last trim.
	allocated, inBursts uint64
}

func (h *heapTrimmer) trim() {
	const quiet, worthIt = 256 << 10, 1 << 20
	samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}}
	metrics.Read(samples)
	inTick, live := samples[0].Value.Uint64()-h.allocated, samples[1].Value.Uint64()
	h.allocated += inTick
	switch {
	case inTick >= quiet:
		h.inBursts += inTick
	case h.inBursts > max(live/4, worthIt): // A collection costs in step with the live heap.
		runtime.GC() // Pools, bbolt's among them, let go only at the second collection.
		debug.FreeOSMemory()
		h.inBursts = 0
	}
}
