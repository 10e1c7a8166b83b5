package task

import (
	"cmp"
	"slices"
	"time"

	"tidemark/internal/source"
	"tidemark/internal/stream"
	"tidemark/internal/value"
)

// Phase is what a task is doing.
type Phase string

// The phases.
const (
	Restoring Phase = "restoring"
	Running   Phase = "running"
	Blocked   Phase = "blocked" // on a row that cannot be written, under on_error: retry
	Done      Phase = "done"    // a bounded run has written everything
)

// Status describes a task. Its counters run from when this instance took the task, and count replays again.
type Status struct {
	Task      string // its ID's name, or for a triggered run the name of its slot
	At        time.Time
	Phase     Phase
	Problem   string // why it is blocked, or the outage that it is waiting out
	Throttled bool   // a Kafka quota is holding its reads back
	// Notices say what in the data probably makes the results other than the user meant.
	Notices []string

	Watermark  value.Time // value.Beginning until every partition is heard from
	Partitions []PartitionStatus
	Stats      stream.Stats
	Outputs    []OutputStatus

	Retries, Restores uint64
	// CheckpointAt is when the stored state was last brought up to date; it is zero before the first time.
	CheckpointAt    time.Time
	CheckpointBytes int
	CheckpointTook  time.Duration

	// CompleteBefore is, once Done, the time from which results were forced out by the end of input.
	CompleteBefore value.Time
}

// PartitionStatus describes one partition that a task reads.
type PartitionStatus struct {
	Input             string
	Topic             string `json:",omitempty"` // only for an input of several topics
	Partition         int32
	Start, Next, End  int64 // the offsets at which it first started, that it reads next, and at which the log ends
	Watermark         value.Time
	CaughtUp, Holding bool // Holding: the task's watermark is waiting for this partition
}

// Source names the partition's input, and its topic if the input has several.
func (p PartitionStatus) Source() string {
	if p.Topic == "" {
		return p.Input
	}
	return p.Input + "/" + p.Topic
}

// OutputStatus counts one output's rows.
type OutputStatus struct {
	Name     string
	Written  uint64
	Rejected uint64
	Recent   []WrittenRow `json:",omitempty"` // newest last
}

const (
	publishEvery = 250 * time.Millisecond
	// heldWarning is how far a quiet partition may hold the watermark behind the others before we say so.
	heldWarning = value.Minute
)

// DescribeWatermark puts a watermark in words.
func DescribeWatermark(watermark value.Time) string {
	switch {
	case watermark < 0:
		return "not started"
	case !watermark.Valid():
		return "ended"
	default:
		return watermark.Go().Format("2006-01-02T15:04:05.000Z")
	}
}

func (t *task) publishSometimes(now time.Time) {
	if !now.Before(t.publishAt) {
		t.publish(now)
	}
}

func (t *task) publish(now time.Time) {
	t.refreshStatus(now)
	t.publishAt = now.Add(publishEvery)
	status := t.status
	status.Outputs = slices.Clone(status.Outputs)
	t.deps.Publish(status)
}

func (t *attempt) collectStatus(now time.Time) {
	if t.status.At = now; t.engine == nil {
		return
	}
	if brokers, ok := t.readers.log.(source.Brokers); ok {
		t.status.Throttled = brokers.Throttled()
	}
	before := t.status.Stats
	t.status.Stats, t.status.Watermark, t.status.Partitions = t.references.stats(), t.engine.Watermark(), nil
	for _, c := range t.readers.all {
		partition := PartitionStatus{
			Input: t.inputName(c.partition()), Topic: t.plan.Topics[c.partition().Topic], Partition: c.partition().Partition,
			Start: c.opened.offset, Next: c.next,
			End: t.bounds.end(c), Watermark: t.status.Watermark, CaughtUp: c.caughtUp(now),
		}
		if t.role.readsEvents() {
			partition.Watermark, _ = t.engine.PartitionTimes(c.partition())
			partition.Holding = partition.Watermark == t.status.Watermark && !c.finished
		}
		t.status.Partitions = append(t.status.Partitions, partition)
	}
	slices.SortFunc(t.status.Partitions, func(a, b PartitionStatus) int {
		return cmp.Or(cmp.Compare(a.Input, b.Input), cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	t.refreshNotices()
	if t.spec.Broker {
		t.warnOfAdjustments(before)
		t.warnOfHeldWatermark()
	}
}

func (s *scope) warnOfAdjustments(before stream.Stats) {
	for i, now := range s.status.Stats.Inputs {
		var was stream.InputStats
		if before.Inputs != nil {
			was = before.Inputs[i]
		}
		input := s.plan.Inputs[i].Alias
		if now.BehindQuiet > was.BehindQuiet {
			s.warn("events came after time had moved on without them; to load history, set late_arrival: none or run with --until-end",
				"input", input, "events", now.BehindQuiet)
		}
		if now.AdjustedLate > was.AdjustedLate {
			s.warn("events later than late_arrival were given a later time; raise it, or set late_arrival: none to load history",
				"input", input, "events", now.AdjustedLate)
		}
		if now.AdjustedOutOfOrder > was.AdjustedOutOfOrder {
			s.warn("events further behind than out_of_order were given a later time; `processor advise` shows what other settings would do",
				"input", input, "events", now.AdjustedOutOfOrder)
		}
	}
}

func (s *scope) warnOfHeldWatermark() {
	if s.spec.Rules.LateArrival != value.Never || !s.plan.Stateful {
		return
	}
	isAhead := func(partition PartitionStatus) bool { return partition.Watermark-s.status.Watermark > heldWarning }
	for _, partition := range s.status.Partitions {
		if partition.Holding && partition.CaughtUp && slices.ContainsFunc(s.status.Partitions, isAhead) {
			s.warn("a quiet partition is holding back results, because of late_arrival: none",
				"input", partition.Source(), "partition", partition.Partition, "watermark", DescribeWatermark(partition.Watermark))
		}
	}
}
