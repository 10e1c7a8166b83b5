package stream

import (
	"fmt"
	"math/bits"
	"slices"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/value"
)

// matcher is what stream and reference joins share: testing a pair, and giving its row.
type matcher struct {
	*outlet
	on   *plan.Matching
	key  rowKey
	pair []value.Value
	told uint32 // the keys that have had a notice
}

func newMatcher(on *plan.Matching, out *outlet) matcher {
	return matcher{outlet: out, on: on, key: rowKey{strict: on.Strict}}
}

// noticeKinds says when a strict join has both 7 and '7' in a key. Right is what read the right side's keys.
func (m *matcher) noticeKinds(right *rowKey) {
	if !m.on.Strict {
		return
	}
	fresh := m.key.kinds().With(right.kinds()).Mixed() &^ m.told
	for m.told |= fresh; fresh != 0; fresh &= fresh - 1 {
		i := bits.TrailingZeros32(fresh)
		other := slices.IndexFunc(spellableKinds[:], func(kind value.Kind) bool { return (m.key.seen[kind]|right.seen[kind])>>i&1 == 1 })
		m.engine.notify("join key "+m.on.Equalities[i], fmt.Sprintf("the join on %s has both %s and %s values, and with "+
			"compatibility_level set they never match, as in ASA. CAST both sides to one type", m.on.Equalities[i], spellableKinds[other], value.KindText))
	}
}

// match gives the row for two rows with equal keys, and reports true, if the rest of ON holds.
func (m *matcher) match(left, right []value.Value, order record.RowOrder) bool {
	if m.on.Residual != nil {
		m.pair = append(append(m.pair[:0], left...), right...)
		holds, err := m.on.Residual.Holds(m.reading(m.pair, &order))
		if err != nil {
			m.fail(m.pair, &order, err)
		}
		if err != nil || !holds {
			return false
		}
	}
	m.put(left...)
	if m.on.Kind != plan.LeftSemi {
		m.put(right...)
	}
	m.finish(order)
	return true
}

// unmatched handles a left row that can no longer match.
func (m *matcher) unmatched(left []value.Value, order record.RowOrder) {
	if m.on.Kind == plan.LeftOuter {
		m.put(left...)
		m.finish(order.Child(0))
	}
}
