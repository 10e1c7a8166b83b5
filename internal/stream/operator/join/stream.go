package join

import (
	"slices"
	"strings"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/container"
	"tidemark/internal/stream/operator"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

const (
	leftSide  = 0
	rightSide = 1
	endOfList = -1
)

// streamJoin matches each row with the earlier rows of the other side, and keeps it for as long as a later
// one could match. Rows come in time order, so they leave in the order that they came.
type streamJoin struct {
	matcher
	op      *plan.Join
	sides   [2]joinSide
	buckets map[string]*bucket
	// expansion counts one message's rows at one instant, which no watermark can let out of a sorter in between.
	expansion operator.Expansion
}

type joinSide struct {
	waiting container.Queue[waitingRow]
	gone    int        // how many rows have left the queue; a row's number less this is its index
	keep    value.Time // how long after its own time a row can be matched
}

type waitingRow struct {
	values  []value.Value
	order   record.RowOrder
	bucket  *bucket // nil for a NULL key
	next    int     // the number of the bucket's next row on this side
	matched bool
}

// bucket links the waiting rows of one key, by their numbers.
type bucket struct {
	key         string
	first, last [2]int
}

// BuildStream builds a join of two streams.
func BuildStream(op *plan.Join, out *operator.Collector) ([]operator.Input, operator.Stateful) {
	return operator.InOrder(op, out, newStreamJoin(op, out))
}

func newStreamJoin(op *plan.Join, out *operator.Collector) *streamJoin {
	return &streamJoin{
		matcher: newMatcher(&op.Matching, out), op: op,
		sides: [2]joinSide{{keep: op.Upper}, {keep: -op.Lower}}, buckets: map[string]*bucket{},
	}
}

func (s *joinSide) row(number int) *waitingRow { return s.waiting.At(number - s.gone) }

func (j *streamJoin) Take(side int, values []value.Value, order *record.RowOrder) {
	if err := j.readKey(side, values, order); err != nil {
		j.Fail(values, order, err)
		return
	}
	j.noticeKinds(&j.key)
	if j.expansion.TurnTo(operator.Origin{Offset: order.Offset, Partition: order.Partition, Window: order.Time}); j.expansion.Bytes > operator.MaxExpandedBytes && j.FeedsSorter() {
		j.Fail(values, order, operator.ErrTooManyBytes)
		return
	}
	row := waitingRow{values: values, order: *order}
	if row.bucket = j.buckets[string(j.key.Bytes)]; row.bucket != nil {
		j.probe(side, &row)
	}
	switch {
	case side == leftSide && j.sides[side].keep < 0:
		if !row.matched {
			j.unmatched(values, *order)
		}
	case j.key.HasNull:
		if side == leftSide {
			j.keep(side, row)
		}
	case j.sides[side].keep >= 0:
		if row.bucket == nil {
			row.bucket = j.addBucket(j.key.View())
		}
		j.keep(side, row)
	}
}

// probe matches a new row with the waiting rows of the other side, oldest first.
func (j *streamJoin) probe(side int, row *waitingRow) {
	other := &j.sides[1-side]
	// A row at least this much older is within the bounds; expire has removed those too old.
	gap, matches := -j.sides[side].keep, 0
	for number := row.bucket.first[1-side]; number != endOfList; number = other.row(number).next {
		left, right := row, other.row(number)
		if row.order.Time-right.order.Time < gap {
			return
		}
		if side == rightSide {
			left, right = right, left
		}
		if left.matched && j.on.Kind == plan.LeftSemi {
			continue
		}
		// Child 0 is a left row's NULL row, and in a self-join both sides have the same RowOrder.
		order := row.order.Child(1 + 2*matches + side)
		order.Moved = order.Time - max(left.order.OwnTime(), right.order.OwnTime())
		if j.match(left.values, right.values, order) {
			left.matched = true
			matches++
			j.expansion.Bytes += operator.OrderBytes + j.Rows.Width*operator.ValueBytes
		}
	}
}

func (j *streamJoin) addBucket(key string) *bucket {
	b := &bucket{key: strings.Clone(key), first: [2]int{endOfList, endOfList}}
	j.buckets[b.key] = b
	return b
}

func (j *streamJoin) keep(side int, row waitingRow) {
	s := &j.sides[side]
	number := s.gone + s.waiting.Len()
	if b := row.bucket; b != nil {
		if b.first[side] == endOfList {
			b.first[side] = number
		} else {
			s.row(b.last[side]).next = number
		}
		b.last[side] = number
	}
	row.next = endOfList
	s.waiting.Push(row)
}

func (s *joinSide) due() value.Time {
	if s.waiting.Len() == 0 {
		return value.Never
	}
	return s.waiting.At(0).order.Time + s.keep
}

func (j *streamJoin) Expire(now value.Time) {
	for side := range j.sides {
		s := &j.sides[side]
		for s.due() < now {
			row := s.waiting.Pop()
			s.gone++
			if b := row.bucket; b != nil {
				if b.first[side] = row.next; b.first == [2]int{endOfList, endOfList} {
					delete(j.buckets, b.key)
				}
			}
			if side == leftSide && !row.matched {
				row.order.Time += s.keep
				j.unmatched(row.values, row.order)
			}
		}
	}
}

func (j *streamJoin) Due() value.Time { return min(j.sides[leftSide].due(), j.sides[rightSide].due()) }

func (j *streamJoin) Save(w state.Writer) {
	for side := range j.sides {
		w.List(func() {
			for _, row := range j.sides[side].waiting.All() {
				key := ""
				if row.bucket != nil {
					key = row.bucket.key
				}
				e := w.Item(key)
				e.Row(row.values)
				row.order.Save(&e.Encoder)
				e.Bool(row.matched)
				if e.Bool(row.bucket != nil); row.bucket != nil {
					e.Text(key)
				}
			}
		})
	}
}

// Load reads each row's key anew, since the stored one may have been made with text converted or not.
func (j *streamJoin) Load(r state.Reader) {
	sides := j.sides
	clear(j.buckets)
	for side := range sides {
		rows := sides[side].waiting.All()
		for d := range r.List() {
			row := waitingRow{values: d.Rows(side, 1), order: record.LoadRowOrder(&d.Decoder), matched: d.Bool()}
			if keyed := d.Bool(); keyed {
				row.bucket = &bucket{key: string(d.Blob())}
			}
			rows = append(rows, row)
		}
		if r.Err() != nil {
			return
		}
		if sides[side].waiting.Len() > 0 || len(r) > 1 {
			slices.SortStableFunc(rows, func(a, b waitingRow) int { return a.order.Compare(&b.order) })
		}
		j.sides[side].waiting = container.Queue[waitingRow]{Items: rows[:0]} // refilled in place
		for _, row := range rows {
			if row.bucket != nil {
				key := row.bucket.key
				if j.readKey(side, row.values, &row.order) == nil {
					key = j.key.View()
				}
				if row.bucket = j.buckets[key]; row.bucket == nil {
					row.bucket = j.addBucket(key)
				}
			}
			j.keep(side, row)
		}
	}
}

func (j *streamJoin) Size() int {
	size := container.MapBytes(j.buckets, 0)
	for key, b := range j.buckets {
		size += container.ObjectBytes(b) + container.Allocated(len(key))
	}
	for side := range j.sides {
		waiting := &j.sides[side].waiting
		size += container.SliceBytes(waiting.Items)
		for i := range waiting.Len() {
			size += value.Array(waiting.At(i).values).ContentSize()
		}
	}
	return size
}

func (j *streamJoin) Items() int {
	return j.sides[leftSide].waiting.Len() + j.sides[rightSide].waiting.Len()
}

func (j *streamJoin) RowKeys() []*operator.Key { return []*operator.Key{&j.key} }
