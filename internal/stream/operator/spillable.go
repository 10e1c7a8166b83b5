package operator

import (
	"tidemark/internal/record"
	"tidemark/internal/value"
)

// An operator's state can go to disk if it has one of the two interfaces below. Package spill does the rest, with
// Save and Load. It runs several copies of the operator, each with some of the keys, so all state must be saved by key.

// Additive is an operator that takes a row without looking at its key's state, and emits only when Due says. Two
// copies that took some rows each must, once loaded into one, be as one that took them all.
type Additive interface {
	Stateful
	Input
	// Additive reports whether that is so of this one.
	Additive() bool
}

// Divisible is an operator in which a row touches the state of its own keys only.
type Divisible interface {
	Stateful
	// KeysOf visits the keys, as Save gives them to Writer.Item, whose state a row would read or change.
	KeysOf(side int, row []value.Value, order *record.RowOrder, visit func(key string))
	// Deadlines visits every key that Save would write, once or more. If emits, the key has work to do when the watermark
	// passes at. Otherwise some of its state ends then, silently. State that never ends has value.Never.
	Deadlines(visit func(key string, at value.Time, emits bool))
}

// Reusable is a Divisible operator that takes one batch of keys after another, in the same memory.
type Reusable interface {
	// Empty drops all that Save would write.
	Empty()
}

// Continuing is a Divisible operator that counts something across keys, which it does not save.
type Continuing interface {
	// Continue goes on from the copy that took the rows before.
	Continue(from Stateful)
}

// Deferring is a Sequential operator that may put work off.
type Deferring interface {
	Sequential
	// Settle does what Take and Expire have left undone. Now is the time that Expire was last given.
	Settle(now value.Time)
}

// Sorted gives the operator that InOrder put behind a sorter, or nil if it did not make s.
func Sorted(s Stateful) Sequential {
	if o, ok := s.(*ordered); ok {
		return o.inner
	}
	return nil
}

// Replace puts another operator behind the sorter of s, which InOrder made.
func Replace(s Stateful, inner Deferring) { s.(*ordered).inner = inner }

// pass passes a watermark on, after every row that is due before it.
func (o *ordered) pass(watermark value.Time) {
	if deferring, ok := o.inner.(Deferring); ok {
		deferring.Settle(watermark)
	}
	o.out.passed = max(o.out.passed, watermark)
	o.out.Advance(watermark)
}

// Deadlines is Divisible.Deadlines for keys that end silently.
func (k *KeyedState[T]) Deadlines(visit func(key string, at value.Time, emits bool)) {
	for _, entry := range k.expiring.Entries {
		visit(entry.Item.Key, entry.Item.Last+k.keep, false)
	}
}

// Sharding is an Additive operator in which one group may outgrow memory by counting distinct values. Those can be
// dealt into shards by their hash. No two shards share a value, so the group's count is the sum of theirs.
type Sharding interface {
	// LargestSet gives the bytes of the largest set of values in a segment that Save wrote.
	LargestSet(segment []byte) int
	// Shard cuts such a segment into one for each shard that gets a value, and one with all else. They add up to it.
	Shard(segment []byte, visit func(shard int, segment []byte)) (rest []byte)
	// CountInto makes a copy that holds one shard add to counts where it would have emitted.
	CountInto(counts ShardCounts)
	// AddCounts makes the copy that holds the rest add them to its results.
	AddCounts(counts ShardCounts)
}

// ShardCounts holds what shards have counted.
type ShardCounts map[CountOf]int64

// CountOf names one aggregate in one result of a window.
type CountOf struct {
	Key  string
	End  value.Time
	Call int
}
