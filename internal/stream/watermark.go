package stream

import (
	"tidemark/internal/record"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

const (
	// EarlyLimit is how far ahead of its arrival an event may be stamped.
	EarlyLimit = 5 * value.Minute
	// quietMargin allows for a record that was on its way when the broker said that there was none.
	quietMargin = value.Second
)

// partitionWatermark tracks event time in one input partition.
//
// A watermark w promises that no later row has a time below w. The engine makes that true: an event that would break
// it is moved up to w, or becomes a dead letter under Rules.Drop, or a change that takes effect at w under Rules.Revise.
// A partition's watermark never falls, and is the highest of:
//
//   - its newest event's time, less Rules.OutOfOrder;
//   - its newest arrival time, if the broker stamped that, less Rules.LateArrival;
//   - the last moment at which it was confirmed to have nothing to read, less quietMargin and Rules.LateArrival.
//
// With no TIMESTAMP BY, an event's time is its arrival time, and neither tolerance is taken off. An input's watermark
// is the lowest of its partitions', so one that has not been heard from holds everything back.
//
// For example, with OutOfOrder 5s and LateArrival 1m:
//
//	event time  arrival   becomes   watermark
//	10:00:20    10:00:21  10:00:20  10:00:15
//	10:00:17    10:00:22  10:00:17  10:00:15   out of order, within the tolerance
//	10:00:09    10:00:23  10:00:15  10:00:15   beyond it, so moved
//	(quiet at 10:02:01)             10:01:00
//
// Each event is judged by its own partition's watermark, not by the lowest. So its time does not depend on how far
// the other partitions have been read.
type partitionWatermark struct {
	partition record.InputPartition
	stamp     value.Time // of the last message
	arrival   value.Time // the highest stamp
	newest    value.Time // the highest timestamp accepted
	watermark value.Time // never falls; under OVER it is only the floor of the substreams' own
	quietTo   value.Time // how far quiet, or the time at which it was opened, has moved the watermark
	trimmed   bool       // the partition's first records are gone, and it has not been heard from yet

	newestOwn value.Time // the highest time that an event came with; for Stats alone, and not stored
}

func newPartitionWatermark(partition record.InputPartition, watermark value.Time, trimmed bool) *partitionWatermark {
	return &partitionWatermark{
		partition: partition, stamp: record.NoStamp, arrival: record.NoStamp, newest: value.Beginning,
		watermark: watermark, quietTo: watermark, trimmed: trimmed, newestOwn: value.Beginning,
	}
}

func (c *partitionWatermark) times() []*value.Time {
	return []*value.Time{&c.stamp, &c.arrival, &c.newest, &c.watermark, &c.quietTo}
}

func (c *partitionWatermark) save(e *state.Encoder) {
	e.Uint(uint64(c.partition.Code()))
	e.Bool(c.trimmed)
	for _, t := range c.times() {
		e.Time(*t)
	}
}

func loadPartitionWatermark(d *state.Decoder) *partitionWatermark {
	c := &partitionWatermark{partition: record.InputPartitionOf(uint32(d.Uint())), trimmed: d.Bool()}
	for _, t := range c.times() {
		*t = d.Time()
	}
	return c
}

// arrive notes a message's stamp and gives its arrival time, which may be record.NoStamp.
// It refuses a producer's stamp from the future, which must not move anything.
func (in *input) arrive(c *partitionWatermark, message *record.Message, now value.Time) (arrival value.Time, ok bool) {
	config := &in.engine.config
	arrival = message.Stamp
	switch {
	case arrival == record.NoStamp:
		if config.Broker {
			return c.stamp, true
		}
		return arrival, true
	case !message.BrokerStamped:
		if arrival > now+EarlyLimit {
			return arrival, false
		}
	case !config.Rules.Off:
		arrival = max(arrival, c.arrival)
		if in.op.TimestampBy != nil && config.Rules.LateArrival != value.Never {
			c.watermark = max(c.watermark, arrival-config.Rules.LateArrival)
		}
	}
	c.stamp, c.arrival = arrival, max(c.arrival, arrival)
	return arrival, true
}

// arrivalTimestamp stamps an event of an input with no TIMESTAMP BY.
func (in *input) arrivalTimestamp(c *partitionWatermark, arrival value.Time) value.Time {
	if in.engine.config.Rules.Off {
		// No row can be earlier, so those of a file without times need not wait for its end.
		c.watermark = max(c.watermark, value.UnixEpoch)
		return max(arrival, value.UnixEpoch)
	}
	t := max(c.arrival, value.UnixEpoch)
	if t < c.watermark {
		in.stats.BehindQuiet++
	}
	c.watermark = max(c.watermark, t)
	return c.watermark
}

// applyRules takes an event's own time through the early, late and out-of-order rules.
// Newest is the highest timestamp of its partition or substream. A reason means that the event is dropped.
func (in *input) applyRules(c *partitionWatermark, newest, t, arrival, now value.Time) (value.Time, record.Reason) {
	config := &in.engine.config
	rules := &config.Rules
	stamped := arrival != record.NoStamp
	if stamped && t-arrival > EarlyLimit || !stamped && config.Broker && t-now > EarlyLimit {
		return t, record.Early
	}
	// Disorder is measured between events' own times, so that the advice does not depend on the present settings.
	reference := c.newestOwn
	if in.engine.substreams != nil {
		reference = min(reference, newest)
	}
	in.stats.Disorder.observe(reference - t)
	c.newestOwn = max(c.newestOwn, t)
	if stamped {
		in.stats.Lateness.observe(arrival - t)
	}
	if rules.Revise {
		return in.admitLate(c, t, arrival)
	}
	late := false
	if stamped {
		if late = arrival-t > rules.LateArrival; late {
			if rules.Drop {
				return t, record.Late
			}
			in.stats.AdjustedLate++
			t = arrival - rules.LateArrival
		}
	}
	if oldest := max(newest-rules.OutOfOrder, c.watermark); t < oldest {
		if t < c.quietTo {
			in.stats.BehindQuiet++
		}
		if rules.Drop {
			return t, record.OutOfOrder
		}
		in.stats.AdjustedOutOfOrder++
		if late {
			in.stats.AdjustedTwice++
		}
		t = oldest
	}
	return t, ""
}

func (in *input) quiet(c *partitionWatermark, at value.Time) {
	estimate := at - quietMargin
	if c.trimmed {
		in.engine.firstHeard(c, estimate)
	}
	if in.op.TimestampBy != nil {
		if in.engine.config.Rules.LateArrival == value.Never {
			return
		}
		estimate -= in.engine.config.Rules.LateArrival
	}
	if estimate > c.watermark {
		c.watermark, c.quietTo = estimate, estimate
	}
}

// firstHeard notes that a trimmed partition's deleted events reached up to about t.
func (e *Engine) firstHeard(c *partitionWatermark, t value.Time) {
	c.trimmed = false
	e.completeFrom = max(e.completeFrom, t+e.config.Rules.OutOfOrder+e.reach)
}

// lowestWatermark is the lowest watermark of the input's partitions, or fallback if this task has none.
func (in *input) lowestWatermark(fallback value.Time) value.Time {
	lowest, found := value.Never, false
	for _, c := range in.engine.partitions {
		if c.partition.Input == in.index {
			lowest, found = min(lowest, c.watermark), true
		}
	}
	if !found {
		return fallback
	}
	return lowest
}
