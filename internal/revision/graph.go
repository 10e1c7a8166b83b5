package revision

import (
	"slices"

	"tidemark/internal/plan"
)

// Upstream lists an operator and all that feed it.
func Upstream(op plan.Operator) []plan.Operator {
	all := []plan.Operator{op}
	for i := 0; i < len(all); i++ {
		for _, source := range all[i].Base().Sources {
			if !slices.Contains(all, source) {
				all = append(all, source)
			}
		}
	}
	return all
}

// InputsOf lists the positions of the inputs that feed an operator, in order.
func InputsOf(p *plan.Plan, op plan.Operator) (inputs []int) {
	before := Upstream(op)
	for i, in := range p.Inputs {
		if slices.Contains(before, plan.Operator(in)) {
			inputs = append(inputs, i)
		}
	}
	return inputs
}

// Stateless reports whether nothing that keeps state feeds an operator.
func Stateless(op plan.Operator) bool { return !slices.ContainsFunc(Upstream(op), keepsState) }

// Immediate reports whether an output writes each row as soon as its event is read.
func (s Side) Immediate(output int) bool {
	if plan.UpdatesOf(s.Plan.Outputs[output]).Possible() {
		return false
	}

	return !s.Appends[output] && Stateless(s.Plan.Outputs[output])
}

// Regroups reports whether some of the rows that reach an operator are other than single events of one input.
func Regroups(op plan.Operator) bool {
	return slices.ContainsFunc(Upstream(op), func(each plan.Operator) bool {
		_, isUnion := each.(*plan.Union)
		return isUnion || combines(each)
	})
}

// Combines reports whether some of the rows that reach an operator are made of several events.
func Combines(op plan.Operator) bool { return slices.ContainsFunc(Upstream(op), combines) }

func combines(op plan.Operator) bool {
	switch op.(type) {
	case *plan.Deduplicate, *plan.Analytic:
		return false
	default:
		return keepsState(op)
	}
}

// bypassesState reports whether an event can reach an operator through none that keeps state.
func bypassesState(op plan.Operator) bool {
	open := []plan.Operator{op}
	for i := 0; i < len(open); i++ {
		if len(open[i].Base().Sources) == 0 {
			return true
		}
		for _, source := range open[i].Base().Sources {
			if !keepsState(source) && !slices.Contains(open, source) {
				open = append(open, source)
			}
		}
	}
	return false
}
