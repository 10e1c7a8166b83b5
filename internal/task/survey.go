package task

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/revision"
	"tidemark/internal/source"
	"tidemark/internal/stream"
	"tidemark/internal/value"
)

// Survey says what a takeover would do.
type Survey struct {
	Change *revision.Change
	// Known says that the old tasks have checkpoints, without which what follows is not known.
	Known   bool
	Cut     value.Time // the lowest of their watermarks
	Records int64      // how many offsets a rebuild reads
	// Short lists what needs events that the log no longer has, and LostUntil is the latest time that those can have had.
	Short     []plan.Operator
	LostUntil value.Time

	starts map[record.InputPartition]start
}

// start is where a rebuild begins in a partition of the new plan.
type start struct {
	source.Extent
	read bool // it has events that are needed
}

// Survey compares the spec with the stored run, and changes nothing. It gives nil if the job has not run.
func (o *Takeover) Survey(ctx context.Context) (*Survey, error) {
	later := *o
	later.Spec = new(*o.Spec)
	later.Spec.Revision = math.MaxInt // whichever is stored
	k, end, err := later.begin(ctx)
	if err != nil {
		return nil, err
	}
	defer end()
	if err := k.readOld(); errors.Is(err, errAlreadyTaken) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	old, err := k.peek()
	if err != nil {
		return nil, err
	}
	return k.survey(old)
}

// SideOf describes a job for a comparison.
func SideOf(spec *Spec, p *plan.Plan, tasks int) revision.Side {
	side := revision.Side{Plan: p, Tasks: tasks}
	for _, output := range spec.Outputs {
		side.Appends, side.Destinations = append(side.Appends, output.Appends), append(side.Destinations, output.Destination)
	}
	return side
}

func (k *takeover) survey(old []*oldTask) (*Survey, error) {
	change := revision.Compare(SideOf(k.oldSpec, k.oldPlan, len(k.oldIDs)), SideOf(k.Spec, k.plan, len(tasksOf(k.plan, k.partitions))), revision.Facts{
		KeysMoved: k.keysMoved(), OtherRoutes: k.metadata.Format1 != nil,
		Lacks: func(wanted *plan.State) bool {
			return slices.ContainsFunc(old, func(o *oldTask) bool { return o.Lacks(wanted) })
		},
	})
	s := &Survey{Change: change, Known: old != nil, LostUntil: value.Beginning, starts: map[record.InputPartition]start{}}
	if old == nil {
		return s, nil
	}
	s.Cut, _ = passed(k.oldPlan, old)
	log := k.deps.NewLog()
	defer log.Close()
	source.SetTopics(log, k.plan.Topics)
	for _, partition := range k.partitions {
		if partition.Input < len(k.plan.Inputs) {
			if err := k.locate(s, log, partition, old); err != nil {
				return nil, err
			}
		}
	}
	return s, nil
}

// readerOf finds the old task that read a partition of the new plan, and its reader; or gives nil.
func readerOf(change *revision.Change, old []*oldTask, partition record.InputPartition) (*oldTask, *partitionReader) {
	if partition, shared := asOld(change, partition); shared {
		for _, o := range old {
			if reader := o.readers.of(partition); reader != nil {
				return o, reader
			}
		}
	}
	return nil, nil
}

// locate finds where the rebuild starts in a partition, and what the log is too short for.
func (k *takeover) locate(s *Survey, log source.Log, partition record.InputPartition, old []*oldTask) error {
	input, from := s.Change.Inputs[partition.Input], max(s.Cut, k.metadata.From)
	owner, reader := readerOf(s.Change, old, partition)
	if owner != nil && s.Change.Placement == revision.SameTasks && k.plan.Shape == plan.Partitioned {
		own, _ := passed(k.oldPlan, []*oldTask{owner})
		from = max(own, k.metadata.From)
	}
	newest := value.Never
	if reader != nil && input.SameTime {
		_, newest = owner.Partition(reader.partition())
	}
	locate := func(since value.Time) (source.Extent, error) {
		if since != value.Beginning && k.plan.Inputs[partition.Input].TimestampBy != nil {
			since -= stream.EarlyLimit
		}
		return log.Locate(k.running, partition, since)
	}
	_, shared := asOld(s.Change, partition)
	var begin start
	var err error
	switch {
	case reader != nil:
		begin.Extent = source.Extent{Identity: reader.opened.name, Start: reader.next, End: reader.next}
	case shared: // it was added after the old revision stopped, so all its events are still to come
		begin.Extent, err = locate(value.Beginning)
		s.starts[partition] = begin
		return err
	default:
		if begin.Extent, err = locate(from); err != nil {
			return err
		}
	}
	for _, need := range s.Change.Needs() {
		if !slices.Contains(revision.InputsOf(k.plan, need.Operator), partition.Input) {
			continue
		}
		since := value.Beginning
		if begin.read = true; from != value.Beginning && need.Lookback != value.Never {
			since = from - need.Lookback
		}
		if newest < since || newest == value.Beginning && from == value.Beginning {
			continue
		}
		extent, err := locate(since)
		if err != nil {
			return err
		}
		if moved := movedOffset(reader, since); input.SameTime && moved < extent.Start {
			whole, err := locate(value.Beginning)
			if extent.Start, extent.Trimmed = max(moved, whole.Start), whole.Start > moved; err != nil {
				return err
			}
		}
		begin.Start = min(begin.Start, extent.Start)
		// A run that has no watermark yet has promised nothing about events from before its own start.
		if extent.Trimmed && !need.Optional && (from != value.Beginning || reader != nil && extent.Start > reader.opened.offset) {
			begin.Trimmed, s.LostUntil = true, max(s.LostUntil, from)
			if newest != value.Never {
				s.LostUntil = max(s.LostUntil, newest)
			}
			if !slices.Contains(s.Short, need.Operator) {
				s.Short = append(s.Short, need.Operator)
			}
		}
	}
	if s.starts[partition] = begin; begin.read {
		s.Records += begin.End - begin.Start
	}
	return nil
}

// movedOffset is the first offset from which quiet has moved events to that time or later.
func movedOffset(reader *partitionReader, since value.Time) int64 {
	if reader != nil {
		for _, mark := range reader.marks {
			if mark.kind == floorOp && mark.at >= since {
				return mark.offset
			}
		}
	}
	return math.MaxInt64
}

// reachesShort reports whether an output gets rows from something that the log is too short for.
func (s *Survey) reachesShort(output *plan.Output) bool {
	return slices.ContainsFunc(revision.Upstream(output), func(op plan.Operator) bool { return slices.Contains(s.Short, op) })
}

// Shortage says what the log is too short for and until when, or gives "".
func (s *Survey) Shortage() string {
	if len(s.Short) == 0 {
		return ""
	}
	var steps, outputs []string
	for _, op := range s.Short {
		steps = append(steps, fmt.Sprintf("%q", op.Base().Name))
	}
	for _, output := range s.Change.New.Plan.Outputs {
		switch {
		case !s.reachesShort(output):
		case plan.UpdatesOf(output).Running:
			outputs = append(outputs, fmt.Sprintf("output %s for ever", output.Alias))
		default:
			outputs = append(outputs, fmt.Sprintf("output %s until %s at the latest", output.Alias, DescribeWatermark(s.LostUntil+s.Change.New.Plan.Reach[output])))
		}
	}
	return fmt.Sprintf("the log no longer reaches back far enough to rebuild %s, so results would be short in %s", strings.Join(steps, ", "), strings.Join(outputs, ", and in "))
}

// Refusal says why the takeover cannot be made, or is nil.
func (s *Survey) Refusal(allowIncomplete bool) error {
	if err := s.Change.Obstacle(); err != nil {
		return err
	}
	if len(s.Short) > 0 && !allowIncomplete {
		return fmt.Errorf("%s. Add `on_short_log: incomplete` to go on and have those rows marked _incomplete, "+
			"or raise the topic's retention and make the change once the log is long enough", s.Shortage())
	}
	return nil
}

// SameState reports whether two plans can go on from each other's checkpoints, under one revision.
func SameState(a, b *plan.Plan) bool {
	x, y := newRunMetadata(new(Spec), a).Fingerprint, newRunMetadata(new(Spec), b).Fingerprint
	return len(unfitting(x, y))+len(unfitting(y, x)) == 0
}
