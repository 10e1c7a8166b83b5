package sql

import "slices"

// comparisons gives the one spelling that the tree uses for each comparison.
var comparisons = map[string]string{"=": "=", "<>": "<>", "!=": "<>", "<": "<", "<=": "<=", ">": ">", ">=": ">=", "!<": ">=", "!>": "<="}

func (p *parser) expr() Expr {
	defer p.resume(p.deeper())
	return p.connected("OR", func() Expr { return p.connected("AND", p.negation) })
}

func (p *parser) operation(start Span, operator string, operands ...Expr) Expr {
	return &Operation{p.since(start), operator, operands}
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
		operator, operands := p.predicateTail()
		if operator == "" {
			return left
		}
		left = p.operation(start, operator, append([]Expr{left}, operands...)...)
		p.deeper()
	}
}

// predicateTail reads what follows the left side of a predicate, if anything does.
func (p *parser) predicateTail() (operator string, operands []Expr) {
	if comparison, ok := comparisons[p.peek().key]; ok {
		p.at++
		return comparison, []Expr{p.sum()}
	}
	isTest := p.accept("IS")
	if p.accept("NOT") {
		operator = "NOT "
	}
	switch {
	case isTest:
		p.expect("NULL")
		return "IS " + operator + "NULL", nil
	case p.accept("LIKE"):
		return operator + "LIKE", []Expr{p.sum()}
	case p.accept("BETWEEN"):
		low := p.sum()
		p.expect("AND")
		return operator + "BETWEEN", []Expr{low, p.sum()}
	case p.accept("IN"):
		p.expect("(")
		operands = list(p, p.expr)
		p.expect(")")
		return operator + "IN", operands
	case operator != "":
		p.expected("IN, LIKE or BETWEEN after NOT")
	}
	return "", nil
}

func (p *parser) sum() Expr { return p.chain(p.product, "+", "-", "&", "^", "|") }

func (p *parser) product() Expr { return p.chain(p.unary, "*", "/", "%") }

// chain reads operators of one precedence from left to right.
func (p *parser) chain(operand func() Expr, operators ...string) Expr {
	defer p.resume(p.depth)
	start := p.peek().Span
	left := operand()
	for slices.Contains(operators, p.peek().key) {
		p.deeper()
		operator := p.take().key
		left = p.operation(start, operator, left, operand())
	}
	return left
}

func (p *parser) unary() Expr {
	sign := p.peek()
	if !p.accept("-") && !p.accept("+") && !p.accept("~") {
		return p.fields(p.primary())
	}
	if sign.key == "-" && p.peek().kind == number {
		return p.number(sign.Span, "-") // the lowest bigint has no positive oracle
	}
	defer p.resume(p.deeper())
	return p.operation(sign.Span, sign.key, p.unary())
}
