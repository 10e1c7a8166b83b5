package stream

import (
	"slices"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/operator"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// maxPendingBytes makes large rows leave before there are Config.EmitRows of them.
const maxPendingBytes = 4 << 20

// output gathers the results of one of the plan's outputs.
type output struct {
	engine        *Engine
	op            *plan.Output
	index         int
	operatorIndex int
	options       OutputOptions
	// waits says that its rows depend on later events, so that the end of input can force them out early.
	waits       bool
	reach       value.Time   // how far before a row's time its events can lie
	window      *plan.Window // that its rows come straight from, or nil
	pending     record.Results
	limit       int    // of the pending rows
	bytes       int    // that they point to
	counted     uint64 // those that take a position; replay does not repeat provisional rows one for one
	arena       value.Arena
	borrows     bool // the row being taken is a sorter's, which never changes and so needs no copy
	cut         Cut
	cutUntil    value.Time       // the latest time that the cut may cover
	provisional *provisionalRows // nil without provisional rows
	updates     plan.Updates
	final       *finalRows // nil unless rows can change and only the final ones are wanted
}

func newOutput(e *Engine, index int, op *plan.Output) *output {
	o := &output{engine: e, op: op, index: index, operatorIndex: slices.Index(e.config.Plan.Operators, plan.Operator(op))}
	o.options, o.reach = e.config.Outputs[index], e.config.Plan.Reach[op]
	o.window = plan.LastWindow(op)
	o.waits = follows(op, func(s plan.Operator) bool {
		switch s.(type) {
		case *plan.Output, *plan.Input, *plan.Filter, *plan.Project, *plan.Apply, *plan.Union, *plan.ReferenceJoin:
			return false
		default:
			return true
		}
	})
	if o.options.ProvisionalID != nil && e.Runs(op) {
		o.provisional = newProvisionalRows(o)
	}
	if o.updates = plan.UpdatesOf(op); o.updates.Possible() && !o.revised() {
		if o.options.Ordered = true; o.options.FinalOnly {
			o.final = newFinalRows(o)
		}
	}
	// A running result that was complete beyond the frontier would outrank the incomplete ones that must replace it.
	if o.updates.Running && slices.ContainsFunc(e.config.Plan.Inputs, func(in *plan.Input) bool {
		return len(in.Over) > 0 || !follows(op, func(s plan.Operator) bool { return s == in })
	}) {
		o.waits = false
	}
	return o
}

func (o *output) take(names []string, row []value.Value, order *record.RowOrder) {
	e := o.engine
	// A correction is new whenever its result was first written.
	if order.Time <= o.cutUntil && !o.cut.Rewritten && o.cut.covers(order) && (!order.IsChange() || !o.revised()) {
		return
	}
	version := record.ResultVersion{Finality: record.Complete, Deleted: order.IsRetraction()}
	if order.IsChange() || o.updates.Running {
		at, plain := order.Time, order.Plain()
		if order = &plain; o.updates.Running {
			if at < o.cut.From { // see Rewrite
				at, version.Revision = o.cut.From-value.Tick, uint64(at)
			}
			// With an arrival it is not taken for a window's row, which the end of input would mark as short.
			plain.Time, plain.Arrival, plain.Moved = at, at, 0
		} else if o.waits { // a late event's own row is never corrected, and ranks as it would have in time
			version.Revision = uint64(at)
		}
	}
	// A running result that last changed before From still holds after it.
	if order.Time < e.config.From && !o.updates.Running || order.Time > e.config.To {
		return
	}
	version.AsOf = order.OwnTime()
	// completeFrom allows for the output that reaches furthest back. Older checkpoints may put it past all time.
	switch trimmed := order.Time < e.completeFrom-(e.reach-o.reachAt(order.Time)) && e.completeFrom < value.MaxTime || order.Time < o.cut.IncompleteBefore; {
	case e.context.Provisional.Active:
		version = e.provisionalVersion(record.Provisional)
	case o.waits && order.Time >= e.frontier, trimmed && (o.waits || o.updates.Running):
		version.AsOf, version.Finality, version.Trimmed = min(version.AsOf, e.frontier), record.Incomplete, trimmed
	}
	if o.provisional != nil {
		o.provisional.supersede(row, order)
	}
	o.add(names, row, order, version)
}

// reachAt is the reach of the rows stamped t. Calendar windows vary in length.
func (o *output) reachAt(t value.Time) value.Time {
	if w := o.window; w != nil && w.Calendar != nil {
		return o.reach - w.Longest() + t - w.Start(t)
	}
	return o.reach
}

func (o *output) add(names []string, row []value.Value, order *record.RowOrder, version record.ResultVersion) {
	pending := &o.pending
	if len(names) != len(pending.Names) || len(names) > 0 && &names[0] != &pending.Names[0] {
		o.flush()
		pending.Names = names
	}
	pending.Rows.Width = len(row)
	for _, v := range row {
		if o.bytes += v.ContentSize(); !o.borrows {
			v = o.arena.Clone(v)
		}
		pending.Rows.Values = append(pending.Rows.Values, v)
	}
	pending.Rows.Orders = append(pending.Rows.Orders, *order)
	pending.Versions = append(pending.Versions, version)
	if version.Finality > record.Provisional || o.options.Ordered {
		o.counted++
	}
	if pending.Rows.Len() == 1 {
		o.limit = o.engine.config.EmitRows()
	}
	if pending.Rows.Len() >= o.limit || o.bytes >= maxPendingBytes {
		o.flush()
	}
}

func (o *output) flush() {
	rows := uint64(o.pending.Rows.Len())
	if rows == 0 {
		return
	}
	o.engine.stats.Operators[o.operatorIndex].Rows += rows
	o.engine.config.Emit(o.index, &o.pending)
	o.pending.First, o.counted, o.bytes = o.pending.First+o.counted, 0, 0
	o.pending.Rows.Reset()
	o.pending.Versions = o.pending.Versions[:0]
}

// Position counts the final rows that an output has been given, with those that wait to be emitted.
// After Advance it is the same on replay.
func (e *Engine) Position(output int) uint64 {
	return e.outputs[output].pending.First + e.outputs[output].counted
}

// outputBuffer is the last Input of a graph. If its output wants rows in order, it holds them until the watermark passes.
type outputBuffer struct {
	output *output
	sorter operator.Sorter
	// layouts holds the column names of each of the sorter's sides. The last is today's; others are those
	// of rows that were saved before the select list was edited.
	layouts [][]string
	changes changeSet // empty between calls
}

func newOutputBuffer(o *output, out *operator.Collector) *outputBuffer {
	return &outputBuffer{output: o, sorter: operator.NewSorter(out.Context, o.op), layouts: [][]string{o.op.Columns}, changes: changeSet{output: o}}
}

func (b *outputBuffer) Push(rows *record.Batch) {
	if b.output.options.Ordered {
		b.sorter.Add(len(b.layouts)-1, rows)
		return
	}
	for i := range rows.Orders {
		if rows.Orders[i].IsChange() && b.output.revised() {
			b.holdChange(rows, i)
		} else {
			b.output.take(b.output.op.Columns, rows.Row(i), &rows.Orders[i])
		}
	}
}

func (b *outputBuffer) Advance(watermark value.Time) {
	b.sorter.Release(watermark, func(side int, row []value.Value, order *record.RowOrder) {
		switch o := b.output; {
		case o.final != nil:
			o.final.add(row, order)
		case o.updates.Possible():
			b.changes.add(b.layouts[side], row, order)
		default:
			o.borrows = o.provisional == nil
			o.take(b.layouts[side], row, order)
			o.borrows = false
		}
	})
	b.changes.flush()
	if b.output.provisional != nil {
		b.output.provisional.retractBefore(watermark)
	}
}

func (b *outputBuffer) save(e *state.Encoder) {
	e.Len(len(b.layouts))
	for _, names := range b.layouts {
		saveNames(names, e)
	}
	b.sorter.Save(e)
}

func (b *outputBuffer) load(d *state.Decoder) {
	b.layouts = nil
	for range d.Len() {
		b.layouts = append(b.layouts, loadNames(d))
	}
	b.sorter.Load(d)
	if b.sorter.Items() == 0 {
		b.layouts = nil
	}
	if last := len(b.layouts) - 1; last >= 0 && slices.Equal(b.layouts[last], b.output.op.Columns) {
		b.layouts = b.layouts[:last]
	}
	b.layouts = append(b.layouts, b.output.op.Columns)
}

func saveNames(names []string, e *state.Encoder) {
	e.Len(len(names))
	for _, name := range names {
		e.Text(name)
	}
}

func loadNames(d *state.Decoder) (names []string) {
	for range d.Len() {
		names = append(names, d.Text())
	}
	return names
}

// Sorts reports whether rows wait here for the watermark.
func (b *outputBuffer) Sorts() bool { return b.output.options.Ordered }
