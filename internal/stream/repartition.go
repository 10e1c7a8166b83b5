package stream

import (
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/operator"
	"tidemark/internal/stream/shuffle"
	"tidemark/internal/value"
)

// Link connects the tasks of a Repartitioned plan. Package shuffle explains what passes between them.
type Link = shuffle.Link

// fragmentReader is where a Receiver or a Gatherer gets its rows and its watermark.
type fragmentReader interface {
	Attach(op plan.Operator, out *operator.Collector)
	Receive(messages []record.Message) error
	Advance(watermark value.Time)
	Save(*value.Encoder)
	Load(*value.Decoder)
}

// Resume tells a Sender where its partition first started, where it is now, and up to which offset an
// earlier owner may have sent.
func (e *Engine) Resume(origin, offset, sentUntil int64) {
	e.shuffleWriter.Resume(origin, offset, sentUntil)
}

// PostDue reports whether a Sender has something that some of an audience are waiting for.
func (e *Engine) PostDue(audience shuffle.Audience) bool {
	return e.shuffleWriter.Due(e.Watermark(), audience)
}

// PostBytes is the size of the rows that are waiting to be sent.
func (e *Engine) PostBytes() int {
	if e.shuffleWriter == nil {
		return 0
	}
	return e.shuffleWriter.WaitingBytes()
}

// Post is PostTo for every receiver.
func (e *Engine) Post(offset int64) (partials bool) { return e.PostTo(shuffle.Everybody, offset) }

// PostTo sends everything that a Sender's partition gave before offset, and reports whether that included partial aggregates.
func (e *Engine) PostTo(audience shuffle.Audience, offset int64) (partials bool) {
	progress := shuffle.Progress{Partition: e.partitions[0].partition, Watermark: e.Watermark(), CompleteFrom: e.completeFrom}
	return e.shuffleWriter.Send(offset, progress, audience)
}

// GatherDue reports whether a Receiver has anything for the Gatherer.
func (e *Engine) GatherDue() bool { return e.gatherWriter != nil && e.gatherWriter.Due(e.passed()) }

// Gather sends it. It must follow Advance.
func (e *Engine) Gather() { e.gatherWriter.Send(e.passed()) }

// passed is the last watermark that a Receiver has passed on to its operators.
func (e *Engine) passed() value.Time {
	lowest := value.Never
	for _, in := range e.inputs {
		lowest = min(lowest, in.watermark)
	}
	return lowest
}

// Receive takes the next messages of a Receiver's or a Gatherer's partition of the internal topic. After an error the
// engine must not be used.
func (e *Engine) Receive(messages []record.Message) error { return e.shuffleReader.Receive(messages) }

// senders keeps a Receiver's watermarks: each sender counts as the input partition that it reads.
type senders struct{ engine *Engine }

func (s senders) Watermark(partition record.InputPartition) value.Time {
	s.engine.Open(partition, false)
	return s.engine.watermarkOf(partition).watermark
}

func (s senders) Revises() bool { return s.engine.config.Rules.Revise }

func (s senders) Advance(progress shuffle.Progress) {
	e := s.engine
	c := e.watermarkOf(progress.Partition)
	c.watermark, e.completeFrom = max(c.watermark, progress.Watermark), max(e.completeFrom, progress.CompleteFrom)
}
