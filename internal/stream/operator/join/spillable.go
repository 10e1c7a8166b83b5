package join

import (
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/operator"
	"tidemark/internal/value"
)

// KeysOf gives "" for a NULL key, since Save keeps such rows together.
func (j *streamJoin) KeysOf(side int, row []value.Value, order *record.RowOrder, visit func(string)) {
	switch err := j.readKey(side, row, order); {
	case err != nil:
	case j.key.HasNull:
		visit("")
	default:
		j.noticeKinds(&j.key)
		visit(j.key.View())
	}
}

// Continue keeps the limit on one message's rows from depending on where a batch ends.
func (j *streamJoin) Continue(from operator.Stateful) { j.expansion = from.(*streamJoin).expansion }

func (j *streamJoin) Deadlines(visit func(string, value.Time, bool)) {
	for side := range j.sides {
		for _, row := range j.sides[side].waiting.All() {
			key := ""
			if row.bucket != nil {
				key = row.bucket.key
			}
			visit(key, row.order.Time+j.sides[side].keep, side == leftSide && !row.matched && j.on.Kind == plan.LeftOuter)
		}
	}
}

func (j *streamJoin) Empty() {
	clear(j.buckets)
	for side := range j.sides {
		j.sides[side].waiting.Empty()
	}
}
