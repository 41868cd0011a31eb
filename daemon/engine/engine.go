// Package engine decides who is banned. Events go in: lines seen, a DNS answer, a check of names, a command, a fleet entry, a tick.
// Changes come out: lookups to make, changes for the kernel and for the store, judged claims and notices.
//
// It does no I/O, starts no goroutine and is given its clock, so the daemon, a replay and a test all drive it alike.
package engine

import (
	"iter"
	"maps"
	"net/netip"
	"runtime"
	"sync"
	"time"

	"crawlvet/daemon/bans"
	"crawlvet/daemon/config"
	"crawlvet/daemon/stored"
	"crawlvet/daemon/subjects"
	"crawlvet/rules"
	"crawlvet/rules/monotime"
)

const sweepEvery = 10 * time.Minute

// Config holds the settings that a reload may change.
type Config struct {
	Bans       bans.Config
	IPv6Prefix int
	// Pause is zero to ban at the first false claim, which vouches for every log.
	Pause time.Duration
	// Direct says that the user vouches for the whole host, and so for the gate.
	Direct bool
}

// ConfigFrom takes the engine's settings from the configuration.
func ConfigFrom(c *config.Config) Config {
	return Config{
		Bans:       bans.Config{Strikes: c.Ban.Strikes, Window: c.Ban.Window, Durations: c.Ban.Durations, Max: c.Ban.Max},
		IPv6Prefix: c.Ban.IPv6Prefix, Pause: c.Ban.Pause, Direct: c.VouchesForAll(),
	}
}

// Options are fixed for the engine's life.
type Options struct {
	Clock monotime.Clock
	// Shares says that there is a fleet to tell.
	Shares bool
	// Seed should be random, unless a replay is to give the same result each time.
	Seed uint64
	// Notify, if set, is called in order, outside the engine's lock. It must neither wait nor change the engine.
	Notify func(Notice)
	// Observer may be nil.
	Observer Observer
}

// Engine is safe for concurrent use. Exported methods take the lock, and the others need it unless they say otherwise.
// Until SetPolicy has been called, it can only be restored, flushed and stored.
type Engine struct {
	// Each of these has a value while there may be something to take: by NextLookup, TakeWantedChecks, TakeKernelChanges
	// and TakeUnsaved. What a crash may lose without harm raises no signal.
	LookupsDue, ChecksDue, KernelDue, SaveDue Signal

	Options
	mu     sync.Mutex
	now    monotime.Instant // read when the lock was taken
	config Config
	// policy is listPolicy together with the addresses that are allowed by hand.
	policy, listPolicy *rules.Policy
	policyVersion      int

	bans      *bans.Table
	pauses    map[netip.Prefix]pause
	pending   pendingQueue
	allowed   *stored.Map[netip.Prefix, monotime.Instant]
	hosts     provenHosts
	evidence  *subjects.Table
	logs      *logTable
	recent    recentConvictions
	positions *stored.Map[string, []byte]
	comments  *stored.Map[CommentKey, string]
	selfTest  selfTest

	swept monotime.Instant
	// These save allocations.
	subjects [2]netip.Prefix
	tally    [1]Tally

	kernel  KernelChanges
	unsaved map[netip.Prefix]bans.Change
	// steps are earlier changes, the oldest first, that are to be saved one by one.
	steps   []Unsaved
	notices []Notice
	// These are since the lock was taken.
	noticed, dropped, asked bool
	// delivering keeps the notices in order. It is taken before mu.
	delivering sync.Mutex
}

// New returns an empty engine.
func New(config Config, options Options) *Engine {
	if options.Observer == nil {
		options.Observer = noObserver{}
	}
	e := &Engine{
		LookupsDue: make(Signal, 1), ChecksDue: make(Signal, 1), KernelDue: make(Signal, 1), SaveDue: make(Signal, 1),
		Options: options, config: config,
		pauses: map[netip.Prefix]pause{}, pending: newPendingQueue(), hosts: newProvenHosts(), recent: recentConvictions{},
		evidence: subjects.NewTable(options.Seed), logs: newLogTable(),
		allowed:   stored.NewMap[netip.Prefix, monotime.Instant]("allows"),
		positions: stored.NewMap[string, []byte]("positions"),
		comments:  stored.NewMap[CommentKey, string]("comments"),
	}
	e.selfTest.next, e.Observer = options.Observer, &e.selfTest
	e.bans = bans.NewTable(config.Bans, heldClock{options.Clock, &e.now}, e.recordChanged)
	if options.Shares {
		e.bans.OpenOutbox()
	}
	return e
}

// Configure applies new settings to later bans, and a lower maximum at once.
func (e *Engine) Configure(config Config) {
	e.lock()
	e.config, e.bans.Config = config, config.Bans
	e.unlock()
	e.repeat(e.bans.Expire)
}

// Config returns the settings in force.
func (e *Engine) Config() Config {
	e.lock()
	defer e.unlock()
	return e.config
}

// Tick does what goes by the clock. Call it about once a second.
func (e *Engine) Tick(resolverWorks bool) {
	e.repeat(e.bans.Expire)
	e.expirePauses()
	e.expireAllowed()
	e.expireSelfTest()

	e.lock()
	recovered := resolverWorks && !e.pending.resolverWorks
	e.pending.resolverWorks = resolverWorks
	if recovered {
		e.pending.recovered = e.now
	}
	e.retryClaims(recovered)
	e.startChecks()
	sweep := e.now.Sub(e.swept) >= sweepEvery
	if sweep {
		e.swept = e.now
	}
	e.unlock()

	if sweep {
		e.expireComments()
		each(e, e.hosts.Keys(), func(addr netip.Addr) { e.hosts.expire(addr, e.now) })
		each(e, maps.Values(e.logs.byName), func(log *logState) { e.logs.expire(log, e.now) })
		each(e, e.evidence.Entries(), func(entry *subjects.Entry) { e.evidence.Expire(entry, e.now) })
		e.lock()
		maps.DeleteFunc(e.recent, func(_ netip.Prefix, c *judgedClaim) bool { return e.now.Sub(c.Last) > recentFor })
		e.unlock()
	}
}

// heldClock stands still while the lock is held, so that what one step has ended has ended for the next.
type heldClock struct {
	monotime.Clock
	now *monotime.Instant
}

func (c heldClock) Now() monotime.Instant { return *c.now }

func (e *Engine) lock() {
	e.mu.Lock()
	e.now = e.Clock.Now()
}

func (e *Engine) unlock() {
	e.closeStep()
	noticed, dropped, asked := e.noticed, e.dropped, e.asked
	e.noticed, e.dropped, e.asked = false, false, false
	e.mu.Unlock()
	if dropped {
		// The goroutine that was woken last runs next on this thread. So the drop goes ahead of the notices and lookups.
		e.KernelDue.Raise()
		runtime.Gosched()
	}
	if asked {
		e.LookupsDue.Raise()
	}
	if noticed {
		e.deliver()
	}
}

func (e *Engine) deliver() {
	e.delivering.Lock()
	defer e.delivering.Unlock()
	e.mu.Lock()
	notices := e.notices
	e.notices = nil
	e.mu.Unlock()
	for _, notice := range notices {
		if !inSelfTest(notice.Record) {
			e.Notify(notice)
		}
	}
}

// locker is the engine's lock for those who want a sync.Locker.
type locker struct{ e *Engine }

func (l locker) Lock()   { l.e.lock() }
func (l locker) Unlock() { l.e.unlock() }

// each runs a long job in steps. It takes the lock itself.
func each[T any](e *Engine, items iter.Seq[T], step func(T)) { stored.Each(locker{e}, items, step) }

// repeat is each for a job that says itself whether there is more to do.
func (e *Engine) repeat(step func() (more bool)) {
	each(e, func(yield func(struct{}) bool) {
		for step() && yield(struct{}{}) {
		}
	}, func(struct{}) {})
}

// Signal wakes a loop.
type Signal chan struct{}

// Raise never waits. Raising twice is the same as once.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
