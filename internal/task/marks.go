package task

import (
	"slices"

	"tidemark/internal/nocase"
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream"
	"tidemark/internal/value"
)

// A rebuild reads the log again without the journal, which is long gone. For nearly every event that makes no
// difference, but not where the clock decided:
//
//  1. A partition is quiet, so its watermark moves to 10:05.
//  2. An event stamped 10:03 turns up at offset 70. It is moved to 10:05, into a window that is still open.
//  3. A new revision takes over at 10:05, and rebuilds that window. In the log the event says 10:03, which is before the
//     cut, so neither revision would ever count it.
//
// So the checkpoint keeps a floorOp, "the watermark was 10:05 from offset 70 on", for each quiet advance that has
// moved an event, and a clockOp for each read that refused one as being from the future.

// maxMarks is how many of those a partition keeps once the watermark has passed them.
const maxMarks = 256

// feed gives the engine a partition's events up to the offset end, and remembers what the clock did to them.
func (r *readers) feed(reader *partitionReader, events record.Events, end int64, now value.Time) error {
	partition := reader.partition()
	if !r.role.readsEvents() || r.spec.Bounded {
		return r.role.feed(partition, events, now)
	}
	before := r.engine.ClockEffects(partition)
	err := r.role.feed(partition, events, now)
	after := r.engine.ClockEffects(partition)
	if after.BehindQuiet > before.BehindQuiet && after.QuietTo > highestFloor(reader.marks) {
		reader.marks = append(reader.marks, op{kind: floorOp, partition: partition, offset: reader.next, at: after.QuietTo})
	}
	if after.Early > before.Early {
		reader.marks = append(reader.marks, op{kind: clockOp, partition: partition, offset: reader.next, end: end, at: now})
	}
	for len(reader.marks) > maxMarks && (reader.marks[0].kind == clockOp || reader.marks[0].at < r.engine.Watermark()) {
		reader.marks = reader.marks[1:]
	}
	return err
}

// remember takes an op from a checkpoint, if it is a mark or a cut.
func (r *readers) remember(o op) {
	switch o.kind {
	case floorOp, clockOp:
		reader := r.of(o.partition)
		reader.marks = append(reader.marks, o)
	case cutOp, partitionCutOp:
		r.cuts = append(r.cuts, o)
	}
}

func highestFloor(marks []op) value.Time {
	for _, mark := range slices.Backward(marks) {
		if mark.kind == floorOp {
			return mark.at
		}
	}
	return value.Beginning
}

func (r *readers) markOps() (ops []op) {
	for _, reader := range r.all {
		ops = append(ops, reader.marks...)
	}
	return ops
}

// cutOps gives the ops in which a checkpoint keeps an output's cut.
func cutOps(output string, cut stream.Cut) []op {
	ops := []op{{kind: cutOp, name: output, at: cut.From, end: int64(cut.IncompleteBefore), trimmed: cut.Rewritten}}
	for partition, p := range cut.Partitions {
		ops = append(ops, op{kind: partitionCutOp, name: output, partition: partition, at: p.Before, end: int64(p.Through), offset: p.Offset})
	}
	return ops
}

// cutOf reads what cutOps gave.
func cutOf(ops []op, output *plan.Output) stream.Cut {
	cut := stream.Cut{Partitions: map[record.InputPartition]stream.PartitionCut{}}
	for _, o := range ops {
		switch {
		case !nocase.Contains([]string{o.name}, output.Alias):
		case o.kind == cutOp:
			cut.From, cut.IncompleteBefore, cut.Rewritten = o.at, value.Time(o.end), o.trimmed
		case o.kind == partitionCutOp:
			cut.Partitions[o.partition] = stream.PartitionCut{Before: o.at, Through: value.Time(o.end), Offset: o.offset}
		}
	}
	return cut
}

// applyCuts tells a restored engine what earlier revisions have written.
func (t *attempt) applyCuts() {
	for i := 0; len(t.readers.cuts) > 0 && i < len(t.plan.Outputs); i++ {
		t.engine.SetCut(i, cutOf(t.readers.cuts, t.plan.Outputs[i]))
	}
}

// advance gives an op that reads nothing, and so only passes the watermarks on.
func (r *readers) advance() op {
	return op{kind: readOp, partition: r.all[0].partition(), offset: r.all[0].next}
}

// releaseHeld lets out the rows that a rebuild has held past their time, without waiting for an event.
func (t *attempt) releaseHeld() error {
	if len(t.readers.cuts) == 0 {
		return nil
	}
	return t.recordAndApply(t.readers.advance())
}
