package join

import (
	"cmp"
	"slices"

	"github.com/zeebo/xxh3"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/container"
	"tidemark/internal/stream/operator"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// unboundedJoin matches each row with all the rows of the other side that have its key, however far apart in time.
// A left join shows a left row alone at once, and retracts that when a match comes.
type unboundedJoin struct {
	matcher
	op    *plan.UnboundedJoin
	sides [2]unboundedSide
	byKey container.Recent[[2]rowList]
	// retracts says that rows can change, so that later operators must hear of those that are forgotten.
	retracts bool
	lonely   []*heldRow // left rows that may have no match once the time ends
	items    int
	bytes    int // of the held rows
	scratch  value.Encoder
}

type unboundedSide struct {
	keep     value.Time
	expiring container.Queue[*heldRow] // empty if keep is value.Never
	// byIdentity finds the rows that can be retracted. It is nil if none can.
	byIdentity map[record.RowOrder]*heldRow
	// Where no row ever leaves, rows are cut from blocks.
	arena  value.Arena
	unused []heldRow
}

// maxBlockRows bounds a block of rows. Smaller joins have smaller blocks.
const maxBlockRows = 256

// newRow copies the values. The join holds so many rows.
func (s *unboundedSide) newRow(values []value.Value, held int) *heldRow {
	if s.keep != value.Never || s.byIdentity != nil {
		return &heldRow{values: operator.CloneInto(nil, values)}
	}
	if len(s.unused) == 0 {
		s.unused = make([]heldRow, min(1+held/16, maxBlockRows))
	}
	row := &s.unused[0]
	row.values, s.unused = s.arena.CloneRow(values), s.unused[1:]
	return row
}

func (r *heldRow) size() int {
	return container.ObjectBytes(r) + container.Allocated(operator.ValuesSize(r.values))
}

type rowList struct{ first, last *heldRow }

type heldRow struct {
	values     []value.Value
	order      record.RowOrder
	added      value.Time
	key        *container.Used[[2]rowList] // nil once the row is gone
	prev, next *heldRow
	matches    int32 // of a left row
	alone      bool  // it has been given with NULLs
}

// BuildUnbounded builds a join of two streams with no bound on their distance in time.
func BuildUnbounded(op *plan.UnboundedJoin, out *operator.Collector) ([]operator.Input, operator.Stateful) {
	j := &unboundedJoin{
		matcher: newMatcher(&op.Matching, out), op: op, byKey: container.NewRecent[[2]rowList](value.Never),
		retracts: operator.SourceUpdates(out.Context, op).Possible(),
	}
	for side, source := range op.Sources {
		updates := operator.SourceUpdates(out.Context, source)
		if j.sides[side].keep = operator.Retention(op.Retain, updates); updates.Possible() {
			j.sides[side].byIdentity = map[record.RowOrder]*heldRow{}
		}
	}
	return operator.ByTime(op, out, j)
}

func (j *unboundedJoin) Add(side int, values []value.Value, order *record.RowOrder) {
	if err := j.readKey(side, values, order); err != nil {
		j.Fail(values, order, err)
		return
	}
	j.noticeKinds(&j.key)
	outer := side == leftSide && j.on.Kind == plan.LeftOuter
	if j.key.HasNull && !outer {
		return // so no right row has a NULL key, and a left row with one finds none
	}
	row := j.sides[side].newRow(values, j.items)
	row.order, row.added = order.Plain(), order.Time
	j.hold(side, row)
	for other := row.key.State[1-side].first; other != nil; other = other.next {
		left, right := inOrder(side, row, other)
		if !j.match(left.values, right.values, j.pairOrder(left, right).GivenAt(order.Time)) {
			continue
		}
		if left.matches++; left.alone {
			left.alone = false
			j.unmatched(left.values, left.order.RetractedAt(order.Time))
		}
	}
	if outer && row.matches == 0 {
		j.lonely = append(j.lonely, row)
	}
}

func inOrder(side int, row, other *heldRow) (left, right *heldRow) {
	if side == leftSide {
		return row, other
	}
	return other, row
}

// pairOrder depends on the two rows alone, so a retraction finds it again. It has the later one's timestamp.
func (j *unboundedJoin) pairOrder(left, right *heldRow) record.RowOrder {
	identities, order := [2]record.RowOrder{left.order.Identity(), right.order.Identity()}, left.order
	if identities[leftSide].Compare(&identities[rightSide]) < 0 {
		order = right.order
	}
	j.scratch.Bytes = j.scratch.Bytes[:0]
	identities[leftSide].Save(&j.scratch)
	identities[rightSide].Save(&j.scratch)
	order.Branch, order.Moved = xxh3.Hash(j.scratch.Bytes), order.Time-max(left.order.OwnTime(), right.order.OwnTime())
	return order
}

// hold keeps a row under the key that was last read.
func (j *unboundedJoin) hold(side int, row *heldRow) {
	row.key, _ = j.byKey.Enter(j.key.View(), row.added)
	list, s := &row.key.State[side], &j.sides[side]
	if row.prev = list.last; list.last == nil {
		list.first = row
	} else {
		list.last.next = row
	}
	if list.last = row; s.keep != value.Never {
		s.expiring.Push(row)
	}
	if j.items, j.bytes = j.items+1, j.bytes+row.size(); s.byIdentity != nil {
		s.byIdentity[row.order.Identity()] = row
	}
}

func (j *unboundedJoin) Retract(side int, _ []value.Value, order *record.RowOrder) {
	if row := j.sides[side].byIdentity[order.Identity()]; row != nil {
		j.withdraw(side, row, order.Time, order.IsForgotten())
	}
}

// withdraw takes a row out, with the rows that it gave. If it is only forgotten, so are they.
func (j *unboundedJoin) withdraw(side int, row *heldRow, at value.Time, forgotten bool) {
	takeBack := record.RowOrder.RetractedAt
	if forgotten {
		takeBack = record.RowOrder.ForgottenAt
	}
	if row.alone {
		j.unmatched(row.values, takeBack(row.order, at))
	}
	for other := row.key.State[1-side].first; other != nil && j.retracts; other = other.next {
		left, right := inOrder(side, row, other)
		if j.match(left.values, right.values, takeBack(j.pairOrder(left, right), at)) {
			if left.matches--; left.matches == 0 && j.on.Kind == plan.LeftOuter && !forgotten {
				j.lonely = append(j.lonely, left)
			}
		}
	}
	j.release(side, row)
}

func (j *unboundedJoin) release(side int, row *heldRow) {
	list, s := &row.key.State[side], &j.sides[side]
	if row.prev == nil {
		list.first = row.next
	} else {
		row.prev.next = row.next
	}
	if row.next == nil {
		list.last = row.prev
	} else {
		row.next.prev = row.prev
	}
	if row.key.State == [2]rowList{} {
		j.byKey.Remove(row.key)
	}
	delete(s.byIdentity, row.order.Identity())
	j.items, j.bytes = j.items-1, j.bytes-row.size()
	*row = heldRow{}
	for s.expiring.Len() > 0 && (*s.expiring.At(0)).key == nil {
		s.expiring.Pop()
	}
}

func (j *unboundedJoin) Emit(at value.Time) {
	for _, row := range j.lonely {
		if row.key != nil && row.matches == 0 && !row.alone {
			row.alone = true
			j.unmatched(row.values, row.order.GivenAt(at))
		}
	}
	clear(j.lonely)
	j.lonely = j.lonely[:0]
}

func (j *unboundedJoin) PutCurrent() {
	for key := range j.byKey.All() {
		for left := key.State[leftSide].first; left != nil; left = left.next {
			if left.alone {
				j.unmatched(left.values, left.order)
			}
			for right := key.State[rightSide].first; right != nil; right = right.next {
				j.match(left.values, right.values, j.pairOrder(left, right))
			}
		}
	}
	j.Flush()
}

func (s *unboundedSide) due() value.Time {
	if s.expiring.Len() == 0 {
		return value.Never
	}
	return (*s.expiring.At(0)).added + s.keep
}

func (j *unboundedJoin) Due() value.Time {
	return min(j.sides[leftSide].due(), j.sides[rightSide].due())
}

func (j *unboundedJoin) Forget(at value.Time) {
	side := leftSide
	if j.sides[rightSide].due() < j.sides[leftSide].due() {
		side = rightSide
	}
	j.withdraw(side, *j.sides[side].expiring.At(0), at, true)
}

func (j *unboundedJoin) KeysOf(side int, row []value.Value, order *record.RowOrder, visit func(string)) {
	if j.readKey(side, row, order) == nil {
		j.noticeKinds(&j.key)
		visit(j.key.View())
	}
}

func (j *unboundedJoin) Deadlines(visit func(string, value.Time, bool)) {
	for key := range j.byKey.All() {
		for side, list := range key.State {
			for row, keep := list.first, j.sides[side].keep; row != nil; row = row.next {
				visit(key.Key, row.added+min(keep, value.Never-row.added), j.retracts && keep != value.Never)
			}
		}
	}
}

func (j *unboundedJoin) Save(w state.Writer) {
	for side := range j.sides {
		w.List(func() {
			for key := range j.byKey.All() {
				for row := key.State[side].first; row != nil; row = row.next {
					e := w.Item(key.Key)
					e.Row(row.values)
					row.order.Save(&e.Encoder)
					e.Int(int64(row.added - row.order.Time))
					e.Uint(uint64(row.matches))
					e.Bool(row.alone)
				}
			}
		})
	}
}

func (j *unboundedJoin) Load(r state.Reader) {
	for side := range j.sides {
		for d := range r.List() {
			row := j.sides[side].newRow(d.Rows(side, 1), j.items)
			row.order = record.LoadRowOrder(&d.Decoder)
			row.added, row.matches, row.alone = row.order.Time+value.Time(d.Int()), int32(d.Uint()), d.Bool()
			if d.Err() != nil || len(row.values) != j.op.Sources[side].Base().Width || j.readKey(side, row.values, &row.order) != nil {
				d.Fail()
				return
			}
			j.hold(side, row)
		}
		slices.SortStableFunc(j.sides[side].expiring.All(), func(a, b *heldRow) int { return cmp.Compare(a.added, b.added) })
	}
}

func (j *unboundedJoin) Size() int {
	size := j.byKey.OwnSize() + j.bytes
	for side := range j.sides {
		size += container.SliceBytes(j.sides[side].expiring.Items) + container.MapBytes(j.sides[side].byIdentity, 0)
	}
	return size
}

func (j *unboundedJoin) Items() int { return j.items }

func (j *unboundedJoin) RowKeys() []*operator.Key { return []*operator.Key{&j.key} }
