package plan

import (
	"slices"
	"strconv"
	"strings"

	"tidemark/internal/sql"
)

const selectList = "the select list"

// selectRows binds one SELECT, its clauses in the order that they take effect.
func (b *builder) selectRows(syntax *sql.Select) *relation {
	if b.selects++; b.selects > maxSelects {
		b.text.Refuse(syntax.Span, "a query can hold at most %d SELECTs", maxSelects)
	}
	from := b.from(syntax.From)
	s := from.in(selectList)
	where := &filter{builder: b, conditions: s.in("WHERE").condition(syntax.Where).conjuncts()}
	rows := &relation{node: b.newNode(where, syntax.Span, from.node)}
	rows.metadata[PartitionID] = from.stream.metadata[PartitionID]

	lift := func(t *term) *term { return t }
	if syntax.Group.Given() {
		s.grouping = from.group(syntax)
		rows.node, lift = s.grouping.windows(rows.node), s.grouping.lift
		rows.metadata[PartitionID] = s.grouping.keyFor(rows.metadata[PartitionID])
	}
	s.ranking = &ranking{builder: b}
	columns := s.items(syntax.Items, from)
	if syntax.Having != nil {
		having := s.in("HAVING")
		having.aliases = slices.DeleteFunc(slices.Clone(columns), func(c column) bool { return c.spread() || c.generated })
		conditions := lift(having.condition(syntax.Having)).conjuncts()
		s.ranking.refuseIn(conditions, syntax.Having.Where())
		rows.node = b.newNode(&filter{builder: b, conditions: conditions}, syntax.Span, rows.node)
	}
	from.pushWhere(where.conditions)
	rows.node = s.ranking.over(rows.node, lift)

	p := b.newProjection()
	rows.node = b.newNode(p, syntax.Span, rows.node)
	rows.columns = columns.withTerms(mapped(columns.terms(), func(t *term) *term {
		if t = lift(t); t.of != nil {
			return t
		}
		return p.define(t, nil)
	}))
	rows.whole = b.record(rows.columns)
	if syntax.Distinct {
		rows.node = b.newNode(b.distinctRows(rows), syntax.Span, rows.node)
	}
	return rows
}

func (b *builder) distinctRows(rows *relation) *deduplication {
	keys := rows.columns.terms()
	if rows.columns.open() {
		// The named columns add nothing to the record, but they can spread the operator over tasks.
		keys = append(slices.DeleteFunc(slices.Clone(rows.columns), func(c column) bool { return c.spread() || c.yields }).terms(), rows.whole)
	}
	return &deduplication{builder: b, what: "the DISTINCT in " + b.label, keys: distinct(keys)}
}

func (b *builder) limitColumns(n int, span sql.Span) {
	if n > maxColumns {
		b.text.Refuse(span, "a row can have at most %d named columns", maxColumns)
	}
}

// items binds a select list.
func (s *scope) items(items []sql.Item, from *fromClause) (list schema) {
	written := map[string]bool{} // the names that items give, in lower case
	for position, item := range items {
		s.limitColumns(len(list), item.Expr.Where())
		if star, ok := item.Expr.(*sql.Star); ok {
			list = s.star(list, star, from)
			continue
		}
		c, name := column{term: s.bind(item.Expr)}, itemName(item)
		if c.name = name.Text; !name.Given() {
			c.name, c.generated = generatedName(items, position, written), true
		}
		if written[strings.ToLower(c.name)] {
			s.text.Refuse(name.Span, "the column %s appears twice; give one another name with AS", name.Text)
		}
		written[strings.ToLower(c.name)] = true
		if at := list.index(c.name); at >= 0 {
			list[at] = c
		} else {
			list = append(list, c)
		}
	}
	s.limitColumns(len(list), items[0].Expr.Where())
	return list
}

// itemName is an item's alias, or the last part of its path.
func itemName(item sql.Item) sql.Name {
	if item.Alias.Given() {
		return item.Alias
	}
	switch e := item.Expr.(type) {
	case *sql.Path:
		return e.Parts[len(e.Parts)-1]
	case *sql.Field:
		return e.Name
	}
	return sql.Name{}
}

// generatedName names an item after its function or position, clear of every other item's name.
func generatedName(items []sql.Item, position int, written map[string]bool) string {
	number := strconv.Itoa(position + 1)
	name := "expr" + number
	switch e := items[position].Expr.(type) {
	case *sql.Call:
		name = strings.ToLower(e.Name.Text)
	case *sql.Cast:
		name = map[bool]string{false: "cast", true: "try_cast"}[e.Try]
	}
	for written[name] || slices.ContainsFunc(items, func(other sql.Item) bool { return itemName(other).Is(name) }) {
		name += number
	}
	return name
}

// star adds the columns of *, source.* or record.* to a select list.
func (s *scope) star(list schema, star *sql.Star, from *fromClause) schema {
	sources := s.sources
	if named := s.sourceNamedBy(star.Of); named != nil {
		sources = []*source{named}
	} else if star.Of != nil {
		return spreadInto(list, schema{{term: s.bind(star.Of)}})
	} else if from.joinsStreams {
		s.text.Refuse(star.Span, "SELECT * is not allowed in a JOIN of streams, whose columns may clash; list them, or write alias.*")
	}
	if s.grouping != nil {
		s.text.Refuse(star.Span, "* is not allowed with GROUP BY; list the keys and aggregates, or take a whole event with TopOne()")
	}
	for _, from := range sources {
		s.spend(len(from.columns) * (len(list) + len(from.columns)) / termCost)
		list = spreadInto(list, from.columns)
	}
	return list
}
