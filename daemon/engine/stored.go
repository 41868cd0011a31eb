package engine

import (
	"iter"
	"net/netip"
	"slices"

	"crawlvet/daemon/bans"
	"crawlvet/daemon/stored"
)

// Unsaved is all that changed up to one moment. Stored whole or not at all, it keeps each claim with the read position
// that has passed its line.
type Unsaved struct {
	Records map[netip.Prefix]bans.Change
	// Items are built as they are read, outside the engine's lock.
	Items []iter.Seq[stored.Item]
}

func (e *Engine) buckets() stored.Buckets {
	return append(e.evidence.Buckets(), e.positions, e.allowed, e.comments, &e.pending, &e.hosts, e.logs.crawls)
}

// A save holds several copies of its changes in memory. So a backlog of claims is saved in steps of about stepSize, each
// with the read positions of its moment. Past maxSteps the disk is not keeping up, and the last step grows.
const stepSize, maxSteps = 500, 32

func (e *Engine) closeStep() {
	if e.pending.Unsaved() >= stepSize && len(e.steps) < maxSteps {
		e.steps = append(e.steps, e.takeLatest())
		e.SaveDue.Raise()
	}
}

// UnsavedSteps returns how many calls of TakeUnsaved will give all the changes up to now.
func (e *Engine) UnsavedSteps() int {
	e.lock()
	defer e.unlock()
	return len(e.steps) + 1
}

// TakeUnsaved returns the oldest step of the changes, with the observer's. Usually there is only one.
func (e *Engine) TakeUnsaved() Unsaved {
	e.lock()
	defer e.unlock()
	if len(e.steps) == 0 {
		return e.takeLatest()
	}
	oldest := e.steps[0]
	e.steps = slices.Delete(e.steps, 0, 1)
	return oldest
}

func (e *Engine) takeLatest() Unsaved {
	unsaved := Unsaved{Records: e.unsaved, Items: append(e.buckets().TakeUnsaved(), e.Observer.TakeUnsaved()...)}
	e.unsaved = nil
	return unsaved
}

// Dump returns the engine's own state, without histories. It is not of one moment until all unsaved steps are laid over it.
func (e *Engine) Dump() Unsaved {
	dump := Unsaved{Records: map[netip.Prefix]bans.Change{}}
	each(e, e.bans.All(), func(record bans.Record) { dump.Records[record.Prefix] = e.bans.Stored(record) })
	dump.Items = e.buckets().Dump(locker{e})
	return dump
}

// ExpectRecords says how many calls of RestoreRecord will follow.
func (e *Engine) ExpectRecords(count int) {
	e.lock()
	defer e.unlock()
	e.bans.Reserve(count)
}

// RestoreRecord puts back a stored record.
func (e *Engine) RestoreRecord(saved bans.Change) {
	e.lock()
	defer e.unlock()
	e.bans.Restore(saved)
}

// RestoreItem puts back a stored item. One of an unknown bucket is ignored.
func (e *Engine) RestoreItem(name string, key, value []byte) error {
	e.lock()
	defer e.unlock()
	return e.buckets().Restore(name, key, value)
}

func (e *Engine) recordChanged(change bans.Change) {
	if e.unsaved == nil {
		e.unsaved = map[netip.Prefix]bans.Change{}
	}
	if change.Forgotten || !inSelfTest(change.Record) {
		e.unsaved[change.Prefix] = change.After(e.unsaved[change.Prefix])
	}
	if len(change.Events) > 0 {
		delete(e.pauses, change.Prefix)
		e.drop(change.Prefix, change.Ends)
		e.kernel.Renews = true
		e.SaveDue.Raise()
	}
}
