package operator

import (
	"tidemark/internal/plan"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// Key is the keys of one row, as bytes that are equal when the rows belong together. 7, 7.0 and '7' give
// the same bytes, since they name the same document.
type Key struct {
	value.Encoder
	Spelling
	HasNull bool
	Strict  bool // text is never taken for the value that it spells
	// Seen says, by kind, which keys have ever had it. Text counts only if it spells another kind of value.
	Seen   [value.KindArray + 1]uint32
	stored value.Decoder
}

// Spelling is what the bytes of the first 32 keys do not tell: which were floats and which were text. A group
// keeps the bits that all its rows have. Text sets both, so '7' beside 7.0 shows 7.0, and either beside 7 shows 7.
type Spelling struct{ Floats, Texts uint32 }

// AnySpelling is that of a group with no rows yet.
var AnySpelling = Spelling{^uint32(0), ^uint32(0)}

// And is the spelling of a group that has rows of both.
func (s Spelling) And(t Spelling) Spelling { return Spelling{s.Floats & t.Floats, s.Texts & t.Texts} }

// Bits is the stored form.
func (s Spelling) Bits() uint64 { return uint64(s.Texts)<<32 | uint64(s.Floats) }

// SpellingOf is the reverse of Bits.
func SpellingOf(bits uint64) Spelling { return Spelling{uint32(bits), uint32(bits >> 32)} }

// Reset empties the key.
func (k *Key) Reset() { k.Bytes, k.HasNull, k.Spelling = k.Bytes[:0], false, Spelling{} }

// Read replaces the key with a row's.
func (k *Key) Read(keys []plan.Expr, row *plan.Row) error {
	k.Reset()
	for i := range keys {
		v, err := Evaluate(&keys[i], row)
		if err != nil {
			return err
		}
		if text := v.Text(); text != "" && !value.MaySpellKey(text) {
			k.Value(v) // the usual key
		} else {
			k.Add(1<<i, v)
		}
	}
	return nil
}

// Add appends one key. Bit stands for its position, and is 0 after the first 32.
func (k *Key) Add(bit uint32, v value.Value) {
	kind := v.Kind()
	switch kind {
	case value.KindNull:
		k.HasNull = true
	case value.KindFloat:
		k.Floats |= bit
	case value.KindText:
		if spelled, ok := value.KeyOfText(v.Text()); !ok {
			bit = 0
		} else if !k.Strict && bit != 0 {
			v, k.Floats, k.Texts = spelled, k.Floats|bit, k.Texts|bit
		}
	}
	k.Seen[kind] |= bit
	k.Key(v)
}

// Load reads a stored key. The first release stored '7' apart from 7, so two of them may come out the same.
func (k *Key) Load(d *state.Decoder) {
	k.Reset()
	k.stored.Bytes = d.Blob()
	for bit := uint32(1); len(k.stored.Bytes) > 0; bit <<= 1 {
		k.Add(bit, k.stored.Value())
	}
	if k.stored.Err() != nil {
		d.Fail()
	}
}

// Respelled adds to a stored spelling the text that load found in its key.
func (k *Key) Respelled(stored uint64) Spelling {
	return SpellingOf(stored | Spelling{k.Texts, k.Texts}.Bits())
}

// View views the key as a string until the next read.
func (k *Key) View() string { return value.UnsafeText(k.Bytes).Text() }
