package plan

import "slices"

// Element is one thing that a run's stored state rests on: its shape, an input, or an operator with a State.
type Element struct {
	ID ID
	// For an operator that stores rows: all their columns, and those that it needs.
	Columns, Needed ID `json:",omitempty"`

	Operator Operator `json:"-"` // nil for the shape
}

// Fits reports whether an operator can go on from what the other stored. The two must mean the same, and must
// either store the same columns or need the same columns. So a join that stores a and b, and needs only a, fits
// one that stores only a, and one that stores a and b and needs both.
func (e Element) Fits(other Element) bool {
	return e.ID == other.ID && (e.Columns == other.Columns || e.Needed == other.Needed)
}

// Fingerprint lists what the plan's state rests on. Two plans whose elements fit each other, in any order,
// can go on from each other's checkpoints. Operators after the last stateful one play no part.
func (p *Plan) Fingerprint() []Element {
	elements := []Element{{ID: idOf("shape", int(p.Shape), p.Receivers)}}
	for i, in := range p.Inputs {
		elements = append(elements, Element{ID: idOf(i, in.Time), Operator: in})
	}
	for _, op := range p.Operators {
		state := op.Base().State
		if state == nil {
			continue
		}
		element := Element{ID: idOf(state.ID, slices.Sorted(slices.Values(state.Parts))), Operator: op}
		for side, columns := range state.Columns {
			element.Columns = idOf(element.Columns, columns)
			element.Needed = idOf(element.Needed, sortedIDs(mapped(state.Needed[side], func(column int) ID { return columns[column] })))
		}
		elements = append(elements, element)
	}
	return elements
}
