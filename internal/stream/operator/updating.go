package operator

import (
	"slices"

	"github.com/zeebo/xxh3"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// Updating is a stateful operator whose rows, or whose sources' rows, can change; see record.RowOrder.RetractedAt.
// ByTime gives it its Inputs. It gets all that happens at one time, and is then asked for the difference.
type Updating interface {
	Divisible
	Current
	// Add takes a row, and must copy what it keeps.
	Add(side int, row []value.Value, order *record.RowOrder)
	// Retract withdraws a row that was added at an earlier time, and that the operator may have rejected or forgotten.
	// A time's retractions come before its additions.
	Retract(side int, row []value.Value, order *record.RowOrder)
	// Emit ends a time.
	Emit(at value.Time)
	// Forget drops what is first Due. Any rows that this gives take effect at the given time.
	Forget(at value.Time)
}

// Current is an operator that can give all its running results again.
type Current interface {
	// PutCurrent passes on each row that has been given and not withdrawn. It must come between two times.
	PutCurrent()
}

// PutCurrent calls that method of an operator that gives running results, whether or not it has a sorter.
func PutCurrent(s Stateful) {
	if inner := Sorted(s); inner != nil {
		s = inner
	}
	s.(Current).PutCurrent()
}

// ByTime returns what the Builder of an Updating operator must.
func ByTime(op plan.Operator, out *Collector, inner Updating) ([]Input, Stateful) {
	changing := slices.ContainsFunc(op.Base().Sources, func(source plan.Operator) bool { return SourceUpdates(out.Context, source).Possible() })
	inputs, stateful := InOrder(op, out, &byTime{Updating: inner, out: out, changing: changing, open: value.Never})
	out.Context.CorrectsAtOnce = false // a correction needs a time to be sorted by
	o := stateful.(*ordered)
	o.wholeTimes, o.sorter.partitions = true, nil
	return inputs, o
}

// NeedsWholeTimes reports whether s, which InOrder made, can be saved only between the rows of two times.
func NeedsWholeTimes(s Stateful) bool { return s.(*ordered).wholeTimes }

type updatesKey struct{ op plan.Operator }

// SourceUpdates is plan.UpdatesOf, worked out once for each task.
func SourceUpdates(c *Context, source plan.Operator) plan.Updates {
	return *Shared(c, updatesKey{source}, func() *plan.Updates { return new(plan.UpdatesOf(source)) })
}

// Retention is how long an operator keeps what it has from a source. Running rows stay until their source withdraws them.
func Retention(retain value.Time, source plan.Updates) value.Time {
	if retain == 0 || source.Running {
		return value.Never
	}
	return retain
}

// GroupOrder is the order of the row that an operator gives for a key.
func GroupOrder(c *Context, key string, at value.Time) record.RowOrder {
	return record.RowOrder{Time: at, Offset: int64(xxh3.HashString(key) >> 1), Partition: record.InputPartition{Partition: c.Partition}.Code()}
}

type byTime struct {
	Updating
	out      *Collector
	changing bool       // some source retracts rows
	open     value.Time // the time whose rows are being taken, or value.Never
	waiting  Changes
}

func (b *byTime) Take(side int, row []value.Value, order *record.RowOrder) {
	if b.open = order.Time; b.changing {
		b.waiting.Add(side, row, order)
	} else {
		b.Add(side, row, order)
	}
}

// Expire forgets nothing at the end of the input, which is not a time.
func (b *byTime) Expire(now value.Time) {
	if b.open < now {
		b.waiting.Drain(b.apply)
		b.Emit(b.open)
		b.open = value.Never
	}
	for now < value.Never && b.Due() < now {
		// Something is overdue only if the retention was shortened at a restart.
		b.Forget(max(b.Due(), b.out.passed))
	}
}

func (b *byTime) apply(side int, row []value.Value, order *record.RowOrder) {
	if order.IsRetraction() {
		b.Retract(side, row, order)
	} else {
		b.Add(side, row, order)
	}
}

func (b *byTime) Save(w state.Writer) {
	for i, e := range w {
		if e.Bool(i == 0); i == 0 {
			e.Time(b.out.passed)
		}
	}
	b.Updating.Save(w)
}

func (b *byTime) Load(r state.Reader) {
	for _, d := range r {
		if d.Bool() {
			b.out.passed = max(b.out.passed, d.Time())
		}
	}
	b.Updating.Load(r)
}

func (b *byTime) RowKeys() []*Key {
	if keyed, ok := b.Updating.(Keyed); ok {
		return keyed.RowKeys()
	}
	return nil
}

func (b *byTime) RemembersForEver() bool { return b.Items() > 0 }

// CloneInto copies a row into memory of its own, and reuses that of dst.
func CloneInto(dst, row []value.Value) []value.Value {
	dst = append(dst[:0], row...)
	size := 0
	for _, v := range row {
		size += len(v.Text())
	}
	texts := make([]byte, 0, size)
	for i, v := range row {
		if text := v.Text(); text != "" {
			texts = append(texts, text...)
			dst[i] = value.UnsafeText(texts[len(texts)-len(text):])
		} else {
			dst[i] = v.Clone()
		}
	}
	return dst
}
