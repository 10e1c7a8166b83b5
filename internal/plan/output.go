package plan

import (
	"slices"
	"strings"

	"tidemark/internal/nocase"
	"tidemark/internal/sql"
	"tidemark/internal/suggest"
	"tidemark/internal/value"
)

const defaultOutput = "output"

// maxTraced bounds a term that is followed back through the operators, where it could double at each.
const maxTraced = 256

// outputName is the output that a SELECT writes to, as the options spell it.
func (b *builder) outputName(s *sql.Select) sql.Name {
	name := s.Into
	if !name.Given() {
		name = sql.Name{Span: s.Span, Text: defaultOutput}
	}
	known := b.options.Outputs
	if known == nil {
		return name
	}
	if spelt, ok := nocase.Spelling(known, name.Text); ok {
		return sql.Name{Span: name.Span, Text: spelt}
	}
	if !s.Into.Given() && len(known) == 1 {
		return sql.Name{Span: name.Span, Text: known[0]}
	}
	if !s.Into.Given() {
		b.text.Refuse(s.Span, "a SELECT without INTO writes to the only output, or to the one named output, but the outputs are: %s", strings.Join(known, ", "))
	}
	b.text.Refuse(name.Span, "unknown output %s%s", name.Text, hint(name.Text, "outputs", known))
	return name
}

// hint ends a message about an unknown name with the nearest known one, or else with a few of them.
func hint(name, plural string, known []string) string {
	const most = 12
	if nearest := suggest.Hint(name, known); nearest != "" || len(known) == 0 || len(known) > most {
		return nearest
	}
	return "; the " + plural + " are: " + strings.Join(known, ", ")
}

// output hands its source's rows to a sink.
type output struct {
	keepsRows
	*builder
	columns schema
	terms   []*term // one for each column, or one record if the columns vary
}

func (o *output) prune(n *node) {
	if o.terms = o.columns.terms(); o.columns.open() {
		o.terms = []*term{o.record(o.columns)}
	}
	o.terms = o.exposed(o.terms, n.span)
	n.needs[0].add(o.terms...)
}

func (o *output) lower(n *node) *layout {
	op := &Output{Alias: n.label, WhenEmpty: o.whenEmpty(n.label), Grouped: grouped(n), Lacks: o.lacking(n)}
	if !o.columns.open() {
		op.Columns = mapped(o.columns.names(), o.exposedName)
		if o.plan.Kinds == nil {
			o.plan.Kinds = map[string][]value.Kind{}
		}
		o.plan.Kinds[op.Alias] = mapped(o.columns.terms(), func(t *term) value.Kind { return t.kind })
	}
	for _, c := range o.columns {
		if c.spread() || c.yields && o.columns.open() {
			continue
		}
		if o.neverNull(n, c.term) {
			op.NeverNull = append(op.NeverNull, o.exposedName(c.name))
		}
		if o.namesGroup(n, c.term) {
			op.GroupColumns = append(op.GroupColumns, o.exposedName(c.name))
		}
		if o.isRowTime(n, c.term) {
			op.TimeColumns = append(op.TimeColumns, o.exposedName(c.name))
		}
	}
	o.plan.Outputs = append(o.plan.Outputs, op)
	from, columns := o.columnsOf(n.sources[0], o.terms)
	rows := o.arrange(n, from, columns, &layout{labels: make([]string, len(columns))})
	return o.emit(n, "output", op, rows.clone(), rows)
}

// grouped reports whether all of a node's rows come from windows.
func grouped(n *node) bool {
	if _, isWindow := n.op.(*window); isWindow {
		return true
	}
	return len(n.sources) > 0 && !slices.ContainsFunc(n.sources, func(source *node) bool { return !grouped(source) })
}

// traceBack restates a term over n's rows as one over those of a source, or gives nil.
func (b *builder) traceBack(n *node, t *term, side int) *term {
	b.spend(t.size)
	if t = n.op.trace(t, side); t == nil || t.size > maxTraced {
		return nil
	}
	return t
}

// upstream reports whether something holds for t where its value comes from: in all sides of a union, or
// in any source of another node.
func (b *builder) upstream(n *node, t *term, holds func(*node, *term) bool) bool {
	_, needsAll := n.op.(*union)
	for side, source := range n.sources {
		before := b.traceBack(n, t, side)
		if held := before != nil && holds(source, before); held != needsAll {
			return held
		}
	}
	return needsAll
}

// isRowTime reports whether t is the timestamp of n's rows.
func (b *builder) isRowTime(n *node, t *term) bool {
	if t.same(b.now()) {
		return true
	}
	return t.of != nil && !retimes(n) && b.upstream(n, t, b.isRowTime)
}

// retimes reports whether a node makes rows of several others, with a timestamp of their own.
func retimes(n *node) bool {
	switch n.op.(type) {
	case *window, *streamJoin, *recognition, total, unboundedJoin:
		return true
	}
	return false
}

// neverNull reports whether t is known to have a value in all of n's rows.
func (b *builder) neverNull(n *node, t *term) bool {
	question := nodeTerm{n, t.id}
	if _, answered := b.notNull[question]; !answered {
		b.notNull[question] = b.deduceNotNull(n, t)
	}
	return b.notNull[question]
}

type nodeTerm struct {
	node *node
	term int
}

func (b *builder) deduceNotNull(n *node, t *term) bool {
	b.spend(termCost)
	sure := func(arg *term) bool { return b.neverNull(n, arg) }
	switch {
	case t.neverNull:
		return true
	case t.op == "COALESCE":
		return slices.ContainsFunc(t.args, sure)
	case t.op == "+", t.op == "LOWER", t.op == "UPPER", strings.HasPrefix(t.op, "CAST "):
		if !slices.ContainsFunc(t.args, func(arg *term) bool { return !sure(arg) }) {
			return true
		}
	}
	return slices.ContainsFunc(provenNotNull(n), t.same) || b.upstream(n, t, b.neverNull)
}

// provenNotNull lists the terms that are not NULL in any row that n lets through.
func provenNotNull(n *node) (proven []*term) {
	switch op := n.op.(type) {
	case *filter:
		for _, condition := range op.conditions {
			switch condition.op {
			case "=", "<>", "<", "<=", ">", ">=", "LIKE", "NOT LIKE":
				proven = append(proven, condition.args...)
			case "IN", "NOT IN", "IS NOT NULL":
				proven = append(proven, condition.args[0])
			}
		}
	case *input:
		return op.neverNull()
	case *window:
		return op.counts()
	case total:
		return op.counts()
	case *ranking:
		return []*term{op.result}
	case *streamJoin:
		return op.matchedKeys()
	case unboundedJoin:
		return op.matchedKeys()
	case *referenceJoin:
		return op.matchedKeys()
	}
	return proven
}
