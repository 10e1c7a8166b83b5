package sql

import (
	"strings"

	"tidemark/internal/value"
)

func (p *parser) script() *Script {
	script := &Script{}
	for p.peek().kind != endOfText || len(script.Queries) == 0 {
		switch next := p.peek(); {
		case p.accept(";"):
		case p.accept("CREATE"):
			script.Tables = append(script.Tables, p.table())
		case p.accept("WITH"):
			if len(script.Steps)+len(script.Queries) > 0 {
				p.Refuse(next.Span, "%s comes once, before the first SELECT; put commas between its steps", next.text)
			}
			script.Steps = list(p, p.step)
		case p.sees("SELECT"), p.sees("("):
			script.Queries = append(script.Queries, p.query(true))
		case p.sees("-") && p.at > 0 && p.ahead(-1).End == next.Start:
			p.Refuse(next.Span, "unexpected -; a name with a hyphen goes in brackets, as in [my-input]")
		case len(script.Queries) > 0:
			p.expected("another clause, another SELECT or the end of the query")
		default:
			p.expected("SELECT")
		}
	}
	return script
}

func (p *parser) table() Table {
	p.expect("TABLE")
	table := Table{Name: p.name("the name of an input")}
	p.expect("(")
	table.Columns = list(p, func() Column { return Column{p.name("a column name"), p.typeName()} })
	p.expect(")")
	return table
}

func (p *parser) typeName() value.Kind {
	start := p.peek()
	if start.kind != word {
		p.expected("a type")
	}
	name := p.take().text
	if p.sees("(") && p.ahead(2).key == ")" {
		name += "(" + p.ahead(1).text + ")"
		p.at += 3
	}
	for kind := value.KindBigint; kind <= value.KindArray; kind++ {
		if strings.EqualFold(name, kind.String()) {
			return kind
		}
	}
	p.Refuse(p.since(start.Span), "unknown type %s; the types are bigint, float, nvarchar(max), datetime, bit, record and array", name)
	return value.KindNull
}

func (p *parser) step() Step {
	step := Step{Name: p.name("the name of a step")}
	p.expect("AS", "(")
	step.Query = p.query(false)
	p.accept(";")
	p.expect(")")
	return step
}

// query reads the sides of a UNION. Only the first side of a statement may name an output.
func (p *parser) query(mayWrite bool) Query {
	defer p.resume(p.deeper())
	query := p.unionSide(mayWrite)
	for p.sees("UNION") {
		keyword := p.takeName()
		p.accept("ALL")
		side := p.unionSide(false)
		side[0].Union = keyword
		query = append(query, side...)
	}
	return query
}

func (p *parser) unionSide(mayWrite bool) Query {
	if !p.accept("(") {
		return Query{p.selectClauses(mayWrite)}
	}
	query := p.query(mayWrite)
	p.expect(")")
	return query
}

func (p *parser) selectClauses(mayWrite bool) *Select {
	s := &Select{Span: p.peek().Span}
	p.expect("SELECT")
	s.Distinct = !p.accept("ALL") && p.accept("DISTINCT")
	if top := p.peek(); p.sees("TOP", "(") || p.sees("TOP") && p.ahead(1).kind == number {
		p.Refuse(top.Span, "%s is not part of the language, as a stream has no end; use TopOne or CollectTop in a window", top.text)
	}
	s.Items = list(p, p.item)
	if into := p.peek(); p.accept("INTO") {
		if !mayWrite {
			p.Refuse(into.Span, "%s is not allowed in a step, a subquery or a later side of a UNION", into.text)
		}
		s.Into = p.name("the name of an output")
	}
	p.expect("FROM")
	s.From = p.sources()
	if p.accept("WHERE") {
		s.Where = p.expr()
	}
	if p.sees("GROUP") {
		s.Group = p.takeName()
		p.expect("BY")
		s.GroupBy = list(p, p.expr)
	}
	if p.accept("HAVING") {
		s.Having = p.expr()
	}
	if order := p.peek(); p.sees("ORDER") {
		p.Refuse(order.Span, "%s BY is allowed only inside OVER, as a stream has no end to sort by", order.text)
	}
	return s
}

func (p *parser) item() Item {
	first := p.peek()
	if isAlias(first) && p.ahead(1).key == "=" {
		start := p.at
		alias := p.takeName()
		p.at++
		if e := p.expr(); !p.sees("AS") {
			return Item{e, alias}
		}
		p.at = start // a = b AS c is a comparison after all
	}
	e := p.expr()
	if _, isStar := e.(*Star); isStar {
		return Item{Expr: e}
	}
	if first.kind == doubleQuoted && e.Where() == first.Span && strings.Contains(first.text, "]") {
		e = &Path{first.Span, []Name{{first.Span, first.text}}}
	}
	return Item{e, p.alias()}
}

var links = []struct {
	keys []string
	link Link
}{
	{[]string{"JOIN"}, InnerJoin},
	{[]string{"INNER", "JOIN"}, InnerJoin},
	{[]string{"LEFT", "JOIN"}, LeftJoin},
	{[]string{"LEFT", "OUTER", "JOIN"}, LeftJoin},
	{[]string{"LEFT", "SEMI", "JOIN"}, SemiJoin},
	{[]string{"RIGHT", "JOIN"}, RightJoin},
	{[]string{"RIGHT", "OUTER", "JOIN"}, RightJoin},
	{[]string{"CROSS", "APPLY"}, CrossApply},
	{[]string{"OUTER", "APPLY"}, OuterApply},
}

func (p *parser) sources() []*Source {
	sources := []*Source{p.source(First)}
	for {
		if p.accept("CROSS", "JOIN") {
			sources = append(sources, p.source(InnerJoin))
			continue
		}
		switch link := p.link(); link {
		case First:
			return sources
		case CrossApply, OuterApply:
			sources = append(sources, p.apply(link))
		default:
			joined := p.source(link)
			p.expect("ON")
			joined.On = p.expr()
			sources = append(sources, joined)
		}
	}
}

// link reads the words before a further source, and gives First if there are none.
func (p *parser) link() Link {
	for _, l := range links {
		if p.accept(l.keys...) {
			return l.link
		}
	}
	switch next := p.peek(); {
	case p.seesFullJoin():
		p.Refuse(next.Span, "%s OUTER JOIN is not part of the language; take the UNION of two LEFT joins", next.text)
	case p.sees(","):
		p.Refuse(next.Span, "%s cannot join sources here; write JOIN ... ON, or CROSS JOIN for every row of reference data", next.text)
	case p.sees("LEFT", "ANTI"):
		p.Refuse(p.ahead(1).Span, "there is no %s join; use a LEFT JOIN and test a right column with IS NULL", p.ahead(1).text)
	}
	return First
}

func (p *parser) seesFullJoin() bool {
	return p.sees("FULL", "OUTER", "JOIN") || p.sees("FULL", "JOIN")
}

func (p *parser) apply(link Link) *Source {
	e := p.expr()
	call, ok := e.(*Call)
	if !ok {
		p.Refuse(e.Where(), "APPLY takes GetArrayElements(...) or GetRecordProperties(...)")
	}
	p.accept("AS")
	return &Source{Span: call.Span, Link: link, Apply: call, Alias: p.name("an alias for the result of APPLY")}
}

func (p *parser) source(link Link) *Source {
	s := &Source{Span: p.peek().Span, Link: link}
	if p.accept("(") {
		s.Query = p.query(false)
		p.expect(")")
	} else {
		s.Name = p.name("the name of an input or step")
	}
	if !p.sees("TIMESTAMP", "BY") && !p.seesFullJoin() {
		s.Alias = p.alias()
	}
	for p.sourceClause(s) {
	}
	return s
}

// sourceClause reads one of the clauses that may follow a source, and reports whether there was one.
func (p *parser) sourceClause(s *Source) bool {
	switch {
	case s.TimestampBy == nil && p.accept("TIMESTAMP", "BY"):
		p.inTimestamp = true
		s.TimestampBy = p.expr()
		p.inTimestamp = false
		if p.accept("OVER") {
			s.Over = list(p, p.expr)
		}
	case s.PartitionBy == nil && p.accept("PARTITION", "BY"):
		s.PartitionBy = list(p, p.expr)
		if p.accept("INTO") {
			if s.Shards = p.count("a number of partitions"); s.Shards < 1 {
				p.Refuse(p.ahead(-1).Span, "INTO needs at least 1 partition")
			}
		}
	case s.Match == nil && p.sees("MATCH_RECOGNIZE"):
		s.Match = p.match()
	default:
		return false
	}
	return true
}
