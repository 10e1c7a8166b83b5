package stream

import (
	"bytes"
	"slices"

	"tidemark/internal/record"
	"tidemark/internal/stream/container"
	"tidemark/internal/stream/operator"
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
	old := p.shown[key]
	if old != nil && !p.sameDocument(old, row) {
		p.retract(key)
	}
	if !e.context.Provisional.Active {
		delete(p.shown, key)
		return
	}
	if old == nil {
		p.ending.Add(key.End, key)
	}
	p.shown[key] = &provisionalRow{p.output.op.Columns, value.Array(row).Clone().Elements(), *order, e.round}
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

func (p *provisionalRows) retract(key operator.ResultKey) {
	if old := p.shown[key]; old != nil {
		e := p.output.engine
		p.output.add(old.names, old.row, &old.order, e.provisionalVersion(record.Retracted))
		delete(p.shown, key)
	}
}

// retractStale retracts the rows that the window looked at in this round but that did not come through.
func (p *provisionalRows) retractStale(revisited []operator.ResultKey) {
	for _, key := range revisited {
		if old := p.shown[key]; old != nil && old.round != p.output.engine.round {
			p.retract(key)
		}
	}
}

func (p *provisionalRows) retractBefore(watermark value.Time) {
	for p.ending.Next() < watermark {
		p.retract(p.ending.Pop())
	}
}

func (p *provisionalRows) save(e *state.Encoder) {
	e.Len(len(p.shown))
	for _, shown := range p.shown {
		saveNames(shown.names, e)
		e.Row(shown.row)
		shown.order.Save(&e.Encoder)
	}
}

func (p *provisionalRows) load(from *state.Decoder) {
	for range from.Len() {
		shown := &provisionalRow{names: loadNames(from), row: from.Row(), order: record.LoadRowOrder(&from.Decoder)}
		if slices.Equal(shown.names, p.output.op.Columns) {
			shown.names = p.output.op.Columns
		}
		key := operator.ResultKey{End: shown.order.Time, Group: shown.order.Offset}
		p.shown[key] = shown
		p.ending.Add(key.End, key)
	}
}

func (p *provisionalRows) size() int {
	size := container.MapBytes(p.shown, cap(p.ending.Entries)) + container.SliceBytes(p.ending.Entries)
	for _, shown := range p.shown {
		size += container.ObjectBytes(shown) + container.Allocated(value.Array(shown.row).ContentSize())
	}
	return size
}
