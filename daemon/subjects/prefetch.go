package subjects

import "net/netip"

// PrefetchSize subjects are enough to keep the memory busy.
const PrefetchSize = 64

// Prefetch changes nothing. It brings the places of up to PrefetchSize subjects into the processor's cache, since waiting
// for memory is most of what a Touch costs. In these short loops the waits overlap.
func (t *Table) Prefetch(subjects []netip.Prefix) {
	hashes, entries := make([]uint64, 0, PrefetchSize), make([]*Entry, 0, PrefetchSize)
	for _, subject := range subjects {
		hashes = append(hashes, t.hash(subject.Addr().As16(), uint8(subject.Bits())))
	}
	for _, hash := range hashes {
		t.fetched += uint32(t.setOf(hash)[0].tag)
		if t.pushedOut.sets != nil {
			t.fetched += t.pushedOut.setOf(hash)[0].tag
		}
	}
	for _, hash := range hashes {
		if w := t.setOf(hash).likelyWay(uint16(hash)); w.number != 0 {
			entries = append(entries, t.entry(w.number))
		}
	}
	for _, e := range entries {
		// There is a field from each of its cache lines.
		t.fetched += e.Visits.Newest + e.FalseClaims.Newest + e.Uncounted.FalseClaims.Newest + uint32(e.Agents[0]) + uint32(e.bits)
	}
}

// likelyWay returns the way with this tag, or else the one that a new subject would probably take.
func (s *set) likelyWay(tag uint16) *way {
	for i := range s {
		if s[i].tag == tag {
			return &s[i]
		}
	}
	return s.lowest()
}
