package revision

import (
	"fmt"
	"slices"
	"strings"

	"tidemark/internal/plan"
	"tidemark/internal/plan/explain"
	"tidemark/internal/value"
)

// String lists what is kept, rebuilt and dropped, one a line.
func (c *Change) String() string {
	var b strings.Builder
	line := func(fate, what string) { fmt.Fprintf(&b, "  %-8s %s\n", fate, what) }
	if before, after := describeShape(c.Old.Plan), describeShape(c.New.Plan); before != after {
		line("shape", "from "+before+" to "+after)
	}
	for i, in := range c.Inputs {
		if op := c.New.Plan.Inputs[i]; in.Old >= 0 && !in.SameTopics {
			line("topics", fmt.Sprintf("of input %s, from %s to %s", op.Alias, c.Old.Plan.Inputs[in.Old].Topic, op.Topic))
		}
	}
	for _, step := range c.Steps {
		if step.Kept {
			line("kept", describeStep(step.Operator))
		} else {
			line("rebuilt", describeStep(step.Operator)+", from "+describeLookback(lookback(step.Operator)))
		}
	}
	for _, op := range c.Dropped {
		line("dropped", describeStep(op))
	}
	for i, out := range c.Outputs {
		switch op := c.New.Plan.Outputs[i]; {
		case out.Rewritten && out.Old >= 0:
			line("changed", "output "+op.Alias+", whose running results are all written again")
		case out.Old < 0:
			line("added", "output "+op.Alias)
		case c.Old.Plan.Outputs[out.Old].Rows != op.Rows:
			line("changed", "output "+op.Alias)
		default:
			line("kept", "output "+op.Alias)
		}
	}
	for i, op := range c.Old.Plan.Outputs {
		if !slices.ContainsFunc(c.Outputs, func(out Output) bool { return out.Old == i }) {
			line("dropped", "output "+op.Alias+", whose results stay where they are")
		}
	}
	return b.String()
}

func describeShape(p *plan.Plan) string {
	if p.Receivers > 0 {
		return fmt.Sprintf("%s with %d receivers", p.Shape, p.Receivers)
	}
	return p.Shape.String()
}

func describeStep(op plan.Operator) string {
	return fmt.Sprintf("step %q (%s)", op.Base().Name, strings.Join(explain.Details(op), "; "))
}

func describeLookback(lookback value.Time) string {
	if lookback == value.Never {
		return "the whole log"
	}
	return "the last " + plan.SpanText(lookback) + " of the log"
}
