package operator

import (
	"reflect"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/container"
	"tidemark/internal/value"
)

// BatchRows keeps a batch, and the batches made from it, in the processor's cache.
const BatchRows = 512

// Collector takes the rows that an operator emits, and passes them in batches to the operators that read it.
// Build a row with Put and end it with Finish, or pass on a whole batch with Push.
type Collector struct {
	Context *Context
	Stats   *Stats
	Targets []Input
	Rows    record.Batch
	Row     plan.Row // what the operator's expressions read

	passed value.Time // the highest watermark that an ordered operator has passed on
}

// NewCollector makes the collector of an operator whose rows have width columns.
func NewCollector(context *Context, stats *Stats, width int) *Collector {
	return &Collector{Context: context, Stats: stats, Rows: record.Batch{Width: width}}
}

// Connect makes target a reader of the rows.
func (c *Collector) Connect(target Input) { c.Targets = append(c.Targets, target) }

func (c *Collector) collector() *Collector { return c }

// Reading points the operator's expressions at a row.
func (c *Collector) Reading(values []value.Value, order *record.RowOrder) *plan.Row {
	c.Row.Values, c.Row.Time = values, order.Timestamp()
	return &c.Row
}

// Put adds values to the row being built.
func (c *Collector) Put(values ...value.Value) {
	if len(values) == 1 { // known when this is inlined, and it spares a call
		c.Rows.Values = append(c.Rows.Values, values[0])
	} else {
		c.Rows.Values = append(c.Rows.Values, values...)
	}
}

// Finish ends the row being built. Columns that were not put are NULL.
func (c *Collector) Finish(order record.RowOrder) {
	c.Rows.Orders = append(c.Rows.Orders, order)
	for len(c.Rows.Values) < c.Rows.Len()*c.Rows.Width {
		c.Put(value.Null)
	}
	if c.Rows.Len() >= BatchRows {
		c.Flush()
	}
}

// Abandon drops the row being built.
func (c *Collector) Abandon() { c.Rows.Values = c.Rows.Values[:c.Rows.Len()*c.Rows.Width] }

// Fail makes a dead letter of a row on which one of the operator's expressions failed.
func (c *Collector) Fail(row []value.Value, order *record.RowOrder, err error) {
	if c.Context.Provisional.Active || c.Context.DryRun.Active {
		return // the final row will report it, once
	}
	if order.IsRetraction() {
		return // the row that it withdraws failed here too
	}
	c.Stats.Errors++
	c.Context.DeadLetter(c.Stats.Name, row, *order, err)
}

// Flush passes on the finished rows.
func (c *Collector) Flush() {
	c.Push(&c.Rows)
	c.Rows.Reset()
}

// Push passes a batch on at once.
func (c *Collector) Push(rows *record.Batch) {
	if rows.Len() == 0 {
		return
	}
	if c.Context.DryRun.Active {
		c.Context.DryRun.push(c.Targets, rows)
		return
	}
	c.Stats.Rows += uint64(rows.Len())
	for _, target := range c.Targets {
		if !c.Context.Provisional.Active || c.Context.Provisional.Inputs[target] {
			target.Push(rows)
		}
	}
	c.Context.worked(rows.Len())
}

// Advance passes on the finished rows, and then the watermark.
func (c *Collector) Advance(watermark value.Time) {
	c.Flush()
	for _, target := range c.Targets {
		target.Advance(watermark)
	}
}

// Evaluate computes an expression, and spares a plain column the call.
func Evaluate(expr *plan.Expr, row *plan.Row) (value.Value, error) {
	if expr.Column >= 0 {
		return row.Values[expr.Column], nil
	}
	return expr.Eval(row)
}

// RowSize estimates the bytes that keeping a row would take.
func RowSize(row []value.Value) int { return OrderBytes + ValuesSize(row) }

// ValuesSize is the bytes of a row's values, and of what they point to.
func ValuesSize(row []value.Value) int {
	size := len(row) * ValueBytes
	for i := range row {
		size += row[i].ContentSize()
	}
	return size
}

func batchBytes(rows *record.Batch) int {
	return container.SliceBytes(rows.Values) + container.SliceBytes(rows.Orders)
}

// Stats describes one operator.
type Stats struct {
	Name       string
	Rows       uint64 // emitted
	Errors     uint64 // rows that became dead letters because an expression failed
	StateBytes int    // an estimate
}

// WiringBytes is the size of a collector and of the operators after it, less their state.
func (c *Collector) WiringBytes() int {
	size := container.ObjectBytes(c) + container.SliceBytes(c.Targets) + batchBytes(&c.Rows)
	structBytes := func(pointer any) int { return container.Allocated(int(reflect.TypeOf(pointer).Elem().Size())) }
	for _, target := range c.Targets {
		switch target := target.(type) {
		case orderedInput:
			if target.side == 0 {
				size += structBytes(target.ordered) + structBytes(target.inner) + target.out.WiringBytes()
			}
		case collecting:
			size += structBytes(target) + target.collector().WiringBytes()
		default:
			size += structBytes(target)
		}
	}
	return size
}
