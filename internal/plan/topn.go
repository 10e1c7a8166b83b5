package plan

import (
	"math"
	"slices"

	"tidemark/internal/function"
	"tidemark/internal/sql"
	"tidemark/internal/value"
)

// maxTop bounds the rows that one event can move down a place.
const maxTop = 10_000

// TopN keeps the first Limit rows for each value of the Keys, and adds each one's number from 1.
type TopN struct {
	Node
	Keys    []Expr
	OrderBy []SortKey
	Limit   int
	// PerWindow says that rows with the same Keys have the same timestamp, so a list is complete when time passes it.
	PerWindow bool
	Retain    value.Time // how long a list is kept after its last row, or 0 for ever
}

// SortKey is one entry of ORDER BY. Prepare gives a value that function.CompareSortKeys takes.
type SortKey struct {
	Expr
	Descending, AsText bool
	Prepare            func(value.Value) (value.Value, error)
}

// Updates implements Updater.
func (t *TopN) Updates() Updates {
	if t.PerWindow {
		return Updates{}
	}
	return Updates{Cause: "a later row can change the ROW_NUMBER of an earlier one", Running: true}
}

// ranking is the ROW_NUMBER of one SELECT.
type ranking struct {
	*builder
	call          *sql.Call // nil if the SELECT has none
	result        *term
	keys, orderBy []*term
	keyTexts      []sql.Span
	limit         int
}

func (s *scope) rowNumber(f *function.Function, call *sql.Call) *term {
	r, over := s.ranking, call.Over
	switch s.checkArity(f, call); {
	case r == nil || s.clause != selectList:
		s.text.Refuse(call.Name.Span, "%s is not allowed in %s; name it in the select list, and test it in the next step", call.Name.Text, s.clause)
	case r.call != nil:
		s.text.Refuse(call.Name.Span, "a SELECT can have one %s; put another in a step of its own", call.Name.Text)
	case over == nil || over.OrderBy == nil || over.Limit != nil || over.When != nil:
		s.text.Refuse(call.Span, "%s needs OVER ([PARTITION BY ...] ORDER BY ...), with no LIMIT DURATION or WHEN", call.Name.Text)
	}
	inner := s.in("the OVER of " + call.Name.Text)
	r.call, r.keys = call, distinct(inner.bindAll(over.PartitionBy))
	r.keyTexts = mapped(r.keys, func(key *term) sql.Span { return key.span })
	r.orderBy = mapped(over.OrderBy, func(by sql.Order) *term { return inner.bind(by.Expr) })
	r.result = s.newVariable(facts{kind: value.KindBigint}, nil)
	if s.grouping != nil {
		s.grouping.rank = r.result.of
	}
	return r.result
}

// refuseIn refuses a HAVING that reads the row number by its alias.
func (r *ranking) refuseIn(having []*term, span sql.Span) {
	if r.call != nil && slices.ContainsFunc(having, func(t *term) bool { return t.readsAny(r.defines) }) {
		r.text.Refuse(span, "HAVING comes before %s; test the row number with WHERE in the next step", r.call.Name.Text)
	}
}

// over gives the node that numbers the rows, which lift restates terms over.
func (r *ranking) over(rows *node, lift func(*term) *term) *node {
	if r.call == nil {
		return rows
	}
	r.keys, r.orderBy = mapped(r.keys, lift), mapped(r.orderBy, lift)
	return r.newNode(r, r.call.Span, rows)
}

func (r *ranking) defines(v *variable) bool { return v == r.result.of }

func (r *ranking) prune(n *node) {
	n.needs[0].add(slices.Concat(n.wanted.of(not(r.defines)), r.keys, r.orderBy)...)
	n.state = &state{what: "the ROW_NUMBER in " + n.label, keys: [][]*term{r.keys}, reach: value.Never, buffers: true}
	if slices.ContainsFunc(r.keys, func(key *term) bool { return r.fixesTime(n.sources[0], key) }) {
		n.state.reach = 0
	}
}

// fixesTime reports whether rows that agree on t have the same timestamp: t is that, or a fixed distance from it.
func (b *builder) fixesTime(n *node, t *term) bool {
	if t.op == "DATEADD" && t.args[1].constant && !slices.Contains([]string{"month", "quarter", "year"}, t.args[0].literal.Text()) {
		return b.fixesTime(n, t.args[2])
	}
	return t.same(b.now()) || t.of != nil && !retimes(n) && b.upstream(n, t, b.fixesTime)
}

func (r *ranking) trace(t *term, _ int) *term { return unless(t, r.defines) }

func (r *ranking) lower(n *node) *layout {
	from := r.feed(n, 0)
	op := &TopN{Keys: from.exprs(sortedBy(r.keys, from.text)), Limit: r.limit, PerWindow: n.state.reach == 0, Retain: r.options.Retain}
	blame := r.blame(r.call.Span)
	for i, by := range r.orderBy {
		prepare := func(v value.Value) (value.Value, error) {
			key, err := function.SortKey(v, by.castToText)
			if err != nil {
				err = blame(err)
			}
			return key, err
		}
		op.OrderBy = append(op.OrderBy, SortKey{from.expr(by), r.call.Over.OrderBy[i].Descending, by.castToText, prepare})
	}
	to := from.clone()
	to.add("row number", r.result)
	return r.emit(n, "top", op, to, from)
}

// limitRankings finds how many rows of each ranking get past the conditions after it.
func (b *builder) limitRankings(live []*node) {
	for at, ranked := range live {
		r, ok := ranked.op.(*ranking)
		if !ok {
			continue
		}
		b.spend(len(live))
		wanted := map[*node]float64{} // the highest number that a node's readers have a use for
		for _, n := range slices.Backward(live[at+1:]) {
			most := wanted[n]
			if _, isOutput := n.op.(*output); isOutput || n.state != nil {
				most = math.Inf(1)
			} else if f, isFilter := n.op.(*filter); isFilter {
				for _, condition := range f.conditions {
					most = min(most, r.bound(n.sources[0], condition))
				}
			}
			for _, source := range n.sources {
				wanted[source] = max(wanted[source], most)
			}
		}
		if wanted[ranked] > maxTop {
			b.text.Refuse(r.call.Span, "%s must be kept to its first rows, at most %d, or one event could renumber all the others. "+
				"Name it with AS place, and add WHERE place <= 10 to each step that reads it", r.call.Name.Text, maxTop)
		}
		r.limit = max(int(wanted[ranked]), 1)
	}
}

// bound is the highest row number for which a condition on n's rows can hold.
func (r *ranking) bound(n *node, condition *term) float64 {
	if condition.op == "MAYBE" {
		condition = condition.args[0]
	}
	if !slices.Contains([]string{"=", "<", "<=", "IN"}, condition.op) || !r.isResult(n, condition.args[0]) {
		return math.Inf(1)
	}
	most := 0.0
	for _, limit := range condition.args[1:] {
		number, ok := function.TryCast(limit.literal, value.KindFloat)
		if !ok || number.IsNull() {
			return math.Inf(1)
		}
		most = max(most, number.Float())
	}
	if condition.op == "<" {
		return math.Ceil(most) - 1
	}
	return most
}

func (r *ranking) isResult(n *node, t *term) bool {
	return t.same(r.result) || t.of != nil && n.state == nil && r.upstream(n, t, r.isResult)
}

func topRows(t *TopN, from *rows) *rows {
	by := mapped(t.OrderBy, func(key SortKey) ID { return idOf(from.ids(key.Expr), key.Descending, key.AsText) })
	t.State = &State{ID: idOf("top", from.id(), from.ids(t.Keys...), by, t.Limit, UpdatesOf(t.Sources[0]).Possible())}
	return &rows{origin: t.State.ID, columns: slices.Concat(from.columns, opaque(t.State.ID))}
}
