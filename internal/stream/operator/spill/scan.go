package spill

import (
	"slices"

	"tidemark/internal/stream/state"
)

// each visits every record that has state, one key group at a time. Visit may get and put, but not flush or tidy.
func (s *store) each(visit func(*keyRecord)) {
	s.flush()
	for group := range s.groups {
		s.eachIn(group, visit)
	}
}

// eachIn leaves out the buffer.
func (s *store) eachIn(group int, visit func(*keyRecord)) {
	all, _ := s.read(s.groups[group])
	s.account.Check(mergeRuns(all, func(r *keyRecord) {
		if len(r.state) > 0 {
			visit(r)
		}
	}))
}

// segments gives all of the store, under an operator's ID.
func (s *store) segments(operator uint64) (segments []state.Segment) {
	s.flush()
	for group, runs := range &s.groups {
		for _, r := range runs {
			segments = append(segments, state.Segment{Operator: operator, FirstGroup: uint8(group), LastGroup: uint8(group), Source: r.File})
		}
	}
	return segments
}

// free drops every run. The store is then unusable.
func (s *store) free() {
	for _, r := range slices.Concat(s.groups[:]...) {
		s.drop(r)
	}
	s.account.Hold(0)
}
