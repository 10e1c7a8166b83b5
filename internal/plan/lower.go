package plan

import (
	"fmt"
	"slices"
	"strings"
)

// lowered gives the layout of a node's rows, emitting its operators the first time.
func (b *builder) lowered(n *node) *layout {
	if b.layouts[n] == nil {
		b.layouts[n] = n.op.lower(n)
	}
	return b.layouts[n]
}

// emit adds an operator to the plan. Its rows have the layout to.
func (b *builder) emit(n *node, kind string, op Operator, to *layout, from ...*layout) *layout {
	b.spend(len(to.labels) * len(to.labels) / termCost)
	name := n.label + ": " + kind
	key := strings.ToLower(name)
	if b.operatorNames[key]++; b.operatorNames[key] > 1 {
		name = fmt.Sprintf("%s %d", name, b.operatorNames[key])
	}
	*op.Base() = Node{Name: name, Lookback: n.lookback, Width: len(to.labels), Sources: mapped(from, func(l *layout) Operator { return l.op })}
	b.plan.Operators = append(b.plan.Operators, op)
	b.noteNeeded(n, op, from)
	to.op = op
	return to
}

// feed gives the rows that a node takes from one source: narrowed if they are to be kept or sent, and shuffled.
func (b *builder) feed(n *node, side int) *layout {
	from := b.lowered(n.sources[side])
	_, shuffled := n.shuffles[side]
	shuffled = shuffled || n.gathers[side]
	if shuffled || n.state != nil && n.state.buffers {
		from = b.narrow(n, from, n.needs[side].reads, shuffled)
	}
	b.checkKey(n, side, from)
	return b.shuffle(n, side, from)
}

func (b *builder) shuffle(n *node, side int, from *layout) *layout {
	if keys, ok := n.shuffles[side]; ok {
		from = b.emit(n, "shuffle", &Shuffle{Keys: from.exprs(keys)}, from.clone(), from)
	}
	if n.gathers[side] {
		from = b.emit(n, "gather", &Gather{}, from.clone(), from)
	}
	return from
}

// narrow drops the columns that the reads do not use, if always or if they are a good part of the row.
func (b *builder) narrow(n *node, from *layout, reads []*term, always bool) *layout {
	kept := slices.Compact(slices.Sorted(slices.Values(mapped(reads, func(read *term) int { return from.find(read).column }))))
	dropped := len(from.labels) - len(kept)
	event := slices.Index(from.labels, PathText(nil))
	much := 3*dropped >= len(from.labels) || event >= 0 && !slices.Contains(kept, event)
	if dropped == 0 || !always && !much {
		return from
	}
	to, op := newLayout(), &Project{}
	for _, column := range kept {
		to.add(from.labels[column])
		op.Columns = append(op.Columns, Expr{Eval: slot{column: column}.evaluator(), Column: column, Text: from.labels[column]})
	}
	for _, read := range reads {
		at := from.find(read)
		at.column, _ = slices.BinarySearch(kept, at.column)
		to.bind(read, at)
	}
	return b.emit(n, "project", op, to, from)
}

// columnsOf compiles terms over a node's rows. It does the work of the projections that nothing else reads
// in the same expressions, so a chain of select lists costs one operator.
func (b *builder) columnsOf(n *node, terms []*term) (from *layout, columns []Expr) {
	if n.readers == 1 {
		if inlined, ok := absorb(n, terms); ok {
			return b.columnsOf(n.sources[0], inlined)
		}
	}
	from = b.lowered(n)
	return from, from.exprs(terms)
}

// absorb restates terms over a node's source, if they can then do all that the node does.
func absorb(n *node, terms []*term) ([]*term, bool) {
	switch op := n.op.(type) {
	case *projection:
		inlined, repeats := op.inline(terms)
		return inlined, !repeats
	case *filter:
		return terms, len(op.conditions) == 0
	case *analytics:
		return terms, len(op.calls) == 0
	}
	return nil, false
}

// arrange gives rows of exactly these columns, in the layout to.
func (b *builder) arrange(n *node, from *layout, columns []Expr, to *layout) *layout {
	unchanged := len(columns) == len(from.labels)
	for i := range columns {
		unchanged = unchanged && columns[i].Column == i
	}
	if !unchanged {
		return b.emit(n, "project", &Project{Columns: columns}, to, from)
	}
	to.op = from.op
	return to
}
