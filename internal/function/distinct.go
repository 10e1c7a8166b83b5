package function

import (
	"tidemark/internal/record"
	"tidemark/internal/value"
)

const (
	maxUnindexed    = 8  // up to here, searching the entries beats a map
	tallyEntryBytes = 76 // an entry and its share of the map, beyond its key
)

// tally counts how often each value occurs, so that rows can be taken out again.
type tally struct {
	entries []tallyEntry
	index   map[string]int
}

type tallyEntry struct {
	key   string // as value.Encoder.Key writes it
	count int64
}

func (t *tally) find(key string) (int, bool) {
	if t.index != nil {
		i, found := t.index[key]
		return i, found
	}
	for i := range t.entries {
		if t.entries[i].key == key {
			return i, true
		}
	}
	return 0, false
}

func (t *tally) insert(entry tallyEntry) {
	t.entries = append(t.entries, entry)
	if t.index != nil {
		t.index[entry.key] = len(t.entries) - 1
	} else if len(t.entries) > maxUnindexed {
		t.index = make(map[string]int, 2*maxUnindexed)
		for i := range t.entries {
			t.index[t.entries[i].key] = i
		}
	}
}

func (t *tally) delete(i int) {
	last := len(t.entries) - 1
	if t.index != nil {
		t.index[t.entries[last].key] = i
		delete(t.index, t.entries[i].key)
	}
	t.entries[i], t.entries[last] = t.entries[last], tallyEntry{}
	t.entries = t.entries[:last]
}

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
	if key := distinctKey(&p.key, v); !p.adjust(c, value.UnsafeText(key).Text(), times) {
		p.insert(c, tallyEntry{key: string(key), count: times})
	}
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

// adjust changes the count of a key, and reports whether the accumulator had it.
func (p *distinctAccumulators) adjust(c AccumulatorID, key string, change int64) bool {
	t := p.at(c)
	i, found := t.find(key)
	if found {
		if t.entries[i].count += change; t.entries[i].count <= 0 {
			t.delete(i)
			p.account(c, -len(key)-tallyEntryBytes)
		}
	}
	return found
}

func (p *distinctAccumulators) insert(c AccumulatorID, entry tallyEntry) {
	p.at(c).insert(entry)
	p.account(c, len(entry.key)+tallyEntryBytes)
}

func (p *distinctAccumulators) Merge(c, from AccumulatorID) {
	for _, entry := range p.at(from).entries {
		if !p.adjust(c, entry.key, entry.count) {
			p.insert(c, entry)
		}
	}
}

func (p *distinctAccumulators) Remove(c, pane AccumulatorID) {
	for _, entry := range p.at(pane).entries {
		p.adjust(c, entry.key, -entry.count)
	}
}

func (p *distinctAccumulators) Result(c AccumulatorID) (value.Value, error) {
	return value.Bigint(int64(len(p.at(c).entries))), nil
}

func (p *distinctAccumulators) Save(c AccumulatorID, e *value.Encoder) {
	e.Len(len(p.at(c).entries))
	for _, entry := range p.at(c).entries {
		e.Text(entry.key)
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
