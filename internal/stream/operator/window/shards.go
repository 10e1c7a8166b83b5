package window

import (
	"slices"
	"strings"

	"tidemark/internal/function"
	"tidemark/internal/stream/operator"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// This file makes a tumbling, hopping or snapshot window an operator.Sharding. A saved part is one accumulator after
// another, and every part has as many. So the values of COUNT(DISTINCT) can be dealt out with no look at the rest.

func (h *hopping) open(segment []byte) *state.Decoder {
	return state.NewReader([]state.Segment{{Bytes: segment}}, state.InOrder(len(h.op.Aggregates)), nil)[0]
}

func (h *hopping) distinctCalls() (calls []int) {
	for i := range h.accumulators.Calls {
		if function.CountsDistinct(h.accumulators.Calls[i].Accumulators) {
			calls = append(calls, i)
		}
	}
	return calls
}

func (h *hopping) LargestSet(segment []byte) (largest int) {
	for _, call := range h.distinctCalls() {
		for part := &h.open(segment).Part(call).Decoder; len(part.Bytes) > 0; {
			size := 0
			function.EachDistinct(part, func(_ string, entry []byte) { size += len(entry) })
			largest = max(largest, size)
		}
	}
	return largest
}

func (h *hopping) Shard(segment []byte, visit func(shard int, segment []byte)) (rest []byte) {
	from, calls, sets := h.open(segment), h.distinctCalls(), 0
	newEncoder := func() *state.Encoder {
		e := state.NewWriter(0, len(h.op.Aggregates))[0]
		e.Bytes = from.Bytes
		return e
	}
	others := newEncoder()
	var shards [state.KeyGroups]*state.Encoder
	var used []int
	for _, call := range calls {
		sets = 0
		for part := from.Part(call).Decoder; len(part.Bytes) > 0; sets++ {
			function.EachDistinct(&part, func(key string, _ []byte) {
				if shard := state.KeyGroup(key); shards[shard] == nil {
					shards[shard], used = newEncoder(), append(used, shard)
				}
			})
		}
	}
	empty := h.accumulators.Acquire()
	defer h.accumulators.Release(empty)
	for call := range h.accumulators.Calls {
		var empties value.Encoder
		for range sets {
			h.accumulators.Calls[call].Save(empty, &empties)
		}
		if slices.Contains(calls, call) {
			others.Part(call).Bytes = empties.Bytes
			dealSets(from.Part(call).Decoder, used, func(shard int) *state.Encoder { return shards[shard].Part(call) })
			continue
		}
		others.Part(call).Bytes = from.Part(call).Bytes
		for _, shard := range used {
			shards[shard].Part(call).Bytes = empties.Bytes
		}
	}
	for _, shard := range used {
		visit(shard, shards[shard].AppendSegment(nil))
	}
	return others.AppendSegment(nil)
}

// dealSets writes each set of a part to every shard in use, with only that shard's values.
func dealSets(part value.Decoder, used []int, to func(shard int) *state.Encoder) {
	var counts [state.KeyGroups]int
	for len(part.Bytes) > 0 {
		ahead := part
		function.EachDistinct(&ahead, func(key string, _ []byte) { counts[state.KeyGroup(key)]++ })
		for _, shard := range used {
			to(shard).Len(counts[shard])
			counts[shard] = 0
		}
		function.EachDistinct(&part, func(key string, entry []byte) {
			e := to(state.KeyGroup(key))
			e.Bytes = append(e.Bytes, entry...)
		})
	}
}

func (h *hopping) CountInto(counts operator.ShardCounts) { h.counting = counts }
func (h *hopping) AddCounts(counts operator.ShardCounts) { h.shardCounts = counts }

func (g *grouping) count(key string, end value.Time, result resultFunc) {
	for call := range g.accumulators.Calls {
		if a := &g.accumulators.Calls[call]; function.CountsDistinct(a.Accumulators) {
			if n, _ := result(a); n.Bigint() > 0 { // a count cannot fail
				g.counting[operator.CountOf{Key: strings.Clone(key), End: end, Call: call}] += n.Bigint()
			}
		}
	}
}
