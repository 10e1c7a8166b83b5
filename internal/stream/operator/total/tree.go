package total

import (
	"iter"

	"tidemark/internal/record"
	"tidemark/internal/stream/operator/aggregate"
)

const none aggregate.ID = -1

// tree aggregates rows that can be retracted. No aggregate has to subtract, which MAX could not: each node holds one
// row and the aggregate of all at or below it, so a change merges again only the nodes above it. Node i has the
// children 2i+1 and 2i+2.
type tree struct {
	accumulators *aggregate.Accumulators
	nodes        []node
	free         []int // the nodes with no row
}

type node struct {
	identity record.RowOrder
	own      aggregate.ID // its row, or none
	below    aggregate.ID // none until it is worked out again
}

func (t *tree) len() int    { return len(t.nodes) - len(t.free) }
func (t *tree) empty() bool { return t.len() == 0 }

// insert takes over the accumulators of one row, and gives its node.
func (t *tree) insert(identity record.RowOrder, own aggregate.ID) int {
	i := len(t.nodes)
	if last := len(t.free) - 1; last >= 0 {
		i, t.free = t.free[last], t.free[:last]
		t.nodes[i].identity, t.nodes[i].own = identity, own
		t.outdate(i)
	} else if t.nodes = append(t.nodes, node{identity, own, none}); i > 0 {
		t.outdate((i - 1) / 2)
	}
	return i
}

func (t *tree) remove(i int) {
	t.accumulators.Release(t.nodes[i].own)
	t.nodes[i].own, t.free = none, append(t.free, i)
	t.outdate(i)
}

func (t *tree) outdate(i int) {
	for ; t.nodes[i].below != none; i = (i - 1) / 2 {
		t.accumulators.Release(t.nodes[i].below)
		t.nodes[i].below = none
	}
}

// refresh gives up old, and returns new accumulators that hold all the rows.
func (t *tree) refresh(old aggregate.ID) aggregate.ID {
	t.accumulators.Release(old)
	all := t.accumulators.Acquire()
	t.mergeInto(all, 0)
	return all
}

func (t *tree) mergeInto(into aggregate.ID, i int) {
	if i >= len(t.nodes) {
		return
	}
	n := &t.nodes[i]
	if n.below == none {
		if n.below = t.accumulators.Acquire(); n.own != none {
			t.accumulators.Merge(n.below, n.own)
		}
		t.mergeInto(n.below, 2*i+1)
		t.mergeInto(n.below, 2*i+2)
	}
	t.accumulators.Merge(into, n.below)
}

func (t *tree) live() iter.Seq[*node] {
	return func(yield func(*node) bool) {
		for i := range t.nodes {
			if t.nodes[i].own != none && !yield(&t.nodes[i]) {
				return
			}
		}
	}
}

func (t *tree) release() {
	for _, n := range t.nodes {
		for _, id := range [2]aggregate.ID{n.own, n.below} {
			if id != none {
				t.accumulators.Release(id)
			}
		}
	}
}
