package stream

import (
	"slices"

	"github.com/zeebo/xxh3"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// maxPartialGroups bounds a sender's memory: past it, partial aggregates are shipped early.
const maxPartialGroups = 250_000

// outbox gathers a sender's shuffle batches.
type outbox struct {
	engine         *Engine
	shuffles       []*shuffle
	shuffleBatches []state.Encoder // one for each receiver
	hasRows        bool

	origin, from int64
	plainUntil   int64
	watermark    value.Time // the last one shipped
}

// shuffle routes one edge's rows to receivers by key.
type shuffle struct {
	*outlet
	box   *outbox
	op    *plan.Shuffle
	index int
	key   rowKey

	partials   *slicer // nil unless the reader is a window that can take partial aggregates
	keyColumns []int   // where the window's keys hold the shuffle's
}

func newOutbox(e *Engine) *outbox {
	return &outbox{engine: e, shuffleBatches: make([]state.Encoder, e.config.Plan.Receivers), watermark: value.Beginning}
}

func (box *outbox) attach(op *plan.Shuffle, out *outlet) port {
	s := &shuffle{outlet: out, box: box, op: op, index: box.engine.shuffleNumber(op)}
	s.key.strict = box.engine.config.Link.RoutesBySpelling
	box.shuffles = append(box.shuffles, s)
	window := box.engine.partialReader(op)
	if window == nil {
		return s
	}
	for _, key := range op.Keys {
		s.keyColumns = append(s.keyColumns, slices.IndexFunc(window.Keys, func(k plan.Expr) bool { return k.Text == key.Text }))
	}
	if !slices.Contains(s.keyColumns, -1) {
		partials := newSlicer(window, out)
		s.partials, partials.key.strict = &partials, s.key.strict
	}
	return s
}

// partialReader is the window that reads a shuffle, if it folds slices and need not show them while open.
func (e *Engine) partialReader(op *plan.Shuffle) *plan.Window {
	if slices.ContainsFunc(e.config.Outputs, func(o OutputOptions) bool { return o.ProvisionalID != nil }) {
		return nil
	}
	for _, reader := range e.config.Plan.Operators {
		if window, ok := reader.(*plan.Window); ok && window.Sources[0] == op && window.Kind == plan.Hopping {
			return window
		}
	}
	return nil
}

// Resume tells a sender where its partition first started, where it is now, and up to which offset an
// earlier owner may have shipped.
func (e *Engine) Resume(origin, offset, shippedUntil int64) {
	e.outbox.origin, e.outbox.from, e.outbox.plainUntil = origin, offset, shippedUntil
}

func (s *shuffle) push(rows *record.Batch) {
	if s.partials != nil && s.box.from >= s.box.plainUntil {
		s.partials.push(rows)
		return
	}
	for i := range rows.Orders {
		row, order := rows.Row(i), &rows.Orders[i]
		if err := s.key.read(s.op.Keys, s.reading(row, order)); err != nil {
			s.fail(row, order, err)
			continue
		}
		shuffleBatch := s.beginEntry(rowEntry)
		order.Save(&shuffleBatch.Encoder)
		shuffleBatch.Row(row)
		s.box.hasRows = true
	}
}

// beginEntry starts an entry in the shuffle batch for the receiver of the key last read.
func (s *shuffle) beginEntry(kind int) *state.Encoder {
	s.stats.Rows++
	shuffleBatch := &s.box.shuffleBatches[xxh3.Hash(s.key.Bytes)%uint64(len(s.box.shuffleBatches))]
	shuffleBatch.Uint(uint64(kind))
	shuffleBatch.Uint(uint64(s.index))
	return shuffleBatch
}

func (s *shuffle) advance(value.Time) {}

// packPartials moves every open slice into the shuffle batches, and reports whether there was any.
func (s *shuffle) packPartials() bool {
	if s.partials == nil || len(s.partials.slices) == 0 {
		return false
	}
	window := s.partials
	keys := make([]value.Value, len(window.op.Keys))
	for len(window.slices) > 0 {
		window.closeFirst(func(from *slice, key string, entry *tableEntry) {
			window.keys.Bytes, s.key.Bytes = value.UnsafeBytes(key), s.key.Bytes[:0]
			for i := range keys {
				keys[i] = window.keys.Value()
			}
			for _, column := range s.keyColumns {
				s.key.Key(keys[column])
			}
			shuffleBatch := s.beginEntry(partialEntry)
			shuffleBatch.Time(from.last)
			window.saveEntry(key, entry.group, shuffleBatch)
			window.pool.release(entry.cell)
		})
	}
	return true
}

// PostDue reports whether a sender has something that its receivers are waiting for.
func (e *Engine) PostDue() bool {
	box, watermark := e.outbox, e.Watermark()
	due, holding := box.hasRows, false
	for _, s := range box.shuffles {
		if window := s.partials; window != nil && len(window.slices) > 0 {
			holding = true
			// Another sender's rows may be waiting in any slice that our watermark has left.
			_, end := window.bounds(box.watermark)
			due = due || end < watermark || int(window.pool.cells)-len(window.pool.free) > maxPartialGroups
		}
	}
	return due || !holding && watermark > box.watermark
}

// PostBytes is the size of the rows that are waiting to be shipped.
func (e *Engine) PostBytes() (size int) {
	if e.outbox == nil {
		return 0
	}
	for i := range e.outbox.shuffleBatches {
		size += len(e.outbox.shuffleBatches[i].Bytes)
	}
	return size
}

// Post ships everything that the sender's partition gave before offset, and reports whether that included partial aggregates.
func (e *Engine) Post(offset int64) (partials bool) {
	box := e.outbox
	header := fragment{
		generation: e.config.Link.Generation, owner: e.config.Link.Owner, partition: e.partitions[0].partition,
		origin: box.origin, from: box.from, to: offset, watermark: e.Watermark(), completeFrom: e.completeFrom,
	}
	for _, s := range box.shuffles {
		header.partials = s.packPartials() || header.partials
	}
	for receiver := range box.shuffleBatches {
		body := box.shuffleBatches[receiver].Bytes
		header.pieces = uint64(len(body)/maxFragmentBytes + 1)
		for header.piece = 0; header.piece < header.pieces; header.piece++ {
			var piece value.Encoder
			header.save(&piece)
			size := min(len(body), maxFragmentBytes)
			e.config.Link.Send(receiver, append(piece.Bytes, body[:size]...))
			body = body[size:]
		}
		box.shuffleBatches[receiver].Bytes = box.shuffleBatches[receiver].Bytes[:0]
	}
	box.from, box.watermark, box.hasRows = offset, header.watermark, false
	return header.partials
}
