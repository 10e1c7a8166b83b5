package function

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/tidwall/btree"

	"tidemark/internal/record"
	"tidemark/internal/value"
)

func bindPercentile(continuous bool) func(Call) (Aggregate, error) {
	return func(call Call) (Aggregate, error) {
		fraction, err := fractionOf(call.Args[0])
		switch {
		case err != nil:
			return nil, err
		case len(call.OrderBy) != 1:
			return nil, errors.New("ORDER BY takes one expression here")
		}
		newAccumulators := func() Accumulators {
			return &percentileAccumulators{fraction: fraction, continuous: continuous, descending: call.OrderBy[0].Descending}
		}
		if continuous {
			return overNumbers(newAccumulators), nil
		}
		return overRankable(newAccumulators), nil
	}
}

func fractionOf(arg Arg) (float64, error) {
	p, err := constant(arg, "the percentile", AsFloat)
	if err == nil && (p.Float() < 0 || p.Float() > 1) {
		err = fmt.Errorf("the percentile must lie from 0 to 1, not %s", arg.Value)
	}
	return p.Float(), err
}

// discreteRank is the rank, from 1, of the first of n values whose cumulative share is at least the fraction.
func discreteRank(fraction, n float64) float64 {
	// The product may round up past a whole number (0.07·100), so start below it and test the share itself.
	rank := max(math.Floor(fraction*n), 1)
	if rank/n < fraction {
		rank++
	}
	return rank
}

// ranking holds values for reading by rank. Most accumulators are filled and read once, for which a list and
// one sort is cheapest. An accumulator that is read again, or loses rows, is a running total and becomes a tree.
type ranking struct {
	list    []flat
	wasRead bool
	tree    *btree.BTreeG[rankedValue]
}

// rankedValue has a serial number, from 1, because the tree holds no two equal items.
type rankedValue struct {
	flat
	serial uint64
}

// The size of a value, with its share of the spare room.
const (
	listedValueBytes = 20
	rankedValueBytes = 36
)

func compareFlat(a, b flat) int {
	switch {
	case a.kind == b.kind:
		return cmp.Compare(a.sortable(), b.sortable())
	case a.outranks(b, 1):
		return 1
	default:
		return -1
	}
}

func rankedBefore(a, b rankedValue) bool {
	if a.flat == b.flat {
		return a.serial < b.serial
	}
	return compareFlat(a.flat, b.flat) < 0
}

func (r *ranking) len() int {
	if r.tree != nil {
		return r.tree.Len()
	}
	return len(r.list)
}

func (r *ranking) each(visit func(flat)) {
	for _, f := range r.list {
		visit(f)
	}
	if r.tree != nil {
		r.tree.Scan(func(item rankedValue) bool {
			visit(item.flat)
			return true
		})
	}
}

type percentileAccumulators struct {
	holdingArray[ranking]
	fraction               float64
	continuous, descending bool
	serial                 uint64
}

func (p *percentileAccumulators) Add(c AccumulatorID, args []value.Value, _ *record.RowOrder) {
	if x := args[len(args)-1]; !x.IsNull() {
		if x.Kind() == value.KindText {
			x, _ = AsFloat(x) // a wide number, which always fits
		}
		p.insert(c, flatten(x))
	}
}

func (p *percentileAccumulators) insert(c AccumulatorID, f flat) {
	if r := p.at(c); r.tree != nil {
		r.tree.Set(p.numbered(f))
		p.account(c, rankedValueBytes)
	} else {
		r.list = append(r.list, f)
		p.account(c, listedValueBytes)
	}
}

func (p *percentileAccumulators) numbered(f flat) rankedValue {
	p.serial++
	return rankedValue{flat: f, serial: p.serial}
}

func (p *percentileAccumulators) makeTree(c AccumulatorID) {
	if r := p.at(c); r.tree == nil {
		p.account(c, len(r.list)*(rankedValueBytes-listedValueBytes))
		r.tree = btree.NewBTreeGOptions(rankedBefore, btree.Options{NoLocks: true})
		for _, f := range r.list {
			r.tree.Load(p.numbered(f))
		}
		r.list = nil
	}
}

func (p *percentileAccumulators) Merge(c, from AccumulatorID) {
	p.at(from).each(func(f flat) { p.insert(c, f) })
}

func (p *percentileAccumulators) Remove(c, pane AccumulatorID) {
	r := p.at(c)
	p.makeTree(c)
	p.at(pane).each(func(f flat) {
		var first rankedValue
		r.tree.Ascend(rankedValue{flat: f}, func(item rankedValue) bool {
			first = item
			return false
		})
		r.tree.Delete(first)
		p.account(c, -rankedValueBytes)
	})
}

func (p *percentileAccumulators) Result(c AccumulatorID) (value.Value, error) {
	r := p.at(c)
	if r.len() == 0 {
		return value.Null, nil
	}
	if r.wasRead {
		p.makeTree(c)
	}
	r.wasRead = true
	slices.SortFunc(r.list, compareFlat)
	n := float64(r.len())
	if !p.continuous {
		return p.ranked(r, int(discreteRank(p.fraction, n))-1), nil
	}
	position := float64(p.fraction * (n - 1))
	whole, between := math.Modf(position)
	before, after := floatOf(p.ranked(r, int(whole))), floatOf(p.ranked(r, int(math.Ceil(position))))
	// Halving keeps the gap finite. The conversions forbid a fused multiply-add, which only some processors have.
	half := float64((after/2 - before/2) * between)
	if math.IsInf(2*half, 0) {
		return finite(before + half + half)
	}
	return finite(before + float64(2*half))
}

func (p *percentileAccumulators) ranked(r *ranking, rank int) value.Value {
	if p.descending {
		rank = r.len() - 1 - rank
	}
	if r.tree == nil {
		return r.list[rank].value()
	}
	item, _ := r.tree.GetAt(rank)
	return item.value()
}

func (p *percentileAccumulators) Save(c AccumulatorID, e *value.Encoder) {
	e.Len(p.at(c).len())
	p.at(c).each(func(f flat) { e.Value(f.value()) })
}

func (p *percentileAccumulators) Load(c AccumulatorID, d *value.Decoder) {
	for range d.Len() {
		p.insert(c, flatten(d.Value()))
	}
}
