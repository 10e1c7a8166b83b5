package operator

import "tidemark/internal/value"

// KeyKinds says which keys of one operator have been text that spells another kind of value, such as '7', and
// which have been a number, bit or datetime. Bit n stands for key n.
type KeyKinds struct{ Texts, Values uint32 }

// With is what either has seen.
func (k KeyKinds) With(other KeyKinds) KeyKinds {
	return KeyKinds{k.Texts | other.Texts, k.Values | other.Values}
}

// Mixed gives the keys that have been both.
func (k KeyKinds) Mixed() uint32 { return k.Texts & k.Values }

// SpellableKinds are those that text can spell.
var SpellableKinds = [...]value.Kind{value.KindBigint, value.KindFloat, value.KindBit, value.KindDatetime}

// Kinds reports the kinds of value that the keys have had.
func (k *Key) Kinds() KeyKinds {
	kinds := KeyKinds{Texts: k.Seen[value.KindText]}
	for _, kind := range SpellableKinds {
		kinds.Values |= k.Seen[kind]
	}
	return kinds
}
