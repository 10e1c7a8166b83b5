package operator

import (
	"tidemark/internal/stream/container"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// KeyedState holds a state for each PARTITION BY key, until the key has had no row for the time to keep it.
type KeyedState[T any] struct {
	keep     value.Time
	ByKey    map[string]*KeyState[T]
	expiring container.Timers[*KeyState[T]] // each key once, no later than it may be forgotten
}

// KeyState is one key's entry in a KeyedState.
type KeyState[T any] struct {
	Key   string
	Last  value.Time // of its newest row
	State T
}

// NewKeyedState makes an empty one that keeps a key for so long after its newest row.
func NewKeyedState[T any](keep value.Time) KeyedState[T] {
	return KeyedState[T]{keep: keep, ByKey: map[string]*KeyState[T]{}}
}

// Add adds a key that is not there yet.
func (k *KeyedState[T]) Add(entry *KeyState[T]) *KeyState[T] {
	k.ByKey[entry.Key] = entry
	k.expiring.Add(entry.Last+k.keep, entry)
	return entry
}

// Due is when the next key can be forgotten, or value.Never.
func (k *KeyedState[T]) Due() value.Time {
	for len(k.ByKey) > 0 && k.expiring.Next() < k.expiring.First().Last+k.keep {
		k.expiring.Postpone(k.expiring.First().Last + k.keep)
	}
	return k.expiring.Next()
}

// Expire drops the keys whose time was up before now, and hands their states to forget.
func (k *KeyedState[T]) Expire(now value.Time, forget func(*T)) {
	for k.expiring.Next() < now && k.Due() < now {
		entry := k.expiring.Pop()
		forget(&entry.State)
		delete(k.ByKey, entry.Key)
	}
}

// Save writes each key's state to that key's segment.
func (k *KeyedState[T]) Save(w state.Writer, saveState func(*T, *state.Encoder)) {
	w.List(func() {
		for _, entry := range k.expiring.Entries {
			e := w.Item(entry.Item.Key)
			e.Text(entry.Item.Key)
			e.Time(entry.Item.Last)
			saveState(&entry.Item.State, e)
		}
	})
}

// Load reads the keys by way of key. Where two have become one, merge folds the state that had a row less
// recently into the other.
func (k *KeyedState[T]) Load(r state.Reader, key *Key, loadState func(*T, *state.Decoder), merge func(newer, older *T)) {
	for d := range r.List() {
		key.Load(d)
		entry := &KeyState[T]{Key: string(key.Bytes), Last: d.Time()}
		loadState(&entry.State, d)
		same := k.ByKey[entry.Key]
		if same == nil {
			k.Add(entry)
			continue
		}
		if entry.Last > same.Last {
			*same, *entry = *entry, *same
		}
		merge(&same.State, &entry.State)
	}
}

// Size estimates the bytes in use.
func (k *KeyedState[T]) Size(stateBytes func(*T) int) int {
	size := container.MapBytes(k.ByKey, cap(k.expiring.Entries)) + container.SliceBytes(k.expiring.Entries)
	for _, entry := range k.expiring.Entries {
		size += container.ObjectBytes(entry.Item) + container.Allocated(len(entry.Item.Key)) + stateBytes(&entry.Item.State)
	}
	return size
}
