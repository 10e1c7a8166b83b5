package window

import (
	"bytes"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// A revising window stores, in each segment and before all that an ordinary window stores:
//
//	revisingMark | floor | closedTo | lastChange | whether it has members | late rows | members | what it has closed
//
// So a job can start or stop revising and go on from its checkpoint. An ordinary window's state opens with a count,
// and the mark is a way of writing 0 that no count has.
var revisingMark = []byte{0x80, 0x00}

// MarkRebuilt says that the window has had only the events that its open windows need. Those that it has closed
// may lack some, so whoever loads what it saves must not correct them.
func (r *reviser) MarkRebuilt(rebuilt bool) { r.rebuilt = rebuilt }

func (r *reviser) Save(w state.Writer) {
	floor := r.floor
	if r.rebuilt {
		floor = max(floor, r.closedTo)
	}
	for _, e := range w {
		e.Bytes = append(e.Bytes, revisingMark...)
		e.Time(floor)
		e.Time(r.closedTo)
		e.Time(r.lastChange)
		e.Bool(r.members != nil)
	}
	w.List(func() {
		for i := range r.pending.rows {
			r.grouping.saveRow(&r.pending.rows[i], w)
		}
	})
	if r.members != nil {
		w.List(func() { r.members.each(func(row *lateRow) { r.grouping.saveRow(row, w) }) })
	}
	r.saveClosed(w)
	r.revisable.Save(w)
}

// ownerOf gives the key that a row is stored under.
func (g *grouping) ownerOf(row *lateRow) string {
	if g.op.Kind == plan.Session {
		return row.session
	}
	return row.key
}

func (g *grouping) saveRow(row *lateRow, w state.Writer) {
	e := w.Item(g.ownerOf(row))
	row.order.Save(&e.Encoder)
	e.Text(row.session)
	e.Text(row.key)
	g.saveGroup(row.group, e)
}

func (g *grouping) loadRow(d *state.Decoder) (row lateRow) {
	row.order, row.session = record.LoadRowOrder(&d.Decoder), string(d.Blob())
	row.time, row.group = row.order.Timestamp(), g.loadGroup(d)
	row.key = string(g.key.Bytes)
	return row
}

func (r *reviser) Load(from state.Reader) {
	if marked := takeMarks(from); len(marked) > 0 {
		r.loadRevising(marked)
	} else {
		// The job has just started to revise, so nothing before its watermark was kept. An overlapping window, or one
		// that needs its members, also lacks the start of the windows that are open.
		op, floor := r.grouping.op, r.grouping.Context.ResumedAt
		if op.Kind == plan.Hopping && (op.Overlaps() || r.members != nil) {
			floor += op.Longest()
		}
		r.floor = max(r.floor, floor)
	}
	r.revisable.Load(from)
}

// takeMarks gives the segments that a revising window wrote, past their marks.
func takeMarks(from state.Reader) (marked state.Reader) {
	for _, d := range from {
		if rest, found := bytes.CutPrefix(d.Bytes, revisingMark); found {
			d.Bytes, marked = rest, append(marked, d)
		}
	}
	return marked
}

func (r *reviser) loadRevising(from state.Reader) {
	for _, d := range from {
		r.floor, r.closedTo, r.lastChange = max(r.floor, d.Time()), max(r.closedTo, d.Time()), max(r.lastChange, d.Time())
		if d.Bool() && r.members == nil {
			r.members = newMembers(r.grouping, r.revisable)
		}
	}
	for d := range from.List() {
		r.pending.add(r.grouping.loadRow(d))
	}
	if r.members != nil {
		for d := range from.List() {
			row := r.grouping.loadRow(d)
			r.members.add(&row)
		}
	}
	r.loadClosed(from)
}

// stopRevising reads past what a revising window stored, if one did, for a job that revises no more.
// Late events that were waiting are moved to the watermark, as adjust would have moved them.
func stopRevising(from state.Reader, g *grouping, keeping func() revisable) {
	marked := takeMarks(from)
	if len(marked) == 0 {
		return
	}
	r := newReviser(keeping(), g)
	r.loadRevising(marked)
	for i := range r.pending.rows {
		row := &r.pending.rows[i]
		if row.time = row.order.Time; r.members == nil {
			r.editOpen(&row.edit)
		} else {
			g.Context.Notify(g.op.Name, "corrections that were on their way to step "+g.op.Name+" were dropped, because the job no longer revises")
		}
		g.accumulators.Release(row.group.Id)
	}
	r.forgetBefore(value.Never)
	r.stopKeeping()
}
