package spill

import (
	"tidemark/internal/plan"
	"tidemark/internal/stream/operator"
	"tidemark/internal/stream/state"
)

// archive is the Spiller of an operator that spills by itself.
type archive struct {
	operator.Archiving
	op plan.Operator
}

func (a archive) Segments() (segments []state.Segment) {
	for _, file := range a.Archived() {
		segments = append(segments, state.Segment{Operator: uint64(a.op.Base().State.ID), LastGroup: state.KeyGroups - 1, Source: file})
	}
	return segments
}

func (archive) base() *resident { return nil }

func (a archive) stream(segments []state.Segment, layout Layout) error {
	return LoadEach(segments, layout, a.Load)
}
