package sql

import (
	"slices"
	"strconv"
	"strings"

	"tidemark/internal/suggest"
)

var reserved = strings.Fields(`ALL AND APPLY AS BETWEEN BY CASE CREATE CROSS DISTINCT ELSE END FROM GROUP HAVING IN
	INNER INTO IS JOIN LEFT LIKE MATCH_RECOGNIZE NOT NULL ON OR ORDER OUTER OVER PARTITION RIGHT SELECT TABLE THEN UNION
	WHEN WHERE WITH`)

// Parse reads a whole query file. Its error is an *Error.
func Parse(text *Text) (script *Script, err error) {
	defer Catch(&err)
	return newParser(text).script(), nil
}

// ParseExpr reads a text that holds one expression. Its error is an *Error.
func ParseExpr(text *Text) (e Expr, err error) {
	defer Catch(&err)
	p := newParser(text)
	whole := p.expr()
	if p.peek().kind != endOfText {
		p.expected("the end of the expression")
	}
	return whole, nil
}

// parser is a recursive descent over the tokens. It gives up at the first error, through Text.Refuse.
type parser struct {
	*Text
	tokens      []token
	at, depth   int
	inTimestamp bool // OVER belongs to TIMESTAMP BY, not to a call in it
}

func newParser(text *Text) *parser {
	if len(text.Query) > MaxBytes {
		text.Refuse(Span{}, "the query has %d bytes, and the limit is %d", len(text.Query), MaxBytes)
	}
	return &parser{Text: text, tokens: tokenize(text)}
}

func (p *parser) peek() token { return p.ahead(0) }

func (p *parser) ahead(n int) token { return p.tokens[min(p.at+n, len(p.tokens)-1)] }

func (p *parser) take() token {
	p.at++
	return p.ahead(-1)
}

// since is the span from start to the end of the last token taken.
func (p *parser) since(start Span) Span { return Span{start.Start, p.ahead(-1).End} }

// sees reports whether the next tokens are these keywords or symbols.
func (p *parser) sees(keys ...string) bool {
	for i, key := range keys {
		if p.ahead(i).key != key {
			return false
		}
	}
	return true
}

// accept takes the next tokens if they are these.
func (p *parser) accept(keys ...string) bool {
	if !p.sees(keys...) {
		return false
	}
	p.at += len(keys)
	return true
}

func (p *parser) expect(keys ...string) {
	for _, key := range keys {
		if !p.accept(key) {
			p.expected(key)
		}
	}
}

// expected refuses the next token.
func (p *parser) expected(what string) {
	found := p.peek()
	if found.kind == endOfText {
		p.Refuse(found.Span, "expected %s, but the query ends here", what)
	}
	p.Refuse(found.Span, "expected %s, found %s%s", what, p.Quote(found.Span), p.keywordHint())
}

// keywordHint looks for a misspelt keyword in the next token, and in the one before, which passed for an alias.
func (p *parser) keywordHint() string {
	clauses := strings.Fields("SELECT INTO FROM WHERE GROUP HAVING TIMESTAMP PARTITION JOIN UNION WITH")
	for _, t := range []token{p.peek(), p.tokens[max(p.at-1, 0)]} {
		if t.kind == word && len(t.text) > 3 && !isReserved(t) && t.key != "TIMESTAMP" {
			if nearest, ok := suggest.Nearest(t.text, clauses); ok {
				return "; is " + t.text + " meant to be " + nearest + "?"
			}
		}
	}
	return ""
}

// deeper counts a level of nesting. Its caller restores the depth with a deferred resume.
func (p *parser) deeper() (before int) {
	if p.depth++; p.depth > MaxDepth {
		p.Refuse(p.peek().Span, "the query is nested more than %d levels deep", MaxDepth)
	}
	return p.depth - 1
}

func (p *parser) resume(depth int) { p.depth = depth }

func isReserved(t token) bool { return t.kind == word && slices.Contains(reserved, t.key) }

func isName(t token) bool {
	return t.kind == bracketed || t.kind == doubleQuoted || t.kind == word && !isReserved(t)
}

func isAlias(t token) bool { return isName(t) || t.kind == singleQuoted }

func (p *parser) takeName() Name {
	t := p.take()
	if t.text == "" {
		p.Refuse(t.Span, "a name cannot be empty")
	}
	return Name{t.Span, t.text}
}

func (p *parser) name(what string) Name {
	if t := p.peek(); isReserved(t) {
		p.Refuse(t.Span, "expected %s, found the reserved word %s; as a name it is written [%[2]s]", what, t.text)
	} else if !isName(t) {
		p.expected(what)
	}
	return p.takeName()
}

// alias reads [AS] name, if it is there.
func (p *parser) alias() Name {
	required := p.accept("AS")
	if isAlias(p.peek()) {
		return p.takeName()
	}
	if required {
		return p.name("a name after AS")
	}
	return Name{}
}

func (p *parser) count(what string) int {
	n, err := strconv.ParseInt(p.peek().text, 10, 32)
	if p.peek().kind != number || err != nil {
		p.expected(what)
	}
	p.at++
	return int(n)
}

// list reads one or more things with commas between them.
func list[T any](p *parser, one func() T) []T {
	all := []T{one()}
	for p.accept(",") {
		all = append(all, one())
	}
	return all
}
