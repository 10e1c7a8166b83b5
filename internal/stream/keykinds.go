package stream

import (
	"cmp"
	"slices"

	"tidemark/internal/value"
)

// KeyKinds says which keys of one operator have been text that spells another kind of value, such as '7', and
// which have been a number, bit or datetime. Bit n stands for key n.
type KeyKinds struct{ Texts, Values uint32 }

// With is what either has seen.
func (k KeyKinds) With(other KeyKinds) KeyKinds {
	return KeyKinds{k.Texts | other.Texts, k.Values | other.Values}
}

// Mixed gives the keys that have been both.
func (k KeyKinds) Mixed() uint32 { return k.Texts & k.Values }

// spellableKinds are those that text can spell.
var spellableKinds = [...]value.Kind{value.KindBigint, value.KindFloat, value.KindBit, value.KindDatetime}

func (k *rowKey) kinds() KeyKinds {
	kinds := KeyKinds{Texts: k.seen[value.KindText]}
	for _, kind := range spellableKinds {
		kinds.Values |= k.seen[kind]
	}
	return kinds
}

// TakeKeyKinds gives what each keyed operator of a Receiver has read or loaded since the last call, in order of their IDs.
func (e *Engine) TakeKeyKinds() (all []KeyKinds) {
	byID := func(a, b heldStep) int { return cmp.Compare(a.op.Base().State.ID, b.op.Base().State.ID) }
	for _, step := range slices.SortedStableFunc(slices.Values(e.graph.holders), byID) {
		for _, key := range keysOf(step.holder) {
			if key.strict {
				all = append(all, KeyKinds{}) // its spellings need not meet
				continue
			}
			all = append(all, key.kinds())
			clear(key.seen[:])
		}
	}
	return all
}

func keysOf(operator holder) (keys []*rowKey) {
	switch operator := operator.(type) {
	case *ordered:
		return keysOf(operator.operator)
	case *hopping:
		return []*rowKey{&operator.key}
	case *sliding:
		return []*rowKey{&operator.key}
	case *session:
		return []*rowKey{&operator.owner}
	case *deduplicate:
		return []*rowKey{&operator.key}
	case *recognizer:
		return []*rowKey{&operator.key}
	case *join:
		return []*rowKey{&operator.key}
	case *analytic:
		for _, call := range operator.calls {
			keys = append(keys, &call.key)
		}
	}
	return keys
}
