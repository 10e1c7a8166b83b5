package stream

import (
	"tidemark/internal/plan"
	"tidemark/internal/value"
)

// matcher is what stream and reference joins share: testing a pair, and giving its row.
type matcher struct {
	*outlet
	on   *plan.Matching
	key  rowKey
	pair []value.Value
}

// match gives the row for two rows with equal keys, and reports true, if the rest of ON holds.
func (m *matcher) match(left, right []value.Value, place value.Place) bool {
	if m.on.Residual != nil {
		m.pair = append(append(m.pair[:0], left...), right...)
		holds, err := m.on.Residual.Holds(m.reading(m.pair, &place))
		if err != nil {
			m.fail(m.pair, &place, err)
		}
		if err != nil || !holds {
			return false
		}
	}
	m.put(left...)
	if m.on.Kind != plan.LeftSemi {
		m.put(right...)
	}
	m.finish(place)
	return true
}

// unmatched handles a left row that can no longer match.
func (m *matcher) unmatched(left []value.Value, place value.Place) {
	if m.on.Kind == plan.LeftOuter {
		m.put(left...)
		m.finish(place.Child(0))
	}
}
