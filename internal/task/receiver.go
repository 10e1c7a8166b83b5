package task

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"tidemark/internal/record"
	"tidemark/internal/retry"
	kafkasink "tidemark/internal/sink/kafka"
	"tidemark/internal/stream"
	"tidemark/internal/value"
)

// receiver is the role of a task that reads one partition of the internal topic. Its time comes from the watermarks
// in the fragments. The gatherer has this role too, and reads what the other receivers send.
type receiver struct {
	wholeQuery
	journal  journal
	keyKinds keyKinds

	fragments []kafkasink.Fragment // for the gatherer
	bytes     int
}

func (r *receiver) open(*partitionReader) {}
func (r *receiver) readsEvents() bool     { return false }

func (r *receiver) feed(partition record.InputPartition, events record.Events, _ value.Time) error {
	if err := r.engine.Receive(events.Messages); err != nil {
		return retry.Permanent(fmt.Errorf("%s: %w; %s", r.describe(partition), err, resetAdvice))
	}
	return nil
}

func (r *receiver) sendDue() bool   { return r.engine.GatherDue() }
func (r *receiver) sendNews() error { return r.send() }

func (r *receiver) send() (err error) {
	defer catchInterruption(&err)
	if r.engine.GatherDue() {
		r.engine.Gather()
	}
	return r.writeFragments()
}

// collect does not wait for the end of an op to write, since one op can close a window that is larger than memory.
func (r *receiver) collect(partition int, fragment []byte) {
	r.fragments = append(r.fragments, kafkasink.Fragment{Partition: int32(partition), Bytes: fragment})
	if r.bytes += len(fragment); r.bytes > sendBytes {
		interruptOn(r.writeFragments())
	}
}

// writeFragments commits the journal first, as a write to an output does, so that a later owner gives the same rows.
func (r *receiver) writeFragments() error {
	if len(r.fragments) == 0 {
		return nil
	}
	if err := r.journal.commit(); err != nil {
		return err
	}
	err := r.writeToInternalTopic(r.fragments)
	r.fragments, r.bytes = nil, 0
	return err
}

// The first release sent the key '7' to one receiver, say A, and 7 to another, B. They are now one key, which
// new runs send to B. But in a run that the first release began, A holds the open windows of '7', and sending
// the rest of its events to B would cut them in two. So such a run keeps its routes for life.
//
// That is exact while a key column has only text or only numbers. If it has both, A and B would each write a
// part of 7's result, and neither could tell. So before a receiver emits anything, it stores which of the
// two it has had, and reads in the same call what the others have stored. The second of A and B stops the job.

var errMixedKeys = errors.New("a key has had both numbers and text that spells a number, such as 7 and '7'. These are one key, " +
	"but an earlier release began this run and put them in different tasks, which cannot be merged. Stop every instance and, " +
	"if an output appends, set `start` to where it ends; then " + resetAdvice)

// keyKinds is what a receiver has had in the keys of each operator.
type keyKinds struct {
	loaded []stream.KeyKinds // in its checkpoint
	shared []stream.KeyKinds // as it has told the others; nil before the first look at the store
}

func (s *scope) routesBySpelling() bool {
	return s.metadata.Format1 != nil && s.plan.Receivers > 1
}

func (r *receiver) afterLoad() {
	if r.routesBySpelling() {
		r.keyKinds.loaded = r.engine.TakeKeyKinds()
	}
}

func (r *receiver) checkBeforeAppend() error {
	if !r.routesBySpelling() {
		return nil
	}
	own, first := r.engine.TakeKeyKinds(), r.keyKinds.shared == nil
	if first {
		notes, err := r.shareKeyKinds(nil)
		if err != nil {
			return err
		}
		// This release stores '7' as 7, so only a checkpoint from before the task's first note tells the truth.
		if note, found := notes[r.id.String()]; found {
			addKeyKinds(own, decodeKeyKinds(note))
		} else {
			addKeyKinds(own, r.keyKinds.loaded)
		}
	}
	if addKeyKinds(own, r.keyKinds.shared); !first && slices.Equal(own, r.keyKinds.shared) {
		return nil
	}
	notes, err := r.shareKeyKinds(encodeKeyKinds(own))
	if err != nil {
		return err
	}
	all := make([]stream.KeyKinds, len(own))
	for _, note := range notes {
		addKeyKinds(all, decodeKeyKinds(note))
	}
	if slices.ContainsFunc(all, func(kinds stream.KeyKinds) bool { return kinds.Mixed() != 0 }) {
		return retry.Permanent(errMixedKeys)
	}
	r.keyKinds.shared = own
	return nil
}

func (r *receiver) shareKeyKinds(note []byte) (notes map[string][]byte, err error) {
	err = r.retry("comparing keys with the other receivers", func(ctx context.Context) (err error) {
		notes, err = r.deps.Store.ShareKeyKinds(ctx, r.id.String(), note)
		return err
	})
	return notes, err
}

func addKeyKinds(into, from []stream.KeyKinds) {
	for i := range min(len(into), len(from)) {
		into[i] = into[i].With(from[i])
	}
}

func encodeKeyKinds(all []stream.KeyKinds) []byte {
	var e value.Encoder
	e.Len(len(all))
	for _, kinds := range all {
		e.Uint(uint64(kinds.Texts))
		e.Uint(uint64(kinds.Values))
	}
	return e.Bytes
}

func decodeKeyKinds(note []byte) (all []stream.KeyKinds) {
	d := value.Decoder{Bytes: note}
	for range d.Len() {
		all = append(all, stream.KeyKinds{Texts: uint32(d.Uint()), Values: uint32(d.Uint())})
	}
	return all
}
