package function

import (
	"slices"
	"unsafe"

	"tidemark/internal/record"
	"tidemark/internal/value"
)

// history is an accumulator's rows. It is put in order only when it is read.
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

// historyAccumulators keeps every row, for the aggregates that need them all in time order.
type historyAccumulators struct {
	holdingArray[history]
	arena value.Arena // suits rows that expire in about the order they came
}

func (p *historyAccumulators) Add(c AccumulatorID, args []value.Value, order *record.RowOrder) {
	p.insert(c, placedValue{order: *order, value: p.arena.Clone(args[0])})
}

func (p *historyAccumulators) insert(c AccumulatorID, row placedValue) {
	h := p.at(c)
	h.rows = append(h.rows, row)
	p.account(c, row.size())
}

func (p *historyAccumulators) Merge(c, from AccumulatorID) {
	h := p.at(c)
	h.rows = append(h.rows, p.at(from).rows...)
	p.account(c, p.states[from].bytes)
}

func (p *historyAccumulators) Remove(c, pane AccumulatorID) {
	h := p.at(c)
	expired := h.inOrder()[:min(len(p.at(pane).rows), len(h.rows))]
	for i := range expired {
		p.account(c, -expired[i].size())
	}
	clear(expired)
	h.rows, h.sorted = h.rows[len(expired):], h.sorted-len(expired)
}

func (p *historyAccumulators) Save(c AccumulatorID, e *value.Encoder) {
	rows := p.at(c).rows
	e.Len(len(rows))
	for i := range rows {
		rows[i].order.Save(e)
		e.Value(rows[i].value)
	}
}

func (p *historyAccumulators) Load(c AccumulatorID, d *value.Decoder) {
	for range d.Len() {
		p.insert(c, placedValue{order: record.LoadRowOrder(d), value: d.Value()})
	}
}

type collectAccumulators struct{ historyAccumulators }

func (p *collectAccumulators) Add(c AccumulatorID, args []value.Value, order *record.RowOrder) {
	if !args[0].IsNull() {
		p.historyAccumulators.Add(c, args, order)
	}
}

func (p *collectAccumulators) Result(c AccumulatorID) (value.Value, error) {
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
