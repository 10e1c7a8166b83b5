package stream

import (
	"tidemark/internal/function"
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

type cell = function.AccumulatorID

// pool holds the states of a step's aggregates. One cell number names a state of each.
type pool struct {
	aggregates []pooled
	cells      cell // how many were ever handed out
	free       []cell
}

type pooled struct {
	function.Accumulators
	growing function.GrowingAccumulators // nil if the state has a fixed size
	call    *plan.AggregateCall
	staged  []value.Value // the prepared arguments of one or more rows
}

func (a *pooled) args(row int) []value.Value {
	n := len(a.call.Args)
	return a.staged[row*n : (row+1)*n]
}

func newPool(calls []plan.AggregateCall) *pool {
	p := &pool{aggregates: make([]pooled, len(calls))}
	for i := range calls {
		a := &p.aggregates[i]
		a.Accumulators, a.call = calls[i].Function.NewAccumulators(), &calls[i]
		a.growing, _ = a.Accumulators.(function.GrowingAccumulators)
	}
	return p
}

// prepare evaluates a row's arguments, and keeps them as those of staged row number n.
func (p *pool) prepare(row *plan.Row, n int) error {
	for i := range p.aggregates {
		a := &p.aggregates[i]
		a.staged = a.staged[:n*len(a.call.Args)]
		for j := range a.call.Args {
			arg, err := evaluate(&a.call.Args[j], row)
			if err != nil {
				return err
			}
			a.staged = append(a.staged, arg)
		}
		if err := a.call.Function.Prepare(a.args(n)); err != nil {
			return err
		}
	}
	return nil
}

// add folds in staged row 0.
func (p *pool) add(c cell, order *record.RowOrder) {
	for i := range p.aggregates {
		p.aggregates[i].Add(c, p.aggregates[i].args(0), order)
	}
}

func (p *pool) acquire() cell {
	if last := len(p.free) - 1; last >= 0 {
		c := p.free[last]
		p.free = p.free[:last]
		return c
	}
	p.cells++
	for i := range p.aggregates {
		p.aggregates[i].Grow(int(p.cells))
	}
	return p.cells - 1
}

func (p *pool) release(c cell) {
	for i := range p.aggregates {
		p.aggregates[i].Clear(c)
	}
	p.free = append(p.free, c)
}

func (p *pool) merge(c, from cell) {
	for i := range p.aggregates {
		p.aggregates[i].Merge(c, from)
	}
}

func (p *pool) save(c cell, e *state.Encoder) {
	for i := range p.aggregates {
		p.aggregates[i].Save(c, &e.Part(i).Encoder)
	}
}

func (p *pool) load(d *state.Decoder) cell {
	c := p.acquire()
	for i := range p.aggregates {
		p.aggregates[i].Load(c, &d.Part(i).Decoder)
	}
	return c
}
