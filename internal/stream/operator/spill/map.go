package spill

import (
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"tidemark/internal/stream/operator"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// Map is the store for a caller that is no operator, and has only bytes to keep. A record holds the entries of the
// keys with one hash, each a key, the time from its deadline to value.Never, and its data.
type Map struct {
	store   *store
	encoder value.Encoder
}

// Entry is what a Map holds for a key.
type Entry struct {
	Key      string
	Data     []byte
	Deadline value.Time // value.Never for none
}

// NewMap makes an empty one.
func NewMap(account *operator.Account) *Map { return &Map{store: newStore(account, hasIndex)} }

// eachEntry visits entries that point into the record.
func eachEntry(stored []byte, visit func(Entry)) error {
	d := value.Decoder{Bytes: stored}
	for len(d.Bytes) > 0 {
		e := Entry{Key: value.UnsafeText(d.Blob()).Text(), Deadline: value.Never - value.Time(d.Uint()), Data: d.Blob()}
		if d.Err() == nil {
			visit(e)
		}
	}
	return d.Err()
}

// Get gives a key's data, which is valid until the next call.
func (m *Map) Get(key string) (data []byte, found bool) {
	m.store.account.Check(eachEntry(m.store.get(xxh3.HashString(key)).state, func(e Entry) {
		if e.Key == key {
			data, found = e.Data, true
		}
	}))
	return data, found
}

// Put adds or replaces an entry.
func (m *Map) Put(e Entry) {
	m.rewrite(xxh3.HashString(e.Key), func(old Entry) bool { return old.Key == e.Key }, &e)
	m.store.tidy()
}

// Take removes a key's entry, and gives a copy.
func (m *Map) Take(key string) (taken Entry, found bool) {
	m.rewrite(xxh3.HashString(key), func(old Entry) bool {
		if old.Key == key {
			taken, found = Entry{key, slices.Clone(old.Data), old.Deadline}, true
		}
		return old.Key == key
	}, nil)
	if found {
		m.store.tidy()
	}
	return taken, found
}

// TakeDue removes every entry whose deadline is before now, and visits a copy of each. Visit may change the Map.
func (m *Map) TakeDue(now value.Time, visit func(Entry)) {
	for m.store.due() < now {
		var due []Entry
		m.store.popDue(now, func(id uint64) bool {
			m.rewrite(id, func(old Entry) bool {
				if old.Deadline < now {
					due = append(due, Entry{strings.Clone(old.Key), slices.Clone(old.Data), old.Deadline})
				}
				return old.Deadline < now
			}, nil)
			return len(due) < batchItems
		})
		for _, e := range due {
			visit(e)
		}
		m.store.tidy()
	}
	m.store.settle(now)
}

// Due is no later than the earliest deadline.
func (m *Map) Due() value.Time { return m.store.due() }

// rewrite drops some entries of a record, and adds one unless that is nil.
func (m *Map) rewrite(id uint64, drop func(Entry) bool, add *Entry) {
	r, e, changed := keyRecord{id: id, deadline: value.Never}, &m.encoder, add != nil
	keep := func(kept Entry) {
		e.Text(kept.Key)
		e.Uint(uint64(value.Never - kept.Deadline))
		e.Blob(kept.Data)
		r.deadline = min(r.deadline, kept.Deadline)
	}
	e.Bytes = e.Bytes[:0]
	m.store.account.Check(eachEntry(m.store.get(id).state, func(old Entry) {
		if drop(old) {
			changed = true
		} else {
			keep(old)
		}
	}))
	if add != nil {
		keep(*add)
	}
	if r.state, r.emits = e.Bytes, r.deadline < value.Never; changed {
		m.store.put(&r)
	}
}

// Drain visits every entry, which lasts only for the call, and frees the files. The Map is then unusable.
func (m *Map) Drain(visit func(Entry)) {
	m.store.each(func(r *keyRecord) { m.store.account.Check(eachEntry(r.state, visit)) })
	m.store.free()
}

// Segments gives the files for a checkpoint, under an ID.
func (m *Map) Segments(id uint64) []state.Segment { return m.store.segments(id) }

// EachStoredEntry visits the entries of what Segments gave. Each lasts only for the call.
func EachStoredEntry(segments []state.Segment, visit func(Entry)) error {
	return eachPlain(segments, func(records []state.Segment) error {
		for _, r := range records {
			if err := eachEntry(r.Bytes, visit); err != nil {
				return err
			}
		}
		return nil
	})
}

// Size is the bytes in memory.
func (m *Map) Size() int { return m.store.size() }

// Stored is the bytes of the records, wherever they are.
func (m *Map) Stored() int { return m.store.onDisk + len(m.store.buffer) }
