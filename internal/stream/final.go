package stream

import (
	"cmp"
	"slices"

	"tidemark/internal/record"
	"tidemark/internal/value"
)

// finalRows holds an output's rows until the input ends, and drops those that are retracted.
type finalRows struct {
	output *output
	held   map[string]heldRow // by encodeRow
	// forgotten has the rows that stay, as their documents would, until their group comes back.
	forgotten map[record.RowOrder]finalRow // by timeless
	encoded   value.Encoder
}

type heldRow struct {
	// count is below 0 while a retraction is ahead of its row, which can be when both take effect at one time.
	count int
	order record.RowOrder // of the latest copy
}

type finalRow struct {
	encoded string
	order   record.RowOrder
}

func newFinalRows(o *output) *finalRows {
	return &finalRows{output: o, held: map[string]heldRow{}, forgotten: map[record.RowOrder]finalRow{}}
}

// timeless is the same for every row that a group gives for one place. It leaves an event's order as it is.
func timeless(order record.RowOrder) record.RowOrder {
	if order = order.Identity(); order.Arrival == 0 {
		order.Time = 0
	}
	return order
}

func (f *finalRows) add(row []value.Value, order *record.RowOrder) {
	f.encoded.Bytes = f.encoded.Bytes[:0]
	f.output.encodeRow(&f.encoded, row, order)
	switch encoded := string(f.encoded.Bytes); {
	case order.IsForgotten():
		f.forgotten[timeless(*order)] = finalRow{encoded, order.Plain()}
	case order.IsRetraction():
		f.count(encoded, -1, order)
	default:
		if old, found := f.forgotten[timeless(*order)]; found && old.order.Time < order.Timestamp() {
			f.count(old.encoded, -1, order)
			delete(f.forgotten, timeless(*order))
		}
		f.count(encoded, 1, order)
	}
}

func (f *finalRows) count(encoded string, copies int, order *record.RowOrder) {
	held := f.held[encoded]
	if held.count += copies; copies > 0 {
		held.order = order.Plain()
	}
	if held.count == 0 {
		delete(f.held, encoded)
	} else {
		f.held[encoded] = held
	}
}

// release gives the rows in order of time, but each running list in order of rank.
func (f *finalRows) release() {
	var rows []finalRow
	for encoded, held := range f.held {
		for range held.count {
			rows = append(rows, finalRow{encoded, held.order})
		}
	}
	clear(f.held)
	slices.SortFunc(rows, func(a, b finalRow) int {
		if f.output.updates.Running {
			a.order, b.order = timeless(a.order), timeless(b.order)
		}
		return cmp.Or(a.order.Compare(&b.order), cmp.Compare(a.encoded, b.encoded))
	})
	var from value.Decoder
	for i := range rows {
		from.Bytes = value.UnsafeBytes(rows[i].encoded)
		f.output.take(f.output.op.Columns, from.Row(), &rows[i].order)
	}
}
