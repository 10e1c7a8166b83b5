package shuffle

import (
	"slices"

	"github.com/zeebo/xxh3"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/operator"
	"tidemark/internal/stream/operator/window"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// maxPartialGroups bounds a sender's memory: past it, partial aggregates are sent early.
const maxPartialGroups = 250_000

// Writer gathers a sender's shuffle batches.
type Writer struct {
	plan          *plan.Plan
	link          *Link
	preaggregates bool
	edges         []*edge
	batches       []state.Encoder // one for each receiver
	hasRows       bool

	origin     int64      // the offset at which the partition was first read
	from       int64      // where the offsets begin that no receiver has had
	plainUntil int64      // below this offset, no partial aggregates are sent
	told       []told     // for each receiver
	watermark  value.Time // the lowest of theirs
	bySlice    bool       // see matters
}

// told is what a receiver has last heard from this Writer.
type told struct {
	offset    int64 // where its next shuffle batch starts
	watermark value.Time
	anything  bool
}

// Audience says which receivers get a shuffle batch. Each includes those before it.
type Audience uint8

// The audiences.
const (
	WithRows  Audience = iota // those for which there are rows or partial aggregates
	Waiting                   // those that may close a window or release a row at the new watermark
	Everybody                 // those that have not heard the present offset and watermark; a checkpoint needs that
)

// edge routes one edge's rows to receivers by key.
type edge struct {
	*operator.Collector
	writer *Writer
	op     *plan.Shuffle
	index  int
	key    operator.Key

	partials   *window.Partials // nil unless the reader is a window that can take partial aggregates
	keyColumns []int            // where the window's keys hold the shuffle's
}

// NewWriter makes a sender's Writer. With preaggregates, it folds the rows for a tumbling or hopping window into
// partial aggregates. Those wait here until their slice ends, so provisional rows could not show them.
func NewWriter(p *plan.Plan, link *Link, preaggregates bool) *Writer {
	w := &Writer{
		plan: p, link: link, preaggregates: preaggregates, batches: make([]state.Encoder, p.Receivers),
		told: slices.Repeat([]told{{watermark: value.Beginning}}, p.Receivers), watermark: value.Beginning,
	}
	w.bySlice = !slices.ContainsFunc(p.Operators, func(op plan.Operator) bool {
		if _, isShuffle := op.(*plan.Shuffle); isShuffle || op.Base().State == nil {
			return false
		}
		shuffle, first := op.Base().Sources[0].(*plan.Shuffle)
		return !first || plan.Operator(w.hoppingReader(shuffle)) != op || plan.UpdatesOf(op).Possible()
	})
	return w
}

// Attach returns the Input that takes the rows of one of the plan's shuffles.
func (w *Writer) Attach(op *plan.Shuffle, out *operator.Collector) operator.Input {
	s := &edge{Collector: out, writer: w, op: op, index: slices.Index(w.link.numbered(w.plan), op)}
	s.key.Strict = w.link.RoutesBySpelling
	w.edges = append(w.edges, s)
	reader := w.hoppingReader(op)
	if reader == nil || !w.preaggregates {
		return s
	}
	for _, key := range op.Keys {
		s.keyColumns = append(s.keyColumns, slices.IndexFunc(reader.Keys, func(k plan.Expr) bool { return k.Text == key.Text }))
	}
	if !slices.Contains(s.keyColumns, -1) {
		s.partials = window.NewPartials(reader, out, s.key.Strict)
	}
	return s
}

// hoppingReader is the tumbling or hopping window that reads a shuffle, or nil.
func (w *Writer) hoppingReader(op *plan.Shuffle) *plan.Window {
	for _, each := range w.plan.Operators {
		if reader, ok := each.(*plan.Window); ok && reader.Sources[0] == op && reader.Kind == plan.Hopping {
			return reader
		}
	}
	return nil
}

// Resume says where the partition first started, where it is now, and up to which offset an earlier owner may have sent.
func (w *Writer) Resume(origin, offset, sentUntil int64) {
	w.origin, w.from, w.plainUntil = origin, offset, sentUntil
	for i := range w.told {
		w.told[i].offset = offset
	}
}

func (s *edge) Push(rows *record.Batch) {
	if s.partials != nil && s.writer.from >= s.writer.plainUntil {
		rows = s.partials.PushInTime(rows)
	}
	for i := range rows.Orders {
		row, order := rows.Row(i), &rows.Orders[i]
		if err := s.key.Read(s.op.Keys, s.Reading(row, order)); err != nil {
			s.Fail(row, order, err)
			continue
		}
		batch := s.beginEntry(rowEntry)
		order.Save(&batch.Encoder)
		batch.Row(row)
		s.writer.hasRows = true
	}
}

// beginEntry starts an entry in the shuffle batch for the receiver of the key last read.
func (s *edge) beginEntry(kind int) *state.Encoder {
	s.Stats.Rows++
	batch := &s.writer.batches[xxh3.Hash(s.key.Bytes)%uint64(len(s.writer.batches))]
	batch.Uint(uint64(kind))
	batch.Uint(uint64(s.index))
	return batch
}

func (s *edge) Advance(value.Time) {}

func (s *edge) KeptBytes(row []value.Value, order *record.RowOrder) int {
	if s.partials != nil {
		return s.partials.KeptBytes(row, order)
	}
	return operator.RowSize(row)
}

// packPartials moves every partial aggregate into the shuffle batches, and reports whether there was any.
func (s *edge) packPartials() bool {
	if s.partials == nil || s.partials.Empty() {
		return false
	}
	s.partials.Drain(func(keys []value.Value) *state.Encoder {
		s.key.Bytes = s.key.Bytes[:0]
		for _, column := range s.keyColumns {
			s.key.Key(keys[column])
		}
		return s.beginEntry(partialEntry)
	})
	return true
}

// Due reports whether some of an audience, WithRows or Waiting, need a shuffle batch now, given the sender's watermark.
func (w *Writer) Due(watermark value.Time, audience Audience) bool {
	due, holding, sliceEnded := w.hasRows, false, false
	for _, s := range w.edges {
		if s.partials != nil && !s.partials.Empty() {
			holding, due = true, due || s.partials.Items() > maxPartialGroups
			// Once our watermark leaves a slice, the receivers need to hear of it even if we have nothing in that
			// slice: they may be holding another sender's rows for it.
			sliceEnded = sliceEnded || s.partials.SliceEnd(w.watermark) < watermark
		}
	}
	return due || audience >= Waiting && (sliceEnded || !holding && w.matters(w.watermark, watermark))
}

// matters reports whether a receiver can do anything with a watermark that it could not with an earlier one. If its
// only state is tumbling and hopping windows, it can only once a slice has ended.
func (w *Writer) matters(earlier, watermark value.Time) bool {
	return watermark > earlier && (!w.bySlice || slices.ContainsFunc(w.edges, func(s *edge) bool {
		return s.partials == nil || s.partials.SliceEnd(earlier) < watermark
	}))
}

// WaitingBytes is the size of the rows that are waiting to be sent.
func (w *Writer) WaitingBytes() (size int) {
	for i := range w.batches {
		size += len(w.batches[i].Bytes)
	}
	return size
}

// AddSizes adds the bytes of the partial aggregates to each shuffle's entry, by position in the plan.
func (w *Writer) AddSizes(operators []int) {
	for _, s := range w.edges {
		if s.partials != nil {
			operators[slices.Index(w.plan.Operators, plan.Operator(s.op))] += s.partials.Size()
		}
	}
}

// Send sends everything that the sender's partition gave before offset, and reports whether that included partial aggregates.
func (w *Writer) Send(offset int64, progress Progress, audience Audience) (partials bool) {
	if w.from < w.plainUntil { // an earlier owner may have left each receiver at another offset
		audience = Everybody
	}
	header := Fragment{
		generation: w.link.Generation, owner: w.link.Owner, partition: progress.Partition,
		origin: w.origin, to: offset, watermark: progress.Watermark, completeFrom: progress.CompleteFrom,
	}
	for _, s := range w.edges {
		header.partials = s.packPartials() || header.partials
	}
	w.watermark = progress.Watermark
	for receiver := range w.batches {
		body, last, now := w.batches[receiver].Bytes, w.told[receiver], told{offset, progress.Watermark, true}
		if len(body) == 0 && (audience < Waiting || !w.matters(last.watermark, now.watermark)) && (audience < Everybody || last == now) {
			w.watermark = min(w.watermark, last.watermark)
			continue
		}
		header.from, w.told[receiver] = last.offset, now
		w.link.sendPieces(receiver, header, body)
		w.batches[receiver].Bytes = w.batches[receiver].Bytes[:0]
	}
	w.from, w.hasRows = offset, false
	return header.partials
}
