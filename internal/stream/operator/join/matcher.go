// Package join joins a stream with another stream or with reference data.
//
// A stream join (stream.go) takes both sides in time order, and keeps each row for as long as the DATEDIFF bounds let a
// later row match it. A reference join (reference.go) keeps no state: it looks each row up in the [Table] that held at
// the row's time. Both find candidates by the equalities in ON, and then test the rest of ON on each pair.
package join

import (
	"fmt"
	"math/bits"
	"slices"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/operator"
	"tidemark/internal/value"
)

// matcher is what stream and reference joins share: testing a pair, and emitting its row.
type matcher struct {
	*operator.Collector
	on   *plan.Matching
	key  operator.Key
	pair []value.Value
	told uint32 // the keys that have had a notice
}

func newMatcher(on *plan.Matching, out *operator.Collector) matcher {
	return matcher{Collector: out, on: on, key: operator.Key{Strict: on.Strict}}
}

func (m *matcher) readKey(side int, values []value.Value, order *record.RowOrder) error {
	keys := m.on.LeftKeys
	if side == rightSide {
		keys = m.on.RightKeys
	}
	return m.key.Read(keys, m.Reading(values, order))
}

// noticeKinds says when a strict join has both 7 and '7' in a key. Right is what read the right side's keys.
func (m *matcher) noticeKinds(right *operator.Key) {
	if !m.on.Strict {
		return
	}
	fresh := m.key.Kinds().With(right.Kinds()).Mixed() &^ m.told
	for m.told |= fresh; fresh != 0; fresh &= fresh - 1 {
		i := bits.TrailingZeros32(fresh)
		other := slices.IndexFunc(operator.SpellableKinds[:], func(kind value.Kind) bool { return (m.key.Seen[kind]|right.Seen[kind])>>i&1 == 1 })
		m.Context.Notify("join key "+m.on.Equalities[i], fmt.Sprintf("the join on %s has both %s and %s values, and with "+
			"compatibility_level set they never match, as in ASA. CAST both sides to one type", m.on.Equalities[i], operator.SpellableKinds[other], value.KindText))
	}
}

// match emits the row for two rows with equal keys, and reports true, if the rest of ON holds.
func (m *matcher) match(left, right []value.Value, order record.RowOrder) bool {
	if m.on.Residual != nil {
		m.pair = append(append(m.pair[:0], left...), right...)
		holds, err := m.on.Residual.Holds(m.Reading(m.pair, &order))
		if err != nil {
			m.Fail(m.pair, &order, err)
		}
		if err != nil || !holds {
			return false
		}
	}
	m.Put(left...)
	if m.on.Kind != plan.LeftSemi {
		m.Put(right...)
	}
	m.Finish(order)
	return true
}

// unmatched handles a left row that can no longer match.
func (m *matcher) unmatched(left []value.Value, order record.RowOrder) {
	if m.on.Kind == plan.LeftOuter {
		m.Put(left...)
		m.Finish(order.Child(0))
	}
}
