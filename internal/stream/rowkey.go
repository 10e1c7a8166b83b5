package stream

import (
	"slices"

	"tidemark/internal/plan"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// rowKey is the keys of one row, as bytes that are equal when the rows belong together. 7, 7.0 and '7' give
// the same bytes, since they name the same document.
type rowKey struct {
	value.Encoder
	spelling
	hasNull bool
	strict  bool // text is never taken for the value that it spells
	// seen says, by kind, which keys have ever had it. Text counts only if it spells another kind of value.
	seen   [value.KindArray + 1]uint32
	stored value.Decoder
}

// spelling is what the bytes of the first 32 keys do not tell: which were floats and which were text. A group
// keeps the bits that all its rows have. Text sets both, so '7' beside 7.0 shows 7.0, and either beside 7 shows 7.
type spelling struct{ floats, texts uint32 }

// anySpelling is that of a group with no rows yet.
var anySpelling = spelling{^uint32(0), ^uint32(0)}

func (s spelling) and(t spelling) spelling { return spelling{s.floats & t.floats, s.texts & t.texts} }

func (s spelling) bits() uint64 { return uint64(s.texts)<<32 | uint64(s.floats) }

func spellingOf(bits uint64) spelling { return spelling{uint32(bits), uint32(bits >> 32)} }

func (k *rowKey) reset() { k.Bytes, k.hasNull, k.spelling = k.Bytes[:0], false, spelling{} }

func (k *rowKey) read(keys []plan.Expr, row *plan.Row) error {
	k.reset()
	for i := range keys {
		v, err := evaluate(&keys[i], row)
		if err != nil {
			return err
		}
		if text := v.Text(); text != "" && !value.MaySpellKey(text) {
			k.Value(v) // the usual key
		} else {
			k.add(1<<i, v)
		}
	}
	return nil
}

// add appends one key. Bit stands for its position, and is 0 after the first 32.
func (k *rowKey) add(bit uint32, v value.Value) {
	kind := v.Kind()
	switch kind {
	case value.KindNull:
		k.hasNull = true
	case value.KindFloat:
		k.floats |= bit
	case value.KindText:
		if spelled, ok := value.KeyOfText(v.Text()); !ok {
			bit = 0
		} else if !k.strict && bit != 0 {
			v, k.floats, k.texts = spelled, k.floats|bit, k.texts|bit
		}
	}
	k.seen[kind] |= bit
	k.Key(v)
}

// load reads a stored key. The first release stored '7' apart from 7, so two of them may come out the same.
func (k *rowKey) load(d *state.Decoder) {
	k.reset()
	k.stored.Bytes = d.Blob()
	for bit := uint32(1); len(k.stored.Bytes) > 0; bit <<= 1 {
		k.add(bit, k.stored.Value())
	}
	if k.stored.Err() != nil {
		d.Fail()
	}
}

// respelled adds to a stored spelling the text that load found in its key.
func (k *rowKey) respelled(stored uint64) spelling {
	return spellingOf(stored | spelling{k.texts, k.texts}.bits())
}

// text views the key as a string until the next read.
func (k *rowKey) text() string { return value.UnsafeText(k.Bytes).Text() }

// spellings is how a key was spelled over a moving stretch of time: each spelling, with the last time that it had.
type spellings struct {
	first  timer[spelling]
	others []timer[spelling]
}

func (s *spellings) note(at value.Time, spelled spelling) {
	if spelled == s.first.item {
		s.first.at = max(s.first.at, at)
	} else if i := slices.IndexFunc(s.others, func(o timer[spelling]) bool { return o.item == spelled }); i >= 0 {
		s.others[i].at = max(s.others[i].at, at)
	} else {
		s.others = append(s.others, timer[spelling]{at, spelled})
	}
}

func (s *spellings) all() []timer[spelling] { return append(slices.Clip(s.others), s.first) }

// after is what the rows later than cutoff have in common.
func (s *spellings) after(cutoff value.Time) spelling {
	common := anySpelling
	if s.first.at > cutoff {
		common = s.first.item
	}
	for _, other := range s.others {
		if other.at > cutoff {
			common = common.and(other.item)
		}
	}
	return common
}
