package task

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"tidemark/internal/checkpoint"
	"tidemark/internal/plan"
	"tidemark/internal/retry"
	"tidemark/internal/stream"
	"tidemark/internal/stream/state"
)

// retrying makes the segments that are still in the store wait out an outage when they are read. A read that
// fails for good is an interruption, so that it is not taken for a fault in the bytes.
func (s *scope) retrying(segments []state.Segment) []state.Segment {
	segments = slices.Clone(segments)
	for i := range segments {
		if source := segments[i].Source; source != nil {
			segments[i].Source = retriedSource{source, s.task}
			if remote, ok := source.(checkpoint.Remote); ok && s.disk != nil {
				segments[i].Source = adoptable{segments[i].Source, remote, s}
			}
		}
	}
	return segments
}

type retriedSource struct {
	state.Source
	task *task
}

func (s retriedSource) Read() (data []byte, err error) {
	if s.task.running.Err() != nil {
		interruptOn(errStopped)
	}
	interruptOn(s.task.retry("reading the checkpoint", func(context.Context) error {
		data, err = s.Source.Read()
		return err
	}))
	return data, nil
}

// Disk is an attempt's share of the local disk, and of the memory for state.
type Disk interface {
	stream.Spill
	// Unusable says why nothing can spill, or is nil.
	Unusable() error
	// Ceiling is the most bytes of spilled state that can be in memory at once, or 0 for any number.
	Ceiling() int
	// Allowance is what Limit would be if the disk were usable.
	Allowance(held int) int
	// Pin keeps every file readable until release is called.
	Pin() (release func())
	Close()
}

// diskFailure gives the task's error for the engine's. The disk is only a cache, so if it has lost something, the task
// restores. If it will not take something, only the user can help.
func diskFailure(failure stream.DiskError) error {
	if errors.Is(failure, state.ErrUnreadable) {
		return failure
	}
	return retry.Permanent(fmt.Errorf("%w; the job then resumes from its checkpoint", failure))
}

// maxUnreadable is how many restores in a row may end at a disk that loses what it is given.
const maxUnreadable = 3

func badDisk(err error) error {
	return retry.Permanent(fmt.Errorf("%w, each time that the task starts again. Set `state: {directory: PATH}` to another disk; "+
		"the job then resumes from its checkpoint", err))
}

// copyState gives the task's state for a checkpoint. Its spilled segments can be read until release is called.
func (c *periodicCheckpointer) copyState() (segments []state.Segment, release func(), err error) {
	defer catchInterruption(&err)
	segments = encodeState(c.engine, c.readers, c.references)
	if c.disk == nil {
		return segments, func() {}, nil
	}
	for i := range segments {
		if file, ok := segments[i].Source.(adoptedFile); ok {
			segments[i].Source = file.remoteFile
		}
	}
	return segments, c.disk.Pin(), nil
}

func spilledBytes(segments []state.Segment) (size int) {
	for _, segment := range segments {
		if segment.Source != nil {
			size += segment.Len()
		}
	}
	return size
}

// avoidable is the part of a checkpoint's time that fewer checkpoints would save. A spilled file is written once
// whenever that is, so resting after it would only make the next checkpoint larger.
func (s savedCheckpoint) avoidable() time.Duration {
	inMemory := 1 - float64(s.spilled)/float64(max(s.bytes, 1))
	return s.pause + time.Duration(inMemory*float64(s.took-s.pause))
}

// memoryAdvice says why the state of the operator at an index has not gone to disk, and what to do.
func (t *attempt) memoryAdvice(index int) string {
	otherwise := "`memory`, shorten the tolerances, or with a higher `revision` shorten that step's window"
	// A rebuild holds every task in one process, so a job that is too large for one cannot be spread by a revision.
	if t.plan.Shape != plan.Whole && t.rebuild == nil {
		otherwise += ", or add instances if the job has more tasks than instances"
	}
	join, _ := t.plan.Operators[index].(*plan.ReferenceJoin)
	switch {
	case join != nil && join.State == nil && join.Lookup == nil:
		return fmt.Sprintf("That is the reference data %s, and only a table from a topic can spill to disk. "+
			"Raise `memory`, or remove the rows that the query does not need", join.Reference.Alias)
	case !t.engine.CanSpill(index):
		return "That step cannot spill to disk. Raise " + otherwise
	case t.disk.Unusable() != nil:
		return fmt.Sprintf("It cannot spill, since %v. Set `state: {directory: PATH}` to a directory on a disk, or raise %s", t.disk.Unusable(), otherwise)
	}
	return "Raise " + otherwise
}
