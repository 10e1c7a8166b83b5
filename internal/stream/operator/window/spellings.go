package window

import (
	"slices"

	"tidemark/internal/stream/container"
	"tidemark/internal/stream/operator"
	"tidemark/internal/value"
)

// spellings is how a key was spelled over a moving stretch of time: each spelling, with the last time that it had.
type spellings struct {
	first  container.Timer[operator.Spelling]
	others []container.Timer[operator.Spelling]
}

func (s *spellings) note(at value.Time, spelled operator.Spelling) {
	if spelled == s.first.Item {
		s.first.At = max(s.first.At, at)
	} else if i := slices.IndexFunc(s.others, func(o container.Timer[operator.Spelling]) bool { return o.Item == spelled }); i >= 0 {
		s.others[i].At = max(s.others[i].At, at)
	} else {
		s.others = append(s.others, container.Timer[operator.Spelling]{At: at, Item: spelled})
	}
}

func (s *spellings) all() []container.Timer[operator.Spelling] {
	return append(slices.Clip(s.others), s.first)
}

// after is what the rows later than cutoff have in common.
func (s *spellings) after(cutoff value.Time) operator.Spelling {
	common := operator.AnySpelling
	if s.first.At > cutoff {
		common = s.first.Item
	}
	for _, other := range s.others {
		if other.At > cutoff {
			common = common.And(other.Item)
		}
	}
	return common
}
