package function

import (
	"math"
	"unsafe"

	"tidemark/internal/value"
)

// pool is the part of Cells that is the same for every aggregate. The zero T is an empty cell.
type pool[T any] struct {
	cells []T
	held  int // the bytes that the cells point to
}

func (p *pool[T]) Grow(n int) {
	if n > len(p.cells) {
		p.cells = append(p.cells, make([]T, n-len(p.cells))...)
	}
}

func (p *pool[T]) Clear(c Cell) { p.cells[c] = *new(T) }

func (p *pool[T]) Size() int { return cap(p.cells)*int(unsafe.Sizeof(*new(T))) + p.held }

// holding is a cell that points to memory, with the count of those bytes.
type holding[T any] struct {
	state T
	bytes int
}

// holdingPool is a pool of cells that point to memory.
type holdingPool[T any] struct{ pool[holding[T]] }

func (p *holdingPool[T]) at(c Cell) *T { return &p.cells[c].state }

// account records that a cell has taken on, or if negative let go of, some bytes.
func (p *holdingPool[T]) account(c Cell, bytes int) {
	p.cells[c].bytes += bytes
	p.held += bytes
}

func (p *holdingPool[T]) Clear(c Cell) {
	p.held -= p.cells[c].bytes
	p.pool.Clear(c)
}

// overAnything is an Aggregate that takes its arguments as they come.
type overAnything func() Cells

func (overAnything) Prepare([]value.Value) error { return nil }
func (a overAnything) NewCells() Cells           { return a() }

// overNumbers is an Aggregate whose last argument becomes a bigint, a float or NULL.
type overNumbers func() Cells

func (a overNumbers) NewCells() Cells { return a() }

func (overNumbers) Prepare(args []value.Value) error { return convertLast(args, asNumber) }

// overRankable is an Aggregate whose last argument becomes a number, wide number, bit, datetime or NULL.
type overRankable func() Cells

func (a overRankable) NewCells() Cells { return a() }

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
