package function

import (
	"tidemark/internal/record"
	"tidemark/internal/value"
)

type distinctAccumulators struct {
	holdingArray[tally]
	key    value.Encoder
	stored value.Decoder
}

func (p *distinctAccumulators) Add(c AccumulatorID, args []value.Value, _ *record.RowOrder) {
	if !args[0].IsNull() {
		p.count(c, args[0], 1)
	}
}

func (p *distinctAccumulators) count(c AccumulatorID, v value.Value, times int64) {
	p.account(c, p.at(c).add(value.UnsafeText(distinctKey(&p.key, v)).Text(), times))
}

// distinctKey gives the same bytes for values that count as one, such as 7, 7.0 and '7'. It reuses the encoder's memory.
func distinctKey(e *value.Encoder, v value.Value) []byte {
	if spelled, ok := value.KeyOfText(v.Text()); ok {
		v = spelled
	}
	e.Bytes = e.Bytes[:0]
	e.Key(v)
	return e.Bytes
}

func (p *distinctAccumulators) Merge(c, from AccumulatorID)  { p.addAll(c, p.at(from), 1) }
func (p *distinctAccumulators) Remove(c, pane AccumulatorID) { p.addAll(c, p.at(pane), -1) }

func (p *distinctAccumulators) addAll(c AccumulatorID, from *tally, sign int64) {
	for i := range from.entries {
		p.account(c, p.at(c).add(from.key(i), sign*from.entries[i].count))
	}
}

func (p *distinctAccumulators) Result(c AccumulatorID) (value.Value, error) {
	return value.Bigint(int64(len(p.at(c).entries))), nil
}

func (p *distinctAccumulators) Save(c AccumulatorID, e *value.Encoder) {
	e.Len(len(p.at(c).entries))
	for i, entry := range p.at(c).entries {
		e.Text(p.at(c).key(i))
		e.Uint(uint64(entry.count))
	}
}

func (p *distinctAccumulators) Load(c AccumulatorID, d *value.Decoder) {
	for range d.Len() {
		// A checkpoint may hold 7 and '7' apart.
		p.stored.Bytes = d.Blob()
		p.count(c, p.stored.Value(), int64(d.Uint()))
	}
}

// CountsDistinct reports whether accumulators are sets of values, whose result is how many they hold.
// What their Save writes can then be read by EachDistinct.
func CountsDistinct(a Accumulators) bool {
	switch a := a.(type) {
	case interface{ Unwrap() Accumulators }:
		return CountsDistinct(a.Unwrap())
	case *filteredGrowingAccumulators:
		return CountsDistinct(a.Accumulators)
	case *distinctAccumulators:
		return true
	}
	return false
}

// EachDistinct reads one saved set, which is a count and then that many entries. It visits each entry's value, in a
// form that is the same for equal values, and its bytes.
func EachDistinct(d *value.Decoder, visit func(key string, entry []byte)) {
	for range d.Len() {
		entry := d.Bytes
		key := d.Blob()
		d.Uint()
		visit(value.UnsafeText(key).Text(), entry[:len(entry)-len(d.Bytes)])
	}
}
