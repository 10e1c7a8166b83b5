package stream

import (
	"slices"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// maxPendingBytes makes large rows leave before there are Config.EmitRows of them.
const maxPendingBytes = 4 << 20

// output gathers the results of one of the plan's outputs.
type output struct {
	engine    *Engine
	op        *plan.Output
	index     int
	stepIndex int
	options   OutputOptions
	// waits says that its rows depend on later events, so that the end of input can force them out early.
	waits   bool
	reach   value.Time // how far before a row's time its events can lie
	pending record.Results
	limit   int    // of the pending rows
	bytes   int    // that they point to
	counted uint64 // those that take a position; replay does not repeat provisional rows one for one
	arena   value.Arena
	drafts  *drafts // nil without provisional rows
}

func newOutput(e *Engine, index int, op *plan.Output) *output {
	o := &output{engine: e, op: op, index: index, stepIndex: slices.Index(e.config.Plan.Operators, plan.Operator(op))}
	o.options, o.reach = e.config.Outputs[index], e.config.Plan.Reach[op]
	o.waits = follows(op, func(s plan.Operator) bool {
		switch s.(type) {
		case *plan.Output, *plan.Input, *plan.Filter, *plan.Project, *plan.Apply, *plan.Union, *plan.ReferenceJoin:
			return false
		default:
			return true
		}
	})
	if o.options.ProvisionalID != nil && e.runs(op) {
		o.drafts = newDrafts(o)
	}
	return o
}

func (o *output) take(names []string, row []value.Value, order *record.RowOrder) {
	e := o.engine
	if order.Time < e.config.From || order.Time > e.config.To {
		return
	}
	version := record.ResultVersion{AsOf: order.OwnTime(), Finality: record.Complete}
	// completeFrom allows for the output that reaches furthest back. Older checkpoints may put it past all time.
	switch trimmed := order.Time < e.completeFrom-(e.reach-o.reach) && e.completeFrom < value.MaxTime; {
	case e.draft.active:
		version = e.draft.version(e, record.Provisional)
	case o.waits && (order.Time >= e.frontier || trimmed):
		version = record.ResultVersion{AsOf: min(version.AsOf, e.frontier), Finality: record.Incomplete, Trimmed: trimmed}
	}
	if o.drafts != nil {
		o.drafts.supersede(row, order)
	}
	o.add(names, row, order, version)
}

func (o *output) add(names []string, row []value.Value, order *record.RowOrder, version record.ResultVersion) {
	pending := &o.pending
	if len(names) != len(pending.Names) || len(names) > 0 && &names[0] != &pending.Names[0] {
		o.flush()
		pending.Names = names
	}
	pending.Rows.Width = len(row)
	for _, v := range row {
		pending.Rows.Values = append(pending.Rows.Values, o.arena.Clone(v))
		o.bytes += v.ContentSize()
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
	o.engine.stats.Operators[o.stepIndex].Rows += rows
	o.engine.config.Emit(o.index, &o.pending)
	o.pending.First, o.counted, o.bytes = o.pending.First+o.counted, 0, 0
	o.pending.Rows.Reset()
	o.pending.Versions = o.pending.Versions[:0]
}

// Position counts the final rows that an output has been given, with those that wait to be emitted.
// Between steps it is the same on replay.
func (e *Engine) Position(output int) uint64 {
	return e.outputs[output].pending.First + e.outputs[output].counted
}

// gate leads a graph's rows to an output, through a sorter if the output wants order.
type gate struct {
	output *output
	sorter sorter
	// layouts holds the column names of each of the sorter's sides. The last is today's; others are those
	// of rows that were saved before the select list was edited.
	layouts [][]string
}

func newGate(o *output, out *outlet) *gate {
	return &gate{output: o, sorter: newSorter(out.engine, o.op), layouts: [][]string{o.op.Columns}}
}

func (g *gate) push(rows *record.Batch) {
	if g.output.options.Ordered {
		g.sorter.add(len(g.layouts)-1, rows)
		return
	}
	for i := range rows.Orders {
		g.output.take(g.output.op.Columns, rows.Row(i), &rows.Orders[i])
	}
}

func (g *gate) advance(watermark value.Time) {
	g.sorter.release(watermark, func(side int, row []value.Value, order *record.RowOrder) {
		g.output.take(g.layouts[side], row, order)
	})
	if g.output.drafts != nil {
		g.output.drafts.retractBefore(watermark)
	}
}

func (g *gate) save(e *state.Encoder) {
	e.Len(len(g.layouts))
	for _, names := range g.layouts {
		saveNames(names, e)
	}
	g.sorter.save(e)
}

func (g *gate) load(d *state.Decoder) {
	g.layouts = nil
	for range d.Len() {
		g.layouts = append(g.layouts, loadNames(d))
	}
	g.sorter.load(d)
	if len(g.sorter.piles.entries) == 0 {
		g.layouts = nil
	}
	if last := len(g.layouts) - 1; last >= 0 && slices.Equal(g.layouts[last], g.output.op.Columns) {
		g.layouts = g.layouts[:last]
	}
	g.layouts = append(g.layouts, g.output.op.Columns)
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
