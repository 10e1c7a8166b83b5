// Package deduplicate drops the rows whose key has been seen within a time limit. It takes rows in time order, so
// the row that is kept is the earliest, whichever was read first.
package deduplicate

import (
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/container"
	"tidemark/internal/stream/operator"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// deduplicate keeps the first row of each key, and forgets the key once its time is up.
type deduplicate struct {
	*operator.Collector
	op       *plan.Deduplicate
	seen     map[string]struct{}
	kept     container.Queue[container.Timer[string]] // in order; keys are forgotten in the order that their arena filled
	arena    value.Arena
	key      operator.Key
	keyBytes int
}

// Build builds the operator.
func Build(op *plan.Deduplicate, out *operator.Collector) ([]operator.Input, operator.Stateful) {
	return operator.InOrder(op, out, newDeduplicate(op, out))
}

func newDeduplicate(op *plan.Deduplicate, out *operator.Collector) *deduplicate {
	return &deduplicate{Collector: out, op: op, seen: map[string]struct{}{}}
}

func (u *deduplicate) Take(_ int, row []value.Value, order *record.RowOrder) {
	if err := u.key.Read(u.op.Keys, u.Reading(row, order)); err != nil {
		u.Fail(row, order, err)
		return
	}
	if !u.key.HasNull || !u.op.KeepNullKeys {
		if _, repeated := u.seen[string(u.key.Bytes)]; repeated {
			return
		}
		u.remember(order.Time, u.arena.String(u.key.View()))
	}
	u.Put(row...)
	u.Finish(*order)
}

func (u *deduplicate) remember(at value.Time, key string) {
	u.seen[key] = struct{}{}
	u.kept.Push(container.Timer[string]{At: at, Item: key})
	u.keyBytes += len(key)
}

func (u *deduplicate) Expire(now value.Time) {
	for u.Due() < now {
		key := u.kept.Pop().Item
		delete(u.seen, key)
		u.keyBytes -= len(key)
	}
}

func (u *deduplicate) Due() value.Time {
	if u.kept.Len() == 0 || u.op.Within == value.Never {
		return value.Never
	}
	return u.kept.At(0).At + u.op.Within
}

func (u *deduplicate) Save(w state.Writer) {
	w.List(func() {
		for _, entry := range u.kept.All() {
			e := w.Item(entry.Item)
			e.Since(entry.At)
			e.Text(entry.Item)
		}
	})
}

func (u *deduplicate) Load(r state.Reader) {
	all := u.kept.All()
	for d := range r.List() {
		at := d.Since()
		u.key.Load(d)
		all = append(all, container.Timer[string]{At: at, Item: u.arena.String(u.key.View())})
	}
	if u.kept.Len() > 0 || len(r) > 1 {
		container.SortByTime(all)
	}
	clear(u.seen)
	// Of two keys that have become one, the first counts. The queue is refilled in place.
	u.kept, u.keyBytes = container.Queue[container.Timer[string]]{Items: all[:0]}, 0
	for _, entry := range all {
		if _, repeated := u.seen[entry.Item]; !repeated {
			u.remember(entry.At, entry.Item)
		}
	}
}

func (u *deduplicate) Size() int {
	return u.keyBytes + container.MapBytes(u.seen, cap(u.kept.Items)) + container.SliceBytes(u.kept.Items)
}

func (u *deduplicate) Items() int { return len(u.seen) }

func (u *deduplicate) RowKeys() []*operator.Key { return []*operator.Key{&u.key} }

// RemembersForEver matters only when nothing is due, which with keys in hand means that they have no time limit.
func (u *deduplicate) RemembersForEver() bool { return len(u.seen) > 0 }
