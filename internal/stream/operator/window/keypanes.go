package window

import (
	"tidemark/internal/stream/container"
	"tidemark/internal/stream/operator"
	"tidemark/internal/stream/operator/aggregate"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// keyPanes is one group of an overlapping window.
type keyPanes struct {
	aggregate.TwoStacks
	key       string
	spellings spellings
	changed   bool
	emittedAt value.Time // the last instant at which a sliding window emitted a row for it
}

// severalSpellings is stored in place of a key's one spelling, and a list follows. No spelling has these bits.
const severalSpellings = 1 << 32

func newKeyPanes(p *aggregate.Accumulators, key string, spelled operator.Spelling) *keyPanes {
	return &keyPanes{TwoStacks: aggregate.NewTwoStacks(p), key: key, spellings: spellings{first: container.Timer[operator.Spelling]{At: value.Beginning, Item: spelled}}}
}

func (k *keyPanes) save(p *aggregate.Accumulators, e *state.Encoder) {
	e.Text(k.key)
	if len(k.spellings.others) > 0 {
		e.Uint(severalSpellings)
		e.Len(len(k.spellings.others))
		for _, other := range k.spellings.others {
			e.Time(other.At)
			e.Uint(other.Item.Bits())
		}
		e.Time(k.spellings.first.At)
	}
	e.Uint(k.spellings.first.Item.Bits())
	k.Save(p, e)
}

// loadKeyPanes reads a group. If byKey has one with its key, it gives that one with the two merged, and true.
func (g *grouping) loadKeyPanes(byKey map[string]*keyPanes, d *state.Decoder) (k *keyPanes, merged bool) {
	g.key.Load(d)
	k = &keyPanes{key: string(g.key.Bytes), emittedAt: value.Beginning}
	bits := d.Uint()
	if bits == severalSpellings {
		for range d.Len() {
			k.spellings.others = append(k.spellings.others, container.Timer[operator.Spelling]{At: d.Time(), Item: operator.SpellingOf(d.Uint())})
		}
		k.spellings.first.At, bits = d.Time(), d.Uint()
	}
	k.spellings.first.Item, k.TwoStacks = g.key.Respelled(bits), aggregate.LoadTwoStacks(g.accumulators, d)
	if len(k.spellings.others) == 0 && !k.Empty() {
		k.spellings.first.At = k.Panes.At(k.Panes.Len() - 1).End
	}
	same := byKey[k.key]
	if same == nil {
		byKey[k.key] = k
		return k, false
	}
	same.Merge(g.accumulators, &k.TwoStacks)
	for _, spelled := range k.spellings.all() {
		same.spellings.note(spelled.At, spelled.Item)
	}
	return same, true
}

func (k *keyPanes) size() int {
	return container.ObjectBytes(k) + container.Allocated(len(k.key)) + container.SliceBytes(k.Panes.Items)
}
