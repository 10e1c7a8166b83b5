package function

import (
	"math"
	"unsafe"

	"tidemark/internal/value"
)

// stateArray is the part of Accumulators that is the same for every aggregate. The zero T is an empty accumulator.
type stateArray[T any] struct {
	states []T
	held   int // the bytes that the accumulators point to
}

func (p *stateArray[T]) Grow(n int) {
	if n > len(p.states) {
		p.states = append(p.states, make([]T, n-len(p.states))...)
	}
}

func (p *stateArray[T]) Clear(c AccumulatorID) { p.states[c] = *new(T) }

func (p *stateArray[T]) Size() int { return cap(p.states)*int(unsafe.Sizeof(*new(T))) + p.held }

// holding is an accumulator that points to memory, with the count of those bytes.
type holding[T any] struct {
	state T
	bytes int
}

// holdingArray is an array of accumulators that point to memory.
type holdingArray[T any] struct{ stateArray[holding[T]] }

func (p *holdingArray[T]) at(c AccumulatorID) *T { return &p.states[c].state }

// account records that an accumulator has taken on, or if negative let go of, some bytes.
func (p *holdingArray[T]) account(c AccumulatorID, bytes int) {
	p.states[c].bytes += bytes
	p.held += bytes
}

func (p *holdingArray[T]) Clear(c AccumulatorID) {
	p.held -= p.states[c].bytes
	p.stateArray.Clear(c)
}

// overAnything is an Aggregate that takes its arguments as they come.
type overAnything func() Accumulators

func (overAnything) Prepare([]value.Value) error     { return nil }
func (a overAnything) NewAccumulators() Accumulators { return a() }

// overNumbers is an Aggregate whose last argument becomes a bigint, a float or NULL.
type overNumbers func() Accumulators

func (a overNumbers) NewAccumulators() Accumulators { return a() }

func (overNumbers) Prepare(args []value.Value) error { return convertLast(args, asNumber) }

// overRankable is an Aggregate whose last argument becomes a number, wide number, bit, datetime or NULL.
type overRankable func() Accumulators

func (a overRankable) NewAccumulators() Accumulators { return a() }

func (overRankable) Prepare(args []value.Value) error { return convertLast(args, asRankable) }

func convertLast(args []value.Value, convert conversion) (err error) {
	if last := &args[len(args)-1]; !isNumber(last.Kind()) {
		*last, err = convert(*last)
	}
	return err
}

// asRankable reads a text as a float or else a datetime, as ASA does for MIN, MAX and ORDER BY.
// Where a float would round it, it becomes a bigint or stays a wide number.
func asRankable(v value.Value) (value.Value, error) {
	if v.Kind() != value.KindText && !isNested(v) || isWide(v) {
		return v, nil
	}
	if number, ok := TryCast(v, value.KindFloat); ok {
		if math.Abs(number.Float()) >= 0x1p53 {
			if whole, ok := TryCast(v, value.KindBigint); ok {
				return whole, nil
			}
		}
		return number, nil
	}
	if instant, ok := TryCast(v, value.KindDatetime); ok {
		return instant, nil
	}
	return value.Null, needed("a number or a datetime (to order text, cast it to nvarchar(max))", v)
}
