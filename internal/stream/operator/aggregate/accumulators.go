// Package aggregate keeps the running aggregates of windows and of functions with OVER.
//
// [Accumulators] stores them in one array for each aggregate call. A group holds only an [ID], an index into those
// arrays, so millions of groups need no object each. [TwoStacks] aggregates over a range of time that moves.
package aggregate

import (
	"tidemark/internal/function"
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/container"
	"tidemark/internal/stream/operator"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// ID names one group's accumulator in each call.
type ID = function.AccumulatorID

// Accumulators holds the running states of an operator's aggregate calls.
type Accumulators struct {
	Calls  []Call
	issued ID // how many were ever handed out
	free   []ID
}

// Call is one aggregate call and its accumulators.
type Call struct {
	function.Accumulators
	Growing function.GrowingAccumulators // nil if the state has a fixed size
	call    *plan.AggregateCall
	staged  []value.Value // the prepared arguments of one or more rows
}

// Args returns the prepared arguments of a staged row.
func (a *Call) Args(row int) []value.Value {
	n := len(a.call.Args)
	return a.staged[row*n : (row+1)*n]
}

// NewAccumulators makes an empty set.
func NewAccumulators(calls []plan.AggregateCall) *Accumulators {
	p := &Accumulators{Calls: make([]Call, len(calls))}
	for i := range calls {
		a := &p.Calls[i]
		a.Accumulators, a.call = calls[i].Function.NewAccumulators(), &calls[i]
		a.Growing, _ = a.Accumulators.(function.GrowingAccumulators)
	}
	return p
}

// Prepare evaluates a row's arguments, and keeps them as those of staged row number n.
func (p *Accumulators) Prepare(row *plan.Row, n int) error {
	for i := range p.Calls {
		a := &p.Calls[i]
		a.staged = a.staged[:n*len(a.call.Args)]
		for j := range a.call.Args {
			arg, err := operator.Evaluate(&a.call.Args[j], row)
			if err != nil {
				return err
			}
			a.staged = append(a.staged, arg)
		}
		if err := a.call.Function.Prepare(a.Args(n)); err != nil {
			return err
		}
	}
	return nil
}

// Add folds in staged row 0.
func (p *Accumulators) Add(c ID, order *record.RowOrder) {
	for i := range p.Calls {
		p.Calls[i].Add(c, p.Calls[i].Args(0), order)
	}
}

// Acquire returns an ID whose accumulators are empty.
func (p *Accumulators) Acquire() ID {
	if last := len(p.free) - 1; last >= 0 {
		c := p.free[last]
		p.free = p.free[:last]
		return c
	}
	p.issued++
	for i := range p.Calls {
		p.Calls[i].Grow(int(p.issued))
	}
	return p.issued - 1
}

// Release empties the accumulators of c, which may then be acquired again.
func (p *Accumulators) Release(c ID) {
	for i := range p.Calls {
		p.Calls[i].Clear(c)
	}
	p.free = append(p.free, c)
}

// Merge folds from into c.
func (p *Accumulators) Merge(c, from ID) {
	for i := range p.Calls {
		p.Calls[i].Merge(c, from)
	}
}

// Save writes each call's accumulator to that call's part of the segment.
func (p *Accumulators) Save(c ID, e *state.Encoder) {
	for i := range p.Calls {
		p.Calls[i].Save(c, &e.Part(i).Encoder)
	}
}

// Load reads what Save wrote into a new ID.
func (p *Accumulators) Load(d *state.Decoder) ID {
	c := p.Acquire()
	for i := range p.Calls {
		if part := d.Part(i); !part.Absent {
			p.Calls[i].Load(c, &part.Decoder)
		}
	}
	return c
}

// Size estimates the bytes in use.
func (p *Accumulators) Size() int {
	size := container.ObjectBytes(p) + container.SliceBytes(p.Calls) + container.SliceBytes(p.free)
	for i := range p.Calls {
		size += p.Calls[i].Size() + container.SliceBytes(p.Calls[i].staged)
	}
	return size
}

// Items counts the IDs in use.
func (p *Accumulators) Items() int { return int(p.issued) - len(p.free) }
