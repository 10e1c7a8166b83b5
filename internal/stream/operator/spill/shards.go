package spill

import (
	"slices"

	"tidemark/internal/stream/operator"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// A key group's files are loaded together, which fails if one of its keys has counted more distinct values than fit in
// memory. So once its sets are large, their values move to shards (see operator.Sharding), each a list of files like a
// key group's. A shard's file is a segment like any other, so a checkpoint need not know, and a restore deals anew.

// setExpansion is how many times their size on disk distinct values may take in memory, with room to spare.
const setExpansion = 16

func (f *folding) largestSet(segment []byte) int {
	if sharding, ok := f.own.(operator.Sharding); ok {
		return sharding.LargestSet(segment)
	}
	return 0
}

// shardIfLarge must come before a key group's files are loaded together.
func (f *folding) shardIfLarge(group int) {
	size := 0
	for _, p := range f.groups[group] {
		size += p.largestSet
	}
	if size*setExpansion > f.account.Share() {
		f.shard(group)
	}
}

// shard moves every value in a key group's files to its shards.
func (f *folding) shard(group int) {
	if f.shards[group] == nil {
		f.shards[group] = make([][]partial, state.KeyGroups)
	}
	shards := f.shards[group]
	for i, p := range f.groups[group] {
		if p.largestSet == 0 {
			continue
		}
		rest := f.own.(operator.Sharding).Shard(f.remove(p), func(shard int, segment []byte) {
			shards[shard] = append(shards[shard], f.write(segment, p.due))
		})
		f.groups[group][i] = f.write(rest, p.due)
	}
	for shard, files := range shards {
		if n, _ := toMerge(files, true); n > 0 {
			f.merge(&shards[shard], len(files)-n)
		}
	}
}

// countShards closes a key group's windows in each of its shards, and gives what they counted, or nil if it has none.
func (f *folding) countShards(group int, watermark value.Time) operator.ShardCounts {
	if f.shardIfLarge(group); f.shards[group] == nil {
		return nil
	}
	// A value that is in a shard may have come again since, and must not count twice.
	f.shard(group)
	counts, shards := operator.ShardCounts{}, f.shards[group]
	for shard := range shards {
		f.advanceFiles(&shards[shard], watermark, func(c instance) {
			c.own.(operator.Sharding).CountInto(counts)
			f.out.Context.Beat()
		})
	}
	if !slices.ContainsFunc(shards, func(files []partial) bool { return len(files) > 0 }) {
		f.shards[group] = nil
	}
	return counts
}

// files lists all that hold keys of a group.
func (f *folding) files(group int) []partial {
	return append(slices.Concat(f.shards[group]...), f.groups[group]...)
}
