package function

import (
	"math"

	"tidemark/internal/function/exact"
	"tidemark/internal/record"
	"tidemark/internal/value"
)

func bindCount(call Call) (Aggregate, error) {
	if call.Distinct {
		return overAnything(func() Accumulators { return &distinctAccumulators{} }), nil
	}
	return overAnything(func() Accumulators { return &countAccumulators{} }), nil
}

type countAccumulators struct{ stateArray[int64] }

func (p *countAccumulators) Add(c AccumulatorID, args []value.Value, _ *record.RowOrder) {
	if len(args) == 0 || !args[0].IsNull() {
		p.states[c]++
	}
}

func (p *countAccumulators) Merge(c, from AccumulatorID) { p.states[c] += p.states[from] }
func (p *countAccumulators) Result(c AccumulatorID) (value.Value, error) {
	return value.Bigint(p.states[c]), nil
}
func (p *countAccumulators) Save(c AccumulatorID, e *value.Encoder) { e.Uint(uint64(p.states[c])) }
func (p *countAccumulators) Load(c AccumulatorID, d *value.Decoder) { p.states[c] = int64(d.Uint()) }

type sumAccumulators struct{ stateArray[exact.Sum] }

func (p *sumAccumulators) Add(c AccumulatorID, args []value.Value, _ *record.RowOrder) {
	if !args[0].IsNull() {
		p.states[c].Add(args[0])
	}
}

func (p *sumAccumulators) Merge(c, from AccumulatorID)            { p.states[c].Merge(&p.states[from]) }
func (p *sumAccumulators) Save(c AccumulatorID, e *value.Encoder) { p.states[c].Save(e) }
func (p *sumAccumulators) Load(c AccumulatorID, d *value.Decoder) { p.states[c].Load(d) }

func (p *sumAccumulators) Result(c AccumulatorID) (value.Value, error) {
	sum := &p.states[c]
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

type meanAccumulators struct{ sumAccumulators }

func (p *meanAccumulators) Result(c AccumulatorID) (value.Value, error) {
	sum := &p.states[c]
	if sum.Count() == 0 {
		return value.Null, nil
	}
	return finite(sum.Quotient(sum.Count()))
}

// spreadForm picks one of STDEV, STDEVP, VAR and VARP.
type spreadForm struct{ sample, root bool }

func bindSpread(form spreadForm) func(Call) (Aggregate, error) {
	return always(overNumbers(func() Accumulators { return &spreadAccumulators{spreadForm: form} }))
}

type spreadAccumulators struct {
	stateArray[exact.Moments]
	spreadForm
	workspace exact.Workspace
}

func (p *spreadAccumulators) Add(c AccumulatorID, args []value.Value, _ *record.RowOrder) {
	if !args[0].IsNull() {
		p.states[c].Add(args[0])
	}
}

func (p *spreadAccumulators) Merge(c, from AccumulatorID)            { p.states[c].Merge(&p.states[from]) }
func (p *spreadAccumulators) Save(c AccumulatorID, e *value.Encoder) { p.states[c].Save(e) }
func (p *spreadAccumulators) Load(c AccumulatorID, d *value.Decoder) { p.states[c].Load(d) }

func (p *spreadAccumulators) Result(c AccumulatorID) (value.Value, error) {
	n := float64(p.states[c].Count())
	divisor := n * n
	if p.sample {
		divisor = n * (n - 1)
	}
	if divisor == 0 {
		return value.Null, nil
	}
	fraction, power := p.workspace.Spread(&p.states[c])
	if p.root {
		return finite(math.Ldexp(math.Sqrt(fraction/divisor), power))
	}
	return finite(math.Ldexp(fraction/divisor, 2*power))
}
