// Package fallback is when_empty. It passes on a window's rows, and remembers each group that has a row showing.
// When the group's next row does not come, it emits one deletion or one row of zeros, and forgets the group.
//
// With a count over 3 minutes that hops each minute, and events only at 10:00:30:
//
//	window ends   10:01  10:02  10:03  10:04  10:05
//	row             1      1      1      0
package fallback

import (
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/container"
	"tidemark/internal/stream/operator"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

type fallback struct {
	*operator.Collector
	op     *plan.Fallback
	window *plan.Window
	byKey  map[string]*group
	timers container.Timers[*group] // an entry counts only if its time is its group's timer
	key    operator.Key
	empty  []value.Value
}

// group is one whose latest row is showing.
type group struct {
	key    string
	values []value.Value   // of its keys
	latest record.RowOrder // of that row, as a plain order
	// copies is the additions of that row less its retractions. Late events bring both, in any order.
	copies  int64
	emptyAt value.Time // unless another row comes by then
	// notBefore keeps the fallback apart from a change to the group at the same time. The output would merge the
	// two into one write, in which an added row wins over a deletion.
	notBefore value.Time
	timer     value.Time // no later than due
}

func (g *group) due() value.Time { return max(g.emptyAt, g.notBefore) }

// Build builds the operator.
func Build(op *plan.Fallback, out *operator.Collector) ([]operator.Input, operator.Stateful) {
	// A correction must rank against a fallback, so it needs a time and not a number.
	out.Context.CorrectsAtOnce = false
	return operator.InOrder(op, out, &fallback{Collector: out, op: op, window: op.Window(), byKey: map[string]*group{}})
}

func (f *fallback) Take(_ int, row []value.Value, order *record.RowOrder) {
	shown, err := f.pass(f.Reading(row, order))
	if err != nil {
		f.Abandon()
		f.Fail(row, order, err)
	}
	keys := row[:len(f.window.Keys)]
	g := f.find(keys)
	switch {
	case shown && g == nil:
		g = f.add(&group{values: value.Array(keys).Clone().Elements(), latest: order.Plain(), notBefore: value.Beginning})
	case g == nil:
		return
	}
	if order.IsChange() {
		g.notBefore = order.Time + value.Tick
	}
	if shown {
		f.note(g, order)
		f.Finish(*order)
	} else if !order.IsChange() {
		g.emptyAt = min(g.emptyAt, order.Time)
	}
	f.schedule(g)
}

// pass puts the columns of a row that meets the condition.
func (f *fallback) pass(row *plan.Row) (bool, error) {
	if f.op.Where != nil {
		if holds, err := f.op.Where.Holds(row); !holds || err != nil {
			return false, err
		}
	}
	for i := range f.op.Columns {
		v, err := operator.Evaluate(&f.op.Columns[i], row)
		if err != nil {
			return false, err
		}
		f.Put(v)
	}
	return true, nil
}

func (f *fallback) find(keys []value.Value) *group {
	f.key.Reset()
	for i, v := range keys {
		f.key.Add(1<<i, v)
	}
	return f.byKey[string(f.key.Bytes)]
}

// add takes the group that find has just missed.
func (f *fallback) add(g *group) *group {
	g.key, g.timer = string(f.key.Bytes), value.Never
	f.byKey[g.key] = g
	return g
}

// note works out when the group will be empty, given the row being read.
func (f *fallback) note(g *group, order *record.RowOrder) {
	t := order.Timestamp()
	if t < g.latest.Time {
		return
	}
	if t > g.latest.Time {
		g.latest, g.copies = order.Plain(), 0
	}
	if g.copies++; order.IsRetraction() {
		g.copies -= 2
	}
	switch {
	case g.copies <= 0:
		g.emptyAt = t
	case f.op.Newest != nil:
		newest, _ := operator.Evaluate(f.op.Newest, &f.Row) // a plain column
		g.emptyAt = newest.Datetime() + f.window.Size
	default:
		g.emptyAt = f.window.EndAfter(t)
	}
}

func (f *fallback) schedule(g *group) {
	if due := g.due(); due < g.timer {
		g.timer = due
		f.timers.Add(due, g)
	}
}

func (f *fallback) Expire(now value.Time) {
	for f.Due() < now {
		g := f.timers.Pop()
		g.timer = value.Never
		delete(f.byKey, g.key)
		// A window that the end of input closed may have events that were not read.
		if g.emptyAt < f.Context.KnownUntil() {
			f.emitEmpty(g)
		}
	}
}

// emitEmpty makes NULL of a column that fails, such as SUM(x) / COUNT(*). A dead letter would leave the old row showing.
func (f *fallback) emitEmpty(g *group) {
	order := g.latest
	if order.Time = g.emptyAt; f.op.Deletes {
		order = order.RetractedAt(g.due())
	} else if g.due() > g.emptyAt {
		order = order.AddedAt(g.due())
	}
	f.empty = append(append(f.empty[:0], g.values...), f.op.Zeros...)
	row := f.Reading(f.empty, &order)
	for i := range f.op.Columns {
		v, err := operator.Evaluate(&f.op.Columns[i], row)
		if err != nil {
			v = value.Null
		}
		f.Put(v)
	}
	f.Finish(order)
}

func (f *fallback) Due() value.Time {
	for len(f.timers.Entries) > 0 {
		switch at, g := f.timers.Next(), f.timers.First(); {
		case at != g.timer:
			f.timers.Pop()
		case at < g.due():
			g.timer = g.due()
			f.timers.Postpone(g.timer)
		default:
			return at
		}
	}
	return value.Never
}

// Save goes by the timers, whose order changes less than a map's, so that an unchanged segment is not written again.
func (f *fallback) Save(w state.Writer) {
	saved := make(map[*group]bool, len(f.byKey))
	w.List(func() {
		for _, entry := range f.timers.Entries {
			if g := entry.Item; entry.At == g.timer && !saved[g] {
				saved[g] = true
				e := w.Item(g.key)
				e.Row(g.values)
				g.latest.Save(&e.Encoder)
				e.Int(g.copies)
				e.Time(g.emptyAt)
				e.Time(g.notBefore)
			}
		}
	})
}

func (f *fallback) Load(r state.Reader) {
	for d := range r.List() {
		g := &group{values: d.Row(), latest: record.LoadRowOrder(&d.Decoder), copies: d.Int(), emptyAt: d.Time(), notBefore: d.Time()}
		if len(g.values) != len(f.window.Keys) || f.find(g.values) != nil {
			d.Fail()
			return
		}
		f.schedule(f.add(g))
	}
}

func (f *fallback) Size() int {
	size := container.MapBytes(f.byKey, cap(f.timers.Entries)) + container.SliceBytes(f.timers.Entries)
	for _, g := range f.byKey {
		size += container.ObjectBytes(g) + container.Allocated(len(g.key)) + container.Allocated(value.Array(g.values).ContentSize())
	}
	return size
}

func (f *fallback) Items() int { return len(f.byKey) }

func (f *fallback) KeysOf(_ int, row []value.Value, _ *record.RowOrder, visit func(key string)) {
	f.find(row[:len(f.window.Keys)])
	visit(f.key.View())
}

func (f *fallback) Deadlines(visit func(key string, at value.Time, emits bool)) {
	for _, entry := range f.timers.Entries {
		if g := entry.Item; entry.At == g.timer {
			visit(g.key, g.due(), true)
		}
	}
}
