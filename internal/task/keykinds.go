package task

import (
	"context"
	"errors"
	"slices"

	"tidemark/internal/retry"
	"tidemark/internal/stream"
	"tidemark/internal/value"
)

// The first release sent the key '7' to one receiver, say A, and 7 to another, B. They are now one key, which
// new runs send to B. But in a run that the first release began, A holds the open windows of '7', and sending
// the rest of its events to B would cut them in two. So such a run keeps its routes for life.
//
// That is exact while a key column has only text or only numbers. If it has both, A and B would each write a
// part of 7's result, and neither could tell. So before a receiver gives anything out, it stores which of the
// two it has had, and reads in the same step what the others have stored. The second of A and B stops the job.

var errMixedKeys = errors.New("a key has had both numbers and text that spells a number, such as 7 and '7'. These are one key, " +
	"but an earlier release began this run and put them in different tasks, which cannot be merged. Stop every instance and, " +
	"if an output appends, set `start` to where it ends; then " + resetAdvice)

// keyKinds is what a receiver has had in the keys of each operator.
type keyKinds struct {
	loaded []stream.KeyKinds // in its checkpoint
	shared []stream.KeyKinds // as it has told the others; nil before the first look at the store
}

func (t *attempt) routesBySpelling() bool {
	return t.runMetadata.Format1 != nil && t.plan.Receivers > 1
}

func (t *attempt) watchesKeyKinds() bool {
	return t.routesBySpelling() && t.id.role() == stream.Receiver
}

// noteLoadedKeys must follow loading a checkpoint.
func (t *attempt) noteLoadedKeys() {
	if t.watchesKeyKinds() {
		t.keyKinds.loaded = t.engine.TakeKeyKinds()
	}
}

func (t *attempt) checkKeyKinds() error {
	if !t.watchesKeyKinds() {
		return nil
	}
	own, first := t.engine.TakeKeyKinds(), t.keyKinds.shared == nil
	if first {
		notes, err := t.shareKeyKinds(nil)
		if err != nil {
			return err
		}
		// This release stores '7' as 7, so only a checkpoint from before the task's first note tells the truth.
		if note, found := notes[string(t.id)]; found {
			addKeyKinds(own, decodeKeyKinds(note))
		} else {
			addKeyKinds(own, t.keyKinds.loaded)
		}
	}
	if addKeyKinds(own, t.keyKinds.shared); !first && slices.Equal(own, t.keyKinds.shared) {
		return nil
	}
	notes, err := t.shareKeyKinds(encodeKeyKinds(own))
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
	t.keyKinds.shared = own
	return nil
}

func (t *attempt) shareKeyKinds(note []byte) (notes map[string][]byte, err error) {
	err = t.retry("comparing keys with the other receivers", func(ctx context.Context) (err error) {
		notes, err = t.deps.Store.ShareKeyKinds(ctx, string(t.id), note)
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
