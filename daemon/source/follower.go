package source

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"
	"time"
)

// timing holds the follower's periods, which tests shorten.
type timing struct {
	poll        time.Duration // between polls
	watchedPoll time.Duration // between polls of a log that inotify covers, and between scans if it covers all
	trust       time.Duration // between checks of who can write a log
	maxScan     time.Duration // the longest wait between routine scans
	// How long a file stays open after its last line: once deleted, once rotated, and while nothing replaces it.
	deleted, rotated, unreplaced time.Duration
	// copyTruncate is how long after the last write to a log's copy its truncation is expected. logrotate syncs the
	// copy in between.
	copyTruncate time.Duration
	restart      time.Duration // the first wait before journalctl is run again
}

// A Follower reads every file on one goroutine through one buffer, and each journal unit on a goroutine of its own.
type Follower struct {
	config         Config
	timing         timing
	openWatcher    func(*watcher) error
	dockerSettings string
	started        time.Time
	lastBeat       atomic.Int64 // nanoseconds since started
	ready          chan struct{}
	stopped        chan struct{}
	requests       chan func(context.Context)

	// mu guards what Status reads. It is never held over a call to the consumer or the file system.
	mu       sync.Mutex
	running  bool
	logs     []*log
	problems []Status
	journals map[string]*journal

	// The rest belongs to Run.
	stored     map[string][]byte // the stored positions, until the first scan
	patterns   []*pattern
	exclusions exclusions
	byPath     map[string]*log
	byEvent    map[string]*log // by the path that an inotify event gives
	byFile     map[fileID]*log
	orphans    []checkpoint // of logs that are no longer followed
	watcher    watcher
	buf        []byte
	pace       pace

	queue, spare []*log // logs with something to read; the two slices are swapped, to save allocations
	history      historyBudget
	searchQueue  []*log // logs whose rotated files are to be searched for
	openArchives int
	polled       int // the index in logs at which the last poll ended
	scanDue      bool
	nextPoll     time.Time
	nextScan     time.Time
	nextListing  time.Time // no folder is listed before this
}

// New returns a Follower that does nothing until Run is called.
func New(config Config) *Follower {
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	if config.Forget == nil {
		config.Forget = func(string) {}
	}
	stored := maps.Clone(config.Positions)
	config.Positions = nil
	return &Follower{
		history: historyBudget{total: historyBytes},
		config:  config,
		timing: timing{
			poll: 500 * time.Millisecond, watchedPoll: 5 * time.Second, trust: time.Minute, maxScan: time.Minute,
			restart: 250 * time.Millisecond,
			deleted: 2 * time.Second, rotated: 5 * time.Minute, unreplaced: 24 * time.Hour, copyTruncate: 3 * time.Second,
		},
		openWatcher:    (*watcher).open,
		pace:           newPace(),
		dockerSettings: dockerSettings,
		started:        time.Now(),
		ready:          make(chan struct{}),
		stopped:        make(chan struct{}),
		requests:       make(chan func(context.Context)),
		journals:       map[string]*journal{},
		stored:         stored,
		byPath:         map[string]*log{},
		byEvent:        map[string]*log{},
		byFile:         map[fileID]*log{},
		watcher:        watcher{folders: map[string]*watched{}, log: config.Log},
	}
}

// Ready is closed once the first scan has opened what is there: a line written after that is not missed.
func (f *Follower) Ready() <-chan struct{} { return f.ready }

// SetSpecs replaces the sources, and returns once the new ones are open. It waits for the consumer, so the caller
// must hold nothing that Open, Consume, Close or Forget needs.
func (f *Follower) SetSpecs(specs []Spec) {
	if f.configure(func(c *Config) { c.Specs = specs }) {
		return
	}
	f.call(func(ctx context.Context) {
		f.scan() // a file that has just appeared is read from its start, whichever spec matches it from now on
		f.setJournals(ctx, specs)
		f.setPatterns(specs)
	})
}

// SetExclude replaces Config.Exclude, and waits as SetSpecs does. When both change, call this first.
func (f *Follower) SetExclude(globs []string) {
	if !f.configure(func(c *Config) { c.Exclude = globs }) {
		f.call(func(context.Context) { f.setExclusions(globs) })
	}
}

// configure changes the config, and reports true, if Run has not read it yet.
func (f *Follower) configure(change func(*Config)) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.running {
		change(&f.config)
	}
	return !f.running
}

// call runs do on Run's goroutine and waits for it, unless Run ends first.
func (f *Follower) call(do func(context.Context)) {
	done := make(chan struct{})
	select {
	case f.requests <- func(ctx context.Context) { do(ctx); close(done) }:
	case <-f.stopped:
	}
	select {
	case <-done:
	case <-f.stopped:
	}
}

// Run follows the sources until ctx ends, then closes every stream and returns nil. A source that fails shows in
// Status and stops no other.
func (f *Follower) Run(ctx context.Context) error {
	f.mu.Lock()
	f.running = true
	specs := f.config.Specs
	f.exclusions = newExclusions(f.config.Exclude)
	f.mu.Unlock()
	defer close(f.stopped)

	f.watcher.warn(f.openWatcher(&f.watcher))
	defer f.watcher.close()
	input := -1
	if f.watcher.writes != nil {
		input = f.watcher.writes.fd
	}
	sleeper, err := newSleeper(input)
	if err != nil {
		return fmt.Errorf("cannot wait for log lines: %w", err)
	}
	defer sleeper.close()
	f.buf = make([]byte, readSize)
	f.setJournals(ctx, specs)
	f.setPatterns(specs)
	close(f.ready)

	f.nextPoll = time.Now().Add(f.timing.poll)
	f.loop(ctx, sleeper)

	for _, l := range f.logs {
		f.closeLog(l)
	}
	for _, j := range f.journals {
		j.stop()
	}
	return nil
}
