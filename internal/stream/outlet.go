package stream

import (
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// batchRows keeps a batch, and the batches made from it, in the processor's cache.
const batchRows = 512

// port is the receiving end of an edge of the graph.
type port interface {
	// push takes rows, which it must neither change nor keep.
	push(rows *record.Batch)
	// advance promises that no later row has a time below watermark.
	advance(watermark value.Time)
}

// holder is a step that keeps state.
type holder interface {
	// due is the time that the watermark must pass before the step has anything to do, or value.Never.
	due() value.Time
	// size walks the state to estimate its bytes, and items counts its keys, groups and rows at once.
	size() int
	items() int
	save(state.Writer)
	// load adds to what the step holds.
	load(state.Reader)
}

// outlet is the giving end of a step. It gathers rows into batches for the steps that read it.
type outlet struct {
	engine  *Engine
	stats   *OperatorStats
	targets []port
	rows    record.Batch
	row     plan.Row // what the step's expressions read
}

// reading points the step's expressions at a row.
func (o *outlet) reading(values []value.Value, order *record.RowOrder) *plan.Row {
	o.row.Values, o.row.Time = values, order.Time
	return &o.row
}

// put adds values to the row being built.
func (o *outlet) put(values ...value.Value) { o.rows.Values = append(o.rows.Values, values...) }

// finish ends the row being built. Columns that were not put are NULL.
func (o *outlet) finish(order record.RowOrder) {
	o.rows.Orders = append(o.rows.Orders, order)
	for len(o.rows.Values) < o.rows.Len()*o.rows.Width {
		o.put(value.Null)
	}
	if o.rows.Len() >= batchRows {
		o.flush()
	}
}

// abandon drops the row being built.
func (o *outlet) abandon() { o.rows.Values = o.rows.Values[:o.rows.Len()*o.rows.Width] }

func (o *outlet) flush() {
	o.push(&o.rows)
	o.rows.Reset()
}

func (o *outlet) push(rows *record.Batch) {
	if rows.Len() == 0 {
		return
	}
	if o.engine.dryRun.active {
		o.engine.dryRun.push(o.targets, rows)
		return
	}
	o.stats.Rows += uint64(rows.Len())
	for _, target := range o.targets {
		if !o.engine.draft.active || o.engine.draft.ports[target] {
			target.push(rows)
		}
	}
	o.engine.worked(rows.Len())
}

func (o *outlet) advance(watermark value.Time) {
	o.flush()
	for _, target := range o.targets {
		target.advance(watermark)
	}
}

func evaluate(expr *plan.Expr, row *plan.Row) (value.Value, error) {
	if expr.Column >= 0 {
		return row.Values[expr.Column], nil
	}
	return expr.Eval(row)
}
