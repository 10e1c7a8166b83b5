package stream

import (
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// deduplicate keeps the first row of each key, and forgets the key once its time is up.
type deduplicate struct {
	*outlet
	op       *plan.Deduplicate
	seen     map[string]struct{}
	kept     queue[timer[string]] // in order; keys are forgotten in the order that their arena filled
	arena    value.Arena
	key      rowKey
	keyBytes int
}

func newDeduplicate(op *plan.Deduplicate, out *outlet) *deduplicate {
	return &deduplicate{outlet: out, op: op, seen: map[string]struct{}{}}
}

func (u *deduplicate) take(_ int, row []value.Value, order *record.RowOrder) {
	if err := u.key.read(u.op.Keys, u.reading(row, order)); err != nil {
		u.fail(row, order, err)
		return
	}
	if !u.key.hasNull || !u.op.KeepNullKeys {
		if _, repeated := u.seen[string(u.key.Bytes)]; repeated {
			return
		}
		u.remember(order.Time, u.arena.String(u.key.text()))
	}
	u.put(row...)
	u.finish(*order)
}

func (u *deduplicate) remember(at value.Time, key string) {
	u.seen[key] = struct{}{}
	u.kept.push(timer[string]{at, key})
	u.keyBytes += len(key)
}

func (u *deduplicate) expire(now value.Time) {
	for u.due() < now {
		key := u.kept.pop().item
		delete(u.seen, key)
		u.keyBytes -= len(key)
	}
}

func (u *deduplicate) due() value.Time {
	if u.kept.len() == 0 || u.op.Within == value.Never {
		return value.Never
	}
	return u.kept.at(0).at + u.op.Within
}

func (u *deduplicate) save(w state.Writer) {
	w.List(func() {
		for _, entry := range u.kept.all() {
			e := w.Item(entry.item)
			e.Since(entry.at)
			e.Text(entry.item)
		}
	})
}

func (u *deduplicate) load(r state.Reader) {
	all := u.kept.all()
	for d := range r.List() {
		at := d.Since()
		u.key.load(d)
		all = append(all, timer[string]{at, u.arena.String(u.key.text())})
	}
	if u.kept.len() > 0 || len(r) > 1 {
		sortByTime(all)
	}
	clear(u.seen)
	// Of two keys that have become one, the first counts. The queue is refilled in place.
	u.kept, u.keyBytes = queue[timer[string]]{items: all[:0]}, 0
	for _, entry := range all {
		if _, repeated := u.seen[entry.item]; !repeated {
			u.remember(entry.at, entry.item)
		}
	}
}
