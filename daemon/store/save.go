package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"go.etcd.io/bbolt"

	"crawlvet/daemon/task"
)

const (
	// saveClockEvery keeps the stored clock in step with a date that is corrected while nothing else changes.
	saveClockEvery = 10 * time.Minute
	// saveDelay lets a ban reach the kernel first, and a burst's bans share a commit.
	saveDelay = 25 * time.Millisecond
	// saveRest lets a stream of bans share commits too. After a crash, the lines behind unsaved bans are read again.
	saveRest       = 250 * time.Millisecond
	retryDelay     = time.Second
	saveHangsAfter = 30 * time.Second
	// maxWaiting bounds the changes that are kept for a disk that refuses them. Past it, only evidence is lost.
	maxWaiting = 50_000
	// compactEvery bounds how long a deleted record stays in the file's free pages.
	compactEvery = 24 * time.Hour
	// rewriteChunk records make one transaction of a rewrite, which bbolt holds in memory.
	rewriteChunk = 2000
)

// Run saves at each of the engine's signals, until ctx ends. Raise that every few seconds for what a crash may lose
// without harm: lines after a stored position are read again.
func (s *Store) Run(ctx context.Context) {
	for {
		if s.fault.Err() == nil {
			select {
			case <-ctx.Done():
			case <-s.Engine.SaveDue:
			}
		}
		if !task.Sleep(ctx, saveDelay) {
			return
		}
		start, rest := time.Now(), saveRest
		if s.Save() != nil {
			rest = max(retryDelay, 10*time.Since(start))
		}
		task.Sleep(ctx, rest)
	}
}

// Save writes all changes, each of the engine's steps in one transaction. After an error they are kept for the next call.
func (s *Store) Save() error {
	s.saving.Lock()
	defer s.saving.Unlock()
	s.began.Store(int64(s.Clock.Now()))
	defer s.began.Store(0)
	var err error
	for steps := s.Engine.UnsavedSteps(); steps > 0 && err == nil; steps-- {
		if err = s.save(); errors.Is(err, errDamaged) {
			s.damaged.Store(new(err))
			err = s.save()
		}
	}
	if err != nil {
		err = fmt.Errorf("cannot write %s: %w. Bans still work, but a restart would lose the new ones; free space on that disk, or move state_dir", s.path, err)
	}
	s.fault.Set(err)
	return err
}

// SaveLast is Save for a stop. It always stores the clock, from which the next start measures the time between.
func (s *Store) SaveLast() error {
	s.saving.Lock()
	s.saved = 0
	s.saving.Unlock()
	return s.Save()
}

func (s *Store) save() error {
	f, steps := s.file.Load(), 1
	s.mu.Lock()
	anew := s.incomplete
	s.mu.Unlock()
	write := func(b batch) error {
		if b.size() == 0 && s.Clock.Now().Sub(s.saved) < saveClockEvery {
			return nil
		}
		s.saved = s.Clock.Now()
		return f.update(s.reading(), b.write)
	}
	needed := anew || s.damaged.Load() != nil || !f.isAt(s.path)
	if needed || s.Clock.Now().Sub(s.compacted) > compactEvery {
		// The dump comes first, so that the changes hold whatever happens during it.
		whole := s.Engine.Dump()
		whole.Items = append(whole.Items, s.Recorder.Dump()...)
		dump, err := encode(whole)
		if err != nil {
			return err
		}
		steps = s.Engine.UnsavedSteps()
		update := write
		write = func(b batch) error {
			s.compacted = s.Clock.Now()
			err := s.rewrite(f, dump, b)
			if err != nil && !needed && f.isAt(s.path) {
				return update(b) // The disk may have room for the changes, and not for a second file.
			}
			return err
		}
	}

	s.mu.Lock()
	s.collect(steps)
	s.writing, s.waiting = s.waiting, batch{}
	s.mu.Unlock()

	err := write(s.writing)

	s.mu.Lock()
	defer s.mu.Unlock()
	s.incomplete = s.incomplete && err != nil
	if err != nil {
		s.waiting = s.writing.then(s.waiting)
		if s.waiting.size() > maxWaiting {
			s.waiting, s.incomplete = batch{}, true
		}
	}
	s.writing = batch{}
	return err
}

// collect moves some steps of the engine's changes to waiting. It needs mu.
func (s *Store) collect(steps int) {
	for range steps {
		changes, err := encode(s.Engine.TakeUnsaved())
		if err != nil {
			s.damage.Set(fmt.Errorf("a bug in crawlvet: part of the state cannot be stored: %w", err))
		}
		s.waiting = s.waiting.then(changes)
	}
}

// rewrite puts a new file in place, with the engine's whole state and what can be read of the old file's histories.
func (s *Store) rewrite(old *file, dump, changes batch) error {
	if err := s.folder.lock(); err != nil {
		return err
	}
	path := s.path + ".new"
	_ = os.Remove(path) // A crash may have left one. If it stays, opening reports that.
	defer os.Remove(path)
	f, err := openFile(path, false)
	if err != nil {
		return err
	}
	if err = s.fill(f, old, dump, changes); err == nil {
		err = s.setAside(old)
	}
	if err == nil {
		err = os.Rename(path, s.path)
	}
	if err != nil {
		return errors.Join(err, f.close())
	}
	s.file.Store(f)
	s.saved = s.Clock.Now()
	// After a panic bbolt may still hold its own locks, and closing would wait for ever.
	go old.close() // The file is given up.
	return s.folder.held.Sync()
}

func (s *Store) fill(f, old *file, dump, changes batch) error {
	f.db.NoSync = true
	for chunk := range slices.Chunk(slices.SortedFunc(maps.Keys(dump.records), compareRecordKeys), rewriteChunk) {
		err := f.update(s.reading(), func(tx *bbolt.Tx) error {
			tx.Bucket([]byte(recordsBucket)).FillPercent = 1
			for _, prefix := range chunk {
				if err := writeRecord(tx, dump.records[prefix], old.events(prefix)); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	f.db.NoSync = false
	return f.update(s.reading(), func(tx *bbolt.Tx) error { return errors.Join(batch{items: dump.items}.write(tx), changes.write(tx)) })
}

// setAside keeps a file at path that is damaged, or that someone else has put there.
func (s *Store) setAside(old *file) error {
	damaged := s.damaged.Load()
	if damaged == nil && old.isAt(s.path) {
		return nil
	}
	aside := s.path + ".damaged-" + time.Now().UTC().Format("20060102T150405.000")
	switch err := os.Rename(s.path, aside); {
	case errors.Is(err, os.ErrNotExist):
	case err != nil:
		return err
	case damaged == nil:
		s.damage.Set(fmt.Errorf("%s was replaced while the daemon ran, and that file is kept as %s. To use it, stop the service and move it back", s.path, aside))
	default:
		s.damage.Set(fmt.Errorf("%w. It is kept as %s, and a new one holds what could be read. Check the disk and 'crawlvet allow', then restart the service to clear this", *damaged, aside))
	}
	s.damaged.Store(nil)
	return nil
}

func (s *Store) reading() reading {
	return reading{Instant: s.Clock.Now(), Date: time.Now().UTC(), Compacted: s.compacted}
}
