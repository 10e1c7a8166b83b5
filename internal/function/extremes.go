package function

import (
	"cmp"
	"math"
	"strings"

	"tidemark/internal/record"
	"tidemark/internal/value"
)

// flat is a number, bit, datetime or NULL without Value's pointer, so the collector need not scan arrays of it.
type flat struct {
	bits int64
	kind value.Kind
}

func flatten(v value.Value) flat { return flat{bits: v.Bigint(), kind: v.Kind()} }

func (f flat) float() float64 { return math.Float64frombits(uint64(f.bits)) }

func (f flat) value() value.Value {
	switch f.kind {
	case value.KindBigint:
		return value.Bigint(f.bits)
	case value.KindFloat:
		return value.Float(f.float())
	case value.KindDatetime:
		return value.Datetime(value.Time(f.bits))
	case value.KindBit:
		return value.Bit(f.bits != 0)
	default:
		return value.Null
	}
}

// sortable orders values of f's own kind as integers, with -0.0 below 0.0.
func (f flat) sortable() int64 {
	if f.kind == value.KindFloat {
		return f.bits ^ int64(uint64(f.bits>>63)>>1)
	}
	return f.bits
}

// precedence ranks the kinds that can hold equal values.
var precedence = [value.KindArray + 1]int{value.KindBit: 1, value.KindBigint: 2, value.KindFloat: 3}

// outranks reports whether f lies beyond g, which is of another kind: above it for direction 1, below it
// for -1. Of two equal values the one of higher precedence does, so that the order of arrival never decides.
func (f flat) outranks(g flat, direction int) bool {
	if order := sortOrder(f.value(), g.value()); order != 0 {
		return order == direction
	}
	return precedence[f.kind] > precedence[g.kind]
}

func bindExtreme(direction int) func(Call) (Aggregate, error) {
	return func(call Call) (Aggregate, error) {
		if call.Args[0].CastToText {
			return overAnything(func() Accumulators { return &textExtremeAccumulators{direction: direction} }), nil
		}
		return overRankable(func() Accumulators {
			return &extremeAccumulators{direction: direction, wide: map[AccumulatorID]string{}}
		}), nil
	}
}

type extremeAccumulators struct {
	stateArray[flat]
	direction int
	wide      map[AccumulatorID]string // for the accumulators whose kind is text: a wide number
}

func (p *extremeAccumulators) Add(c AccumulatorID, args []value.Value, _ *record.RowOrder) {
	p.offer(c, args[0])
}
func (p *extremeAccumulators) Merge(c, from AccumulatorID)                 { p.offer(c, p.best(from)) }
func (p *extremeAccumulators) Result(c AccumulatorID) (value.Value, error) { return p.best(c), nil }
func (p *extremeAccumulators) Save(c AccumulatorID, e *value.Encoder)      { e.Value(p.best(c)) }
func (p *extremeAccumulators) Load(c AccumulatorID, d *value.Decoder)      { p.offer(c, d.Value()) }

func (p *extremeAccumulators) Clear(c AccumulatorID) {
	if p.states[c].kind == value.KindText {
		p.held -= len(p.wide[c]) + wideEntryBytes
		delete(p.wide, c)
	}
	p.stateArray.Clear(c)
}

const wideEntryBytes = 40

func (p *extremeAccumulators) best(c AccumulatorID) value.Value {
	if p.states[c].kind == value.KindText {
		return value.Text(p.wide[c])
	}
	return p.states[c].value()
}

// offerWide is offer where either side is a wide number. Between equal values, the greater spelling wins.
func (p *extremeAccumulators) offerWide(c AccumulatorID, v value.Value) {
	best := p.best(c)
	if v.IsNull() || !best.IsNull() && cmp.Or(rankOrder(v, best)*p.direction, strings.Compare(v.Text(), best.Text())) <= 0 {
		return
	}
	p.Clear(c)
	if p.states[c] = flatten(v); v.Kind() == value.KindText {
		p.wide[c] = strings.Clone(v.Text())
		p.held += len(v.Text()) + wideEntryBytes
	}
}

func (p *extremeAccumulators) offer(c AccumulatorID, v value.Value) {
	switch f, best := flatten(v), &p.states[c]; {
	case f.kind == value.KindText || best.kind == value.KindText:
		p.offerWide(c, v)
	case f.kind == best.kind:
		// With no branch on the stored value, the cache misses of many groups overlap.
		beyond := value.Bit(f.sortable() > best.sortable()).Bigint() ^ value.Bit(p.direction < 0).Bigint()
		best.bits ^= (best.bits ^ f.bits) & -beyond
	case f.kind != value.KindNull && (best.kind == value.KindNull || f.outranks(*best, p.direction)):
		*best = f
	}
}

type textExtremeAccumulators struct {
	holdingArray[value.Value]
	direction int
}

func (p *textExtremeAccumulators) Add(c AccumulatorID, args []value.Value, _ *record.RowOrder) {
	p.offer(c, args[0])
}
func (p *textExtremeAccumulators) Merge(c, from AccumulatorID)                 { p.offer(c, *p.at(from)) }
func (p *textExtremeAccumulators) Result(c AccumulatorID) (value.Value, error) { return *p.at(c), nil }
func (p *textExtremeAccumulators) Save(c AccumulatorID, e *value.Encoder)      { e.Value(*p.at(c)) }
func (p *textExtremeAccumulators) Load(c AccumulatorID, d *value.Decoder)      { p.offer(c, d.Value()) }

func (p *textExtremeAccumulators) offer(c AccumulatorID, v value.Value) {
	if best := p.at(c); !v.IsNull() && (best.IsNull() || strings.Compare(v.Text(), best.Text()) == p.direction) {
		p.account(c, len(v.Text())-len(best.Text()))
		*best = v.Clone()
	}
}
