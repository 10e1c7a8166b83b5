package stream

import (
	"tidemark/internal/record"
	"tidemark/internal/value"
)

// Cut says which of an output's results an earlier revision of the job has written. The zero Cut says none.
type Cut struct {
	// From is the time before which it wrote every result.
	From value.Time
	// Partitions says how much further it came with the rows that are single events, by their partition.
	Partitions map[record.InputPartition]PartitionCut
	// IncompleteBefore is the time before which results lack events that the log no longer had at the change.
	IncompleteBefore value.Time
	// Rewritten says that the output's running results were all queued by a Rewrite, so none of its rows is covered.
	Rewritten bool
}

// PartitionCut covers the events before a time, and those before an offset up to a time.
type PartitionCut struct {
	Before, Through value.Time
	Offset          int64
}

// SetCut keeps an output from writing what is covered. It is not part of the saved state: set it again after Load.
func (e *Engine) SetCut(output int, cut Cut) {
	o := e.outputs[output]
	o.cut, o.cutUntil = cut, cut.From
	for _, partition := range cut.Partitions {
		o.cutUntil = max(o.cutUntil, partition.Before, partition.Through)
	}
}

func (c *Cut) covers(order *record.RowOrder) bool {
	if order.Time < c.From {
		return true
	}
	p, found := c.Partitions[record.InputPartitionOf(order.Partition)]
	fromEvent := order.Arrival != 0
	return found && fromEvent && (order.Time < p.Before || order.Time <= p.Through && order.Offset < p.Offset)
}

// Limit keeps the watermark that an input passes on from rising above a time. Events are stamped as ever.
func (e *Engine) Limit(input int, ceiling value.Time) {
	e.inputs[input].ceiling, e.ceiling = ceiling, value.Never
	for _, in := range e.inputs {
		e.ceiling = min(e.ceiling, in.ceiling)
	}
}

// Conclude prepares the engine for the cut. It retracts every provisional row, since no final one of this revision
// will replace it, and brings each key under OVER up to its own watermark, which it otherwise reaches only when due.
func (e *Engine) Conclude() {
	if s := e.substreams; s != nil {
		s.advance(min(e.Watermark(), e.ceiling))
		s.settleAll(min(e.Watermark(), e.ceiling))
	}
	e.round++
	for _, out := range e.outputs {
		if out.provisional != nil {
			out.provisional.retractBefore(value.Never)
		}
	}
}

// ClockEffects counts what the clock has done to the events of a partition's input, which the log alone does not tell.
type ClockEffects struct {
	BehindQuiet, Early uint64
	QuietTo            value.Time // how far quiet has moved the partition's watermark
}

// ClockEffects gives the counts so far.
func (e *Engine) ClockEffects(partition record.InputPartition) ClockEffects {
	stats := e.inputs[partition.Input].stats
	return ClockEffects{stats.BehindQuiet, stats.SetAside[reasonIndex(record.Early)], e.watermarkOf(partition).quietTo}
}

// QuietTo repeats a quiet advance of a partition's watermark.
func (e *Engine) QuietTo(partition record.InputPartition, watermark value.Time) {
	c := e.watermarkOf(partition)
	c.watermark, c.quietTo = max(c.watermark, watermark), max(c.quietTo, watermark)
}

// Newest is the highest timestamp that a partition has given an event.
func (e *Engine) Newest(partition record.InputPartition) value.Time {
	return e.watermarkOf(partition).newest
}
