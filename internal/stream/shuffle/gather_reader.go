package shuffle

import (
	"fmt"
	"slices"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/operator"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// GatherReader unpacks the receivers' ranges at the gatherer, and skips what it has had before.
type GatherReader struct {
	assembler
	edges   []gathered
	senders Senders
	rows    state.Decoder
}

// gathered is the gatherer's end of one plan.Gather.
type gathered struct {
	op       *plan.Gather
	out      *operator.Collector
	expected []record.RowOrder // for each receiver
}

// NewGatherReader makes the GatherReader of a gatherer that has heard nothing. To senders, all the receivers together
// are partition 0.
func NewGatherReader(p *plan.Plan, link *Link, senders Senders) *GatherReader {
	r := &GatherReader{assembler: assembler{link: link}, senders: senders}
	for _, op := range gathersOf(p) {
		r.edges = append(r.edges, gathered{op: op, expected: slices.Repeat([]record.RowOrder{startOf(value.Beginning)}, p.Receivers)})
	}
	return r
}

func (r *GatherReader) edge(id plan.ID) *gathered {
	if i := slices.IndexFunc(r.edges, func(g gathered) bool { return g.op.State.ID == id }); i >= 0 {
		return &r.edges[i]
	}
	return nil
}

// Attach says where the rows of one of the plan's gathers go.
func (r *GatherReader) Attach(op plan.Operator, out *operator.Collector) {
	r.edge(op.Base().State.ID).out = out
}

// Advance passes on the lowest of the receivers' watermarks.
func (r *GatherReader) Advance(watermark value.Time) {
	for _, edge := range r.edges {
		edge.out.Advance(watermark)
	}
}

// Receive takes the next messages of the gatherer's partition of the internal topic.
func (r *GatherReader) Receive(messages []record.Message) error { return r.each(messages, r.open) }

func (r *GatherReader) open(header Fragment, body []byte) error {
	d, receiver := &r.rows, header.partition.Partition
	d.Bytes = body
	edge, from, to := r.edge(plan.ID(d.Word())), record.LoadRowOrder(&d.Decoder), record.LoadRowOrder(&d.Decoder)
	if d.Err() != nil || edge == nil || int(receiver) >= len(edge.expected) {
		return errDamaged
	}
	expected := &edge.expected[receiver]
	if from.Compare(expected) > 0 {
		return fmt.Errorf("what task r%d gave from %s to %s is missing", receiver, max(expected.Time, 0), from.Time)
	}
	for len(d.Bytes) > 0 && d.Err() == nil {
		if order, row := record.LoadRowOrder(&d.Decoder), d.Row(); order.Compare(expected) >= 0 && d.Err() == nil {
			edge.out.Put(row...)
			edge.out.Finish(order)
		}
	}
	if d.Err() != nil {
		return errDamaged
	}
	if to.Compare(expected) > 0 {
		*expected = to
	}
	progress := Progress{Watermark: r.watermark(), CompleteFrom: header.completeFrom}
	r.forget(header.partition, int64(progress.Watermark))
	r.senders.Watermark(progress.Partition)
	r.senders.Advance(progress)
	return nil
}

func (r *GatherReader) watermark() value.Time {
	lowest := value.Never
	for _, edge := range r.edges {
		for i := range edge.expected {
			lowest = min(lowest, edge.expected[i].Time)
		}
	}
	return lowest
}

// Save writes where each receiver's next range must start, and the fragments of unfinished ones.
func (r *GatherReader) Save(e *value.Encoder) {
	for _, edge := range r.edges {
		e.Word(uint64(edge.op.State.ID))
		for i := range edge.expected {
			edge.expected[i].Save(e)
		}
	}
	r.save(e)
}

// Load reads what Save wrote.
func (r *GatherReader) Load(d *value.Decoder) {
	for range r.edges {
		edge := r.edge(plan.ID(d.Word()))
		if edge == nil {
			d.Fail()
			return
		}
		for i := range edge.expected {
			edge.expected[i] = record.LoadRowOrder(d)
		}
	}
	r.load(d)
}
