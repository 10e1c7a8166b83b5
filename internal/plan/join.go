package plan

import (
	"slices"

	"tidemark/internal/sql"
	"tidemark/internal/value"
)

var joinKinds = map[sql.Link]JoinKind{sql.InnerJoin: Inner, sql.LeftJoin: LeftOuter, sql.SemiJoin: LeftSemi}

// matching is the ON clause of a join, split into keys and the rest.
type matching struct {
	*builder
	right    *source
	kind     JoinKind
	keys     [2][]*term
	residual []*term
}

func (b *builder) newMatching(right *source, conditions []*term) matching {
	m := matching{builder: b, right: right, kind: joinKinds[right.syntax.Link]}
	for _, condition := range conditions {
		if left, right, ok := m.sides(condition.args); ok && condition.op == "=" {
			m.keys[0], m.keys[1] = append(m.keys[0], left), append(m.keys[1], right)
		} else {
			m.residual = append(m.residual, condition)
		}
	}
	return m
}

// sides sorts two terms that each read one side of the join and nothing else.
func (m *matching) sides(args []*term) (left, right *term, ok bool) {
	if len(args) != 2 {
		return nil, nil, false
	}
	if left, right = args[0], args[1]; left.readsAny(m.right.owns) {
		left, right = right, left
	}
	onlyOf := func(t *term, side func(*variable) bool) bool {
		return t.readsAny(side) && !t.readsAny(not(side)) && !t.timed
	}
	return left, right, onlyOf(left, not(m.right.owns)) && onlyOf(right, m.right.owns)
}

// reads is everything that the join and its readers read, on both sides.
func (m *matching) reads(n *node) *readSet {
	var all readSet
	all.add(slices.Concat(n.wanted.reads, m.keys[0], m.keys[1], m.residual)...)
	return &all
}

func (m *matching) trace(t *term, side int) *term {
	switch {
	case side == 0:
		return unless(t, m.right.owns)
	case m.kind == Inner: // otherwise a row may have no right side
		return unless(t, not(m.right.owns))
	}
	return nil
}

// matchedKeys is the keys, if every row that the join gives is a match.
func (m *matching) matchedKeys() []*term {
	if m.kind == LeftOuter {
		return nil
	}
	return slices.Concat(m.keys[0], m.keys[1])
}

// compile gives the operator's ON clause and the layout of its rows.
func (m *matching) compile(left, right *layout) (Matching, *layout) {
	both := left.beside(right)
	compiled := Matching{Kind: m.kind, Residual: both.condition(m.all(m.residual)), Strict: m.options.CompatibilityLevel.Strict()}
	for _, i := range sortedBy(indexes(len(m.keys[0])), func(i int) string { return left.text(m.keys[0][i]) }) {
		compiled.LeftKeys = append(compiled.LeftKeys, left.expr(m.keys[0][i]))
		compiled.RightKeys = append(compiled.RightKeys, right.expr(m.keys[1][i]))
		compiled.Equalities = append(compiled.Equalities, m.text.Quote(m.keys[0][i].span)+" = "+m.text.Quote(m.keys[1][i].span))
	}
	if m.kind == LeftSemi {
		return compiled, left.clone()
	}
	return compiled, both
}

// streamJoin matches two streams within a span of time.
type streamJoin struct {
	matching
	bounds interval
}

func (f *fromClause) joinStream(right *source, bounds *timeBounds) *streamJoin {
	within, conditions := bounds.join(right)
	f.testEarly(conditions, func(from *source) bool {
		// Without a match a LEFT join still gives the left row, and an earlier outer join would give NULLs.
		return from == right || right.syntax.Link != sql.LeftJoin && from.inEveryRow()
	})
	return &streamJoin{f.newMatching(right, conditions), within}
}

// testEarly lets a source that passes the test drop, ahead of the joins, the rows that fail a condition on it alone.
// The condition stays where it was as well: the early test passes a row on which it fails to evaluate, since
// the row may never match, or an earlier condition may guard this one.
func (f *fromClause) testEarly(conditions []*term, eligible func(*source) bool) {
	for _, from := range f.chain {
		for _, condition := range conditions {
			if from.early == nil || !eligible(from) || condition.timed || condition.volatile || condition.constant || condition.readsAny(not(from.owns)) {
				continue
			}
			from.early.conditions = append(from.early.conditions, f.apply(term{op: "MAYBE", test: func(l *layout, args []*term) predicate {
				holds := l.predicate(args[0])
				return func(row *Row) (bool, error) {
					held, err := holds(row)
					return held || err != nil, nil
				}
			}}, condition))
		}
	}
}

func (j *streamJoin) prune(n *node) {
	reads := j.reads(n)
	n.needs[0].add(reads.of(not(j.right.owns))...)
	n.needs[1].add(reads.of(j.right.owns)...)
	n.state = &state{what: "the JOIN in " + n.label, keys: j.keys[:], reach: max(j.bounds.high, 0) - min(j.bounds.low, 0), buffers: true}
}

func (j *streamJoin) lower(n *node) *layout {
	left, right := j.feed(n, 0), j.feed(n, 1)
	on, to := j.compile(left, right)
	return j.emit(n, "join", &Join{Matching: on, Lower: j.bounds.low, Upper: j.bounds.high}, to, left, right)
}

// referenceJoin matches a stream with reference data.
type referenceJoin struct{ matching }

func (f *fromClause) joinReference(right *source) *referenceJoin {
	if right.reference.Table != nil {
		return &referenceJoin{f.tableMatching(right)}
	}
	return &referenceJoin{f.newMatching(right, right.on.conjuncts())}
}

func (j *referenceJoin) prune(n *node) { n.needs[0].add(j.reads(n).of(not(j.right.owns))...) }

func (j *referenceJoin) lower(n *node) *layout {
	left := j.feed(n, 0)
	right, paths := pathLayout(j.reads(n), j.right.row.of)
	on, to := j.compile(left, right)
	op := &ReferenceJoin{Matching: on, Reference: j.right.reference, Paths: paths}
	if table := op.Reference.Table; table != nil {
		op.Lookup = table.lookup(left.exprs(j.keys[0]), paths)
	}
	for _, condition := range j.residual {
		if leftShape, rightShape, ok := j.sides(touchingShapes(condition)); ok {
			op.LeftShape, op.RightShape = left.optionalExpr(leftShape), right.optionalExpr(rightShape)
		}
	}
	if !slices.Contains(j.plan.References, op.Reference) {
		j.plan.References = append(j.plan.References, op.Reference)
	}
	return j.emit(n, "reference join", op, to, left)
}

// touchingShapes gives the two shapes that must touch for a condition to hold, or nil.
func touchingShapes(condition *term) []*term {
	if condition.op != "TRUTH" {
		compare := comparisons[condition.op]
		if compare == nil || !condition.args[1].constant {
			return nil
		}
		if holdsApart, err := compare(value.Bigint(0), condition.args[1].literal); holdsApart || err != nil {
			return nil
		}
	}
	if call := condition.args[0]; call.op == "ST_WITHIN" || call.op == "ST_INTERSECTS" || call.op == "ST_OVERLAPS" {
		return call.args
	}
	return nil
}

func indexes(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}
