package shuffle

import (
	"math"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/operator"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// A plan that ends in a global step crosses the internal topic a second time, from each receiver to the gatherer.
// A receiver's rows have no offsets, but their RowOrder depends only on the input, so that is the sequence number.
// The receiver sorts its rows, and sends them as ranges of that order. The gatherer stores where the last range ended:
//
//	   receiver                                        gatherer
//	1  sends [10:00, 10:01), checkpoints               takes it, expects 10:01
//	2  sends [10:01, the row of key m at 10:02)        takes it, expects that row; its watermark is 10:02
//	3  crashes; is restored at 10:01
//	4  sends [10:01, 10:03)                            takes the rows from that of key m on, expects 10:03
//	5  sends [10:03, 10:04); the topic loses it
//	6  sends [10:04, 10:05)                            a gap: stops with an error
//
// A range may end inside a window, as in 2, so that neither side holds all of a large window's rows in memory.

// rangeBytes ends a range of large rows before their number does.
const rangeBytes = 512 << 10

// startOf is an order before those of all the rows of a time.
func startOf(t value.Time) record.RowOrder { return record.RowOrder{Time: t, Arrival: math.MinInt64} }

// GatherWriter sends a receiver's rows to the gatherer.
type GatherWriter struct {
	link      *Link
	header    Fragment
	gatherer  int // its partition
	rangeRows func() int
	edges     map[plan.ID]*gatherEdge
	inOrder   []*gatherEdge
}

// gatherEdge takes the sorted rows of one plan.Gather. It stores nothing, since a checkpoint follows a Send.
type gatherEdge struct {
	writer   *GatherWriter
	id       plan.ID
	from     record.RowOrder // where the next range starts
	rows     state.Encoder
	room     int // for more rows
	held     operator.Changes
	heldFrom record.RowOrder
}

// NewGatherWriter makes the GatherWriter of a receiver. RangeRows says how many rows end a range before the watermark does.
func NewGatherWriter(p *plan.Plan, link *Link, receiver int32, rangeRows func() int) *GatherWriter {
	w := &GatherWriter{link: link, gatherer: p.Receivers, rangeRows: rangeRows, edges: map[plan.ID]*gatherEdge{}}
	w.header = Fragment{generation: link.Generation, owner: link.Owner, partition: record.InputPartition{Partition: receiver}}
	for _, op := range gathersOf(p) {
		edge := &gatherEdge{writer: w, id: op.State.ID, from: startOf(value.Beginning)}
		w.edges[edge.id], w.inOrder = edge, append(w.inOrder, edge)
	}
	return w
}

func gathersOf(p *plan.Plan) (gathers []*plan.Gather) {
	for _, op := range p.Operators {
		if gather, ok := op.(*plan.Gather); ok {
			gathers = append(gathers, gather)
		}
	}
	return gathers
}

// Build is the operator.Builder of a receiver's end of a Gather.
func (w *GatherWriter) Build(op *plan.Gather, out *operator.Collector) ([]operator.Input, operator.Stateful) {
	out.Context.CorrectsAtOnce = false // a correction needs a time to be sorted by
	return operator.InOrder(op, out, w.edges[op.State.ID])
}

// Resume says that everything before a watermark was sent before the checkpoint that has been loaded.
func (w *GatherWriter) Resume(watermark value.Time) {
	for _, edge := range w.inOrder {
		edge.from = startOf(watermark)
	}
}

// MarkIncomplete is for Progress.CompleteFrom. It must come before the rows that it concerns.
func (w *GatherWriter) MarkIncomplete(before value.Time) { w.header.completeFrom = before }

// Due reports whether the gatherer has yet to hear of the watermark that the receiver has passed on.
func (w *GatherWriter) Due(watermark value.Time) bool {
	for _, edge := range w.inOrder {
		if end := startOf(watermark); edge.from.Compare(&end) < 0 {
			return true
		}
	}
	return false
}

// Send sends the rest of the rows before that watermark.
func (w *GatherWriter) Send(watermark value.Time) {
	for _, edge := range w.inOrder {
		if end := startOf(watermark); edge.from.Compare(&end) < 0 {
			edge.send(end)
		}
	}
}

func (g *gatherEdge) send(to record.RowOrder) {
	var body value.Encoder
	body.Word(uint64(g.id))
	g.from.Save(&body)
	to.Save(&body)
	w := g.writer
	// In the header these two only tell one range's pieces from another's, and say when those are of no more use.
	w.header.from, w.header.to = w.header.from+1, int64(to.Time+value.Tick)
	w.link.sendPieces(w.gatherer, w.header, append(body.Bytes, g.rows.Bytes...))
	g.from, g.rows.Bytes = to, g.rows.Bytes[:0]
}

// Take holds the rows of one group or message together. A window may correct a result several times at once, and takes
// the last change to a row for the true one, but the sorter has lost their order. So only their sum is sent.
func (g *gatherEdge) Take(side int, row []value.Value, order *record.RowOrder) {
	start := record.RowOrder{Time: order.Time, Arrival: order.Arrival, Partition: order.Partition, Offset: order.Offset}
	if start.Compare(&g.from) < 0 {
		panic("shuffle: a row is behind the watermark, and the gatherer would skip it")
	}
	if start != g.heldFrom {
		g.held.Drain(g.write)
		if size := len(g.rows.Bytes); size > 0 && (g.room <= 0 || size >= rangeBytes) {
			g.send(start)
		}
	}
	g.heldFrom = start
	g.held.Add(side, row, order)
}

func (g *gatherEdge) Expire(now value.Time) {
	if g.heldFrom.Time < now {
		g.held.Drain(g.write)
	}
}

func (g *gatherEdge) write(_ int, row []value.Value, order *record.RowOrder) {
	if len(g.rows.Bytes) == 0 {
		g.room = g.writer.rangeRows()
	}
	g.room--
	order.Save(&g.rows.Encoder)
	g.rows.Row(row)
}

func (g *gatherEdge) Size() int       { return cap(g.rows.Bytes) }
func (*gatherEdge) Items() int        { return 0 }
func (*gatherEdge) Due() value.Time   { return value.Never }
func (*gatherEdge) Save(state.Writer) {}
func (*gatherEdge) Load(state.Reader) {}
