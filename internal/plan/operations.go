package plan

import (
	"slices"

	"tidemark/internal/function"
	"tidemark/internal/sql"
	"tidemark/internal/value"
)

var (
	signs = map[string]func(value.Value) (value.Value, error){"-": function.Negate, "+": function.Plus, "~": function.BitNot}

	arithmetic = map[string]func(a, b value.Value) (value.Value, error){
		"+": function.Add, "-": function.Subtract, "*": function.Multiply, "/": function.Divide, "%": function.Modulo,
		"&": function.BitAnd, "|": function.BitOr, "^": function.BitXor,
	}

	comparisons = map[string]func(a, b value.Value) (bool, error){
		"=": function.Equal, "<>": function.NotEqual,
		"<": function.Less, "<=": function.LessOrEqual, ">": function.Greater, ">=": function.GreaterOrEqual,
	}

	// mirrored gives the comparison that holds with the operands swapped.
	mirrored = map[string]string{"=": "=", "<>": "<>", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
)

func (s *scope) operation(e *sql.Operation) *term {
	op := e.Symbol
	switch op {
	case "AND", "OR":
		return s.connect(op, mapped(e.Operands, s.condition)...)
	case "NOT":
		return s.negate(s.condition(e.Operands[0]))
	case "AT TIME ZONE":
		return s.atTimeZone(e)
	}
	args := s.bindAll(e.Operands)
	switch op {
	case "IS NULL", "IS NOT NULL":
		return s.nullTest(op, args[0])
	case "BETWEEN":
		return s.connect("AND", s.compare(">=", args[0], args[1], e.Span), s.compare("<=", s.reuse(args[0]), args[2], e.Span))
	case "NOT BETWEEN":
		return s.connect("OR", s.compare("<", args[0], args[1], e.Span), s.compare(">", s.reuse(args[0]), args[2], e.Span))
	case "IN", "NOT IN":
		return s.membership(op, args, e.Span)
	case "LIKE", "NOT LIKE":
		return s.like(op, args, e.Span)
	}
	if comparisons[op] != nil {
		return s.compare(op, args[0], args[1], e.Span)
	}
	t := term{op: op, span: e.Span, facts: facts{kind: numericKind(args)}}
	if len(args) == 1 {
		return s.unary(t, args[0], signs[op])
	}
	compute, blame := arithmetic[op], s.blame(e.Span)
	if op == "+" {
		compute = noticingTextNumbers(s.builder, args[0], args[1], compute)
	}
	t.infix, t.compute = true, func(l *layout, args []*term) evaluator { return combine(l, args, compute, blame) }
	return s.apply(t, args...)
}

// atTimeZone refuses a second zone, with which other dialects convert from the first. Here it would shift the time twice.
func (s *scope) atTimeZone(e *sql.Operation) *term {
	if inner, ok := e.Operands[0].(*sql.Operation); ok && inner.Symbol == e.Symbol && s.bind(inner.Operands[1]).literal.Text() != "UTC" {
		s.text.Refuse(e.Span, "AT TIME ZONE takes a time in UTC, and %s is a local time already", s.text.Quote(inner.Span))
	}
	f, _ := function.Lookup(e.Symbol)
	return s.scalar(f, &sql.Call{Span: e.Span, Name: sql.Name{Span: e.Span, Text: e.Symbol}, Args: e.Operands})
}

// numericKind is the kind of arithmetic on the operands, where it is known.
func numericKind(args []*term) value.Kind {
	switch {
	case slices.ContainsFunc(args, func(t *term) bool { return t.kind == value.KindFloat }):
		return value.KindFloat
	case slices.ContainsFunc(args, func(t *term) bool { return t.kind != value.KindBigint }):
		return value.KindNull
	}
	return value.KindBigint
}

// all is the AND of the conditions, or nil if it always holds.
func (b *builder) all(conditions []*term) *term {
	conditions = slices.DeleteFunc(slices.Clone(conditions), func(t *term) bool { return t.constant && t.literal.Bit() })
	if len(conditions) == 0 {
		return nil
	}
	return b.connect("AND", conditions...)
}

// connect is AND or OR, which stop at the first operand that decides them.
func (b *builder) connect(op string, conditions ...*term) *term {
	if len(conditions) == 1 {
		return conditions[0]
	}
	deciding := op == "OR"
	return b.apply(term{op: op, infix: true, test: func(l *layout, args []*term) predicate {
		conditions := mapped(args, l.predicate)
		return func(row *Row) (bool, error) {
			for _, holds := range conditions {
				if held, err := holds(row); err != nil || held == deciding {
					return held, err
				}
			}
			return !deciding, nil
		}
	}}, conditions...)
}

func (b *builder) negate(condition *term) *term {
	return b.apply(term{op: "NOT", test: func(l *layout, args []*term) predicate {
		holds := l.predicate(args[0])
		return func(row *Row) (bool, error) {
			held, err := holds(row)
			return !held && err == nil, err
		}
	}}, condition)
}

func (b *builder) nullTest(op string, operand *term) *term {
	want := op == "IS NULL"
	return b.apply(term{op: op, test: func(l *layout, args []*term) predicate {
		operand := l.evaluator(args[0])
		return func(row *Row) (bool, error) {
			v, err := operand(row)
			return err == nil && v.IsNull() == want, err
		}
	}}, operand)
}

// compare puts a constant operand on the right, where later passes look for it.
func (b *builder) compare(op string, left, right *term, span sql.Span) *term {
	if left.constant && !right.constant {
		op, left, right = mirrored[op], right, left
	}
	compare, blame := comparisons[op], b.blame(span)
	if op != "=" && op != "<>" {
		compare = noticingTextNumbers(b, left, right, compare)
	}
	if instant, ok := instantOf(right); ok {
		plain := comparisons[op]
		compare = func(a, text value.Value) (bool, error) {
			if a.Kind() == value.KindDatetime {
				return plain(a, instant)
			}
			return plain(a, text)
		}
	}
	return b.apply(term{op: op, infix: true, span: span, test: func(l *layout, args []*term) predicate {
		return combine(l, args, compare, blame)
	}}, left, right)
}

// instantOf parses a constant text that is a datetime, so that no row has to.
func instantOf(t *term) (value.Value, bool) {
	instant, ok := value.ParseTime(t.literal.Text())
	return value.Datetime(instant), ok
}

func (b *builder) like(op string, args []*term, span sql.Span) *term {
	want, blame := op == "LIKE", b.blame(span)
	return b.apply(term{op: op, infix: true, test: func(l *layout, args []*term) predicate {
		like := function.NewLike()
		return combine(l, args, func(text, pattern value.Value) (bool, error) {
			matched, err := like(text, pattern)
			return matched == want && err == nil && !text.IsNull() && !pattern.IsNull(), err
		}, blame)
	}}, args...)
}

// membership is IN or NOT IN, of the first argument among the rest.
func (b *builder) membership(op string, args []*term, span sql.Span) *term {
	want, blame := op == "IN", b.blame(span)
	return b.apply(term{op: op, test: func(l *layout, args []*term) predicate {
		subject, list, texts := l.evaluator(args[0]), mapped(args[1:], l.evaluator), textSet(args[1:])
		return func(row *Row) (bool, error) {
			v, err := subject(row)
			if err != nil || v.IsNull() {
				return false, err
			}
			if texts != nil && v.Kind() == value.KindText {
				return texts[v.Text()] == want, nil
			}
			for _, item := range list {
				other, err := item(row)
				if err != nil {
					return false, err
				}
				if same, err := function.Equal(v, other); err != nil {
					return false, blame(err)
				} else if same {
					return want, nil
				} else if !other.IsNull() && function.EitherMissing(v, other) && v.Kind() == value.KindText && !want {
					return false, nil // a blank where a number is needed is NULL
				}
			}
			return !want, nil
		}
	}}, args...)
}

// textSet is the set of the terms if all are constant texts, and otherwise nil.
func textSet(list []*term) map[string]bool {
	set := map[string]bool{}
	for _, t := range list {
		if t.literal.Kind() != value.KindText {
			return nil
		}
		set[t.literal.Text()] = true
	}
	return set
}
