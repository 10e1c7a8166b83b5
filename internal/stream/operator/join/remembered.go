package join

import (
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/container"
	"tidemark/internal/stream/operator"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// remembered is a reference join over rows that change. It keeps what each row gave, since the reference data may be
// different by the time that the row is retracted:
//
//  1. A total of 120 joins its limit of 100, passes WHERE total > limit, and is written.
//  2. The limit is raised to 200.
//  3. The total becomes 130. Joined anew, the retraction of 120 would not pass the WHERE, and the document would stay.
//
// It takes rows as they come, since no operator emits a retraction ahead of its row.
type remembered struct {
	*operator.Collector
	join   operator.Input
	stats  operator.Stats // of the join
	given  container.Recent[record.Batch]
	into   *record.Batch // takes the join's rows, or is nil
	one    record.Batch
	key    value.Encoder
	latest value.Time // of the rows' timestamps
}

// BuildRemembered is BuildReference, with a memory if the plan gives the join a State.
func BuildRemembered(op *plan.ReferenceJoin, out *operator.Collector) ([]operator.Input, operator.Stateful) {
	if op.State == nil {
		return BuildReference(op, out)
	}
	keep := value.Never
	if source := operator.SourceUpdates(out.Context, op.Sources[0]); !source.Running {
		keep = source.Within
	}
	r := &remembered{Collector: out, stats: operator.Stats{Name: out.Stats.Name}, given: container.NewRecent[record.Batch](keep)}
	joined := operator.NewCollector(out.Context, &r.stats, op.Width)
	joined.Connect(joinedRows{r})
	inputs, _ := BuildReference(op, joined)
	r.join = inputs[0]
	return []operator.Input{r}, r
}

type joinedRows struct{ of *remembered }

func (j joinedRows) Push(rows *record.Batch) {
	for i, order := range rows.Orders {
		if j.of.into != nil {
			j.of.into.Append(operator.CloneInto(nil, rows.Row(i)), order.Plain())
		}
		j.of.Put(rows.Row(i)...)
		j.of.Finish(order)
	}
}

func (joinedRows) Advance(value.Time) {}

func (r *remembered) keyOf(order *record.RowOrder) string {
	identity := order.Identity()
	r.key.Bytes = r.key.Bytes[:0]
	identity.Save(&r.key)
	return value.UnsafeText(r.key.Bytes).Text()
}

func (r *remembered) joinInto(into *record.Batch, row []value.Value, order *record.RowOrder) {
	r.one.Reset()
	r.one.Append(row, *order)
	r.into, r.one.Width, r.stats.Errors = into, len(row), 0
	r.join.Push(&r.one)
	r.Stats.Errors += r.stats.Errors
}

func (r *remembered) Push(rows *record.Batch) {
	for i := range rows.Orders {
		if order := &rows.Orders[i]; order.IsRetraction() {
			r.retract(rows.Row(i), order)
		} else {
			r.add(rows.Row(i), order)
		}
	}
	r.Flush()
}

func (r *remembered) add(row []value.Value, order *record.RowOrder) {
	r.latest = max(r.latest, order.Timestamp())
	entry, _ := r.given.Enter(r.keyOf(order), r.latest)
	entry.State.Width = r.Rows.Width
	r.joinInto(&entry.State, row, order)
}

func (r *remembered) retract(row []value.Value, order *record.RowOrder) {
	entry, unknown := r.given.Enter(r.keyOf(order), order.Time)
	if r.given.Remove(entry); unknown {
		r.joinInto(nil, row, order) // the row is older than this state
	}
	for i, given := range entry.State.Orders {
		retraction := *order
		retraction.Branch = given.Branch
		r.Put(entry.State.Row(i)...)
		r.Finish(retraction)
	}
}

func (r *remembered) PutCurrent() {
	for entry := range r.given.All() {
		identity := record.LoadRowOrder(&value.Decoder{Bytes: []byte(entry.Key)})
		for i := range entry.State.Len() {
			r.Put(entry.State.Row(i)...)
			r.Finish(identity)
		}
	}
	r.Flush()
}

func (r *remembered) Advance(watermark value.Time) {
	for r.Due() < watermark {
		r.given.Remove(r.given.Oldest())
	}
	r.Collector.Advance(watermark)
}

func (r *remembered) RemembersForEver() bool { return r.Items() > 0 }

func (r *remembered) Due() value.Time { return r.given.Due() }

func (r *remembered) KeysOf(_ int, _ []value.Value, order *record.RowOrder, visit func(string)) {
	visit(r.keyOf(order))
}

func (r *remembered) Deadlines(visit func(string, value.Time, bool)) { r.given.Deadlines(false, visit) }

func (r *remembered) Save(w state.Writer) {
	w.List(func() {
		for entry := range r.given.All() {
			e := w.Item(entry.Key)
			e.Text(entry.Key)
			e.Since(entry.Last)
			e.Len(entry.State.Len())
			for i, order := range entry.State.Orders {
				e.Row(entry.State.Row(i))
				e.Uint(order.Branch)
			}
		}
	})
}

func (r *remembered) Load(from state.Reader) {
	for d := range from.List() {
		entry, _ := r.given.Enter(value.UnsafeText(d.Blob()).Text(), d.Since())
		entry.State.Width = r.Rows.Width
		for range d.Len() {
			row := d.Row()
			if len(row) != r.Rows.Width {
				d.Fail()
				return
			}
			entry.State.Append(operator.CloneInto(nil, row), record.RowOrder{Branch: d.Uint()})
		}
	}
	r.given.Sort()
}

func (r *remembered) Size() int {
	return r.given.Size(func(rows *record.Batch) int {
		return container.Allocated(value.Array(rows.Values).ContentSize()) + container.SliceBytes(rows.Orders)
	})
}

func (r *remembered) Items() int { return r.given.Len() }
