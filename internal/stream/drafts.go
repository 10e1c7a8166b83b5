package stream

import (
	"bytes"
	"slices"

	"tidemark/internal/record"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// draftKey names a window's row: its end, and the hash of its group.
type draftKey struct {
	end   value.Time
	group int64
}

// drafts remembers an output's provisional documents, to retract each that no final row confirms.
type drafts struct {
	output    *output
	idColumns []int
	shown     map[draftKey]*shownDraft
	ending    timers[draftKey]
	ids       [2]rowKey
}

type shownDraft struct {
	names    []string
	row      []value.Value
	order    record.RowOrder
	revision uint64
}

func newDrafts(o *output) *drafts {
	d := &drafts{output: o, shown: map[draftKey]*shownDraft{}}
	for _, name := range o.options.ProvisionalID {
		d.idColumns = append(d.idColumns, columnIndex(o.op.Columns, name))
	}
	return d
}

// supersede notes a provisional or final row, which takes the place of the last provisional one.
func (d *drafts) supersede(row []value.Value, order *record.RowOrder) {
	key, round := draftKey{order.Time, order.Offset}, &d.output.engine.draft
	old := d.shown[key]
	if old != nil && !d.sameDocument(old, row) {
		d.retract(key)
	}
	if !round.active {
		delete(d.shown, key)
		return
	}
	if old == nil {
		d.ending.add(key.end, key)
	}
	d.shown[key] = &shownDraft{d.output.op.Columns, value.Array(row).Clone().Elements(), *order, round.revision}
}

func (d *drafts) sameDocument(old *shownDraft, row []value.Value) bool {
	if !slices.Equal(old.names, d.output.op.Columns) {
		return false
	}
	for i, values := range [2][]value.Value{old.row, row} {
		d.ids[i].reset()
		for _, column := range d.idColumns {
			d.ids[i].add(1, values[column])
		}
	}
	return bytes.Equal(d.ids[0].Bytes, d.ids[1].Bytes)
}

func (d *drafts) retract(key draftKey) {
	if old := d.shown[key]; old != nil {
		e := d.output.engine
		d.output.add(old.names, old.row, &old.order, e.draft.version(e, record.Retracted))
		delete(d.shown, key)
	}
}

// retractStale retracts the rows that the window looked at in this round but that did not come through.
func (d *drafts) retractStale(revisited []draftKey) {
	for _, key := range revisited {
		if old := d.shown[key]; old != nil && old.revision != d.output.engine.draft.revision {
			d.retract(key)
		}
	}
}

func (d *drafts) retractBefore(watermark value.Time) {
	for d.ending.next() < watermark {
		d.retract(d.ending.pop())
	}
}

func (d *drafts) save(e *state.Encoder) {
	e.Len(len(d.shown))
	for _, shown := range d.shown {
		saveNames(shown.names, e)
		e.Row(shown.row)
		shown.order.Save(&e.Encoder)
	}
}

func (d *drafts) load(from *state.Decoder) {
	for range from.Len() {
		shown := &shownDraft{names: loadNames(from), row: from.Row(), order: record.LoadRowOrder(&from.Decoder)}
		if slices.Equal(shown.names, d.output.op.Columns) {
			shown.names = d.output.op.Columns
		}
		key := draftKey{shown.order.Time, shown.order.Offset}
		d.shown[key] = shown
		d.ending.add(key.end, key)
	}
}
