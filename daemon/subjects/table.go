// Package subjects keeps the evidence about each address or network, in a table of a fixed size.
package subjects

import (
	"encoding/binary"
	"iter"
	"math/bits"
	"net/netip"
	"time"

	"crawlvet/rules/evidence"
	"crawlvet/rules/monotime"
)

const (
	// A subject can lie in any of the ways of one set.
	ways = 8
	// So many sets, with their entries, stay within 4 MiB.
	setCount = 1920
	// chunkSize entries fill 16 KiB.
	chunkSize = 62

	// Capacity is how many subjects a Table holds in full.
	Capacity = setCount * ways
)

// Table holds a Record for each subject. It is a set-associative cache, so its size has an exact bound whatever
// addresses come. Of a subject that is pushed out, the number of visits is kept. It is not safe for concurrent use.
type Table struct {
	sets *[setCount]set
	// chunks hold the entries in the order in which their ways were first used, so that a small site uses little memory.
	chunks  []*[chunkSize]Entry
	created uint16
	// seed keeps a stranger from choosing addresses that push a given one out.
	seed      uint64
	pushedOut visitCounts
	// changed holds the claimants that differ from the disk, or have left the table.
	changed map[netip.Prefix]struct{}
	scratch Entry
	// fetched keeps the compiler from leaving out the reads of Prefetch.
	fetched uint32
}

// A set is one cache line. It says enough of its entries that a search seldom fetches one in vain.
type set [ways]way

func (s *set) lowest() *way {
	least := &s[0]
	for i := range s {
		if s[i].rank < least.rank {
			least = &s[i]
		}
	}
	return least
}

type way struct {
	// rank is the entry's Used, until its real rank has been asked for. That is never lower. It is 0 in a free way.
	rank evidence.Second
	// number counts the entries from 1, and is 0 until the way has one.
	number uint16
	// tag is a part of the subject's hash.
	tag uint16
}

// Entry is a subject's place in a Table.
type Entry struct {
	evidence.Record
	Standing
	// Used is the time of its last request, and zero in a free entry.
	Used evidence.Second `json:"used"`
	addr [16]byte
	bits uint8
	// restored says that it came from the disk.
	restored bool
}

// Standing is what the ban rule notes about a claimant.
type Standing struct {
	PauseEnds monotime.Instant `json:"pause_ends,omitzero"`
	// Claimed is the time of its last claim, and Log a checksum of that log's name.
	Claimed evidence.Second `json:"claimed,omitzero"`
	Log     uint32          `json:"log,omitzero"`
	// Told has a bit for each outcome that the journal has had, and Outcome is the last.
	Told    uint16 `json:"told,omitzero"`
	Outcome uint8  `json:"outcome,omitzero"`
	// Relays counts the claims that a direct log has taken for a real crawler's, passed on.
	Relays uint8 `json:"relays,omitzero"`
	// Logged says that a log has shown its claims, and not only the gate.
	Logged bool `json:"logged,omitzero"`
}

// NewTable returns an empty table.
func NewTable(seed uint64) *Table {
	return &Table{sets: new([setCount]set), seed: seed, changed: map[netip.Prefix]struct{}{}}
}

// Subject returns whose entry it is.
func (e *Entry) Subject() netip.Prefix {
	return netip.PrefixFrom(netip.AddrFrom16(e.addr).Unmap(), int(e.bits))
}

// rank orders the entries of a full set. Claimants are kept longest, and those that may be proxies longest of all.
// One that mostly fails ranks as a claimant, or a busy site would forget a scanner in the seconds before its claim.
func (e *Entry) rank(now monotime.Instant) evidence.Second {
	rank, bonus := e.Used, evidence.Second(evidence.Week/time.Second)
	if e.Claimed != 0 || e.Failures.At(now) > e.Visits.At(now) {
		rank += bonus
	}
	if e.Sign(now) != "" {
		rank += bonus / 2
	}
	return rank
}

func (t *Table) hash(addr [16]byte, length uint8) uint64 {
	const k1, k2 = 0x9e3779b97f4a7c15, 0xc2b2ae3d27d4eb4f
	high, low := bits.Mul64(binary.BigEndian.Uint64(addr[:])^t.seed^k1, binary.BigEndian.Uint64(addr[8:])^bits.RotateLeft64(t.seed, 32)^k2)
	high, low = bits.Mul64(high^low^uint64(length), k1)
	return high ^ low
}

func (t *Table) setOf(hash uint64) *set {
	index, _ := bits.Mul64(hash, setCount)
	return &t.sets[index]
}

func (t *Table) entry(number uint16) *Entry {
	return &t.chunks[(number-1)/chunkSize][(number-1)%chunkSize]
}

func (t *Table) search(subject netip.Prefix) (hash uint64, w *way, entry *Entry) {
	addr, length := subject.Addr().As16(), uint8(subject.Bits())
	hash = t.hash(addr, length)
	set := t.setOf(hash)
	for i := range set {
		if w := &set[i]; w.tag == uint16(hash) && w.rank != 0 {
			if entry := t.entry(w.number); entry.addr == addr && entry.bits == length {
				return hash, w, entry
			}
		}
	}
	return hash, nil, nil
}

// Get returns what is known of any subject, for reading only. That is valid until the table is next used.
func (t *Table) Get(subject netip.Prefix, now monotime.Instant) *Entry {
	hash, _, entry := t.search(subject)
	if entry == nil {
		entry = &t.scratch
		t.reset(entry, subject, hash, now)
	}
	return entry
}

func (t *Table) reset(entry *Entry, subject netip.Prefix, hash uint64, now monotime.Instant) {
	*entry = Entry{addr: subject.Addr().As16(), bits: uint8(subject.Bits())}
	entry.Visits.Add(t.pushedOut.get(hash, now))
}

// Counted reports whether a request is among those that the subject's stored entry holds.
func (t *Table) Counted(subject netip.Prefix, seen monotime.Instant) bool {
	_, _, entry := t.search(subject)
	return entry != nil && entry.restored && evidence.SecondOf(seen) <= entry.Used
}

// Touch returns the entry of a subject that has made a request, for changing. It may push another out, and so is valid
// until the next Touch.
func (t *Table) Touch(subject netip.Prefix, seen, now monotime.Instant) *Entry {
	hash, w, entry := t.search(subject)
	if entry == nil {
		w, entry = t.place(subject, hash, now)
	}
	entry.Used = max(entry.Used, evidence.SecondOf(seen))
	w.rank = entry.Used
	t.markChanged(entry)
	return entry
}

// TouchClaimant is Touch for a claim, from which on the entry is stored.
func (t *Table) TouchClaimant(subject netip.Prefix, seen, now monotime.Instant) *Entry {
	entry := t.Touch(subject, seen, now)
	if entry.Claimed == 0 {
		t.changed[subject] = struct{}{}
	}
	entry.Claimed = max(entry.Claimed, evidence.SecondOf(seen))
	return entry
}

// Pardon forgets all that speaks against a subject.
func (t *Table) Pardon(subject netip.Prefix) {
	if _, _, entry := t.search(subject); entry != nil {
		t.markChanged(entry)
		entry.Conduct, entry.Uncounted, entry.Standing = evidence.Conduct{}, evidence.Conduct{}, Standing{}
	}
}

// Forget deletes a subject's entry.
func (t *Table) Forget(subject netip.Prefix) {
	if _, w, entry := t.search(subject); entry != nil {
		t.markChanged(entry)
		w.rank, *entry = 0, Entry{}
	}
}

func (t *Table) markChanged(entry *Entry) {
	if entry.Claimed != 0 {
		t.changed[entry.Subject()] = struct{}{}
	}
}

// place makes room for a subject.
func (t *Table) place(subject netip.Prefix, hash uint64, now monotime.Instant) (*way, *Entry) {
	w := t.leastWanted(t.setOf(hash), now)
	if w.number == 0 {
		if t.created%chunkSize == 0 {
			t.chunks = append(t.chunks, new([chunkSize]Entry))
		}
		t.created++
		w.number = t.created
	}
	entry := t.entry(w.number)
	if w.rank != 0 {
		t.markChanged(entry)
		if totals := entry.All(now); totals.UsedByPeople(evidence.ClaimsPerVisit) {
			t.pushedOut.put(t.hash(entry.addr, entry.bits), totals.Visits, entry.Visits.Newest, now)
		}
	}
	w.rank, w.tag = 0, uint16(hash)
	t.reset(entry, subject, hash, now)
	return w, entry
}

// leastWanted returns a free way, or else the one of the lowest rank. It notes each rank that it works out, so that it
// seldom fetches an entry in vain.
func (t *Table) leastWanted(set *set, now monotime.Instant) *way {
	for {
		least := set.lowest()
		if least.rank == 0 {
			return least
		}
		rank := t.entry(least.number).rank(now)
		if rank <= least.rank {
			return least
		}
		least.rank = rank
	}
}

// Entries may be ranged over while the table changes.
func (t *Table) Entries() iter.Seq[*Entry] {
	return func(yield func(*Entry) bool) {
		for number := uint16(1); number <= t.created; number++ {
			if entry := t.entry(number); entry.Used != 0 && !yield(entry) {
				return
			}
		}
	}
}

// Expire forgets a subject that has been silent for a week, and takes off the disk one that has only stopped claiming.
func (t *Table) Expire(entry *Entry, now monotime.Instant) {
	switch weekAgo := evidence.SecondOf(now.Add(-evidence.Week)); {
	case entry.Used < weekAgo:
		t.Forget(entry.Subject())
	case entry.Claimed != 0 && entry.Claimed < weekAgo:
		t.markChanged(entry)
		entry.Standing = Standing{}
	}
}
