package plan

import (
	"slices"
	"strings"

	"tidemark/internal/sql"
	"tidemark/internal/value"
)

// query binds one SELECT, or the sides of a UNION.
func (b *builder) query(query sql.Query) *relation {
	sides := mapped(query, b.selectRows)
	for i, side := range sides[1:] {
		if !hasStar(query[0]) && !hasStar(query[i+1]) {
			b.matchColumns(sides[0].columns, side.columns, query[i+1].Union)
		}
	}
	return b.unite(sides, query[len(query)-1].Union.Span)
}

func hasStar(s *sql.Select) bool {
	return slices.ContainsFunc(s.Items, func(item sql.Item) bool { return is[*sql.Star](item.Expr) })
}

func is[T any](e sql.Expr) bool {
	_, ok := e.(T)
	return ok
}

// matchColumns checks a later side of a UNION against the first, whose names it then takes.
func (b *builder) matchColumns(first, side schema, keyword sql.Name) {
	if len(first) != len(side) {
		b.text.Refuse(keyword.Span, "the sides of %s need the same columns, but the first has %d and this one %d", keyword.Text, len(first), len(side))
	}
	for i := range side {
		if !side[i].generated && !strings.EqualFold(side[i].name, first[i].name) {
			b.text.Refuse(keyword.Span, "the sides of %s need the same columns in the same order, but column %d is %s in the first and %s in this one",
				keyword.Text, i+1, first[i].name, side[i].name)
		}
		side[i].name = first[i].name
	}
}

// unite gives the rows of all the sides. If their columns differ, each row keeps its own.
func (b *builder) unite(sides []*relation, span sql.Span) *relation {
	if len(sides) == 1 {
		return sides[0]
	}
	branches := mapped(sides, func(*relation) *projection { return b.newProjection() })
	merge := func(of func(*relation) *term) *term {
		terms := mapped(sides, of)
		if slices.Contains(terms, nil) {
			return nil
		}
		merged := b.newVariable(commonFacts(terms), nil)
		for i, branch := range branches {
			branch.definitions[merged.of] = terms[i]
		}
		return merged
	}
	united, first := &relation{}, sides[0].columns
	if slices.ContainsFunc(sides, func(r *relation) bool { return r.columns.open() || !slices.Equal(r.columns.names(), first.names()) }) {
		united.columns = schema{{term: merge(func(r *relation) *term { return b.record(r.columns) })}}
	} else {
		for i, c := range first {
			united.columns = append(united.columns, column{name: c.name, term: merge(func(r *relation) *term { return r.columns[i].term })})
		}
	}
	united.metadata[PartitionID] = merge(func(r *relation) *term { return r.metadata[PartitionID] })
	sources := make([]*node, len(sides))
	for i, side := range sides {
		sources[i] = b.newNode(branches[i], span, side.node)
	}
	united.node, united.whole = b.newNode(&union{builder: b}, span, sources...), b.record(united.columns)
	return united
}

// commonFacts is what is known of a value that may be any of the terms.
func commonFacts(terms []*term) facts {
	var common facts
	known, neverNull := false, true
	for _, t := range terms {
		neverNull = neverNull && t.neverNull
		switch {
		case t.constant && t.literal.IsNull():
		case !known:
			common, known = t.facts, true
		case t.kind != common.kind:
			common = facts{kind: value.KindNull}
		default:
			common.castToText = common.castToText && t.castToText
		}
	}
	common.neverNull = neverNull
	return common
}

// union gives the rows of sources that all provide the same variables.
type union struct {
	keepsRows
	*builder
}

func (u *union) prune(n *node) {
	for side := range n.sources {
		n.needs[side].add(n.wanted.reads...)
	}
}

func (u *union) lower(n *node) *layout {
	reads := n.wanted.reads
	from, columns := make([]*layout, len(n.sources)), make([][]Expr, len(n.sources))
	for side, source := range n.sources {
		from[side], columns[side] = u.columnsOf(source, reads)
	}
	order := sortedBy(indexes(len(reads)), func(i int) string {
		return strings.Join(mapped(columns, func(side []Expr) string { return side[i].Text }), "\x00")
	})
	to := newLayout()
	for _, i := range order {
		to.add(columns[0][i].Text, reads[i])
	}
	for side := range from {
		ordered := mapped(order, func(i int) Expr { return columns[side][i] })
		from[side] = u.shuffle(n, side, u.arrange(n, from[side], ordered, to.clone()))
	}
	return u.emit(n, "union", &Union{}, to, from...)
}
