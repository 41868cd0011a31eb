package stored

import (
	"iter"
	"maps"
)

// Map is a Bucket that keeps each change until it is taken. What a value points to must not be changed in place.
type Map[K comparable, V any] struct {
	name    string
	items   map[K]*V
	changes map[K]change[V]
}

type change[V any] struct {
	// value is nil for a deletion. It is shared with the items, and is not written to once it has been taken.
	value *V
	// An item that is added and deleted between two saves costs no write.
	added bool
}

// NewMap returns an empty bucket.
func NewMap[K comparable, V any](name string) *Map[K, V] {
	return &Map[K, V]{name: name, items: map[K]*V{}, changes: map[K]change[V]{}}
}

// Get returns a value, and whether it is there.
func (m *Map[K, V]) Get(key K) (value V, found bool) {
	if item := m.items[key]; item != nil {
		return *item, true
	}
	return value, false
}

// At returns a value, or zero.
func (m *Map[K, V]) At(key K) V {
	value, _ := m.Get(key)
	return value
}

// Len counts the items.
func (m *Map[K, V]) Len() int { return len(m.items) }

// Unsaved counts the changes.
func (m *Map[K, V]) Unsaved() int { return len(m.changes) }

// Keys reads the map only once it is ranged over, so it may be passed to Each.
func (m *Map[K, V]) Keys() iter.Seq[K] {
	return func(yield func(K) bool) { maps.Keys(m.items)(yield) }
}

// Put sets a value, and has it saved.
func (m *Map[K, V]) Put(key K, value V) {
	latest, changed := m.changes[key]
	if latest.value == nil {
		latest = change[V]{new(V), !changed && m.items[key] == nil}
		m.items[key], m.changes[key] = latest.value, latest
	}
	*latest.value = value
}

// Set is Put for a change that need not be saved.
func (m *Map[K, V]) Set(key K, value V) {
	item := m.changes[key].value
	if item == nil {
		item = new(V)
		m.items[key] = item
	}
	*item = value
}

// Delete removes an item, if it is there.
func (m *Map[K, V]) Delete(key K) {
	if _, present := m.items[key]; !present {
		return
	}
	delete(m.items, key)
	if len(m.items) == 0 {
		m.items = map[K]*V{} // A map never shrinks, so one that a flood has grown is replaced.
	}
	if m.changes[key].added {
		delete(m.changes, key)
	} else {
		m.changes[key] = change[V]{}
	}
}

// Name implements Bucket.
func (m *Map[K, V]) Name() string { return m.name }

// Restore implements Bucket.
func (m *Map[K, V]) Restore(rawKey, rawValue []byte) error {
	_, _, err := m.Load(rawKey, rawValue)
	return err
}

// Load is Restore for an owner that has more to do with the item.
func (m *Map[K, V]) Load(rawKey, rawValue []byte) (key K, value V, err error) {
	if key, value, err = Decode[K, V](rawKey, rawValue); err == nil {
		m.items[key] = new(value)
	}
	return key, value, err
}

// TakeUnsaved implements Bucket.
func (m *Map[K, V]) TakeUnsaved() iter.Seq[Item] {
	changes := m.changes
	m.changes = map[K]change[V]{}
	return func(yield func(Item) bool) {
		for key, change := range changes {
			item := Item{Bucket: m.name, Key: key}
			if change.value != nil {
				item.Value = change.value
			}
			if !yield(item) {
				return
			}
		}
	}
}

// All implements Bucket.
func (m *Map[K, V]) All() iter.Seq[Item] {
	return func(yield func(Item) bool) {
		for key, value := range m.items {
			if m.changes[key].added {
				m.changes[key] = change[V]{value: value} // Now it reaches the disk, so its deletion must too.
			}
			if !yield(Item{m.name, key, *value}) {
				return
			}
		}
	}
}
