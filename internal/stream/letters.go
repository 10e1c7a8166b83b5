package stream

import (
	"bytes"
	"cmp"
	"slices"

	"tidemark/internal/value"
)

// maxLettersPerStep bounds memory when millions of rows fail at once. The rest are only counted.
const maxLettersPerStep = 10_000

// letterbox collects dead letters.
type letterbox struct {
	waiting   []value.DeadLetter
	stepStart int    // where the current step's letters begin
	taken     uint64 // how many were handed out before those waiting

	lane     value.Lane
	messages []value.Message // those being fed
}

// TakeDeadLetters hands over the letters of the steps that have ended. First counts the letters before
// them, and is the same on replay.
func (e *Engine) TakeDeadLetters() (first uint64, letters []value.DeadLetter) {
	box := &e.letters
	first, letters = box.taken, box.waiting
	box.taken, box.waiting, box.stepStart = first+uint64(len(letters)), nil, 0
	return first, letters
}

func (box *letterbox) feeding(lane value.Lane, messages []value.Message) {
	box.lane, box.messages = lane, messages
}

func (box *letterbox) add(letter value.DeadLetter) {
	if len(box.waiting)-box.stepStart < maxLettersPerStep {
		letter.Payload = bytes.Clone(letter.Payload)
		box.waiting = append(box.waiting, letter)
	}
}

// endStep puts the step's letters in an order that does not depend on how the step was cut into batches.
func (box *letterbox) endStep() {
	slices.SortStableFunc(box.waiting[box.stepStart:], func(a, b value.DeadLetter) int {
		return cmp.Or(cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Offset, b.Offset),
			cmp.Compare(a.Origin, b.Origin), bytes.Compare(a.Payload, b.Payload))
	})
	box.stepStart = len(box.waiting)
}

// payloadAt is the bytes of the message behind a row, if it is still at hand.
func (box *letterbox) payloadAt(place *value.Place) ([]byte, bool) {
	i, found := slices.BinarySearchFunc(box.messages, place.Offset, func(m value.Message, offset int64) int {
		return cmp.Compare(m.Offset, offset)
	})
	if !found || box.lane.Code() != place.Lane {
		return nil, false
	}
	return box.messages[i].Payload, true
}

// fail sets aside a row on which one of the step's expressions failed.
func (o *outlet) fail(row []value.Value, place *value.Place, err error) {
	if o.engine.draft.active {
		return // the final row will report it, once
	}
	o.stats.Errors++
	letter := value.DeadLetter{Reason: value.RunTime, Detail: err.Error(), Origin: o.stats.Name, Partition: -1}
	found := false
	if fromEvent := place.Arrival != 0; fromEvent {
		lane := value.LaneOf(place.Lane)
		letter.Origin, letter.Partition, letter.Offset = o.engine.inputs[lane.Input].step.Alias, lane.Partition, place.Offset
		letter.Payload, found = o.engine.letters.payloadAt(place)
	}
	if !found {
		letter.Payload = value.AppendJSON(nil, value.Array(row))
	}
	o.engine.letters.add(letter)
}
