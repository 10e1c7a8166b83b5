package plan

import (
	"slices"
)

// lacking gives Output.Lacks.
func (o *output) lacking(n *node) func([]string) string {
	return func(columns []string) string {
		o.work = 0 // the query has been admitted
		terms := mapped(columns, func(name string) *term { return o.lookup(o.columns, name) })
		return o.lacks(n.sources[0], terms)
	}
}

// lacks names a step that gives several rows which agree on the terms, and what tells them apart. It goes by the fields
// that the terms read, and takes on trust any that come straight from events.
func (b *builder) lacks(n *node, terms []*term) string {
	var known readSet
	terms = slices.DeleteFunc(terms, func(t *term) bool { return t == nil })
	known.add(terms...)
	timed := slices.ContainsFunc(terms, func(t *term) bool { return t.timed })
	covered := func(t *term) bool {
		return (timed || !t.timed) && !t.readsAny(func(v *variable) bool { return !known.has(v) })
	}
	switch op := n.op.(type) {
	case total:
		return op.lacksKey(n, covered)
	case *window:
		if !timed {
			return "the end of the window in " + n.label + ", as a System.Timestamp() column"
		}
		return op.lacksKey(n, covered)
	case *ranking:
		var partition readSet
		partition.add(op.keys...)
		onlyKeys := !slices.ContainsFunc(known.reads, func(read *term) bool { return !partition.ids[read.id] })
		missing := slices.IndexFunc(op.keys, func(key *term) bool { return !covered(key) })
		switch numbered := op.limit == 1 || covered(op.result); {
		case numbered && missing < 0:
			return ""
		case missing >= 0 && (onlyKeys || covered(op.result) && len(known.reads) == 1):
			return b.text.Quote(op.keyTexts[missing]) + " of the PARTITION BY in " + n.label
		case onlyKeys:
			return "the ROW_NUMBER in " + n.label
		}
	case *union, *streamJoin, unboundedJoin, *referenceJoin, *recognition:
		return "" // a key of one side may stand for that of the other
	}
	if len(n.sources) == 0 {
		return ""
	}
	before := mapped(known.reads, func(read *term) *term { return b.traceBack(n, read, 0) })
	if timed {
		before = append(before, b.now())
	}
	return b.lacks(n.sources[0], before)
}

func (g *grouping) lacksKey(n *node, covered func(*term) bool) string {
	for _, key := range g.keys {
		if !key.constant && !covered(g.keyReads[key.id]) {
			return g.text.Quote(key.span) + " of the GROUP BY in " + n.label
		}
	}
	return ""
}
