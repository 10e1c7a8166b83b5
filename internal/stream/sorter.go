package stream

import (
	"cmp"
	"slices"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// sorter holds rows until the watermark lets them out in order. Each intake becomes a sorted pile, and
// the piles are merged as they drain. A pile never changes, so a reader may keep the rows that it is given.
type sorter struct {
	intakes []intake // by side
	piles   timers[*pile]
	// The piles hold so many bytes and rows.
	bytes, rows int
	// sole is the input whose rows alone reach the sorter, each at its own time, or nil.
	sole *input
}

type pile struct {
	rows  record.Batch
	side  int
	next  int
	bytes int
}

func newSorter(e *Engine, op plan.Operator) sorter {
	before := func(a, b *pile) bool {
		return cmp.Or(a.rows.Orders[a.next].Compare(&b.rows.Orders[b.next]), a.side-b.side) < 0
	}
	return sorter{piles: timers[*pile]{before: before}, sole: e.soleInput(op)}
}

func (e *Engine) soleInput(op plan.Operator) *input {
	for len(op.Base().Sources) == 1 {
		switch op = op.Base().Sources[0]; op := op.(type) {
		case *plan.Input:
			return e.inputs[slices.Index(e.config.Plan.Inputs, op)]
		case *plan.Filter, *plan.Project, *plan.Apply, *plan.ReferenceJoin, *plan.Analytic, *plan.Deduplicate:
		default:
			return nil
		}
	}
	return nil
}

// reach is 1 tick if rows at the watermark itself may leave, and otherwise 0. They may when there is
// one partition, since whatever else comes at that time will sort after them.
func (s *sorter) reach() value.Time {
	if s.sole == nil {
		return 0
	}
	partitions := 0
	for _, c := range s.sole.engine.partitions {
		if c.partition.Input == s.sole.index {
			if partitions++; partitions > 1 {
				return 0
			}
		}
	}
	return value.Tick
}

func (s *sorter) due() value.Time {
	earliest := s.piles.next()
	for i := range s.intakes {
		earliest = min(earliest, s.intakes[i].earliest())
	}
	if earliest == value.Never {
		return value.Never
	}
	return earliest - s.reach()
}

func (s *sorter) add(side int, rows *record.Batch) {
	for side >= len(s.intakes) {
		s.intakes = append(s.intakes, intake{})
	}
	in := &s.intakes[side]
	if in.add(rows); in.rows.Len() >= intakeRows {
		s.pile(side)
	}
}

// pileUp sorts the intakes that hold a row before limit.
func (s *sorter) pileUp(limit value.Time) {
	for side := range s.intakes {
		if in := &s.intakes[side]; in.earliest() < limit {
			s.pile(side)
		}
	}
}

func (s *sorter) pile(side int) {
	contents := s.intakes[side].contents
	s.addPile(side, s.intakes[side].drain(), contents)
}

func (s *sorter) addPile(side int, rows record.Batch, contents int) {
	p := &pile{rows: rows, side: side, bytes: contents + batchBytes(&rows)}
	s.bytes, s.rows = s.bytes+p.bytes, s.rows+rows.Len()
	s.piles.add(rows.Orders[0].Time, p)
}

// release hands take every row that the watermark has passed, in order.
func (s *sorter) release(watermark value.Time, take func(side int, row []value.Value, order *record.RowOrder)) {
	limit := min(watermark+s.reach(), value.Never)
	for s.pileUp(limit); s.piles.next() < limit; {
		p := s.piles.first()
		take(p.side, p.rows.Row(p.next), &p.rows.Orders[p.next])
		if p.next++; p.next < p.rows.Len() {
			s.piles.postpone(p.rows.Orders[p.next].Time)
		} else {
			s.bytes, s.rows = s.bytes-s.piles.pop().bytes, s.rows-p.rows.Len()
		}
	}
}

func (s *sorter) save(e *state.Encoder) {
	s.pileUp(value.Never)
	e.Len(len(s.piles.entries))
	for _, entry := range s.piles.entries {
		p := entry.item
		e.Uint(uint64(p.side))
		e.Len(p.rows.Len() - p.next)
		for i := p.next; i < p.rows.Len(); i++ {
			p.rows.Orders[i].Save(&e.Encoder)
		}
		e.Row(p.rows.Values[p.next*p.rows.Width:])
	}
}

func (s *sorter) load(d *state.Decoder) {
	for range d.Len() {
		side := int(d.Uint())
		rows := record.Batch{Orders: make([]record.RowOrder, d.Len())}
		for i := range rows.Orders {
			rows.Orders[i] = record.LoadRowOrder(&d.Decoder)
		}
		if rows.Values = d.Rows(side, rows.Len()); rows.Len() == 0 || d.Err() != nil {
			d.Fail()
			return
		}
		rows.Width = len(rows.Values) / rows.Len()
		s.addPile(side, rows, value.Array(rows.Values).ContentSize()-len(rows.Values)*valueBytes)
	}
}
