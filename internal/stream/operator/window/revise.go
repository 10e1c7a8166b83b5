package window

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"tidemark/internal/record"
	"tidemark/internal/stream/container"
	"tidemark/internal/stream/operator"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// reviser lets late rows correct the results of a window that has closed.
//
// Rows that come in time go straight to the window, which keeps what it closes for plan.Revising.Within. A late row
// comes as a change (see record.RowOrder.AddedAt). For each result that it touches, the reviser retracts the old row,
// folds the late one in, and adds the new row. The output nets the two into a rewrite, a deletion or nothing.
//
// Replay must repeat the corrections exactly, and there are two ways to time them that do.
//
//   - A late row takes effect when the watermark passes the time of its change, which is where its own partition's
//     watermark stood. That depends on the log alone, as a topic needs, since it knows a row only by its position.
//   - Where no output appends (Context.CorrectsAtOnce), all late rows take effect at the next Advance. The task calls
//     that once for each op in its journal, however the op's records were fetched. Corrections are then numbered 1, 2,
//     3 in place of a time, and do not wait for a watermark that may have stopped.
type reviser struct {
	revisable
	grouping *grouping
	members  *members // nil unless rows can be withdrawn

	pending  lateRows
	closedTo value.Time // the last watermark: results before it have been emitted
	// floor is the earliest result that can still be corrected. It never falls, so raising revise_within, or starting
	// to revise, cannot reopen a window whose rows have been let go.
	floor      value.Time
	lastChange value.Time
	rebuilt    bool
	sessionKey operator.Key
	late       lateFilter
}

// revisable is a window that keeps what it closes.
type revisable interface {
	operator.Input
	operator.Divisible
	operator.Provisional
	operator.Folding
	operator.Keyed

	// paneOf names the pane that holds a row stamped t, and gives a time before which no result has that row.
	// It reports false in a gap between windows.
	paneOf(t value.Time) (pane, firstResult value.Time, ok bool)
	// editOpen applies an edit to a pane that is in no result yet.
	editOpen(e *edit)
	// correct applies edits, and emits the changes to the results before closedTo. It may reorder them.
	correct(edits []edit, closedTo, at value.Time)
	// forget lets go of what only the results before floor need.
	forget(floor value.Time)
	// stopKeeping makes it an ordinary window again.
	stopKeeping()

	saveClosed(state.Writer)
	loadClosed(state.Reader)
}

// edit adds to one group of one pane, or replaces it. The window copies the group, and does not keep it.
type edit struct {
	time         value.Time // any in the pane
	pane         value.Time // for the window to fill in
	session, key string
	group        operator.Group
	replaces     bool
	removes      bool // it replaces the group with nothing
}

// lateRow is a row that waits to take effect, folded into a group of its own.
type lateRow struct {
	edit
	order record.RowOrder
}

// lateRows lists them in the order that they came.
type lateRows struct {
	rows []lateRow
	// The earliest time at which one takes effect, and the earliest timestamp; value.Never if there are no rows.
	due, oldest value.Time
}

var noLateRows = lateRows{due: value.Never, oldest: value.Never}

func (l *lateRows) add(row lateRow) {
	l.rows, l.due, l.oldest = append(l.rows, row), min(l.due, row.order.Time), min(l.oldest, row.time)
}

var errLetGo = errors.New("it came too late to revise: its window was let go before the job had its present query or revise_within")

func newReviser(window revisable, g *grouping) *reviser {
	r := &reviser{revisable: window, grouping: g, pending: noLateRows, closedTo: value.Beginning, floor: value.Beginning}
	if g.op.Revising().Retractions {
		r.members = newMembers(g, window)
	}
	return r
}

func (r *reviser) Push(rows *record.Batch) {
	late := r.late.passInTime(rows, r.pushInTime)
	for i := range late.Orders {
		row, order := late.Row(i), &late.Orders[i]
		if e, ok := r.grouping.editOf(row, order, &r.sessionKey); ok {
			r.hold(e, order, row)
		}
	}
}

func (r *reviser) pushInTime(rows *record.Batch) {
	if r.revisable.Push(rows); r.members != nil {
		r.members.note(rows)
	}
}

// lateFilter parts the changes in a batch from its ordinary rows.
type lateFilter struct{ inTime, late record.Batch }

// passInTime pushes the ordinary rows, and gives back the changes until the next call.
func (f *lateFilter) passInTime(rows *record.Batch, push func(*record.Batch)) (late *record.Batch) {
	f.late.Reset()
	if leading(rows.Orders, func(order *record.RowOrder) bool { return !order.IsChange() }) == rows.Len() {
		push(rows)
		return &f.late
	}
	f.inTime.Width, f.late.Width = rows.Width, rows.Width
	for i, order := range rows.Orders {
		if order.IsChange() {
			f.late.Append(rows.Row(i), order)
		} else {
			f.inTime.Append(rows.Row(i), order)
		}
	}
	push(&f.inTime)
	f.inTime.Reset()
	return &f.late
}

// editOf folds a row into a new group, or makes a dead letter of it and reports false. The keys last until the next read.
func (g *grouping) editOf(row []value.Value, order *record.RowOrder, sessionKey *operator.Key) (edit, bool) {
	if !g.read(row, order, 0) {
		return edit{}, false
	}
	if err := sessionKey.Read(g.op.SessionKeys, &g.Row); err != nil {
		g.Fail(row, order, err)
		return edit{}, false
	}
	plain := order.Plain()
	e := edit{time: plain.Time, session: sessionKey.View(), key: g.key.View(), group: g.newGroup()}
	e.group.Spelling = g.key.Spelling
	g.accumulators.Add(e.group.Id, &plain)
	return e, true
}

// hold takes over a late row's group until the row takes effect.
func (r *reviser) hold(e edit, order *record.RowOrder, row []value.Value) {
	_, firstResult, ok := r.paneOf(e.time)
	stillOpen := r.members == nil && firstResult >= order.Time
	if ok && (firstResult >= r.floor || stillOpen) {
		e.session, e.key = strings.Clone(e.session), strings.Clone(e.key)
		r.pending.add(lateRow{e, *order})
		return
	}
	if r.grouping.accumulators.Release(e.group.Id); ok {
		r.grouping.Fail(row, order, errLetGo)
	}
}

func (r *reviser) Advance(watermark value.Time) {
	if len(r.pending.rows) > 0 && r.grouping.Context.CorrectsAtOnce {
		r.apply(r.pending.rows, r.lastChange+value.Tick)
		r.pending = noLateRows
	} else if r.pending.due < watermark {
		r.applyBefore(watermark)
	}
	r.revisable.Advance(watermark)
	r.closedTo = max(r.closedTo, watermark)
	// A row that waits may have been let in under a longer revise_within.
	r.floor = max(r.floor, min(watermark-r.grouping.op.Revising().Within, r.pending.oldest))
	r.forgetBefore(min(r.floor, r.pending.oldest)) // on disk, floor does not wait for such rows
}

func (r *reviser) forgetBefore(floor value.Time) {
	if r.forget(floor); r.members != nil {
		r.members.forget(floor)
	}
}

// applyBefore closes windows and applies late rows in turn, as if the watermark had stopped at each of their times.
func (r *reviser) applyBefore(watermark value.Time) {
	rest := r.pending.rows
	slices.SortStableFunc(rest, func(a, b lateRow) int { return cmp.Compare(a.order.Time, b.order.Time) })
	for len(rest) > 0 && rest[0].order.Time < watermark {
		at := rest[0].order.Time
		n := leading(rest, func(row *lateRow) bool { return row.order.Time == at })
		r.revisable.Advance(at)
		r.closedTo = max(r.closedTo, at)
		r.apply(rest[:n], at)
		rest = rest[n:]
	}
	r.pending = noLateRows
	for _, row := range rest {
		r.pending.add(row)
	}
}

func (r *reviser) apply(rows []lateRow, at value.Time) {
	var edits []edit
	if r.members != nil {
		edits = r.members.change(rows)
	} else {
		for i := range rows {
			edits = append(edits, rows[i].edit)
		}
	}
	r.correct(edits, r.closedTo, at)
	r.grouping.change, r.lastChange = nil, at
	for i := range edits {
		r.grouping.accumulators.Release(edits[i].group.Id)
	}
}

// leading counts the items at the front that pass a test.
func leading[T any](items []T, test func(*T) bool) (n int) {
	for n < len(items) && test(&items[n]) {
		n++
	}
	return n
}

// retractAt and addAt make changes of the rows that are emitted from now on.
func (g *grouping) retractAt(at value.Time) { g.change, g.changeAt = record.RowOrder.RetractedAt, at }
func (g *grouping) addAt(at value.Time)     { g.change, g.changeAt = record.RowOrder.AddedAt, at }

func (r *reviser) Due() value.Time { return min(r.revisable.Due(), r.pending.due) }

func (r *reviser) Size() int {
	size := r.revisable.Size() + container.SliceBytes(r.pending.rows)
	if r.members != nil {
		size += r.members.size()
	}
	return size
}
