package function

import (
	"math"

	"tidemark/internal/function/exact"
	"tidemark/internal/record"
	"tidemark/internal/value"
)

func bindCount(call Call) (Aggregate, error) {
	if call.Distinct {
		return overAnything(func() Cells { return &distinctCells{} }), nil
	}
	return overAnything(func() Cells { return &countCells{} }), nil
}

type countCells struct{ pool[int64] }

func (p *countCells) Add(c Cell, args []value.Value, _ *record.RowOrder) {
	if len(args) == 0 || !args[0].IsNull() {
		p.cells[c]++
	}
}

func (p *countCells) Merge(c, from Cell)                 { p.cells[c] += p.cells[from] }
func (p *countCells) Result(c Cell) (value.Value, error) { return value.Bigint(p.cells[c]), nil }
func (p *countCells) Save(c Cell, e *value.Encoder)      { e.Uint(uint64(p.cells[c])) }
func (p *countCells) Load(c Cell, d *value.Decoder)      { p.cells[c] = int64(d.Uint()) }

type sumCells struct{ pool[exact.Sum] }

func (p *sumCells) Add(c Cell, args []value.Value, _ *record.RowOrder) {
	if !args[0].IsNull() {
		p.cells[c].Add(args[0])
	}
}

func (p *sumCells) Merge(c, from Cell)            { p.cells[c].Merge(&p.cells[from]) }
func (p *sumCells) Save(c Cell, e *value.Encoder) { p.cells[c].Save(e) }
func (p *sumCells) Load(c Cell, d *value.Decoder) { p.cells[c].Load(d) }

func (p *sumCells) Result(c Cell) (value.Value, error) {
	sum := &p.cells[c]
	if sum.Count() == 0 {
		return value.Null, nil
	}
	if sum.HasFloat() {
		return finite(sum.Quotient(1))
	}
	if n, fits := sum.Bigint(); fits {
		return value.Bigint(n), nil
	}
	return value.Null, errOverflow
}

type meanCells struct{ sumCells }

func (p *meanCells) Result(c Cell) (value.Value, error) {
	sum := &p.cells[c]
	if sum.Count() == 0 {
		return value.Null, nil
	}
	return finite(sum.Quotient(sum.Count()))
}

// spreadForm picks one of STDEV, STDEVP, VAR and VARP.
type spreadForm struct{ sample, root bool }

func bindSpread(form spreadForm) func(Call) (Aggregate, error) {
	return always(overNumbers(func() Cells { return &spreadCells{spreadForm: form} }))
}

type spreadCells struct {
	pool[exact.Moments]
	spreadForm
	workspace exact.Workspace
}

func (p *spreadCells) Add(c Cell, args []value.Value, _ *record.RowOrder) {
	if !args[0].IsNull() {
		p.cells[c].Add(args[0])
	}
}

func (p *spreadCells) Merge(c, from Cell)            { p.cells[c].Merge(&p.cells[from]) }
func (p *spreadCells) Save(c Cell, e *value.Encoder) { p.cells[c].Save(e) }
func (p *spreadCells) Load(c Cell, d *value.Decoder) { p.cells[c].Load(d) }

func (p *spreadCells) Result(c Cell) (value.Value, error) {
	n := float64(p.cells[c].Count())
	divisor := n * n
	if p.sample {
		divisor = n * (n - 1)
	}
	if divisor == 0 {
		return value.Null, nil
	}
	fraction, power := p.workspace.Spread(&p.cells[c])
	if p.root {
		return finite(math.Ldexp(math.Sqrt(fraction/divisor), power))
	}
	return finite(math.Ldexp(fraction/divisor, 2*power))
}
