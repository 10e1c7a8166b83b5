package asa

import (
	"regexp"
	"strconv"
	"strings"
)

var (
	stringLiteral = regexp.MustCompile(`^'((?:[^']|'')*)'`)
	numberLiteral = regexp.MustCompile(`^(-?\d+)`)
	identifier    = regexp.MustCompile(`^([\pL_$][\pL\pN_$]*)`)
	callOpening   = regexp.MustCompile(`^([\pL_][\pL\pN_.]*)\s*\(`)
)

// expression evaluates the text between a template's brackets as it reads it:
//
//	value := ('text' | number | name(value, ...)) {.name | [value]}
type expression struct {
	*scope
	rest   string
	broken bool
}

func (p *expression) match(pattern *regexp.Regexp) (string, bool) {
	p.rest = strings.TrimSpace(p.rest)
	found := pattern.FindStringSubmatch(p.rest)
	if found == nil {
		return "", false
	}
	p.rest = p.rest[len(found[0]):]
	return found[1], true
}

func (p *expression) accept(symbol string) (found bool) {
	p.rest, found = strings.CutPrefix(strings.TrimSpace(p.rest), symbol)
	return found
}

func (p *expression) require(holds bool) { p.broken = p.broken || !holds }

func (p *expression) value() any {
	p.budget.depth++
	defer func() { p.budget.depth-- }()
	if p.require(p.budget.depth <= maxDepth); p.broken {
		return nil
	}
	result := p.operand()
	for !p.broken {
		switch {
		case p.accept("."):
			name, ok := p.match(identifier)
			p.require(ok)
			result = member(result, name)
		case p.accept("["):
			result = member(result, p.value())
			p.require(p.accept("]"))
		default:
			return result
		}
	}
	return nil
}

func (p *expression) operand() any {
	if text, ok := p.match(stringLiteral); ok {
		return strings.ReplaceAll(text, "''", "'")
	}
	if digits, ok := p.match(numberLiteral); ok {
		number, err := strconv.Atoi(digits)
		p.require(err == nil)
		return number
	}
	name, ok := p.match(callOpening)
	p.require(ok)
	var args []any
	for !p.broken && !p.accept(")") {
		p.require(args == nil || p.accept(","))
		args = append(args, p.value())
	}
	if p.broken {
		return nil
	}
	return p.call(name, args)
}

func member(of, key any) any {
	if unknown, ok := firstDoubt(of, key); ok {
		return unknown
	}
	if index, ok := key.(int); ok && index >= 0 && index < len(listOf(of)) {
		return listOf(of)[index]
	}
	if found := field(of, textOf(key)); found != nil {
		return found
	}
	return doubt("unknown", "a property or an element is not there")
}

func wholeNumber(v any) (int, bool) {
	number, err := strconv.Atoi(textOf(v))
	return number, err == nil
}
