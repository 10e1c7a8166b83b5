package stream

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"tidemark/internal/record"
	"tidemark/internal/value"
)

const (
	// maxLettersPerAdvance bounds memory when millions of rows fail at once. The rest are only counted.
	maxLettersPerAdvance = 10_000
	// repeatedPayloadBytes is how much of a message its second and later letters show.
	repeatedPayloadBytes = 1 << 10
	// maxRenderedBytes bounds the JSON made of the rows that fail between two advances, which may all hold one huge value.
	// Later letters have no payload.
	maxRenderedBytes = 4 << 20
)

// deadLetterBuffer collects dead letters.
type deadLetterBuffer struct {
	waiting      []record.DeadLetter
	unsortedFrom int    // where the letters since the last advance begin
	taken        uint64 // how many were handed out before those waiting

	partition record.InputPartition
	messages  []record.Message // those being fed
	copies    map[int64][]byte // of their payloads, by offset: one serves all of a message's letters
	rendered  int              // bytes of JSON made of rows since the last advance
}

// TakeDeadLetters hands over the letters made up to the last Advance. First counts the letters before
// them, and is the same on replay.
func (e *Engine) TakeDeadLetters() (first uint64, letters []record.DeadLetter) {
	b := &e.letters
	first, letters = b.taken, b.waiting
	b.taken, b.waiting, b.unsortedFrom = first+uint64(len(letters)), nil, 0
	return first, letters
}

func (b *deadLetterBuffer) feeding(partition record.InputPartition, messages []record.Message) {
	b.partition, b.messages, b.copies = partition, messages, nil
}

func (b *deadLetterBuffer) full() bool { return len(b.waiting)-b.unsortedFrom >= maxLettersPerAdvance }

// add keeps a letter whose payload is that of a message being fed.
func (b *deadLetterBuffer) add(letter record.DeadLetter) {
	if b.full() {
		return
	}
	if b.copies == nil {
		b.copies = map[int64][]byte{}
	}
	letter.Cut(record.MaxPayloadBytes)
	if b.copies[letter.Offset] == nil {
		b.copies[letter.Offset] = bytes.Clone(letter.Payload)
	}
	letter.Payload = b.copies[letter.Offset]
	b.keep(letter)
}

// addRow keeps a letter that shows a row, for want of its message.
func (b *deadLetterBuffer) addRow(letter record.DeadLetter, row []value.Value) {
	if b.rendered < maxRenderedBytes {
		letter.Payload = value.AppendJSON(nil, value.Array(row))
		b.rendered += len(letter.Payload)
		letter.Cut(record.MaxPayloadBytes)
		letter.Payload = bytes.Clone(letter.Payload)
	}
	b.keep(letter)
}

func (b *deadLetterBuffer) keep(letter record.DeadLetter) {
	if len(letter.Detail) > record.MaxDetailBytes {
		letter.Detail = strings.Clone(strings.ToValidUTF8(letter.Detail[:record.MaxDetailBytes], ""))
	}
	b.waiting = append(b.waiting, letter)
}

// endAdvance puts the new letters in an order that does not depend on how the events were cut into batches.
func (b *deadLetterBuffer) endAdvance() {
	slices.SortStableFunc(b.waiting[b.unsortedFrom:], func(a, b record.DeadLetter) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Offset, b.Offset),
			cmp.Compare(a.Origin, b.Origin), bytes.Compare(a.Payload, b.Payload))
	})
	for i := b.unsortedFrom + 1; i < len(b.waiting); i++ {
		letter, before := &b.waiting[i], &b.waiting[i-1]
		if len(before.Payload) > 0 && letter.Partition >= 0 && letter.Partition == before.Partition && letter.Offset == before.Offset &&
			letter.Origin == before.Origin && letter.Topic == before.Topic {
			letter.Cut(repeatedPayloadBytes)
		}
	}
	b.unsortedFrom, b.rendered = len(b.waiting), 0
}

// forgetOldest bounds the letters of a replay, during which none is taken. The stream in Redis is capped
// too, so it would not have kept them.
func (b *deadLetterBuffer) forgetOldest() {
	if len(b.waiting) > 2*maxLettersPerAdvance {
		excess := len(b.waiting) - maxLettersPerAdvance
		b.waiting, b.taken, b.unsortedFrom = slices.Delete(b.waiting, 0, excess), b.taken+uint64(excess), b.unsortedFrom-excess
	}
}

// payloadAt is the bytes of the message behind a row, if it is still at hand.
func (b *deadLetterBuffer) payloadAt(order *record.RowOrder) ([]byte, bool) {
	i, found := slices.BinarySearchFunc(b.messages, order.Offset, func(m record.Message, offset int64) int {
		return cmp.Compare(m.Offset, offset)
	})
	if !found || b.partition.Code() != order.Partition {
		return nil, false
	}
	return b.messages[i].Payload, true
}
