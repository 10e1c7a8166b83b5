package sql

import (
	"regexp"
	"strconv"
	"strings"

	"tidemark/internal/function"
	"tidemark/internal/value"
)

var keywordValues = map[string]value.Value{"NULL": value.Null, "TRUE": value.Bit(true), "FALSE": value.Bit(false)}

func (p *parser) primary() Expr {
	t := p.peek()
	if v, ok := keywordValues[t.key]; ok {
		return &Literal{p.take().Span, v}
	}
	switch {
	case t.kind == number:
		return p.number(t.Span, "")
	case t.kind == singleQuoted, t.kind == doubleQuoted && p.ahead(1).key != ".":
		return &Literal{p.take().Span, value.Text(t.text)}
	case p.accept("*"):
		return &Star{Span: t.Span}
	case p.sees("SELECT"), p.sees("EXISTS", "("):
		p.Refuse(t.Span, "%s cannot start a subquery here: a subquery is allowed only in FROM; use a step and a JOIN", t.text)
	case p.accept("("):
		inner := p.expr()
		p.expect(")")
		return inner
	case p.accept("CASE"):
		return p.caseClauses(t.Span)
	case p.accept("CAST", "("), p.accept("TRY_CAST", "("):
		of := p.expr()
		p.expect("AS")
		kind := p.typeName()
		p.expect(")")
		return &Cast{p.since(t.Span), of, kind, t.key == "TRY_CAST"}
	case p.sees("LEFT", "("), p.sees("RIGHT", "("):
		return p.call(Name{}, p.takeName())
	}
	return p.pathOrCall()
}

func (p *parser) number(start Span, sign string) Expr {
	text := sign + p.take().text
	if !strings.ContainsAny(text, ".eE") {
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			p.Refuse(p.since(start), "this number does not fit a bigint; add .0 to make it a float")
		}
		return &Literal{p.since(start), value.Bigint(n)}
	}
	f, err := strconv.ParseFloat(text, 64)
	if err != nil {
		p.Refuse(p.since(start), "this number does not fit a float")
	}
	return &Literal{p.since(start), value.Float(f)}
}

func (p *parser) pathOrCall() Expr {
	defer p.resume(p.depth)
	parts := []Name{p.name("an expression")}
	for !p.sees(".", "*") && p.accept(".") {
		p.deeper()
		parts = append(parts, p.fieldName())
	}
	switch {
	case !p.sees("(") || p.ahead(1).key == "SELECT":
		return &Path{p.since(parts[0].Span), parts}
	case len(parts) == 1:
		return p.call(Name{}, parts[0])
	}
	prefix := Span{parts[0].Start, parts[len(parts)-2].End}
	if len(parts) > 2 {
		parts[0] = Name{prefix, p.Quote(prefix)}
	}
	return p.call(parts[0], parts[len(parts)-1])
}

// fieldName reads the name after a dot, where no word is reserved.
func (p *parser) fieldName() Name {
	if p.peek().kind == word {
		return p.takeName()
	}
	return p.name("a field name")
}

// fields reads the .name and .* that may follow an expression.
func (p *parser) fields(of Expr) Expr {
	defer p.resume(p.depth)
	for p.accept(".") {
		if p.accept("*") {
			return &Star{p.since(of.Where()), of}
		}
		p.deeper()
		name := p.fieldName()
		of = &Field{p.since(of.Where()), of, name}
	}
	p.refuseSubscript(of)
	return of
}

var literalSubscript = regexp.MustCompile(`^\s*(-?\d+|'.*'|".*")\s*$`)

// refuseSubscript stops a[0], which would otherwise pass for all of a under the alias 0. COUNT(*)[n] is an alias.
func (p *parser) refuseSubscript(of Expr) {
	next := p.peek()
	if next.kind != bracketed || next.Start != p.since(of.Where()).End {
		return
	}
	_, isPath := of.(*Path)
	if _, isField := of.(*Field); isPath || isField || literalSubscript.MatchString(next.text) {
		p.Refuse(next.Span, "brackets hold a name, not an index: write GetArrayElement(%s, i) for an element, "+
			"GetRecordPropertyValue(%[1]s, 'name') for a field, or AS before an alias", p.Quote(of.Where()))
	}
}

func (p *parser) call(prefix, name Name) *Call {
	call := &Call{Span: name.Span, Prefix: prefix, Name: name}
	if prefix.Given() {
		call.Span = prefix.Span
	}
	p.expect("(")
	if !p.accept("ALL") && p.sees("DISTINCT") {
		call.Distinct = p.takeName()
	}
	if !p.sees(")") {
		call.Args = list(p, p.expr)
	}
	p.expect(")")
	p.aggregateClauses(call)
	if p.sees("OVER") && !p.inTimestamp {
		call.Over = p.over()
	}
	call.Span = p.since(call.Span)
	return call
}

// aggregateClauses reads what may stand between an aggregate's arguments and its OVER. Each clause is known by
// several words together, so none of them is reserved.
func (p *parser) aggregateClauses(call *Call) {
	builtIn := func(test func(*function.Function) bool) bool {
		f, known := function.Lookup(call.Name.Text)
		return known && !call.Prefix.Given() && test(f)
	}
	if first := p.peek(); p.accept("IGNORE", "NULLS") || p.accept("RESPECT", "NULLS") {
		if !builtIn(func(f *function.Function) bool { return f.Positional }) {
			p.Refuse(p.since(first.Span), "%s NULLS follows only FIRST_VALUE and LAST_VALUE", first.text)
		}
		call.RespectNulls = first.key == "RESPECT"
	}
	if first := p.peek(); p.accept("FILTER", "(") {
		if !call.Prefix.Is("uda") && !builtIn(func(f *function.Function) bool { return f.Class() == function.ClassAggregate }) {
			p.Refuse(first.Span, "%s follows only an aggregate, and %s is not one", first.text, call.Name.Text)
		}
		p.expect("WHERE")
		call.Filter = p.expr()
		p.expect(")")
	}
}

func (p *parser) over() *Over {
	over := &Over{Span: p.take().Span}
	p.expect("(")
	for !p.accept(")") {
		switch {
		case over.PartitionBy == nil && p.accept("PARTITION", "BY"):
			over.PartitionBy = list(p, p.expr)
		case over.OrderBy == nil && p.accept("ORDER", "BY"):
			over.OrderBy = list(p, func() Order { return Order{p.expr(), !p.accept("ASC") && p.accept("DESC")} })
		case over.Limit == nil && p.accept("LIMIT"):
			over.Limit = p.duration()
		case over.When == nil && p.accept("WHEN"):
			over.When = p.expr()
		default:
			p.expected("PARTITION BY, ORDER BY, LIMIT DURATION, WHEN or )")
		}
	}
	return over
}

func (p *parser) duration() *Call {
	defer p.resume(p.deeper())
	if !p.sees("DURATION") {
		p.expected("DURATION(unit, n)")
	}
	return p.call(Name{}, p.takeName())
}

func (p *parser) caseClauses(start Span) Expr {
	c := &Case{}
	if !p.sees("WHEN") {
		c.Subject = p.expr()
	}
	for len(c.Whens) == 0 || p.sees("WHEN") {
		p.expect("WHEN")
		c.Whens = append(c.Whens, p.expr())
		p.expect("THEN")
		c.Thens = append(c.Thens, p.expr())
	}
	if p.accept("ELSE") {
		c.Else = p.expr()
	}
	p.expect("END")
	c.Span = p.since(start)
	return c
}
