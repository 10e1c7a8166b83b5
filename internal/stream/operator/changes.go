package operator

import (
	"bytes"
	"cmp"
	"slices"

	"tidemark/internal/record"
	"tidemark/internal/value"
)

// Changes nets rows and retractions that take effect at one time, which a Sorter gives in no useful order.
type Changes struct {
	waiting []waitingChange
	encoded [2]value.Encoder
}

type waitingChange struct {
	side      int
	row       []value.Value
	order     record.RowOrder
	cancelled bool
}

// Add keeps a row, without copying it, until Drain.
func (n *Changes) Add(side int, row []value.Value, order *record.RowOrder) {
	n.waiting = append(n.waiting, waitingChange{side: side, row: row, order: *order})
}

// Drain hands on the retractions and then the additions, less those that cancel each other.
func (n *Changes) Drain(take func(side int, row []value.Value, order *record.RowOrder)) {
	if n.mayCancel() {
		n.cancelPairs()
	}
	for i := range n.waiting {
		if c := &n.waiting[i]; !c.cancelled && c.order.IsRetraction() {
			take(c.side, c.row, &c.order)
		}
	}
	for i := range n.waiting {
		if c := &n.waiting[i]; !c.cancelled && !c.order.IsRetraction() {
			take(c.side, c.row, &c.order)
		}
	}
	clear(n.waiting)
	if n.waiting = n.waiting[:0]; cap(n.waiting) > runRows {
		n.waiting = nil
	}
}

// mayCancel is false only if no row is both added and retracted. It looks closely at a few, which is the usual number.
func (n *Changes) mayCancel() bool {
	const few = 32
	for i := range n.waiting {
		x := &n.waiting[i].order
		if !x.IsRetraction() {
			continue
		}
		if len(n.waiting) > few {
			return true
		}
		for j := range n.waiting {
			if y := &n.waiting[j].order; y.Offset == x.Offset && !y.IsRetraction() && y.Identity() == x.Identity() {
				return true
			}
		}
	}
	return false
}

// cancelPairs leaves out each row that is both added and retracted.
func (n *Changes) cancelPairs() {
	compare := func(x, y waitingChange) int {
		p, q := x.order.Identity(), y.order.Identity()
		if order := cmp.Or(p.Compare(&q), x.side-y.side); order != 0 {
			return order
		}
		for i, row := range [2][]value.Value{x.row, y.row} {
			n.encoded[i].Bytes = n.encoded[i].Bytes[:0]
			n.encoded[i].Row(row)
		}
		return bytes.Compare(n.encoded[0].Bytes, n.encoded[1].Bytes)
	}
	slices.SortFunc(n.waiting, compare)
	for i := range n.waiting {
		x := &n.waiting[i]
		for j := i + 1; !x.cancelled && j < len(n.waiting) && compare(*x, n.waiting[j]) == 0; j++ {
			if y := &n.waiting[j]; !y.cancelled && y.order.IsRetraction() != x.order.IsRetraction() {
				x.cancelled, y.cancelled = true, true
			}
		}
	}
}
