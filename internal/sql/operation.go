package sql

import "slices"

// comparisons gives the one spelling that the tree uses for each comparison.
var comparisons = map[string]string{"=": "=", "<>": "<>", "!=": "<>", "<": "<", "<=": "<=", ">": ">", ">=": ">=", "!<": ">=", "!>": "<="}

func (p *parser) expr() Expr {
	defer p.resume(p.deeper())
	return p.connected("OR", func() Expr { return p.connected("AND", p.negation) })
}

func (p *parser) operation(start Span, symbol string, operands ...Expr) Expr {
	return &Operation{p.since(start), symbol, operands}
}

// connected reads operands with AND or OR between them into one node, so a long list adds no depth.
func (p *parser) connected(keyword string, operand func() Expr) Expr {
	start := p.peek().Span
	operands := []Expr{operand()}
	for p.accept(keyword) {
		operands = append(operands, operand())
	}
	if len(operands) == 1 {
		return operands[0]
	}
	return p.operation(start, keyword, operands...)
}

func (p *parser) negation() Expr {
	start := p.peek().Span
	if !p.accept("NOT") {
		return p.predicate()
	}
	defer p.resume(p.deeper())
	return p.operation(start, "NOT", p.negation())
}

func (p *parser) predicate() Expr {
	defer p.resume(p.depth)
	start := p.peek().Span
	left := p.sum()
	for {
		symbol, operands := p.predicateTail()
		if symbol == "" {
			return left
		}
		left = p.operation(start, symbol, append([]Expr{left}, operands...)...)
		p.deeper()
	}
}

// predicateTail reads what follows the left side of a predicate, if anything does.
func (p *parser) predicateTail() (symbol string, operands []Expr) {
	if comparison, ok := comparisons[p.peek().key]; ok {
		p.at++
		return comparison, []Expr{p.sum()}
	}
	isTest := p.accept("IS")
	if p.accept("NOT") {
		symbol = "NOT "
	}
	switch {
	case isTest:
		p.expect("NULL")
		return "IS " + symbol + "NULL", nil
	case p.accept("LIKE"):
		return symbol + "LIKE", []Expr{p.sum()}
	case p.accept("BETWEEN"):
		low := p.sum()
		p.expect("AND")
		return symbol + "BETWEEN", []Expr{low, p.sum()}
	case p.accept("IN"):
		p.expect("(")
		operands = list(p, p.expr)
		p.expect(")")
		return symbol + "IN", operands
	case symbol != "":
		p.expected("IN, LIKE or BETWEEN after NOT")
	}
	return "", nil
}

func (p *parser) sum() Expr { return p.chain(p.product, "+", "-", "&", "^", "|") }

func (p *parser) product() Expr { return p.chain(p.zoned, "*", "/", "%") }

// zoned reads an operand and any AT TIME ZONE after it.
func (p *parser) zoned() Expr {
	defer p.resume(p.depth)
	start := p.peek().Span
	left := p.unary()
	for p.accept("AT", "TIME", "ZONE") {
		p.deeper()
		left = p.operation(start, "AT TIME ZONE", left, p.unary())
	}
	return left
}

// chain reads operations of one precedence from left to right.
func (p *parser) chain(operand func() Expr, symbols ...string) Expr {
	defer p.resume(p.depth)
	start := p.peek().Span
	left := operand()
	for slices.Contains(symbols, p.peek().key) {
		p.deeper()
		symbol := p.take().key
		left = p.operation(start, symbol, left, operand())
	}
	return left
}

func (p *parser) unary() Expr {
	sign := p.peek()
	if !p.accept("-") && !p.accept("+") && !p.accept("~") {
		return p.fields(p.primary())
	}
	if sign.key == "-" && p.peek().kind == number {
		return p.number(sign.Span, "-") // the lowest bigint has no positive counterpart
	}
	defer p.resume(p.deeper())
	return p.operation(sign.Span, sign.key, p.unary())
}
