package plan

import (
	"slices"

	"tidemark/internal/sql"
	"tidemark/internal/value"
)

// node is a part of the query before its rows have a layout. Lowering turns it into any number of operators.
type node struct {
	op      nodeKind
	label   string // the WITH step or output that it belongs to
	span    sql.Span
	sources []*node
	routes  int // by which a row can come here from the inputs

	// Pruning sets these.
	readers int
	wanted  readSet   // what the readers read
	needs   []readSet // what it reads of each source
	state   *state    // nil if it keeps none

	shuffles map[int][]*term // the keys of the shuffle before a source, by the source's position
	gathers  map[int]bool    // the sources whose rows come from the receivers to the gatherer
	lookback value.Time      // as in Node
}

// state describes what a node remembers.
type state struct {
	what    string     // for messages
	keys    [][]*term  // for each source; rows meet only if these agree
	reach   value.Time // how far back in time
	buffers bool       // it holds whole rows
}

// nodeKind is what a node does.
type nodeKind interface {
	// prune works out, from n.wanted, what n needs of its sources and what state it keeps.
	prune(n *node)
	// trace restates a term over the node's rows as one over a source's, or gives nil if there is none.
	trace(t *term, side int) *term
	// lower emits the node's operators.
	lower(n *node) *layout
}

// readSet is a set of reads in the order that they were added.
type readSet struct {
	reads []*term
	ids   map[int]bool
}

// add takes in the reads of the terms, of which any may be nil.
func (s *readSet) add(terms ...*term) {
	if s.ids == nil {
		s.ids = map[int]bool{}
	}
	for _, t := range terms {
		if t == nil {
			continue
		}
		t.eachRead(func(read *term) {
			if !s.ids[read.id] {
				s.ids[read.id], s.reads = true, append(s.reads, read)
			}
		})
	}
}

// of is the reads whose variable passes the test.
func (s *readSet) of(test func(*variable) bool) []*term {
	return slices.DeleteFunc(slices.Clone(s.reads), func(read *term) bool { return !test(read.of) })
}

func (s *readSet) has(v *variable) bool {
	return slices.ContainsFunc(s.reads, func(read *term) bool { return read.of == v })
}

func not(test func(*variable) bool) func(*variable) bool {
	return func(v *variable) bool { return !test(v) }
}

// unless is t, or nil if it reads a variable that passes the test.
func unless(t *term, test func(*variable) bool) *term {
	if t.readsAny(test) {
		return nil
	}
	return t
}

func (b *builder) newNode(op nodeKind, span sql.Span, sources ...*node) *node {
	n := &node{op: op, label: b.label, span: span, sources: sources, needs: make([]readSet, len(sources))}
	for _, source := range sources {
		n.routes += max(source.routes, 1)
	}
	if n.routes > maxRoutes {
		b.text.Refuse(span, "the steps read the inputs by more than %d routes here, so each event would be copied as often", maxRoutes)
	}
	return n
}

// pruneGraph finds the nodes that feed the outputs, each after its sources, and what each must provide.
func (b *builder) pruneGraph(outputs []*node) []*node {
	var live []*node
	var visit func(*node)
	visit = func(n *node) {
		for _, source := range n.sources {
			if source.readers++; source.readers == 1 {
				visit(source)
			}
		}
		live = append(live, n)
	}
	for _, output := range outputs {
		visit(output)
	}
	for _, n := range slices.Backward(live) {
		b.spend(termCost * len(n.wanted.reads))
		n.op.prune(n)
		for side, source := range n.sources {
			source.wanted.add(n.needs[side].reads...)
		}
	}
	return live
}

// keepsRows is the trace of a node that adds no column.
type keepsRows struct{}

func (keepsRows) trace(t *term, _ int) *term { return t }

// filter keeps the rows that meet its conditions. With none it does nothing.
type filter struct {
	keepsRows
	*builder
	conditions []*term
}

func (f *filter) prune(n *node) { n.needs[0].add(slices.Concat(n.wanted.reads, f.conditions)...) }

func (f *filter) lower(n *node) *layout {
	from := f.feed(n, 0)
	where := from.condition(f.all(f.conditions))
	if where == nil {
		return from
	}
	return f.emit(n, "filter", &Filter{Where: *where}, from.clone(), from)
}

// deduplication drops repeated rows.
type deduplication struct {
	keepsRows
	*builder
	what string
	keys []*term
	op   Deduplicate
}

func (d *deduplication) prune(n *node) {
	n.needs[0].add(slices.Concat(n.wanted.reads, d.keys)...)
	n.state = &state{what: d.what, keys: [][]*term{d.keys}, reach: d.op.Within, buffers: true}
}

func (d *deduplication) lower(n *node) *layout {
	from := d.feed(n, 0)
	d.op.Keys = from.exprs(sortedBy(d.keys, from.text))
	return d.emit(n, "deduplicate", &d.op, from.clone(), from)
}
