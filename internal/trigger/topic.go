package trigger

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"strings"

	jsonformat "tidemark/internal/format/json"
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/source"
	"tidemark/internal/value"
)

const (
	// noOffset stands for a partition that has no stored offset yet.
	noOffset = -1
	// chunksPerLook keeps a busy topic from holding up the recording of runs.
	chunksPerLook   = 1024
	partitionsEvery = 10 * value.Second
)

// Passage is a stretch of one partition that has been read, and ends with the record that fires, if any does.
type Passage struct {
	Partition  int32
	From, Next int64 // From must be the stored offset, so that no record is passed over or counted twice
	Unreadable uint64

	Fires   bool
	Work    Work
	Problem string // why it cannot be made into a run
}

func (s *State) offset(partition int32) int64 {
	if offset, found := s.Offsets[partition]; found {
		return offset
	}
	return noOffset
}

// NoteRecords moves the offsets over the passages, and queues their runs.
func (m Machine) NoteRecords(passages []Passage) {
	if m.Offsets == nil {
		m.Offsets = map[int32]int64{}
	}
	for _, p := range passages {
		if m.offset(p.Partition) != p.From || p.Fires && m.room() <= 0 {
			continue
		}
		m.Offsets[p.Partition] = p.Next
		m.Unreadable += p.Unreadable
		if !p.Fires {
			continue
		}
		r := m.queue(Run{Work: p.Work, Cause: fmt.Sprintf("partition %d offset %d", p.Partition, p.Next-1)})
		if p.Problem != "" {
			r.Status, r.Ended, r.Note = Refused, m.Now, brief(p.Problem)
			m.Failed++
		}
	}
}

// topic reads an event trigger's records.
type topic struct {
	definition *Definition
	newLog     func() source.Log
	logger     *slog.Logger

	log        source.Log
	passes     func(value.Value) (bool, error)
	partitions []record.InputPartition
	listAt     value.Time
	next       map[int32]int64 // where the log will read on
	passages   []Passage
	fired      int
}

func (t *topic) close() {
	if t.log != nil {
		t.log.Close()
		t.log = nil
	}
}

func (t *topic) look(ctx context.Context, s *State, now value.Time) (func(Machine), error) {
	t.passages, t.fired = nil, 0
	err := t.open(ctx, s, now)
	if err == nil {
		err = t.read(ctx, s.room(), now)
	}
	if err != nil {
		t.close()
		return nil, err
	}
	passages := t.passages
	return func(m Machine) { m.NoteRecords(passages) }, nil
}

// open brings every partition to its stored offset.
func (t *topic) open(ctx context.Context, s *State, now value.Time) (err error) {
	if t.log == nil {
		if t.passes, err = plan.RowCondition(cmp.Or(t.definition.When, "1 = 1")); err != nil {
			return err
		}
		t.log, t.next, t.listAt = t.newLog(), map[int32]int64{}, 0
	}
	if now >= t.listAt {
		if t.partitions, err = t.log.Partitions(ctx); err != nil {
			return err
		}
		t.listAt = now + partitionsEvery
	}
	for _, partition := range t.partitions {
		if next, opened := t.next[partition.Partition]; !opened || next != s.offset(partition.Partition) {
			if err := t.seek(ctx, partition, s); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *topic) seek(ctx context.Context, partition record.InputPartition, s *State) error {
	extent, err := t.log.Locate(ctx, partition, value.Beginning)
	if err != nil {
		return err
	}
	p := Passage{Partition: partition.Partition, From: s.offset(partition.Partition), Next: extent.Start}
	switch {
	case len(s.Offsets) == 0:
		p.Next = extent.End
	case p.From == noOffset:
	case p.From < extent.Start || p.From > extent.End:
		p.Fires = true
		p.Problem = fmt.Sprintf("the trigger had read to offset %d, and the log now holds %d to %d: records were deleted unread, or the topic was recreated",
			p.From, extent.Start, extent.End)
	default:
		p.Next = p.From
	}
	t.pass(p)
	t.log.Open(partition, p.Next, extent.Identity)
	return nil
}

func (t *topic) pass(p Passage) {
	t.passages, t.next[p.Partition] = append(t.passages, p), p.Next
	if p.Fires {
		t.fired++
	}
}

// read takes what has been fetched. What the state has no room for is read again, as open finds the offset behind.
func (t *topic) read(ctx context.Context, room int, now value.Time) error {
	for i := 0; i < chunksPerLook && t.fired < room; i++ {
		chunk, err := t.log.Next(ctx, t.partitions, 0)
		if chunk == nil {
			return err
		}
		t.readChunk(chunk, now)
		if chunk.Release != nil {
			chunk.Release()
		}
		// The first partition with records is served, so they take turns at being first.
		t.partitions = append(t.partitions[1:], t.partitions[0])
	}
	return nil
}

func (t *topic) readChunk(chunk *source.Chunk, now value.Time) {
	partition := chunk.Partition.Partition
	p := Passage{Partition: partition, From: t.next[partition]}
	for i := range chunk.Events.Messages {
		message := &chunk.Events.Messages[i]
		record, passes, err := t.judge(message)
		if err != nil {
			if p.Unreadable++; p.Unreadable == 1 {
				t.logger.Warn("a record could not be judged, and does not fire", "partition", partition, "offset", message.Offset, "error", err.Error())
			}
		}
		if !passes {
			continue
		}
		p.Next, p.Fires = message.Offset+1, true
		if p.Work, err = t.rangeIn(record, now); err != nil {
			p.Problem = err.Error()
		}
		t.pass(p)
		p = Passage{Partition: partition, From: p.Next}
	}
	if p.Next = chunk.Next; p.Next > p.From {
		t.pass(p)
	}
}

func (t *topic) judge(message *record.Message) (rec value.Value, passes bool, err error) {
	if message.Tombstone || message.Err != nil {
		return rec, false, message.Err
	}
	if rec, err = jsonformat.Parse(message.Payload); err == nil {
		passes, err = t.passes(rec)
	}
	return rec, passes && err == nil, err
}

func (t *topic) rangeIn(record value.Value, now value.Time) (Work, error) {
	d := t.definition
	if d.FromField == "" {
		return Work{}, nil
	}
	field := func(name string) string {
		return string(value.AppendPlain(nil, record.At(strings.Split(name, ".")...)))
	}
	return parseRange(field(d.FromField), field(d.ToField), now)
}
