package task

import (
	"fmt"

	"tidemark/internal/record"
	"tidemark/internal/retry"
	"tidemark/internal/source"
)

// An offset alone does not say what a task has read. Say that it reads to 200 and stops; a replica that has only 100
// records becomes leader, and the log grows to 500. Offset 200 is valid again, but 100 to 199 are records that the task
// never saw. The leader epoch tells the two logs apart, so an epochStep stores it with each position:
//
//   - The source checks the checkpoint's epoch with the leader before it gives a record.
//   - Replay checks the journal's epochs against the records that it reads again.
//
// A position with no epochStep, as from a broker that has no epochs, is not checked.

// position is an offset, and the epoch of the record before it.
type position struct {
	offset int64
	epoch  source.Epoch
}

func (p position) step(partition record.InputPartition) step {
	return step{kind: epochStep, partition: partition, offset: p.offset, end: int64(p.epoch)}
}

func positionOf(s step) position { return position{s.offset, source.Epoch(s.end)} }

// epochAt gives the epoch of the record before an offset, if that is what the last epochStep told.
func (c *cursor) epochAt(offset int64) source.Epoch {
	if c.dated.offset != offset {
		return 0
	}
	return c.dated.epoch
}

// noteEpoch journals the epoch of the held chunk, which is about to be read up to an offset.
func (t *attempt) noteEpoch(c *cursor, offset int64) error {
	dated := position{offset, c.held.Epoch}
	if dated.epoch == 0 || dated == c.dated || offset <= c.next && c.held.QuietAt == 0 {
		return nil
	}
	c.dated = dated
	return t.decide(dated.step(c.partition()))
}

// takeEpoch opens the partition again if the journal dates the very position at which it was opened unchecked.
func (t *attempt) takeEpoch(s step) {
	c := t.cursors.of(s.partition)
	news := c.dated != positionOf(s)
	if c.dated = positionOf(s); news && s.offset == c.next {
		c.release()
		t.startReading(c)
	}
}

func (t *attempt) startReading(c *cursor) {
	brokers, ok := t.log.(source.Brokers)
	switch epoch := c.epochAt(c.next); {
	case c.finished:
	case ok && epoch != 0:
		brokers.Resume(c.partition(), c.next, c.opened.name, epoch)
	default:
		t.log.Open(c.partition(), c.next, c.opened.name)
	}
}

// checkEpoch fails unless the held chunk's events before an offset are those that the journal read there.
func (t *attempt) checkEpoch(c *cursor, offset int64, events record.Events) error {
	was, is := c.epochAt(offset), c.held.Epoch
	if was == 0 || is == 0 || was == is || len(events.Messages) == 0 {
		return nil
	}
	return retry.Permanent(fmt.Errorf("%s was truncated to offset %d after the job had read up to %d: a replica that lacked those records became its leader; %s",
		t.describe(c.partition()), events.Messages[0].Offset, offset, resetAdvice))
}

// epochSteps gives the steps that a checkpoint keeps to date its positions.
func (all cursors) epochSteps() (steps []step) {
	for _, c := range all {
		if c.epochAt(c.next) != 0 {
			steps = append(steps, c.dated.step(c.partition()))
		}
	}
	return steps
}

// date gives a checkpoint's cursors their epochs before they are opened.
func (all cursors) date(standing []step) {
	for _, s := range standing {
		if s.kind == epochStep {
			all.of(s.partition).dated = positionOf(s)
		}
	}
}
