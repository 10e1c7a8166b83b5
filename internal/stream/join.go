package stream

import (
	"slices"
	"strings"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

const (
	leftSide  = 0
	rightSide = 1
	endOfList = -1
)

// join matches each row with the earlier rows of the other side, and keeps it for as long as a later
// one could match. Rows come in time order, so they leave in the order that they came.
type join struct {
	matcher
	op      *plan.Join
	sides   [2]joinSide
	buckets map[string]*bucket
	// expansion counts one message's rows at one instant, which no watermark can let out of a sorter in between.
	expansion expansion
}

type joinSide struct {
	waiting queue[waitingRow]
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

func newJoin(op *plan.Join, out *outlet) *join {
	return &join{
		matcher: newMatcher(&op.Matching, out), op: op,
		sides: [2]joinSide{{keep: op.Upper}, {keep: -op.Lower}}, buckets: map[string]*bucket{},
	}
}

func (s *joinSide) row(number int) *waitingRow { return s.waiting.at(number - s.gone) }

func (j *join) readKey(side int, values []value.Value, order *record.RowOrder) error {
	keys := j.on.LeftKeys
	if side == rightSide {
		keys = j.on.RightKeys
	}
	return j.key.read(keys, j.reading(values, order))
}

func (j *join) take(side int, values []value.Value, order *record.RowOrder) {
	if err := j.readKey(side, values, order); err != nil {
		j.fail(values, order, err)
		return
	}
	j.noticeKinds(&j.key)
	if j.expansion.turnTo(origin{order.Offset, order.Partition, order.Time}); j.expansion.bytes > maxExpandedBytes && j.feedsSorter() {
		j.fail(values, order, errTooManyBytes)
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
	case j.key.hasNull:
		if side == leftSide {
			j.keep(side, row)
		}
	case j.sides[side].keep >= 0:
		if row.bucket == nil {
			row.bucket = j.addBucket(j.key.text())
		}
		j.keep(side, row)
	}
}

// probe matches a new row with the waiting rows of the other side, oldest first.
func (j *join) probe(side int, row *waitingRow) {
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
		// Child 0 is a left row's NULL row, and in a self-join both sides share a place.
		order := row.order.Child(1 + 2*matches + side)
		order.Moved = order.Time - max(left.order.OwnTime(), right.order.OwnTime())
		if j.match(left.values, right.values, order) {
			left.matched = true
			matches++
			j.expansion.bytes += placeBytes + j.rows.Width*valueBytes
		}
	}
}

func (j *join) addBucket(key string) *bucket {
	b := &bucket{key: strings.Clone(key), first: [2]int{endOfList, endOfList}}
	j.buckets[b.key] = b
	return b
}

func (j *join) keep(side int, row waitingRow) {
	s := &j.sides[side]
	number := s.gone + s.waiting.len()
	if b := row.bucket; b != nil {
		if b.first[side] == endOfList {
			b.first[side] = number
		} else {
			s.row(b.last[side]).next = number
		}
		b.last[side] = number
	}
	row.next = endOfList
	s.waiting.push(row)
}

func (s *joinSide) due() value.Time {
	if s.waiting.len() == 0 {
		return value.Never
	}
	return s.waiting.at(0).order.Time + s.keep
}

func (j *join) expire(now value.Time) {
	for side := range j.sides {
		s := &j.sides[side]
		for s.due() < now {
			row := s.waiting.pop()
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

func (j *join) due() value.Time { return min(j.sides[leftSide].due(), j.sides[rightSide].due()) }

func (j *join) save(w state.Writer) {
	for side := range j.sides {
		w.List(func() {
			for _, row := range j.sides[side].waiting.all() {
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

// load reads each row's key anew, since the stored one may have been made with text converted or not.
func (j *join) load(r state.Reader) {
	sides := j.sides
	clear(j.buckets)
	for side := range sides {
		rows := sides[side].waiting.all()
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
		if sides[side].waiting.len() > 0 || len(r) > 1 {
			slices.SortStableFunc(rows, func(a, b waitingRow) int { return a.order.Compare(&b.order) })
		}
		j.sides[side].waiting = queue[waitingRow]{items: rows[:0]} // refilled in place
		for _, row := range rows {
			if row.bucket != nil {
				key := row.bucket.key
				if j.readKey(side, row.values, &row.order) == nil {
					key = j.key.text()
				}
				if row.bucket = j.buckets[key]; row.bucket == nil {
					row.bucket = j.addBucket(key)
				}
			}
			j.keep(side, row)
		}
	}
}
