// Package topn is ROW_NUMBER, kept to the first N rows of each partition.
//
// Over rows that never change it keeps only those N. Over rows that can be retracted it keeps the rest too, in a heap,
// since any of them may have to move up.
package topn

import (
	"container/heap"
	"slices"
	"sort"

	"tidemark/internal/function"
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/container"
	"tidemark/internal/stream/operator"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

type topN struct {
	*operator.Collector
	op         *plan.TopN
	key        operator.Key
	partitions container.Recent[partition]
	// byIdentity finds the rows that can be retracted. It is nil if none can.
	byIdentity map[record.RowOrder]*entry
	items      int
	bytes      int // of the entries

	// These belong to one time.
	changed []change
	shown   []*entry // what the changed partitions held before it
	dropped []*entry

	candidate entry
	joined    []value.Value // its row and sort keys, which are copied as one
	spare     []*entry
}

type keyedPartition = container.Used[partition]

type partition struct {
	top     []*entry // best first
	rest    *rest    // nil while the top has never been full
	changed bool
}

type entry struct {
	row, sortKeys []value.Value
	identity      record.RowOrder
	partition     *keyedPartition
	inRest        int // its position there, or -1
}

type change struct {
	partition  *keyedPartition
	start, end int // in shown
}

// maxSpare bounds the entries that are kept for reuse.
const maxSpare = 64

// Build builds the operator.
func Build(op *plan.TopN, out *operator.Collector) ([]operator.Input, operator.Stateful) {
	source := operator.SourceUpdates(out.Context, op.Sources[0])
	keep := operator.Retention(op.Retain, source)
	if op.PerWindow && !source.Running {
		keep = source.Within
	}
	t := &topN{Collector: out, op: op, partitions: container.NewRecent[partition](keep)}
	if source.Possible() {
		t.byIdentity = map[record.RowOrder]*entry{}
	}
	return operator.ByTime(op, out, t)
}

// before breaks ties in favour of the earlier row.
func before(by []plan.SortKey, a, b *entry) bool {
	for i := range by {
		if order := function.CompareSortKeys(a.sortKeys[i], b.sortKeys[i], by[i].AsText); order != 0 {
			return (order > 0) == by[i].Descending
		}
	}
	return a.identity.Compare(&b.identity) < 0
}

// read makes a row the candidate, without copying it.
func (t *topN) read(values []value.Value, order *record.RowOrder) error {
	c, row := &t.candidate, t.Reading(values, order)
	c.row, c.sortKeys, c.identity = values, c.sortKeys[:0], order.Identity()
	for i := range t.op.OrderBy {
		by := &t.op.OrderBy[i]
		v, err := operator.Evaluate(&by.Expr, row)
		if err == nil {
			v, err = by.Prepare(v)
		}
		if err != nil {
			return err
		}
		c.sortKeys = append(c.sortKeys, v)
	}
	return nil
}

func (t *topN) Add(_ int, values []value.Value, order *record.RowOrder) {
	err := t.key.Read(t.op.Keys, t.Reading(values, order))
	if err == nil {
		err = t.read(values, order)
	}
	if err != nil {
		t.Fail(values, order, err)
		return
	}
	p, _ := t.partitions.Enter(t.key.View(), order.Time)
	t.partitions.Touch(p, order.Time)
	entersTop := t.entersTop(&p.State)
	if entersTop {
		t.change(p)
	}
	t.insert(p, entersTop)
}

func (t *topN) entersTop(p *partition) bool {
	return len(p.top) < t.op.Limit || before(t.op.OrderBy, &t.candidate, p.top[len(p.top)-1])
}

// insert gives the candidate its place.
func (t *topN) insert(keyed *keyedPartition, entersTop bool) {
	p := &keyed.State
	if !entersTop {
		if t.byIdentity != nil {
			t.demote(p, t.keep(keyed))
		}
		return
	}
	if last := len(p.top) - 1; len(p.top) == t.op.Limit {
		t.demote(p, p.top[last])
		p.top = p.top[:last]
	}
	e := t.keep(keyed)
	p.top = slices.Insert(p.top, sort.Search(len(p.top), func(i int) bool { return before(t.op.OrderBy, e, p.top[i]) }), e)
}

// keep copies the candidate.
func (t *topN) keep(p *keyedPartition) (e *entry) {
	if last := len(t.spare) - 1; last >= 0 {
		e, t.spare = t.spare[last], t.spare[:last]
	} else {
		e = new(entry)
	}
	c := &t.candidate
	t.joined = append(append(t.joined[:0], c.row...), c.sortKeys...)
	both := operator.CloneInto(e.row, t.joined)
	*e = entry{both[:len(c.row)], both[len(c.row):], c.identity, p, -1}
	clear(t.joined)
	if t.items, t.bytes = t.items+1, t.bytes+e.size(); t.byIdentity != nil {
		t.byIdentity[e.identity] = e
	}
	return e
}

func (t *topN) demote(p *partition, e *entry) {
	if t.byIdentity == nil {
		t.drop(e)
		return
	}
	if p.rest == nil {
		p.rest = &rest{by: t.op.OrderBy}
	}
	heap.Push(p.rest, e)
}

func (t *topN) drop(e *entry) {
	if t.items, t.bytes = t.items-1, t.bytes-e.size(); len(t.dropped) < maxSpare {
		t.dropped = append(t.dropped, e)
	}
	delete(t.byIdentity, e.identity)
}

func (t *topN) Retract(_ int, _ []value.Value, order *record.RowOrder) {
	e := t.byIdentity[order.Identity()]
	if e == nil {
		return
	}
	p := &e.partition.State
	t.partitions.Touch(e.partition, order.Time)
	if t.drop(e); e.inRest >= 0 {
		heap.Remove(p.rest, e.inRest)
		return
	}
	t.change(e.partition)
	at := slices.Index(p.top, e)
	if p.top = slices.Delete(p.top, at, at+1); p.rest != nil && p.rest.Len() > 0 {
		p.top = append(p.top, heap.Pop(p.rest).(*entry))
	}
}

// change comes before a partition's top changes.
func (t *topN) change(p *keyedPartition) {
	if start := len(t.shown); !p.State.changed {
		p.State.changed, t.shown = true, append(t.shown, p.State.top...)
		t.changed = append(t.changed, change{p, start, len(t.shown)})
	}
}

func (t *topN) Emit(at value.Time) {
	for _, c := range t.changed {
		was, is := t.shown[c.start:c.end], c.partition.State.top
		for i := range max(len(was), len(is)) {
			if i < len(was) && i < len(is) && was[i] == is[i] {
				continue
			}
			if i < len(was) {
				t.Finish(t.put(was[i], i).RetractedAt(at))
			}
			if i < len(is) {
				t.Finish(t.put(is[i], i).GivenAt(at))
			}
		}
		if c.partition.State.changed = false; len(is) == 0 {
			t.partitions.Remove(c.partition)
		}
	}
	t.spare = append(t.spare, t.dropped[:min(len(t.dropped), maxSpare-len(t.spare))]...)
	clear(t.changed)
	clear(t.shown)
	t.changed, t.shown, t.dropped, t.candidate.row = t.changed[:0], t.shown[:0], t.dropped[:0], nil
}

func (t *topN) PutCurrent() {
	for p := range t.partitions.All() {
		for i, e := range p.State.top {
			t.Finish(t.put(e, i))
		}
	}
	t.Flush()
}

// put starts the row at a position in the top, and gives its order.
func (t *topN) put(e *entry, position int) record.RowOrder {
	t.Put(e.row...)
	t.Put(value.Bigint(int64(position) + 1))
	return operator.GroupOrder(t.Context, e.partition.Key, e.identity.Time).Child(position)
}

// Forget leaves a partition's one row as it was written. A longer list is deleted, or it would mix with the next one.
func (t *topN) Forget(at value.Time) {
	p := t.partitions.Oldest()
	for i, e := range p.State.top {
		switch {
		case t.op.PerWindow:
		case t.op.Limit == 1:
			t.Finish(t.put(e, i).ForgottenAt(at))
		default:
			t.Finish(t.put(e, i).RetractedAt(at))
		}
	}
	for _, e := range p.State.all() {
		t.drop(e)
	}
	t.partitions.Remove(p)
}

func (p *partition) all() []*entry {
	if p.rest == nil {
		return p.top
	}
	return slices.Concat(p.top, p.rest.entries)
}

func (t *topN) Due() value.Time { return t.partitions.Due() }

func (t *topN) KeysOf(_ int, row []value.Value, order *record.RowOrder, visit func(string)) {
	if t.key.Read(t.op.Keys, t.Reading(row, order)) == nil {
		visit(t.key.View())
	}
}

func (t *topN) Deadlines(visit func(string, value.Time, bool)) {
	t.partitions.Deadlines(!t.op.PerWindow, visit)
}

func (t *topN) Save(w state.Writer) {
	w.List(func() {
		for p := range t.partitions.All() {
			e, all := w.Item(p.Key), p.State.all()
			e.Text(p.Key)
			e.Since(p.Last)
			e.Len(len(all))
			for _, each := range all {
				e.Row(each.row)
				each.identity.Save(&e.Encoder)
			}
		}
	})
}

func (t *topN) Load(r state.Reader) {
	for d := range r.List() {
		t.key.Load(d)
		p, _ := t.partitions.Enter(t.key.View(), d.Since())
		for range d.Len() {
			row, order := d.Rows(0, 1), record.LoadRowOrder(&d.Decoder)
			if d.Err() != nil || len(row) != t.Rows.Width-1 || t.read(row, &order) != nil {
				d.Fail()
				return
			}
			t.insert(p, t.entersTop(&p.State))
		}
	}
	t.partitions.Sort()
}

func (t *topN) Size() int {
	return container.MapBytes(t.byIdentity, 0) + t.partitions.OwnSize() + t.bytes
}

func (e *entry) size() int {
	const pointerBytes = 8
	return pointerBytes + container.ObjectBytes(e) + operator.ValuesSize(e.row[:len(e.row)+len(e.sortKeys)])
}

func (t *topN) Items() int { return t.items }

func (t *topN) RowKeys() []*operator.Key { return []*operator.Key{&t.key} }

// rest is a heap of the rows outside the top, the best first.
type rest struct {
	by      []plan.SortKey
	entries []*entry
}

func (r *rest) Len() int           { return len(r.entries) }
func (r *rest) Less(i, j int) bool { return before(r.by, r.entries[i], r.entries[j]) }

func (r *rest) Swap(i, j int) {
	r.entries[i], r.entries[j] = r.entries[j], r.entries[i]
	r.entries[i].inRest, r.entries[j].inRest = i, j
}

func (r *rest) Push(pushed any) {
	e := pushed.(*entry)
	e.inRest, r.entries = len(r.entries), append(r.entries, e)
}

func (r *rest) Pop() any {
	last := len(r.entries) - 1
	e := r.entries[last]
	e.inRest, r.entries[last], r.entries = -1, nil, r.entries[:last]
	return e
}
