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
	// maxLettersPerStep bounds memory when millions of rows fail at once. The rest are only counted.
	maxLettersPerStep = 10_000
	// repeatedPayloadBytes is how much of a message its second and later letters show.
	repeatedPayloadBytes = 1 << 10
	// maxRenderedBytes bounds the JSON made of a step's failed rows, which may all hold one huge value.
	// Later letters have no payload.
	maxRenderedBytes = 4 << 20
)

// letterbox collects dead letters.
type letterbox struct {
	waiting   []record.DeadLetter
	stepStart int    // where the current step's letters begin
	taken     uint64 // how many were handed out before those waiting

	partition record.InputPartition
	messages  []record.Message // those being fed
	copies    map[int64][]byte // of their payloads, by offset: one serves all of a message's letters
	rendered  int              // bytes of JSON made of rows in this step
}

// TakeDeadLetters hands over the letters of the steps that have ended. First counts the letters before
// them, and is the same on replay.
func (e *Engine) TakeDeadLetters() (first uint64, letters []record.DeadLetter) {
	box := &e.letters
	first, letters = box.taken, box.waiting
	box.taken, box.waiting, box.stepStart = first+uint64(len(letters)), nil, 0
	return first, letters
}

func (box *letterbox) feeding(partition record.InputPartition, messages []record.Message) {
	box.partition, box.messages, box.copies = partition, messages, nil
}

func (box *letterbox) full() bool { return len(box.waiting)-box.stepStart >= maxLettersPerStep }

// add keeps a letter whose payload is that of a message being fed.
func (box *letterbox) add(letter record.DeadLetter) {
	if box.full() {
		return
	}
	if box.copies == nil {
		box.copies = map[int64][]byte{}
	}
	letter.Cut(record.MaxPayloadBytes)
	if box.copies[letter.Offset] == nil {
		box.copies[letter.Offset] = bytes.Clone(letter.Payload)
	}
	letter.Payload = box.copies[letter.Offset]
	box.keep(letter)
}

// addRow keeps a letter that shows a row, for want of its message.
func (box *letterbox) addRow(letter record.DeadLetter, row []value.Value) {
	if box.rendered < maxRenderedBytes {
		letter.Payload = value.AppendJSON(nil, value.Array(row))
		box.rendered += len(letter.Payload)
		letter.Cut(record.MaxPayloadBytes)
		letter.Payload = bytes.Clone(letter.Payload)
	}
	box.keep(letter)
}

func (box *letterbox) keep(letter record.DeadLetter) {
	if len(letter.Detail) > record.MaxDetailBytes {
		letter.Detail = strings.Clone(strings.ToValidUTF8(letter.Detail[:record.MaxDetailBytes], ""))
	}
	box.waiting = append(box.waiting, letter)
}

// endStep puts the step's letters in an order that does not depend on how the step was cut into batches.
func (box *letterbox) endStep() {
	slices.SortStableFunc(box.waiting[box.stepStart:], func(a, b record.DeadLetter) int {
		return cmp.Or(cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Offset, b.Offset),
			cmp.Compare(a.Origin, b.Origin), bytes.Compare(a.Payload, b.Payload))
	})
	for i := box.stepStart + 1; i < len(box.waiting); i++ {
		letter, before := &box.waiting[i], &box.waiting[i-1]
		if len(before.Payload) > 0 && letter.Partition >= 0 && letter.Partition == before.Partition && letter.Offset == before.Offset && letter.Origin == before.Origin {
			letter.Cut(repeatedPayloadBytes)
		}
	}
	box.stepStart, box.rendered = len(box.waiting), 0
}

// forgetOldest bounds the letters of a replay, during which none is taken. The stream in Redis is capped
// too, so it would not have kept them.
func (box *letterbox) forgetOldest() {
	if len(box.waiting) > 2*maxLettersPerStep {
		excess := len(box.waiting) - maxLettersPerStep
		box.waiting, box.taken, box.stepStart = slices.Delete(box.waiting, 0, excess), box.taken+uint64(excess), box.stepStart-excess
	}
}

// payloadAt is the bytes of the message behind a row, if it is still at hand.
func (box *letterbox) payloadAt(order *record.RowOrder) ([]byte, bool) {
	i, found := slices.BinarySearchFunc(box.messages, order.Offset, func(m record.Message, offset int64) int {
		return cmp.Compare(m.Offset, offset)
	})
	if !found || box.partition.Code() != order.Partition {
		return nil, false
	}
	return box.messages[i].Payload, true
}

// fail sets aside a row on which one of the step's expressions failed.
func (o *outlet) fail(row []value.Value, order *record.RowOrder, err error) {
	if o.engine.draft.active || o.engine.dryRun.active {
		return // the final row will report it, once
	}
	if o.stats.Errors++; o.engine.letters.full() {
		return
	}
	letter := record.DeadLetter{Reason: record.RunTime, Detail: err.Error(), Origin: o.stats.Name, Partition: -1}
	found := false
	if fromEvent := order.Arrival != 0; fromEvent {
		partition := record.InputPartitionOf(order.Partition)
		letter.Origin, letter.Partition, letter.Offset = o.engine.inputs[partition.Input].op.Alias, partition.Partition, order.Offset
		letter.Payload, found = o.engine.letters.payloadAt(order)
	}
	if found {
		o.engine.letters.add(letter)
	} else {
		o.engine.letters.addRow(letter, row)
	}
}
