package function

import (
	"fmt"
	"slices"
	"sort"
	"unsafe"

	"tidemark/internal/record"
	"tidemark/internal/value"
)

// top is TopOne, CollectTop, FIRST_VALUE or LAST_VALUE. The last of its arguments are the value and then the keys.
type top struct {
	keys      []Arg
	limit     int64
	ranked    bool // gives an array of {rank, value}, not the one value
	reversed  bool // the row that sorts last is the best
	skipNulls bool
}

func bindTopOne(call Call) (Aggregate, error) { return &top{keys: call.OrderBy, limit: 1}, nil }

func bindFirstOrLast(last bool) func(Call) (Aggregate, error) {
	return func(call Call) (Aggregate, error) {
		return &top{keys: call.OrderBy, limit: 1, reversed: last, skipNulls: !call.RespectNulls}, nil
	}
}

func bindCollectTop(call Call) (Aggregate, error) {
	n, err := constant(call.Args[0], "the number of events", asNumber)
	if err != nil {
		return nil, err
	}
	if n.Kind() != value.KindBigint || n.Bigint() < 1 {
		return nil, fmt.Errorf("the number of events must be a whole number from 1, not %s", n)
	}
	return &top{keys: call.OrderBy, limit: n.Bigint(), ranked: true}, nil
}

func (t *top) NewAccumulators() Accumulators { return &topAccumulators{top: t} }

func (t *top) Prepare(args []value.Value) (err error) {
	keys := args[len(args)-len(t.keys):]
	for i := 0; i < len(keys) && err == nil; i++ {
		if !t.keys[i].CastToText {
			keys[i], err = asRankable(keys[i])
		}
	}
	return err
}

func (t *top) sortsBefore(keys []value.Value, rowOrder *record.RowOrder, rival *contender) bool {
	for i, key := range keys {
		order := sortOrder(key, rival.keys[i])
		if !t.keys[i].CastToText && (key.Kind() == value.KindText || rival.keys[i].Kind() == value.KindText) {
			order = rankOrder(key, rival.keys[i])
		}
		if order != 0 {
			return (order > 0) == (t.keys[i].Descending != t.reversed)
		}
	}
	if t.reversed {
		return rowOrder.Compare(&rival.order) > 0
	}
	return rowOrder.Compare(&rival.order) < 0
}

// contender is one of the best rows so far. Its value is kept encoded so that the row which displaces it
// can reuse the memory: under ORDER BY time DESC, every event does.
type contender struct {
	order   record.RowOrder
	keys    []value.Value
	encoded []byte
	size    int
}

// leaders is one accumulator.
type leaders struct {
	best []*contender // best first
	// bar is the first key of the last of best, once that is full. It settles most rows with no look at a contender,
	// which would be a cache miss.
	bar flat
}

type topAccumulators struct {
	holdingArray[leaders]
	*top
	encoder value.Encoder
	decoder value.Decoder
	arena   value.Arena
}

func (p *topAccumulators) Add(c AccumulatorID, args []value.Value, order *record.RowOrder) {
	x, keys := args[len(args)-len(p.keys)-1], args[len(args)-len(p.keys):]
	if p.skipNulls && x.IsNull() {
		return
	}
	if rank, ok := p.rankOf(c, keys, order); ok {
		p.encoder.Bytes = p.encoder.Bytes[:0]
		p.encoder.Value(x)
		p.insert(c, rank, &contender{order: *order, keys: keys, encoded: p.encoder.Bytes})
	}
}

// rankOf is where a row would stand in the accumulator, and whether that is within the limit.
func (p *topAccumulators) rankOf(c AccumulatorID, keys []value.Value, order *record.RowOrder) (int, bool) {
	best, bar := p.at(c).best, p.at(c).bar
	if bar.kind != value.KindNull && bar.kind != value.KindText && keys[0].Kind() == bar.kind {
		if against := sortOrder(keys[0], bar.value()); against != 0 {
			if beats := (against > 0) == (p.keys[0].Descending != p.reversed); !beats || p.limit == 1 {
				return 0, beats
			}
		}
	}
	if int64(len(best)) == p.limit && !p.sortsBefore(keys, order, best[len(best)-1]) {
		return 0, false
	}
	return sort.Search(len(best), func(i int) bool { return p.sortsBefore(keys, order, best[i]) }), true
}

// insert puts a copy of row at the given rank.
func (p *topAccumulators) insert(c AccumulatorID, rank int, row *contender) {
	best := p.at(c).best
	var slot *contender
	if last := len(best) - 1; int64(len(best)) == p.limit {
		best, slot = best[:last], best[last]
		p.account(c, -slot.size)
	} else {
		slot = &contender{keys: make([]value.Value, len(p.keys))}
	}
	slot.order, slot.encoded = row.order, append(slot.encoded[:0], row.encoded...)
	for i, key := range row.keys {
		slot.keys[i] = key.Clone()
	}
	slot.size = int(unsafe.Sizeof(*slot)) + value.Array(row.keys).Size() + cap(slot.encoded)
	p.account(c, slot.size)
	best = slices.Insert(best, rank, slot)
	if p.at(c).best = best; int64(len(best)) == p.limit && len(p.keys) > 0 {
		if key := best[len(best)-1].keys[0]; !isNested(key) {
			p.at(c).bar = flatten(key)
		} else {
			p.at(c).bar = flat{}
		}
	}
}

func (p *topAccumulators) offer(c AccumulatorID, row *contender) bool {
	rank, ok := p.rankOf(c, row.keys, &row.order)
	if ok {
		p.insert(c, rank, row)
	}
	return ok
}

func (p *topAccumulators) Merge(c, from AccumulatorID) {
	for _, row := range p.at(from).best {
		if !p.offer(c, row) {
			return
		}
	}
}

func (p *topAccumulators) Result(c AccumulatorID) (value.Value, error) {
	best := p.at(c).best
	if len(best) == 0 {
		return value.Null, nil
	}
	if !p.ranked {
		return p.valueOf(best[0]), p.decoder.Err()
	}
	elements := p.arena.Values(len(best))
	for i, row := range best {
		fields := p.arena.Fields(2)
		fields[0] = value.Field{Name: "rank", Value: value.Bigint(int64(i) + 1)}
		fields[1] = value.Field{Name: "value", Value: p.valueOf(row)}
		elements[i] = value.Record(fields)
	}
	return value.Array(elements), p.decoder.Err()
}

func (p *topAccumulators) valueOf(row *contender) value.Value {
	p.decoder.Bytes = row.encoded
	return p.decoder.Value()
}

func (p *topAccumulators) Save(c AccumulatorID, e *value.Encoder) {
	e.Len(len(p.at(c).best))
	for _, row := range p.at(c).best {
		row.order.Save(e)
		e.Row(row.keys)
		e.Blob(row.encoded)
	}
}

func (p *topAccumulators) Load(c AccumulatorID, d *value.Decoder) {
	for range d.Len() {
		row := contender{order: record.LoadRowOrder(d), keys: d.Row(), encoded: d.Blob()}
		if len(row.keys) != len(p.keys) {
			d.Fail()
			return
		}
		p.offer(c, &row)
	}
}
