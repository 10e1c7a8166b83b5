package spill

import (
	"cmp"
	"iter"
	"slices"

	"github.com/zeebo/xxh3"

	"tidemark/internal/stream/container"
	"tidemark/internal/stream/operator"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// Lists keeps on disk the keys of a caller that saves several lists, with an item for each key in every one. Each list
// has a store of its own, whose runs are therefore segments of that list. Only the first has timers.
//
// Memory is the caller's cache. Once a key is fetched, what is on disk for it means nothing until the next Write.
type Lists struct {
	parts   []int // of each list
	stores  []*store
	fetched map[uint64]bool // and whether the disk has a record
}

// NewLists makes empty lists, which have so many parts each.
func NewLists(account *operator.Account, parts []int) *Lists {
	l := &Lists{parts: parts, fetched: map[uint64]bool{}}
	for range parts {
		l.stores = append(l.stores, newStore(account, hasIndex))
	}
	return l
}

func (l *Lists) read(list int, stored []byte, load func(state.Reader)) {
	r := state.NewReader([]state.Segment{{Bytes: stored}}, state.InOrder(l.parts[list]), nil)
	load(r)
	l.stores[list].account.Check(r.Err())
}

// Fetch loads a key's items, and those of any key with the same hash, unless it has done so since the last Write.
func (l *Lists) Fetch(key string, load func(list int, r state.Reader)) {
	id := xxh3.HashString(key)
	if _, found := l.fetched[id]; found {
		return
	}
	for list, s := range l.stores {
		stored := s.get(id).state
		if list == 0 {
			l.fetched[id] = len(stored) > 0
		}
		if len(stored) == 0 {
			return
		}
		l.read(list, stored, func(r state.Reader) { load(list, r) })
	}
}

// Keep says, after a Write, that a key stays in memory. So must every key for which Fetched is then true.
func (l *Lists) Keep(key string) { l.fetched[xxh3.HashString(key)] = true }

// Fetched reports whether a key's state is the caller's to hold.
func (l *Lists) Fetched(key string) bool {
	_, found := l.fetched[xxh3.HashString(key)]
	return found
}

// Write stores every key that the caller holds, and deletes the others that it has fetched. Due is when a key next has
// work, or value.Never.
func (l *Lists) Write(keys iter.Seq[string], due func(key string) value.Time, save func(list int, key string, e *state.Encoder)) {
	type hashed struct {
		id  uint64
		key string
	}
	var all []hashed
	for key := range keys {
		all = append(all, hashed{xxh3.HashString(key), key})
	}
	slices.SortFunc(all, func(a, b hashed) int { return cmp.Compare(a.id, b.id) })
	writers := make([]state.Writer, len(l.stores))
	var r keyRecord
	for len(all) > 0 {
		r.id, r.deadline = all[0].id, value.Never
		n := 0
		for ; n < len(all) && all[n].id == r.id; n++ {
			r.deadline = min(r.deadline, due(all[n].key))
		}
		for list, s := range l.stores {
			w := writers[list].Routed(1, l.parts[list], nil)
			w.List(func() {
				for _, k := range all[:n] {
					save(list, k.key, w.Item(k.key))
				}
			})
			// The other lists' records are over once the first's deadline has been dealt with, as all are then written anew.
			if r.emits = list == 0 && r.deadline < value.Never; list > 0 {
				r.deadline = max(r.deadline, s.now)
			}
			writers[list], r.state = w, w[0].AppendSegment(r.state[:0])
			if s.put(&r); len(s.buffer) > maxBuffered {
				s.flush()
			}
		}
		delete(l.fetched, r.id)
		all = all[n:]
	}
	for _, s := range l.stores {
		for id, stored := range l.fetched {
			if stored {
				s.put(&keyRecord{id: id})
			}
		}
		s.flush()
		s.tidy()
	}
	l.fetched = map[uint64]bool{}
}

// PopDue reads the first list's items of the keys on disk that are due before now, some of them more than once.
// The caller must fetch each of them before it calls Settle.
func (l *Lists) PopDue(now value.Time, visit func(state.Reader)) {
	l.stores[0].popDue(now, func(id uint64) bool {
		if _, found := l.fetched[id]; !found {
			if r := l.stores[0].get(id); r.emits && r.deadline < now {
				l.read(0, r.state, visit)
			}
		}
		return true
	})
}

// Settle drops the files that hold nothing but keys which were due before now. It reports false, and does
// nothing, if PopDue has more to give.
func (l *Lists) Settle(now value.Time) bool {
	if l.stores[0].due() < now {
		return false
	}
	for _, s := range l.stores {
		s.settle(now)
	}
	return true
}

// Each reads the first list's items of every key on disk, fetched or not.
func (l *Lists) Each(visit func(state.Reader)) {
	l.stores[0].each(func(r *keyRecord) { l.read(0, r.state, visit) })
}

// Segments gives a list's files, under an operator's ID. They hold what the last Write left.
func (l *Lists) Segments(list int, operator uint64) []state.Segment {
	return l.stores[list].segments(operator)
}

// Size is the bytes in memory.
func (l *Lists) Size() int {
	size := container.MapBytes(l.fetched, 0)
	for _, s := range l.stores {
		size += s.size()
	}
	return size
}

// FetchedBytes is the part of Size that a Write frees.
func (l *Lists) FetchedBytes() int { return container.MapBytes(l.fetched, 0) }

// OnDisk is the bytes of the records.
func (l *Lists) OnDisk() (size int) {
	for _, s := range l.stores {
		size += s.onDisk
	}
	return size
}

// Free drops every file.
func (l *Lists) Free() {
	for _, s := range l.stores {
		s.free()
	}
}
