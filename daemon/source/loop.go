package source

import (
	"context"
	"runtime"
	"time"

	"github.com/fsnotify/fsnotify"
)

// loop reads, then sleeps. During a rest, only a reload or a change of names in a folder wakes it.
func (f *Follower) loop(ctx context.Context, sleeper *sleeper) {
	// The loop does not wait on channels, so what arrives on them is relayed.
	calls := make(chan func(), 256)
	go f.relay(ctx, calls, sleeper)
	for ctx.Err() == nil {
		f.work(ctx)
		if len(f.queue) > 0 {
			runtime.Gosched() // Reading a backlog never waits, and the daemon may have one processor.
		}
		sleeper.sleep(f.nextSleep(time.Now()))
		for range len(calls) {
			(<-calls)()
		}
	}
}

func (f *Follower) relay(ctx context.Context, calls chan<- func(), sleeper *sleeper) {
	var names <-chan fsnotify.Event
	var overflows <-chan error
	if f.watcher.names != nil {
		names, overflows = f.watcher.names.Events, f.watcher.names.Errors
	}
	for ctx.Err() == nil {
		var call func()
		select {
		case <-ctx.Done():
			continue
		case event := <-names:
			call = func() { f.handle(event) }
		case <-overflows:
			call = f.catchUp
		case request := <-f.requests:
			call = func() { request(ctx) }
		}
		select {
		case <-ctx.Done():
		case calls <- call:
			sleeper.interrupt()
		}
	}
	sleeper.interrupt()
}

// work does all that is due. Polls and scans thus share the wake-ups of a busy log.
func (f *Follower) work(ctx context.Context) {
	now := time.Now()
	f.beat(now)
	if f.pace.restLeft(now) == 0 {
		f.takeWrites(now)
	}
	if !now.Before(f.nextPoll) {
		f.nextPoll = now.Add(f.timing.poll)
		f.poll(pollSize, now)
		f.scanDue = f.scanDue || !now.Before(f.nextScan)
	}
	f.scanAndSearch()
	f.readQueued(ctx)
}

// nextSleep returns how long to sleep, and whether a write ends the sleep.
func (f *Follower) nextSleep(now time.Time) (wait time.Duration, listen bool) {
	if len(f.queue) > 0 {
		return 0, false
	}
	if rest := f.pace.restLeft(now); rest > 0 || f.watcher.writes != nil && f.watcher.writes.paused {
		return rest, false
	}
	wait = f.nextPoll.Sub(now)
	if f.scanDue || len(f.searchQueue) > 0 {
		wait = min(wait, f.nextListing.Sub(now))
	}
	return wait, true
}

// scanAndSearch does the work that lists folders. It then waits four times as long as it took, so that a mass
// rotation leaves most of the time for reading.
func (f *Follower) scanAndSearch() {
	if !f.scanDue && len(f.searchQueue) == 0 {
		return
	}
	began := time.Now()
	if began.Before(f.nextListing) {
		return
	}
	if f.scanDue {
		f.scan()
	}
	f.searchAll()
	f.nextListing = time.Now().Add(min(4*time.Since(began), time.Second))
}

func (f *Follower) enqueue(l *log) {
	if !l.queued {
		l.queued = true
		f.queue = append(f.queue, l)
	}
}

// readQueued reads once from each queued log, so that a backlog in one delays the others by only one buffer.
func (f *Follower) readQueued(ctx context.Context) {
	logs := f.queue
	f.queue = f.spare[:0]
	for _, l := range logs {
		if ctx.Err() != nil {
			break
		}
		now := time.Now()
		f.beat(now)
		l.queued = false
		f.readLog(l, now)
	}
	clear(logs)
	f.spare = logs
}
