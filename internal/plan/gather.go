package plan

import (
	"slices"

	"tidemark/internal/sql"
)

// Gather marks where the rows of all the receivers of a Repartitioned plan go on to the gatherer, the one task that
// runs its global steps. Exactly one operator reads it.
type Gather struct{ Node }

// InternalPartitions is how many partitions of the internal topic the plan uses. The gatherer's comes after the receivers'.
func (p *Plan) InternalPartitions() int32 {
	if p.Gathers {
		return int32(p.Receivers) + 1
	}
	return int32(p.Receivers)
}

// keyless reports whether a stateful node needs all the rows of a time together, as a total or a top N of each window does.
func (b *builder) keyless(n *node) bool {
	return !slices.ContainsFunc(n.state.keys[0], func(key *term) bool {
		return !key.constant && !key.timed && !key.volatile && !b.fixesTime(n.sources[0], key)
	})
}

// globalNodes gives the keyless nodes, and all that read from them.
func (b *builder) globalNodes(live []*node) map[*node]bool {
	return downstream(live, func(n *node) bool { return n.state != nil && b.keyless(n) })
}

// downstream marks the nodes that pass the test, and all that read from them.
func downstream(live []*node, test func(*node) bool) map[*node]bool {
	marked := map[*node]bool{}
	for _, n := range live {
		marked[n] = test(n) || slices.ContainsFunc(n.sources, func(source *node) bool { return marked[source] })
	}
	return marked
}

// checkGathered refuses an output whose running results would be kept partly in the receivers and partly in the
// gatherer, since a revision could not write them again as one.
func (b *builder) checkGathered() {
	seen := map[Operator]bool{}
	var fromReceivers func(Operator) bool
	fromReceivers = func(op Operator) bool {
		if _, gathers := op.(*Gather); gathers {
			return UpdatesOf(op).Running
		}
		if _, updates := op.(Updater); updates || seen[op] {
			return false
		}
		seen[op] = true
		return slices.ContainsFunc(op.Base().Sources, fromReceivers)
	}
	for _, output := range b.plan.Outputs {
		if fromReceivers(output) {
			b.text.Refuse(sql.Span{}, "the job cannot use repartition: output %s unites running results for each key with results over all keys; give each an output of its own", output.Alias)
		}
	}
}

// distinguishGathers gives each Gather an ID of its own, which names it in the internal topic.
func (p *Plan) distinguishGathers() {
	taken := map[ID]bool{}
	for _, op := range p.Operators {
		if gather, ok := op.(*Gather); ok {
			for taken[gather.State.ID] {
				gather.State.ID = idOf(gather.State.ID)
			}
			taken[gather.State.ID] = true
		}
	}
}
