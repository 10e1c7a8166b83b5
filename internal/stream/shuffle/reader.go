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

// Reader unpacks shuffle batches at a receiver, and skips what it has had before.
type Reader struct {
	assembler
	plan     *plan.Plan
	senders  Senders
	edges    []*operator.Collector
	expected map[record.InputPartition]int64 // the next offset of each sender that has been heard from
	entries  state.Decoder
}

// Senders keeps the watermark of each sender for a Reader.
type Senders interface {
	// Watermark returns a sender's watermark, and starts one for a sender that has not been heard from.
	Watermark(partition record.InputPartition) value.Time
	// Advance raises it, once the rows before it have been passed on.
	Advance(Progress)
	// Revises reports whether an event behind its watermark keeps its own time.
	Revises() bool
}

// partialReader is a window that can take partial aggregates.
type partialReader interface {
	MergePartial(t value.Time, d *state.Decoder)
}

// revisingReader is a window in which a late row keeps its own time.
type revisingReader interface {
	MergeLatePartial(t, watermark value.Time, d *state.Decoder)
}

// NewReader makes the Reader of a receiver that has heard from no sender.
func NewReader(p *plan.Plan, link *Link, senders Senders) *Reader {
	return &Reader{
		assembler: assembler{link: link}, plan: p, senders: senders,
		edges: make([]*operator.Collector, len(link.numbered(p))), expected: map[record.InputPartition]int64{},
	}
}

// Attach says where the rows of one of the plan's shuffles go.
func (r *Reader) Attach(op plan.Operator, out *operator.Collector) {
	r.edges[slices.Index(r.link.numbered(r.plan), op.(*plan.Shuffle))] = out
}

// Advance passes on the lowest of the senders' watermarks.
func (r *Reader) Advance(watermark value.Time) {
	for _, out := range r.edges {
		out.Advance(watermark)
	}
}

// Receive takes the next messages of a receiver's partition of the internal topic. After an error the
// Reader must not be used.
func (r *Reader) Receive(messages []record.Message) error { return r.each(messages, r.open) }

// open applies the rules of the package comment to a whole shuffle batch.
func (r *Reader) open(header Fragment, body []byte) error {
	expected, heard := r.expected[header.partition]
	if !heard {
		expected = header.origin
	}
	if header.from > expected {
		return fmt.Errorf("what offsets %d to %d of partition %d of %s gave is missing",
			expected, header.from-1, header.partition.Partition, r.plan.Inputs[header.partition.Input].Alias)
	}
	// A batch that overlaps what we have can be used in part only if it holds rows, which carry their offsets.
	// One that ends where we are has nothing new but its watermark. All others are repeats.
	if header.to > expected && (header.from == expected || !header.partials) || header.to == expected {
		floor := r.senders.Watermark(header.partition)
		if header.to > expected {
			r.unpack(body, expected, floor)
		}
		expected, r.expected[header.partition] = header.to, header.to
		r.senders.Advance(Progress{header.partition, header.watermark, header.completeFrom})
	}
	r.forget(header.partition, expected)
	if r.entries.Err() != nil {
		return errDamaged
	}
	return nil
}

// unpack passes on the entries from offset expected onward. Floor is the sender's last watermark.
//
// An entry can lie below it in one case. The sender's partition was quiet, so it moved its watermark to 10:05 and told
// us. Then Redis lost that journal entry in a failover, and the sender's next owner stamped an event 10:03. We may have
// closed that window, so the event is moved to 10:05, as the first owner would have moved it. In a
// job that revises, it instead keeps its time and takes effect at 10:05, as any late event does.
func (r *Reader) unpack(body []byte, expected int64, floor value.Time) {
	d := &r.entries
	for d.Bytes = body; len(d.Bytes) > 0; {
		kind, index := d.Uint(), d.Uint()
		if index >= uint64(len(r.edges)) {
			d.Fail()
			return
		}
		out := r.edges[index]
		revising, revises := out.Targets[0].(revisingReader)
		if kind == partialEntry {
			if t := d.Time(); revises && t < floor {
				revising.MergeLatePartial(t, floor, d)
			} else {
				out.Targets[0].(partialReader).MergePartial(max(t, floor), d)
			}
			continue
		}
		if order, row := record.LoadRowOrder(&d.Decoder), d.Row(); order.Offset >= expected && d.Err() == nil {
			if order.Time < floor && !order.IsChange() && r.senders.Revises() {
				order = order.AddedAt(floor)
			}
			order.MoveTo(max(order.Time, floor))
			out.Put(row...)
			out.Finish(order)
		}
	}
}

// Save writes the expected offsets and the fragments of unfinished batches.
func (r *Reader) Save(e *value.Encoder) {
	e.Len(len(r.expected))
	for partition, offset := range r.expected {
		e.Uint(uint64(partition.Code()))
		e.Int(offset)
	}
	r.save(e)
}

// Load reads what Save wrote.
func (r *Reader) Load(d *value.Decoder) {
	for range d.Len() {
		partition := record.InputPartitionOf(uint32(d.Uint()))
		r.expected[partition] = d.Int()
	}
	r.load(d)
}
