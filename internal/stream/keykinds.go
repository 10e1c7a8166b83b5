package stream

import (
	"cmp"
	"slices"

	"tidemark/internal/stream/operator"
)

// TakeKeyKinds gives what each keyed operator of a Receiver has read or loaded since the last call, in order of their IDs.
func (e *Engine) TakeKeyKinds() (all []KeyKinds) {
	byID := func(a, b statefulOperator) int { return cmp.Compare(a.op.Base().State.ID, b.op.Base().State.ID) }
	for _, held := range slices.SortedStableFunc(slices.Values(e.graph.stateful), byID) {
		keyed, ok := held.Stateful.(operator.Keyed)
		if !ok {
			continue
		}
		for _, key := range keyed.RowKeys() {
			if key.Strict {
				all = append(all, KeyKinds{}) // its spellings need not meet
				continue
			}
			all = append(all, key.Kinds())
			clear(key.Seen[:])
		}
	}
	return all
}

// KeyKinds says which kinds of value the keys of one operator have had.
type KeyKinds = operator.KeyKinds
