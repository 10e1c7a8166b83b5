package plan

import (
	"slices"
	"strings"

	"tidemark/internal/nocase"
	"tidemark/internal/sql"
	"tidemark/internal/value"
)

// WhenEmpty is what an output gets when a group's rows stop: "", WhenEmptyDelete or WhenEmptyZero.
type WhenEmpty string

// The values of the setting when_empty.
const (
	WhenEmptyDelete WhenEmpty = "delete"
	WhenEmptyZero   WhenEmpty = "zero"
)

// Fallback stands between a Window, which is its source, and an output with when_empty. It does the work of the
// filters and select lists between the two, because the row for an empty window must skip the first and not the second.
type Fallback struct {
	Node
	Deletes bool
	Where   *Condition // or nil
	Columns []Expr
	// Zeros holds what each of the window's aggregates is when the group is empty.
	Zeros []value.Value
	// Newest is the time of the group's latest event. It is set for a sliding window, which has no next end to wait for.
	Newest *Expr
}

// Window is the operator's source.
func (f *Fallback) Window() *Window { return f.Sources[0].(*Window) }

// Deletes reports whether when_empty deletes rows of the output.
func (o *Output) Deletes() bool { return o.WhenEmpty == WhenEmptyDelete }

// fallback is the node of a Fallback. Its projection defines the output's columns over the window's rows.
type fallback struct {
	*projection
	window     *window
	deletes    bool
	conditions []*term
	newest     *term
}

func (b *builder) whenEmpty(output string) WhenEmpty {
	return b.options.WhenEmpty[nocase.Key(b.options.WhenEmpty, output)]
}

// fallingBack gives the rows of the output being bound, with a Fallback after each of its windows if it has when_empty.
func (b *builder) fallingBack(rows *relation, span sql.Span) *relation {
	if b.whenEmpty(b.label) == "" {
		return rows
	}
	if rows.columns.open() {
		b.refuseWhenEmpty(span)
	}
	columns := mapped(rows.columns.terms(), func(t *term) *term { return b.newVariable(t.facts, nil) })
	branches := b.fallbacks(rows.node, columns, rows.columns.terms(), nil)
	if len(branches) > 1 {
		branches[0] = b.newNode(&union{builder: b}, span, slices.Clone(branches)...)
	}
	return &relation{node: branches[0], columns: rows.columns.withTerms(columns)}
}

// fallbacks goes back from n to each window, restating on the way the terms that define the columns, and the conditions.
func (b *builder) fallbacks(n *node, columns, terms, conditions []*term) (branches []*node) {
	switch op := n.op.(type) {
	case *window:
		if !op.rolls() {
			b.refuseWhenEmpty(n.span)
		}
		f := &fallback{projection: b.newProjection(), window: op, deletes: b.whenEmpty(b.label) == WhenEmptyDelete, conditions: conditions}
		for i, column := range columns {
			f.definitions[column.of] = terms[i]
		}
		if op.op.Kind == Sliding {
			f.newest = op.newestEvent()
		}
		return []*node{b.newNode(f, n.span, n)}
	case *filter:
		conditions = slices.Concat(op.conditions, conditions)
	default:
		if !passesRowsOn(n) {
			b.refuseWhenEmpty(n.span)
		}
	}
	for side, source := range n.sources {
		trace := func(t *term) *term { return b.reuse(n.op.trace(t, side)) }
		branches = append(branches, b.fallbacks(source, columns, mapped(terms, trace), mapped(conditions, trace))...)
	}
	return branches
}

func (b *builder) refuseWhenEmpty(span sql.Span) {
	b.text.Refuse(span, "output %s has when_empty, so its rows must all have the same columns and come from tumbling, hopping or sliding windows, "+
		"with only HAVING, WHERE, UNION and select lists in between", b.label)
}

// passesRowsOn reports whether each of a node's rows is one row of a source, and depends on nothing else.
func passesRowsOn(n *node) bool {
	switch op := n.op.(type) {
	case *filter, *projection, *union, *fallback, *output:
		return true
	case *analytics:
		return len(op.calls) == 0
	}
	return false
}

// rolls reports whether a group's rows follow one another until it is empty.
func (w *window) rolls() bool { return w.op.Kind == Hopping || w.op.Kind == Sliding }

func (w *window) newestEvent() *term {
	parsed, _ := sql.ParseExpr(&sql.Text{Query: "MAX(System.Timestamp())"})
	s := w.scope(selectList, &source{relation: relation{lenient: true}})
	s.grouping = w.grouping
	return s.bind(parsed)
}

// namesGroup reports whether t is the same in all the rows that such a window gives for one group.
func (b *builder) namesGroup(n *node, t *term) bool {
	if t.timed {
		return false
	}
	if w, ok := n.op.(*window); ok {
		return w.rolls() && w.trace(t, 0) != nil
	}
	return passesRowsOn(n) && b.upstream(n, t, b.namesGroup)
}

func (f *fallback) keys() []*term { return mapped(f.window.keys, f.window.keyFor) }

func (f *fallback) prune(n *node) {
	f.projection.prune(n)
	n.needs[0].add(slices.Concat(f.keys(), f.conditions, []*term{f.newest})...)
	// To know that a group has stopped, a run must have seen its row before.
	reach := f.window.op.Longest()
	if w := &f.window.op; w.Kind == Hopping {
		reach += w.Hop - w.Size
	}
	n.state = &state{what: "when_empty of " + n.label, keys: [][]*term{f.keys()}, reach: reach}
}

func (f *fallback) lower(n *node) *layout {
	from, to := f.feed(n, 0), newLayout()
	op := &Fallback{Deletes: f.deletes, Where: from.condition(f.all(f.conditions)), Zeros: make([]value.Value, len(f.window.op.Aggregates))}
	for i, a := range f.window.op.Aggregates {
		call := a.bound.term
		switch name, _, _ := strings.Cut(call.op, " "); {
		case name == "SUM" && call.kind == value.KindFloat:
			op.Zeros[i] = value.Float(0)
		case name == "SUM", isCount(call):
			op.Zeros[i] = value.Bigint(0)
		}
	}
	if f.newest != nil {
		op.Newest = new(from.expr(f.newest))
	}
	for _, read := range n.wanted.reads {
		op.Columns = append(op.Columns, from.expr(f.trace(read, 0)))
		to.add(op.Columns[len(op.Columns)-1].Text, read)
	}
	return f.emit(n, "when_empty", op, to, from)
}

func fallbackRows(f *Fallback, from *rows) *rows {
	f.State = &State{ID: idOf("when_empty", from.id(), from.conjuncts(f.Where))}
	return &rows{origin: f.State.ID, columns: mapped(f.Columns, from.meaning)}
}
