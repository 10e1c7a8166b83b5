package plan

import "slices"

// Element is one thing that a run's stored state rests on: its shape, an input, or a step with a State.
type Element struct {
	ID ID
	// For a step that stores rows: all their columns, and those that it needs.
	Columns, Needed ID `json:",omitempty"`

	Operator Operator `json:"-"` // nil for the shape
}

// Fits reports whether a step can go on from what the other stored. Its rows may have gained or lost columns
// that it does not need, or it may need others of the columns that it always stored.
func (e Element) Fits(other Element) bool {
	return e.ID == other.ID && (e.Columns == other.Columns || e.Needed == other.Needed)
}

// Fingerprint lists what the plan's state rests on. Two plans whose elements fit each other, in any order,
// can go on from each other's checkpoints. What follows the last state plays no part.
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
