package stream

import (
	"cmp"
	"slices"

	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// keyed holds a state for each PARTITION BY key, until the key has had no row for the time to keep it.
type keyed[T any] struct {
	keep     value.Time
	byKey    map[string]*keyState[T]
	expiring timers[*keyState[T]] // each key once, no later than it may be forgotten
}

type keyState[T any] struct {
	key   string
	last  value.Time // of its newest row
	state T
}

func newKeyed[T any](keep value.Time) keyed[T] {
	return keyed[T]{keep: keep, byKey: map[string]*keyState[T]{}}
}

func (k *keyed[T]) add(entry *keyState[T]) *keyState[T] {
	k.byKey[entry.key] = entry
	k.expiring.add(entry.last+k.keep, entry)
	return entry
}

func (k *keyed[T]) due() value.Time {
	for len(k.byKey) > 0 && k.expiring.next() < k.expiring.first().last+k.keep {
		k.expiring.postpone(k.expiring.first().last + k.keep)
	}
	return k.expiring.next()
}

// expire drops the keys whose time was up before now, and hands their states to forget.
func (k *keyed[T]) expire(now value.Time, forget func(*T)) {
	for k.expiring.next() < now && k.due() < now {
		entry := k.expiring.pop()
		forget(&entry.state)
		delete(k.byKey, entry.key)
	}
}

func (k *keyed[T]) save(w state.Writer, saveState func(*T, *state.Encoder)) {
	w.List(func() {
		for _, entry := range k.expiring.entries {
			e := w.Item(entry.item.key)
			e.Text(entry.item.key)
			e.Time(entry.item.last)
			saveState(&entry.item.state, e)
		}
	})
}

// load reads the keys by way of key. Where two have become one, merge folds the state that had a row less
// recently into the other.
func (k *keyed[T]) load(r state.Reader, key *rowKey, loadState func(*T, *state.Decoder), merge func(newer, older *T)) {
	for d := range r.List() {
		key.load(d)
		entry := &keyState[T]{key: string(key.Bytes), last: d.Time()}
		loadState(&entry.state, d)
		same := k.byKey[entry.key]
		if same == nil {
			k.add(entry)
			continue
		}
		if entry.last > same.last {
			*same, *entry = *entry, *same
		}
		merge(&same.state, &entry.state)
	}
}

func sortByTime[T any](items []timer[T]) {
	slices.SortStableFunc(items, func(a, b timer[T]) int { return cmp.Compare(a.at, b.at) })
}
