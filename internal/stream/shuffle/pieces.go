package shuffle

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"tidemark/internal/record"
	"tidemark/internal/value"
)

var errDamaged = errors.New("the record is damaged")

// sendPieces sends a body in as many fragments as it needs.
func (l *Link) sendPieces(partition int, header Fragment, body []byte) {
	header.pieces = uint64(len(body)/maxFragmentBytes + 1)
	for header.piece = 0; header.piece < header.pieces; header.piece++ {
		var piece value.Encoder
		header.save(&piece)
		size := min(len(body), maxFragmentBytes)
		l.Send(partition, append(piece.Bytes, body[:size]...))
		body = body[size:]
	}
}

// assembler puts together what sendPieces has cut.
type assembler struct {
	link       *Link
	unfinished []*unfinishedBatch
}

// unfinishedBatch is the pieces that have come so far; header is that of the last.
type unfinishedBatch struct {
	header Fragment
	body   []byte
}

// each hands open every body of the link's generation that the messages complete.
func (a *assembler) each(messages []record.Message, open func(header Fragment, body []byte) error) error {
	for i := range messages {
		d := value.Decoder{Bytes: messages[i].Payload}
		header := LoadFragment(&d)
		if d.Err() != nil {
			return fmt.Errorf("offset %d holds a record that this release did not write", messages[i].Offset)
		}
		if header.generation != a.link.Generation {
			continue
		}
		if body, whole := a.assemble(header, d.Bytes); whole {
			if err := open(header, body); err != nil {
				return fmt.Errorf("offset %d: %w", messages[i].Offset, err)
			}
		}
	}
	return nil
}

// assemble adds a piece to its body, and gives the body once it is whole.
func (a *assembler) assemble(header Fragment, piece []byte) (body []byte, whole bool) {
	if header.pieces == 1 {
		return piece, true
	}
	i := slices.IndexFunc(a.unfinished, func(u *unfinishedBatch) bool {
		return u.header.partition == header.partition && u.header.owner == header.owner && u.header.from == header.from && u.header.to == header.to
	})
	switch {
	case i < 0 && header.piece == 0:
		a.unfinished = append(a.unfinished, &unfinishedBatch{header, bytes.Clone(piece)})
	case i >= 0 && header.piece == a.unfinished[i].header.piece+1:
		u := a.unfinished[i]
		u.header, u.body = header, append(u.body, piece...)
		return u.body, header.piece+1 == header.pieces
	}
	return nil, false
}

// forget drops a sender's bodies that are whole, or that end no later than what the reader has had.
func (a *assembler) forget(sender record.InputPartition, had int64) {
	a.unfinished = slices.DeleteFunc(a.unfinished, func(u *unfinishedBatch) bool {
		return u.header.partition == sender && (u.header.to <= had || u.header.piece+1 == u.header.pieces)
	})
}

func (a *assembler) save(e *value.Encoder) {
	e.Len(len(a.unfinished))
	for _, u := range a.unfinished {
		u.header.save(e)
		e.Blob(u.body)
	}
}

func (a *assembler) load(d *value.Decoder) {
	for range d.Len() {
		a.unfinished = append(a.unfinished, &unfinishedBatch{LoadFragment(d), bytes.Clone(d.Blob())})
	}
}
