package plan

import (
	"slices"

	"tidemark/internal/function"
	"tidemark/internal/sql"
	"tidemark/internal/value"
)

// bind resolves the names in an expression.
func (s *scope) bind(e sql.Expr) *term {
	located := *s.bindKind(e)
	located.span = e.Where()
	return &located
}

func (s *scope) bindAll(list []sql.Expr) []*term { return mapped(list, s.bind) }

func (s *scope) bindKind(e sql.Expr) *term {
	if isTimestamp(e) {
		return s.now()
	}
	switch e := e.(type) {
	case *sql.Literal:
		return s.constant(e.Value)
	case *sql.Path:
		return s.path(e)
	case *sql.Field:
		if call, ok := e.Of.(*sql.Call); ok && isSystem(call, "Window") && e.Name.Is("Id") {
			return s.windowID()
		}
		return s.at(s.bind(e.Of), e.Name.Text)
	case *sql.Cast:
		return s.cast(s.bind(e.Of), e.Kind, e.Try, e.Span)
	case *sql.Case:
		return s.choice(e)
	case *sql.Operation:
		return s.operation(e)
	case *sql.Call:
		return s.call(e)
	}
	s.text.Refuse(e.Where(), "* stands only as a select item, in COUNT(*) and in LAG(*)")
	return nil
}

func isSystem(call *sql.Call, name string) bool {
	return call.Prefix.Is("System") && call.Name.Is(name) && len(call.Args) == 0 && call.Over == nil
}

// isTimestamp reports whether e is System.Timestamp, with or without its parentheses.
func isTimestamp(e sql.Expr) bool {
	switch e := e.(type) {
	case *sql.Path:
		return len(e.Parts) == 2 && e.Parts[0].Is("System") && e.Parts[1].Is("Timestamp")
	case *sql.Call:
		return isSystem(e, "Timestamp")
	}
	return false
}

// condition binds an expression that is used as one. It is nil for a clause that is absent.
func (s *scope) condition(e sql.Expr) *term {
	if e == nil {
		return nil
	}
	t := s.bind(e)
	if t.kind == value.KindBit {
		return t
	}
	blame := s.blame(t.span)
	return s.apply(term{op: "TRUTH", span: t.span, test: func(l *layout, args []*term) predicate {
		operand := l.evaluator(args[0])
		return func(row *Row) (bool, error) {
			v, err := operand(row)
			if err != nil {
				return false, err
			}
			held, err := function.Truth(v)
			if err != nil {
				return false, blame(err)
			}
			return held, nil
		}
	}}, t)
}

// unary is an operation that applies a function to one operand.
func (b *builder) unary(t term, operand *term, apply func(value.Value) (value.Value, error)) *term {
	blame := b.blame(t.span)
	t.compute = func(l *layout, args []*term) evaluator {
		operand := l.evaluator(args[0])
		return func(row *Row) (value.Value, error) {
			v, err := operand(row)
			if err != nil {
				return value.Null, err
			}
			if v, err = apply(v); err != nil {
				return value.Null, blame(err)
			}
			return v, nil
		}
	}
	return b.apply(t, operand)
}

// combine compiles a function of two operands. Blame is called with its errors.
func combine[T any](l *layout, args []*term, apply func(a, b value.Value) (T, error), blame func(error) error) func(*Row) (T, error) {
	if column, constant := l.column(args[0]), args[1].literal; column >= 0 && args[1].constant {
		return func(row *Row) (T, error) {
			result, err := apply(row.Values[column], constant)
			if err != nil {
				err = blame(err)
			}
			return result, err
		}
	}
	left, right := l.evaluator(args[0]), l.evaluator(args[1])
	return func(row *Row) (result T, err error) {
		a, err := left(row)
		if err != nil {
			return result, err
		}
		b, err := right(row)
		if err != nil {
			return result, err
		}
		if result, err = apply(a, b); err != nil {
			err = blame(err)
		}
		return result, err
	}
}

func (b *builder) cast(operand *term, to value.Kind, try bool, span sql.Span) *term {
	t := term{op: "CAST AS " + to.String(), span: span, facts: facts{kind: to, castToText: to == value.KindText}}
	if !try {
		return b.unary(t, operand, func(v value.Value) (value.Value, error) { return function.Cast(v, to) })
	}
	t.op = "TRY_" + t.op
	return b.unary(t, operand, func(v value.Value) (value.Value, error) {
		v, _ = function.TryCast(v, to)
		return v, nil
	})
}

func (b *builder) coalesce(choices ...*term) *term {
	if len(choices) == 1 {
		return choices[0]
	}
	return b.apply(term{op: "COALESCE", facts: commonFacts(choices), compute: func(l *layout, args []*term) evaluator {
		choices := mapped(args, l.evaluator)
		return func(row *Row) (value.Value, error) {
			for _, choice := range choices {
				if v, err := choice(row); err != nil || !v.IsNull() {
					return v, err
				}
			}
			return value.Null, nil
		}
	}}, choices...)
}

// choice binds a CASE. Its arguments are the conditions, then their results, then the ELSE.
func (s *scope) choice(e *sql.Case) *term {
	var conditions []*term
	if e.Subject == nil {
		conditions = mapped(e.Whens, s.condition)
	} else {
		subject := s.bind(e.Subject)
		conditions = mapped(e.Whens, func(when sql.Expr) *term { return s.compare("=", s.reuse(subject), s.bind(when), when.Where()) })
	}
	results := append(s.bindAll(e.Thens), s.constant(value.Null))
	if e.Else != nil {
		results[len(conditions)] = s.bind(e.Else)
	}
	if slices.ContainsFunc(results, func(t *term) bool { return t.kind == value.KindFloat }) {
		results = mapped(results, s.widen)
	}
	return s.firstHolding(conditions, results)
}

// firstHolding gives the result beside the first condition that holds, or else the last result, and evaluates no other.
func (b *builder) firstHolding(conditions, results []*term) *term {
	return b.apply(term{op: "CASE", facts: commonFacts(results), compute: func(l *layout, args []*term) evaluator {
		n := len(args) / 2
		conditions, results := mapped(args[:n], l.predicate), mapped(args[n:], l.evaluator)
		return func(row *Row) (value.Value, error) {
			for i, holds := range conditions {
				if held, err := holds(row); err != nil {
					return value.Null, err
				} else if held {
					return results[i](row)
				}
			}
			return results[n](row)
		}
	}}, append(conditions, results...)...)
}

// widen makes a float of t where it is a bigint.
func (b *builder) widen(t *term) *term {
	known := t.facts
	if known.kind == value.KindBigint {
		known.kind = value.KindFloat
	} else if known.kind != value.KindNull {
		return t
	}
	return b.unary(term{op: "WIDEN", facts: known}, t, func(v value.Value) (value.Value, error) {
		if v.Kind() == value.KindBigint {
			return value.Float(float64(v.Bigint())), nil
		}
		return v, nil
	})
}
