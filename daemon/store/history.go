package store

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"runtime"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.etcd.io/bbolt"
	"golang.org/x/sync/errgroup"

	"crawlvet/daemon/bans"
	"crawlvet/daemon/scheduler"
)

// historiesPerRead keeps a transaction short, since a save that grows the file waits for it.
const historiesPerRead = 500

// History returns a prefix's events, stored or not yet, the oldest first. Those that are damaged are left out.
func (s *Store) History(prefix netip.Prefix) []bans.Event {
	return s.histories([]bans.Record{{Prefix: prefix}})[0]
}

// MapHistories returns what use makes of each record and its History. It calls use from several goroutines.
func MapHistories[T any](s *Store, records []bans.Record, use func(bans.Record, []bans.Event) T) []T {
	if len(records) > historiesPerRead {
		defer scheduler.UseAllProcessors()()
	}
	results := make([]T, len(records))
	var readers errgroup.Group
	readers.SetLimit(runtime.GOMAXPROCS(0))
	for first := 0; first < len(records); first += historiesPerRead {
		readers.Go(func() error {
			chunk := records[first:min(first+historiesPerRead, len(records))]
			for i, history := range s.histories(chunk) {
				results[first+i] = use(chunk[i], history)
			}
			return nil
		})
	}
	_ = readers.Wait() // None fails.
	return results
}

func (s *Store) histories(records []bans.Record) [][]bans.Event {
	unsaved, histories := make([][]bans.Event, len(records)), make([][]bans.Event, len(records))
	s.mu.Lock()
	s.collect(s.Engine.UnsavedSteps())
	for i, record := range records {
		unsaved[i] = slices.Concat(s.writing.records[record.Prefix].Events, s.waiting.records[record.Prefix].Events)
	}
	s.mu.Unlock()

	err := s.file.Load().view(func(tx *bbolt.Tx) (damage error) {
		stored := historiesIn(tx)
		for i, record := range records {
			err := stored.each(record.Prefix, func(value []byte) error {
				var event bans.Event
				if json.Unmarshal(value, &event) != nil {
					return fmt.Errorf("%w: an event is corrupt", errDamaged)
				}
				// A save may have ended meanwhile.
				if !slices.ContainsFunc(unsaved[i], func(e bans.Event) bool { return e.Time.Equal(event.Time) && e.Action == event.Action }) {
					histories[i] = append(histories[i], event)
				}
				return nil
			})
			if err != nil {
				damage = err
			}
		}
		return damage
	})
	if errors.Is(err, errDamaged) {
		s.damaged.Store(&err)
	}
	for i := range histories {
		histories[i] = bans.LastEvents(append(histories[i], unsaved[i]...))
	}
	return histories
}

// events returns a prefix's stored history as JSON, for a new file. It leaves out what is corrupt.
func (f *file) events(prefix netip.Prefix) (events [][]byte) {
	_ = f.view(func(tx *bbolt.Tx) error { // A ban matters more than its history.
		return historiesIn(tx).each(prefix, func(event []byte) error {
			if jsontext.Value(event).IsValid() {
				events = append(events, bytes.Clone(event))
			}
			return nil
		})
	})
	return events
}

// storedHistories and the JSON that it gives are valid only during one transaction.
type storedHistories struct{ records, events *bbolt.Bucket }

func historiesIn(tx *bbolt.Tx) storedHistories {
	return storedHistories{tx.Bucket([]byte(recordsBucket)), tx.Bucket([]byte(eventsBucket))}
}

// each passes on a prefix's events, the oldest first. An error costs only its own event.
func (h storedHistories) each(prefix netip.Prefix, use func(event []byte) error) error {
	ids, err := eventIDs(h.records, recordKey(prefix))
	for _, id := range ids {
		err = cmp.Or(use(h.events.Get(eventKey(id))), err)
	}
	return err
}
