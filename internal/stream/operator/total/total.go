// Package total is GROUP BY with no window. A group has one row, which is replaced at each time that the group changes.
// The row is not stored: it is worked out again for its retraction.
package total

import (
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/container"
	"tidemark/internal/stream/operator"
	"tidemark/internal/stream/operator/aggregate"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

type total struct {
	*operator.Collector
	op           *plan.Total
	accumulators *aggregate.Accumulators
	key          operator.Key
	groups       container.Recent[group]
	changed      []*keyedGroup
	// places finds the rows that can be retracted. It is nil if none can.
	places map[record.RowOrder]place
}

type keyedGroup = container.Used[group]

type group struct {
	keys    []value.Value // as its first row spelt them
	all     aggregate.ID
	stamp   value.Time // its row's timestamp
	changed bool       // its row has been retracted, and not yet replaced
	rows    *tree      // nil if no row can be retracted
}

type place struct {
	group *keyedGroup
	node  int
}

// Build builds the operator.
func Build(op *plan.Total, out *operator.Collector) ([]operator.Input, operator.Stateful) {
	source := operator.SourceUpdates(out.Context, op.Sources[0])
	t := &total{
		Collector: out, op: op, accumulators: aggregate.NewAccumulators(op.Aggregates),
		groups: container.NewRecent[group](operator.Retention(op.Retain, source)),
	}
	if source.Possible() {
		t.places = map[record.RowOrder]place{}
	}
	return operator.ByTime(op, out, t)
}

func (t *total) Add(_ int, values []value.Value, order *record.RowOrder) {
	row := t.Reading(values, order)
	err := t.key.Read(t.op.Keys, row)
	if err == nil {
		err = t.accumulators.Prepare(row, 0)
	}
	if err != nil {
		t.Fail(values, order, err)
		return
	}
	g, added := t.groups.Enter(t.key.View(), order.Time)
	if added {
		g.State = group{keys: make([]value.Value, len(t.op.Keys)), all: t.accumulators.Acquire()}
		for i := range t.op.Keys {
			key, _ := operator.Evaluate(&t.op.Keys[i], row) // it has just been read
			g.State.keys[i] = key.Clone()
		}
	}
	t.change(g, order.Time, !added)
	g.State.stamp = max(g.State.stamp, order.Timestamp())
	into, plain := g.State.all, order.Plain()
	if t.places != nil {
		into = t.accumulators.Acquire()
		t.place(g, order.Identity(), into)
	}
	t.accumulators.Add(into, &plain)
}

func (t *total) place(g *keyedGroup, identity record.RowOrder, own aggregate.ID) {
	if g.State.rows == nil {
		g.State.rows = &tree{accumulators: t.accumulators}
	}
	t.places[identity] = place{g, g.State.rows.insert(identity, own)}
}

func (t *total) Retract(_ int, _ []value.Value, order *record.RowOrder) {
	identity := order.Identity()
	if at, found := t.places[identity]; found {
		t.change(at.group, order.Time, true)
		at.group.State.rows.remove(at.node)
		delete(t.places, identity)
	}
}

// change comes before a group changes.
func (t *total) change(g *keyedGroup, at value.Time, hasRow bool) {
	if g.State.changed {
		return
	}
	if hasRow {
		t.emit(g, t.orderOf(g).RetractedAt(at))
	}
	g.State.changed, t.changed = true, append(t.changed, g)
	t.groups.Touch(g, at)
}

func (t *total) Emit(at value.Time) {
	for _, g := range t.changed {
		if rows := g.State.rows; rows != nil && rows.empty() {
			t.drop(g)
			continue
		} else if rows != nil {
			g.State.all, g.State.stamp = rows.refresh(g.State.all), at
		}
		g.State.changed = false
		t.emit(g, t.orderOf(g).GivenAt(at))
	}
	clear(t.changed)
	t.changed = t.changed[:0]
}

func (t *total) PutCurrent() {
	for g := range t.groups.All() {
		t.emit(g, t.orderOf(g))
	}
	t.Flush()
}

func (t *total) orderOf(g *keyedGroup) record.RowOrder {
	return operator.GroupOrder(t.Context, g.Key, g.State.stamp)
}

func (t *total) emit(g *keyedGroup, order record.RowOrder) {
	t.Put(g.State.keys...)
	for i := range t.accumulators.Calls {
		v, err := t.accumulators.Calls[i].Result(g.State.all)
		if err != nil {
			t.Abandon()
			t.Fail(g.State.keys, &order, err)
			return
		}
		t.Put(v)
	}
	t.Finish(order)
}

func (t *total) Forget(at value.Time) {
	g := t.groups.Oldest()
	t.emit(g, t.orderOf(g).ForgottenAt(at))
	t.drop(g)
}

func (t *total) drop(g *keyedGroup) {
	if rows := g.State.rows; rows != nil {
		for n := range rows.live() {
			delete(t.places, n.identity)
		}
		rows.release()
	}
	t.accumulators.Release(g.State.all)
	t.groups.Remove(g)
}

func (t *total) Due() value.Time { return t.groups.Due() }

func (t *total) KeysOf(_ int, row []value.Value, order *record.RowOrder, visit func(string)) {
	if t.key.Read(t.op.Keys, t.Reading(row, order)) == nil {
		visit(t.key.View())
	}
}

func (t *total) Deadlines(visit func(string, value.Time, bool)) { t.groups.Deadlines(true, visit) }

func (t *total) Save(w state.Writer) {
	w.List(func() {
		for g := range t.groups.All() {
			e := w.Item(g.Key)
			e.Text(g.Key)
			e.Since(g.Last)
			e.Int(int64(g.Last - g.State.stamp))
			if e.Row(g.State.keys); t.places == nil {
				t.accumulators.Save(g.State.all, e)
				continue
			}
			e.Len(g.State.rows.len())
			for n := range g.State.rows.live() {
				n.identity.Save(&e.Encoder)
				t.accumulators.Save(n.own, e)
			}
		}
	})
}

func (t *total) Load(r state.Reader) {
	for d := range r.List() {
		t.key.Load(d)
		g, _ := t.groups.Enter(t.key.View(), d.Since())
		g.State.stamp = g.Last - value.Time(d.Int())
		if g.State.keys = operator.CloneInto(nil, d.Row()); t.places == nil {
			g.State.all = t.accumulators.Load(d)
			continue
		}
		for range d.Len() {
			t.place(g, record.LoadRowOrder(&d.Decoder), t.accumulators.Load(d))
		}
		if g.State.rows == nil {
			d.Fail()
			return
		}
		g.State.all = g.State.rows.refresh(t.accumulators.Acquire())
	}
	t.groups.Sort()
}

func (t *total) Size() int {
	return t.accumulators.Size() + container.MapBytes(t.places, 0) + t.groups.Size(func(g *group) int {
		size := container.Allocated(value.Array(g.keys).ContentSize())
		if g.rows != nil {
			size += container.ObjectBytes(g.rows) + container.SliceBytes(g.rows.nodes) + container.SliceBytes(g.rows.free)
		}
		return size
	})
}

func (t *total) Items() int { return t.groups.Len() + len(t.places) }

func (t *total) RowKeys() []*operator.Key { return []*operator.Key{&t.key} }
