package function

import (
	"slices"
	"unsafe"

	"tidemark/internal/record"
	"tidemark/internal/value"
)

// history is a cell's rows. It is put in order only when it is read.
type history struct {
	rows   []placedValue
	sorted int // how many of the leading rows are in order among themselves
}

type placedValue struct {
	order record.RowOrder
	value value.Value
}

func (v *placedValue) size() int { return int(unsafe.Sizeof(v.order)) + v.value.Size() }

func byPlace(a, b placedValue) int { return a.order.Compare(&b.order) }

// inOrder sorts only the new rows and the old ones that they reach back among.
func (h *history) inOrder() []placedValue {
	if fresh := h.rows[h.sorted:]; len(fresh) > 0 {
		from, _ := slices.BinarySearchFunc(h.rows[:h.sorted], slices.MinFunc(fresh, byPlace), byPlace)
		slices.SortStableFunc(h.rows[from:], byPlace)
		h.sorted = len(h.rows)
	}
	return h.rows
}

// historyCells keeps every row, for the aggregates that need them all in time order.
type historyCells struct {
	holdingPool[history]
	arena value.Arena // suits rows that expire in about the order they came
}

func (p *historyCells) Add(c Cell, args []value.Value, order *record.RowOrder) {
	p.insert(c, placedValue{order: *order, value: p.arena.Clone(args[0])})
}

func (p *historyCells) insert(c Cell, row placedValue) {
	h := p.at(c)
	h.rows = append(h.rows, row)
	p.account(c, row.size())
}

func (p *historyCells) Merge(c, from Cell) {
	h := p.at(c)
	h.rows = append(h.rows, p.at(from).rows...)
	p.account(c, p.cells[from].bytes)
}

func (p *historyCells) Remove(c, part Cell) {
	h := p.at(c)
	expired := h.inOrder()[:min(len(p.at(part).rows), len(h.rows))]
	for i := range expired {
		p.account(c, -expired[i].size())
	}
	clear(expired)
	h.rows, h.sorted = h.rows[len(expired):], h.sorted-len(expired)
}

func (p *historyCells) Save(c Cell, e *value.Encoder) {
	rows := p.at(c).rows
	e.Len(len(rows))
	for i := range rows {
		rows[i].order.Save(e)
		e.Value(rows[i].value)
	}
}

func (p *historyCells) Load(c Cell, d *value.Decoder) {
	for range d.Len() {
		p.insert(c, placedValue{order: record.LoadRowOrder(d), value: d.Value()})
	}
}

type collectCells struct{ historyCells }

func (p *collectCells) Add(c Cell, args []value.Value, order *record.RowOrder) {
	if !args[0].IsNull() {
		p.historyCells.Add(c, args, order)
	}
}

func (p *collectCells) Result(c Cell) (value.Value, error) {
	rows := p.at(c).inOrder()
	if len(rows) == 0 {
		return value.Null, nil
	}
	elements := make([]value.Value, len(rows))
	for i := range rows {
		elements[i] = rows[i].value
	}
	return value.Array(elements), nil
}
