package stream

import (
	"maps"

	"tidemark/internal/stream/container"
	"tidemark/internal/stream/operator/spill"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// Once even the packed keys outgrow the budget, they go to disk, and byKey holds only those that have had work lately.
// On disk a key is an item in each list of a checkpoint (see segments.go), so the files are that checkpoint's segments.

// lookup gives a key's substream, or nil if it has none. One that comes from the disk has no alarm yet.
// It may overwrite s.key.
func (s *substreams) lookup(key string) *substream {
	if sub := s.byKey[key]; sub != nil || s.spilled == nil {
		return sub
	}
	var others []*substream
	s.spilled.Fetch(key, func(list int, r state.Reader) {
		s.loadEach(r, func(sub *substream, d *state.Decoder) {
			if s.loadItem(list, sub, d); list == 0 && sub.key != key {
				others = append(others, sub)
			}
		})
	})
	for _, sub := range others {
		s.arm(sub)
	}
	return s.byKey[key]
}

// spillIfOver comes after packing, and decides whether the packed keys belong in memory.
func (s *substreams) spillIfOver(openBytes int) {
	p := &s.packer
	if s.spilled == nil {
		if !p.account.Hold(openBytes+p.packedBytes) || p.packedBytes <= p.account.Share() || p.noDisk {
			return
		}
		parts := []int{0}
		for _, index := range s.engine.statefulOperators() {
			parts = append(parts, len(s.engine.config.Plan.Operators[index].Base().State.Parts))
		}
		s.spilled = spill.NewLists(p.diskAccount, parts)
		s.writeOut()
		return
	}
	if p.account.Hold(openBytes + p.packedBytes); p.packedBytes+s.spilled.FetchedBytes() > p.account.Share() {
		s.writeOut()
	}
}

// writeOut brings the disk up to date, and lets go of every key whose graph is not worth keeping open.
func (s *substreams) writeOut() {
	s.packOpened()
	s.spilled.Write(maps.Keys(s.byKey),
		func(key string) value.Time { return s.due(s.byKey[key]) },
		func(list int, key string, e *state.Encoder) {
			saveName(key, 0, e)
			s.saveItem(list, s.byKey[key], e)
		})
	for key, sub := range s.byKey {
		if sub.graph != nil {
			s.spilled.Keep(key)
		}
	}
	all := s.byKey
	s.byKey, s.alarms, s.packer.packedBytes = map[string]*substream{}, container.Timers[*substream]{}, 0
	for key, sub := range all {
		if s.spilled.Fetched(key) {
			s.byKey[key], sub.alarm = sub, value.Never
			s.arm(sub)
		}
	}
	s.packer.diskAccount.Hold(s.spilled.Size())
}

// recallIfSmall brings the keys back to memory once their graphs could all be open there.
func (s *substreams) recallIfSmall() {
	const expansion = 32
	if s.spilled == nil || s.spilled.OnDisk()*expansion > s.packer.account.Share() {
		return
	}
	s.spilled.Each(eachKey(func(key string) {
		if sub := s.lookup(key); sub != nil {
			s.arm(sub)
		}
	}))
	s.spilled.Free()
	s.spilled = nil
}

// eachKey gives a reader of the first list that visits only its keys.
func eachKey(visit func(key string)) func(state.Reader) {
	return func(r state.Reader) {
		for d := range r.List() {
			key := string(d.Blob())
			d.Uint()
			new(substream).loadTimes(d)
			loadByOutput[*outputBuffer](d, nil)
			visit(key)
		}
	}
}

// newKeySorter makes one that spills if the keys have.
func (s *substreams) newKeySorter() spill.SortedKeys {
	if s.spilled == nil {
		return spill.SortedKeys{}
	}
	return spill.SortedKeys{Account: s.packer.diskAccount}
}

// spilledSegments gives the part of a list that saveList will leave out. It must follow writeOut.
func (s *substreams) spilledSegments(list int, operator uint64) []state.Segment {
	if s.spilled == nil {
		return nil
	}
	return s.spilled.Segments(list, operator)
}
