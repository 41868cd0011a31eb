// Package store keeps the engine's state in state.db. It writes behind, so a slow or full disk delays no ban.
package store

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"

	"go.etcd.io/bbolt"

	"crawlvet/daemon/bans"
	"crawlvet/daemon/engine"
	"crawlvet/daemon/recorder"
	"crawlvet/daemon/task"
	"crawlvet/rules/monotime"
)

// Store is safe for concurrent use once it is open.
type Store struct {
	Clock    *Clock
	Engine   *engine.Engine
	Recorder *recorder.Recorder

	path string
	// file is nil until there is one, as on a first start with a full disk.
	file atomic.Pointer[file]
	// damage lasts until a restart.
	fault, damage task.Fault

	// damaged says why the file at path is to be set aside.
	damaged atomic.Pointer[error]
	// began is the monotime.Instant at which the running save did, or zero.
	began atomic.Int64

	// saving is held for a whole save, and guards the next fields.
	saving           sync.Mutex
	folder           folder
	saved, compacted monotime.Instant

	// mu guards the rest, and is never held while waiting for the disk.
	mu               sync.Mutex
	waiting, writing batch
	// incomplete says that changes were dropped, so the file must be written anew.
	incomplete bool
}

// Open locks dir, and loads what it holds into a recorder, and the engine that newEngine makes for it. What can be read of a damaged file is
// kept. A disk that cannot be written to is no error here: Save reports it.
func Open(dir string, log *slog.Logger, newEngine func(engine.Options) *engine.Engine) (*Store, error) {
	return load(dir, false, log, newEngine)
}

// Read is Open for a look at a stopped daemon's state. It changes nothing in dir, and the store cannot be saved.
func Read(dir string, newEngine func(engine.Options) *engine.Engine) (*Store, error) {
	s, err := load(dir, true, slog.New(slog.DiscardHandler), newEngine)
	if err == nil && s.damaged.Load() != nil {
		s.damage.Set(fmt.Errorf("%s: %w; this is what could be read", s.path, *s.damaged.Load()))
	}
	return s, err
}

func load(dir string, readOnly bool, log *slog.Logger, newEngine func(engine.Options) *engine.Engine) (*Store, error) {
	s := &Store{
		path: filepath.Join(dir, fileName), folder: folder{path: dir},
		fault: task.Fault{Part: "store", Log: log}, damage: task.Fault{Part: "store", Log: log},
	}
	if !readOnly {
		if err := s.folder.lock(); err != nil {
			return nil, err
		}
	}
	var f *file
	var last reading
	var err error
	if Exists(dir) {
		f, err = openFile(s.path, readOnly)
	}
	s.file.Store(f)
	if err == nil {
		last, err = f.lastReading()
	}
	s.Clock = resumeClock(last)
	// A file that has never been compacted waits a day too, so that a start stays quick.
	s.compacted = cmp.Or(last.Compacted, s.Clock.Now())
	s.Recorder = recorder.New(s.Clock)
	s.Engine = newEngine(engine.Options{Clock: s.Clock, Observer: s.Recorder})
	if err == nil || errors.Is(err, errDamaged) {
		err = errors.Join(err, f.view(s.restore))
	}
	switch {
	case err == nil:
		// Reading folds a flood of invented sites. A new file then costs less than deleting them, and gives their room back.
		if s.collect(s.Engine.UnsavedSteps()); s.waiting.size() > rewriteChunk {
			s.compacted = s.Clock.Now().Add(-2 * compactEvery)
		}
		return s, nil
	case errors.Is(err, errDamaged):
		s.damaged.Store(&err)
		return s, nil
	case !readOnly && !errors.Is(err, errOtherFormat) && !errors.Is(err, errLocked):
		err = s.folder.explain(err)
	}
	return nil, errors.Join(err, s.Close())
}

// restore goes on after a bad item or bucket, which costs only itself.
func (s *Store) restore(tx *bbolt.Tx) (damage error) {
	err := tx.ForEach(func(name []byte, bucket *bbolt.Bucket) error {
		restore := func(key, value []byte) error {
			return errors.Join(s.Engine.RestoreItem(string(name), key, value), s.Recorder.RestoreItem(string(name), key, value))
		}
		switch string(name) {
		case metaBucket, eventsBucket:
			return nil
		case recordsBucket:
			restore = s.restoreRecord
			_ = guarded(func() error { // The reading below reports any damage.
				s.Engine.ExpectRecords(bucket.Stats().KeyN)
				return nil
			})
		}
		err := guarded(func() error {
			return bucket.ForEach(func(key, value []byte) error {
				if err := restore(key, value); err != nil {
					damage = fmt.Errorf("%w: in %s: %w", errDamaged, name, err)
				}
				return nil
			})
		})
		damage = cmp.Or(err, damage)
		return nil
	})
	return errors.Join(err, damage)
}

func (s *Store) restoreRecord(key, value []byte) error {
	stored, err := decodeRecord(key, value)
	if err == nil {
		s.Engine.RestoreRecord(bans.Change{Record: stored.Record, Strikes: stored.strikes})
	}
	return err
}

// Problems returns what is wrong with the store. Some may be nil.
func (s *Store) Problems() []error {
	problems := []error{s.fault.Err(), s.damage.Err()}
	if began := monotime.Instant(s.began.Load()); began != 0 && s.Clock.Now().Sub(began) > saveHangsAfter {
		problems = append(problems, fmt.Errorf("a write to %s hangs, so a restart would lose the new bans; check that disk", s.path))
	}
	return problems
}

// Close releases the folder. It saves nothing.
func (s *Store) Close() error {
	defer s.folder.unlock()
	return s.file.Load().close()
}
