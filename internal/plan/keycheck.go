package plan

import (
	"slices"
	"strings"
)

// KeyCheck names rows whose state rests on a declared partition_key: the rows that a stateful operator reads.
// Events that a WHERE removes before that operator may be on any partition.
type KeyCheck struct {
	Source Operator
	Key    Expr // over the Source's rows
	// Inputs names the inputs that meet in the operator, and so must place their keys alike. Inputs that never
	// meet may have producers that differ.
	Inputs string
}

// checkKey notes the rows of one side of a node, if the shape trusts that node's key.
func (b *builder) checkKey(n *node, side int, from *layout) {
	if key, trusted := b.trustedKeys[n]; trusted && b.plan.KeyTrusted {
		inputs := mapped(inputsOf(ancestors(n)), func(in *input) string { return in.Name })
		slices.Sort(inputs)
		b.plan.KeyChecks = append(b.plan.KeyChecks, KeyCheck{from.op, from.expr(n.state.keys[side][key]), strings.Join(inputs, " and ")})
	}
}

// ancestors lists a node and all that feed it.
func ancestors(n *node) []*node {
	all, seen := []*node{n}, map[*node]bool{}
	for i := 0; i < len(all); i++ {
		for _, source := range all[i].sources {
			if !seen[source] {
				all, seen[source] = append(all, source), true
			}
		}
	}
	return all
}
