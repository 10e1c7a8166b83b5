package task

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"tidemark/internal/record"
	"tidemark/internal/retry"
	"tidemark/internal/source"
	"tidemark/internal/stream"
	"tidemark/internal/value"
)

// caughtUpFor is how long the broker's word that a partition is at its end stands without being repeated.
const caughtUpFor = 3 * time.Second

// cursor is the task's position in one partition.
type cursor struct {
	opened   step
	next     int64
	finished bool
	dated    position // from the last epochStep

	held       *source.Chunk
	unread     record.Events // what is left of held
	end        int64
	caughtUpAt time.Time  // zero while there is more to read
	progress   value.Time // how far in event time it has come
}

func (c *cursor) partition() record.InputPartition { return c.opened.partition }

func (c *cursor) caughtUp(now time.Time) bool { return now.Sub(c.caughtUpAt) < caughtUpFor }

func (c *cursor) hold(chunk *source.Chunk) { c.held, c.unread, c.end = chunk, chunk.Events, chunk.End }

func (c *cursor) release() {
	if c.held != nil && c.held.Release != nil {
		c.held.Events.Spoil()
		c.held.Release()
	}
	c.held, c.unread = nil, record.Events{}
}

func (c *cursor) finish() {
	c.finished = true
	c.release()
}

type cursors []*cursor

func (all cursors) of(partition record.InputPartition) *cursor {
	if i := slices.IndexFunc(all, func(c *cursor) bool { return c.partition() == partition }); i >= 0 {
		return all[i]
	}
	return nil
}

func (all cursors) offsets() map[record.InputPartition]int64 {
	offsets := map[record.InputPartition]int64{}
	for _, c := range all {
		offsets[c.partition()] = c.next
	}
	return offsets
}

func (t *attempt) addCursor(c *cursor) {
	t.cursors = append(t.cursors, c)
	if t.id.role() != stream.Receiver {
		t.engine.Open(c.partition(), c.opened.trimmed)
	}
	if t.id.Sends() {
		t.engine.Resume(c.opened.offset, c.next, t.shippedUntil)
	}
	t.startReading(c)
}

// wanted lists the partitions worth reading: the one furthest behind in time that has more to give, and the
// caught-up ones behind it. A partition that is ahead waits, so memory does not grow with the backlog; the
// partition that holds the watermark is always read, so the waiting ends.
func (t *attempt) wanted(now time.Time) []record.InputPartition {
	if t.id.role() != stream.Receiver {
		for _, c := range t.cursors {
			_, c.progress = t.engine.PartitionTimes(c.partition())
		}
	}
	slices.SortFunc(t.cursors, func(a, b *cursor) int {
		return cmp.Or(cmp.Compare(a.progress, b.progress), cmp.Compare(a.next, b.next), cmp.Compare(a.partition().Code(), b.partition().Code()))
	})
	t.partitions = t.partitions[:0]
	for _, c := range t.cursors {
		if c.finished {
			continue
		}
		if t.partitions = append(t.partitions, c.partition()); !c.caughtUp(now) {
			break
		}
	}
	return t.partitions
}

// readTo feeds a partition's messages before offset. On replay they may come in other chunks than at first.
func (t *attempt) readTo(c *cursor, offset int64, now value.Time) error {
	for c.next < offset {
		if c.held == nil {
			chunk, err := t.log.Next(t.running, []record.InputPartition{c.partition()}, time.Second)
			if err != nil {
				return err
			}
			if chunk == nil {
				t.publish(time.Now())
				continue
			}
			if c.hold(chunk); chunk.QuietAt != 0 && chunk.Next < offset {
				return retry.Permanent(fmt.Errorf("%s now ends at offset %d, but the job had read it up to %d: the broker lost records; %s",
					t.describe(c.partition()), chunk.Next, offset, resetAdvice))
			}
		}
		events := c.unread
		if c.held.Next > offset {
			events, c.unread = events.Split(offset)
		}
		if err := t.checkEpoch(c, offset, events); err != nil {
			return err
		}
		if err := t.feed(c.partition(), events, now); err != nil {
			return err
		}
		if c.next = max(c.next, min(c.held.Next, offset)); c.next >= c.held.Next {
			c.release()
		}
	}
	return nil
}

func (t *attempt) feed(partition record.InputPartition, events record.Events, now value.Time) error {
	t.readSinceCheckpoint = true
	if t.id.role() != stream.Receiver {
		t.engine.Feed(partition, events, now)
	} else if err := t.engine.Receive(events.Messages); err != nil {
		return retry.Permanent(fmt.Errorf("%s: %w; %s", t.describe(partition), err, resetAdvice))
	}
	return nil
}

func (t *attempt) inputName(partition record.InputPartition) string {
	return InputName(t.plan, partition.Input)
}

func (t *attempt) describe(partition record.InputPartition) string {
	return fmt.Sprintf("partition %d of input %s", partition.Partition, t.inputName(partition))
}

// locate describes a partition. A bounded run takes the partition to be quiet as of the time that locate gives, which is 0 if
// the log goes on past the extent's end, with records that are not yet replicated or committed.
func (t *attempt) locate(partition record.InputPartition, from value.Time) (extent source.Extent, quietAt value.Time, err error) {
	quietAt, trueEnd := value.TimeOf(time.Now()), int64(0)
	if brokers, ok := t.log.(source.Brokers); ok && t.spec.Bounded {
		if trueEnd, err = brokers.TrueEnd(t.running, partition); err != nil {
			return extent, 0, err
		}
	}
	if extent, err = t.log.Locate(t.running, partition, from); extent.End < trueEnd {
		quietAt = 0
	}
	return extent, quietAt, err
}
