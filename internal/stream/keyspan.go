package stream

import (
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// keySpan is one group of an overlapping window.
type keySpan struct {
	span
	key       string
	spellings spellings
	changed   bool
	givenAt   value.Time // the last instant at which a sliding window gave a row for it
}

// severalSpellings is stored in place of a key's one spelling, and a list follows. No spelling has these bits.
const severalSpellings = 1 << 32

func newKeySpan(p *pool, key string, spelled spelling) *keySpan {
	return &keySpan{span: newSpan(p), key: key, spellings: spellings{first: timer[spelling]{value.Beginning, spelled}}}
}

func (k *keySpan) save(p *pool, e *state.Encoder) {
	e.Text(k.key)
	if len(k.spellings.others) > 0 {
		e.Uint(severalSpellings)
		e.Len(len(k.spellings.others))
		for _, other := range k.spellings.others {
			e.Time(other.at)
			e.Uint(other.item.bits())
		}
		e.Time(k.spellings.first.at)
	}
	e.Uint(k.spellings.first.item.bits())
	k.span.save(p, e)
}

// loadKeySpan reads a group. If spans has one with its key, it gives that one with the two merged, and true.
func (g *grouping) loadKeySpan(spans map[string]*keySpan, d *state.Decoder) (k *keySpan, merged bool) {
	g.key.load(d)
	k = &keySpan{key: string(g.key.Bytes), givenAt: value.Beginning}
	bits := d.Uint()
	if bits == severalSpellings {
		for range d.Len() {
			k.spellings.others = append(k.spellings.others, timer[spelling]{d.Time(), spellingOf(d.Uint())})
		}
		k.spellings.first.at, bits = d.Time(), d.Uint()
	}
	k.spellings.first.item, k.span = g.key.respelled(bits), loadSpan(g.pool, d)
	if len(k.spellings.others) == 0 && !k.empty() {
		k.spellings.first.at = k.parts.at(k.parts.len() - 1).end
	}
	same := spans[k.key]
	if same == nil {
		spans[k.key] = k
		return k, false
	}
	same.merge(g.pool, &k.span)
	for _, spelled := range k.spellings.all() {
		same.spellings.note(spelled.at, spelled.item)
	}
	return same, true
}
