package stream

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"tidemark/internal/record"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// inbox unpacks shuffle batches at a receiver.
type inbox struct {
	engine     *Engine
	shuffles   []*outlet
	expected   map[record.InputPartition]int64 // the next offset of each sender that has been heard from
	unfinished []*unfinishedShuffleBatch
	entries    state.Decoder
}

// unfinishedShuffleBatch is the pieces that have come so far; header is that of the last.
type unfinishedShuffleBatch struct {
	header fragment
	body   []byte
}

func newInbox(e *Engine) *inbox {
	return &inbox{engine: e, expected: map[record.InputPartition]int64{}}
}

func (box *inbox) advance(watermark value.Time) {
	for _, out := range box.shuffles {
		out.advance(watermark)
	}
}

// Receive takes the next messages of a receiver's partition of the internal topic. After an error the
// engine must not be used.
func (e *Engine) Receive(messages []record.Message) error {
	for i := range messages {
		d := value.Decoder{Bytes: messages[i].Payload}
		header := loadFragment(&d)
		if d.Err() != nil {
			return fmt.Errorf("offset %d holds a record that this release did not write", messages[i].Offset)
		}
		if header.generation != e.config.Link.Generation {
			continue
		}
		if body, whole := e.inbox.assemble(header, d.Bytes); whole {
			if err := e.inbox.open(header, body); err != nil {
				return fmt.Errorf("offset %d: %w", messages[i].Offset, err)
			}
		}
	}
	return nil
}

// assemble adds a piece to its shuffle batch, and gives the shuffle batch once it is whole.
func (box *inbox) assemble(header fragment, piece []byte) (body []byte, whole bool) {
	if header.pieces == 1 {
		return piece, true
	}
	i := slices.IndexFunc(box.unfinished, func(u *unfinishedShuffleBatch) bool {
		return u.header.partition == header.partition && u.header.owner == header.owner && u.header.from == header.from && u.header.to == header.to
	})
	switch {
	case i < 0 && header.piece == 0:
		box.unfinished = append(box.unfinished, &unfinishedShuffleBatch{header, bytes.Clone(piece)})
	case i >= 0 && header.piece == box.unfinished[i].header.piece+1:
		u := box.unfinished[i]
		u.header, u.body = header, append(u.body, piece...)
		return u.body, header.piece+1 == header.pieces
	}
	return nil, false
}

func (box *inbox) open(header fragment, body []byte) error {
	e := box.engine
	expected, heard := box.expected[header.partition]
	if !heard {
		expected = header.origin
	}
	if header.from > expected {
		return fmt.Errorf("what offsets %d to %d of partition %d of %s gave is missing",
			expected, header.from-1, header.partition.Partition, e.inputs[header.partition.Input].op.Alias)
	}
	if header.to > expected && (header.from == expected || !header.partials) || header.to == expected {
		e.Open(header.partition, false)
		c := e.clockOf(header.partition)
		if header.to > expected {
			box.unpack(body, expected, c.watermark)
		}
		expected, c.watermark = header.to, max(c.watermark, header.watermark)
		box.expected[header.partition], e.completeFrom = expected, max(e.completeFrom, header.completeFrom)
	}
	box.unfinished = slices.DeleteFunc(box.unfinished, func(u *unfinishedShuffleBatch) bool {
		return u.header.partition == header.partition && (u.header.to <= expected || u.header.piece+1 == u.header.pieces)
	})
	if box.entries.Err() != nil {
		return errors.New("the record is damaged")
	}
	return nil
}

// unpack passes on the entries from offset expected onward. One lies below floor only if Redis went back
// and the sender forgot a quiet advance that we had heard of; it is lifted, as it would have been then.
func (box *inbox) unpack(body []byte, expected int64, floor value.Time) {
	d := &box.entries
	for d.Bytes = body; len(d.Bytes) > 0; {
		kind, index := d.Uint(), d.Uint()
		if index >= uint64(len(box.shuffles)) {
			d.Fail()
			return
		}
		out := box.shuffles[index]
		if kind == partialEntry {
			out.targets[0].(*hopping).mergeSaved(max(d.Time(), floor), d)
			continue
		}
		if order, row := record.LoadRowOrder(&d.Decoder), d.Row(); order.Offset >= expected && d.Err() == nil {
			order.MoveTo(max(order.Time, floor))
			out.put(row...)
			out.finish(order)
		}
	}
}

func (box *inbox) save(e *value.Encoder) {
	e.Len(len(box.expected))
	for partition, offset := range box.expected {
		e.Uint(uint64(partition.Code()))
		e.Int(offset)
	}
	e.Len(len(box.unfinished))
	for _, u := range box.unfinished {
		u.header.save(e)
		e.Blob(u.body)
	}
}

func (box *inbox) load(d *value.Decoder) {
	for range d.Len() {
		partition := record.InputPartitionOf(uint32(d.Uint()))
		box.expected[partition] = d.Int()
	}
	for range d.Len() {
		box.unfinished = append(box.unfinished, &unfinishedShuffleBatch{loadFragment(d), bytes.Clone(d.Blob())})
	}
}
