package stream

import (
	"bytes"
	"slices"

	"tidemark/internal/record"
	"tidemark/internal/stream/container"
	"tidemark/internal/stream/operator"
	"tidemark/internal/stream/operator/spill"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// provisionalRows remembers the provisional documents that an output has shown, so that none is left behind.
//
// Say that a session is shown as ending at 10:05, under an id that holds that time. Another event extends it to 10:07,
// which is another document. No final row will ever replace the first, so it is retracted: in the next round, or at the
// latest when the watermark passes 10:05.
type provisionalRows struct {
	output    *output
	idColumns []int
	shown     map[operator.ResultKey]*provisionalRow
	ending    container.Timers[operator.ResultKey]
	ids       [2]operator.Key

	// See retract_spill.go.
	rowBytes   int        // of those in shown
	spilled    *spill.Map // if set, it has the rows in place of shown and ending
	wasSpilled bool       // when the checkpoint was saved
	budget     *operator.Budget
	account    *operator.Account
}

type provisionalRow struct {
	names []string
	row   []value.Value
	order record.RowOrder
	round uint64 // in which it was last emitted
}

func newProvisionalRows(o *output) *provisionalRows {
	p := &provisionalRows{output: o, shown: map[operator.ResultKey]*provisionalRow{}}
	for _, name := range o.options.ProvisionalID {
		p.idColumns = append(p.idColumns, columnIndex(o.op.Columns, name))
	}
	return p
}

// supersede notes a provisional or final row, which takes the place of the last provisional one.
func (p *provisionalRows) supersede(row []value.Value, order *record.RowOrder) {
	key, e := operator.ResultKey{End: order.Time, Group: order.Offset}, p.output.engine
	if old := p.get(key); old != nil && !p.sameDocument(old, row) {
		p.retract(old)
	} else if old != nil && !e.context.Provisional.Active {
		p.remove(old)
	}
	if e.context.Provisional.Active {
		p.put(&provisionalRow{p.output.op.Columns, value.Array(row).Clone().Elements(), *order, e.round})
	}
}

func (p *provisionalRows) sameDocument(old *provisionalRow, row []value.Value) bool {
	if !slices.Equal(old.names, p.output.op.Columns) {
		return false
	}
	for i, values := range [2][]value.Value{old.row, row} {
		p.ids[i].Reset()
		for _, column := range p.idColumns {
			p.ids[i].Add(1, values[column])
		}
	}
	return bytes.Equal(p.ids[0].Bytes, p.ids[1].Bytes)
}

func (p *provisionalRows) retract(old *provisionalRow) {
	p.output.add(old.names, old.row, &old.order, p.output.engine.provisionalVersion(record.Retracted))
	p.remove(old)
}

// retractStale retracts the rows that the window looked at in this round but that did not come through.
func (p *provisionalRows) retractStale(revisited []operator.ResultKey) {
	for _, key := range revisited {
		if old := p.get(key); old != nil && old.round != p.output.engine.round {
			p.retract(old)
		}
	}
	p.place()
}

func (p *provisionalRows) retractBefore(watermark value.Time) {
	if p.spilled != nil {
		p.spilled.TakeDue(watermark, func(e spill.Entry) { p.retract(p.decode(e.Data)) })
	}
	for p.ending.Next() < watermark {
		if old := p.shown[p.ending.Pop()]; old != nil {
			p.retract(old)
		}
	}
	p.place()
}

// any reports whether a row may be shown.
func (p *provisionalRows) any() bool { return len(p.shown) > 0 || p.wasSpilled }

// save must end the output's state: a flag follows the rows only if they are spilled.
func (p *provisionalRows) save(e *state.Encoder) {
	e.Len(len(p.shown))
	for _, shown := range p.shown {
		shown.save(e)
	}
	if p.spilled != nil {
		e.Bool(true)
	}
}

func (r *provisionalRow) save(e *state.Encoder) {
	saveNames(r.names, e)
	e.Row(r.row)
	r.order.Save(&e.Encoder)
}

func (p *provisionalRows) load(from *state.Decoder) {
	for range from.Len() {
		p.put(p.loadRow(from))
	}
	p.wasSpilled = len(from.Bytes) > 0 && from.Bool()
}

func (p *provisionalRows) loadRow(from *state.Decoder) *provisionalRow {
	shown := &provisionalRow{names: loadNames(from), row: from.Row(), order: record.LoadRowOrder(&from.Decoder)}
	if slices.Equal(shown.names, p.output.op.Columns) {
		shown.names = p.output.op.Columns
	}
	return shown
}

func (p *provisionalRows) size() int {
	if p.spilled != nil {
		return p.spilled.Size()
	}
	return container.MapBytes(p.shown, cap(p.ending.Entries)) + container.SliceBytes(p.ending.Entries) + p.rowBytes
}
