package plan

import (
	"slices"

	"tidemark/internal/sql"
	"tidemark/internal/value"
)

// UnboundedJoin matches the rows of two streams that have equal keys, however far apart in time. It is Inner or LeftOuter.
type UnboundedJoin struct {
	Node
	Matching
	Retain value.Time // how long a row is kept, or 0 for ever
}

// Updates implements Updater. An inner join only ever adds rows.
func (j *UnboundedJoin) Updates() Updates {
	if j.Kind != LeftOuter {
		return Updates{}
	}
	return Updates{Cause: "a LEFT JOIN with no time bound replaces a row when its match comes", Running: true}
}

type unboundedJoin struct{ *streamJoin }

// joinUnbounded binds a join that has equal keys and says nothing of time, and gives nil for any other.
func (f *fromClause) joinUnbounded(right *source, bounds *timeBounds) nodeKind {
	entries := mapped(f.chain, func(from *source) *sql.Source { return from.syntax })
	conditions := right.on.conjuncts()
	m := f.newMatching(right, conditions)
	if len(m.keys[0]) == 0 || m.kind == LeftSemi || hasTimeBound(right.name, entries) || slices.ContainsFunc(conditions, hasDateDiff) {
		return nil
	}
	f.testEarly(conditions, func(from *source) bool { return from == right || m.kind == Inner && from.inEveryRow() })
	for left := range bounds.age {
		bounds.age[left] = interval{0, endless}
	}
	bounds.age[right] = interval{0, endless}
	return unboundedJoin{&streamJoin{matching: m}}
}

// hasDateDiff finds what was probably meant as a time bound, even if it is none.
func hasDateDiff(t *term) bool {
	return t.gap != nil || t.op == "DATEDIFF" || slices.ContainsFunc(t.args, hasDateDiff)
}

func (j unboundedJoin) prune(n *node) {
	j.streamJoin.prune(n)
	n.state.reach = value.Never
}

func (j unboundedJoin) lower(n *node) *layout {
	left, right := j.feed(n, 0), j.feed(n, 1)
	on, to := j.compile(left, right)
	return j.emit(n, "join", &UnboundedJoin{Matching: on, Retain: j.options.Retain}, to, left, right)
}

func unboundedRows(j *UnboundedJoin, left, right *rows) *rows {
	joined := matchingRows(idOf("unbounded join", right.id()), &j.Matching, left, right)
	j.State = &State{ID: joined.origin}
	return joined
}
