package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"tidemark/internal/function"
	"tidemark/internal/value"
)

// maxLabel is the longest expression that stands for its own column in a later operator's text.
const maxLabel = 80

// layout says where the rows of an operator hold each read, and compiles terms over those rows.
type layout struct {
	op     Operator
	labels []string // name the columns in normalised text; no two are alike
	slots  map[slotKey]slot
}

type slotKey struct {
	of   *variable
	path string
}

// slot is a column, and a path within its value.
type slot struct {
	column int
	rest   []string
}

func newLayout() *layout { return &layout{slots: map[slotKey]slot{}} }

// clone copies the layout, for an operator that keeps its source's columns.
func (l *layout) clone() *layout { return &layout{l.op, slices.Clone(l.labels), maps.Clone(l.slots)} }

// add appends a column that holds the given reads.
func (l *layout) add(label string, reads ...*term) {
	column := len(l.labels)
	if len(label) > maxLabel || slices.Contains(l.labels, label) {
		label = fmt.Sprintf("#%d", column+1)
	}
	l.labels = append(l.labels, label)
	for _, read := range reads {
		l.bind(read, slot{column: column})
	}
}

func (l *layout) bind(read *term, at slot) { l.slots[slotKey{read.of, PathText(read.path)}] = at }

// beside is the layout of l's columns followed by right's.
func (l *layout) beside(right *layout) *layout {
	both := l.clone()
	for _, label := range right.labels {
		both.add("right." + label)
	}
	for key, at := range right.slots {
		both.slots[key] = slot{at.column + len(l.labels), at.rest}
	}
	return both
}

// find gives the slot of a read, which pruning has made sure of.
func (l *layout) find(read *term) slot {
	for n := len(read.path); n >= 0; n-- {
		if at, ok := l.slots[slotKey{read.of, PathText(read.path[:n])}]; ok {
			return slot{at.column, slices.Concat(at.rest, read.path[n:])}
		}
	}
	panic("plan: no column holds " + PathText(read.path))
}

// column is the column that t merely reads, or -1.
func (l *layout) column(t *term) int {
	if t.of != nil {
		if at := l.find(t); len(at.rest) == 0 {
			return at.column
		}
	}
	return -1
}

func (l *layout) expr(t *term) Expr {
	return Expr{Eval: l.evaluator(t), Column: l.column(t), Text: l.text(t), bound: boundTerm{t, l}}
}

func (l *layout) exprs(terms []*term) []Expr { return mapped(terms, l.expr) }

// optionalExpr is nil for a nil term, as is condition.
func (l *layout) optionalExpr(t *term) *Expr {
	if t == nil {
		return nil
	}
	return new(l.expr(t))
}

func (l *layout) condition(t *term) *Condition {
	if t == nil {
		return nil
	}
	return &Condition{Holds: l.predicate(t), Text: l.text(t), bound: boundTerm{t, l}}
}

func (l *layout) evaluator(t *term) evaluator {
	switch {
	case t.constant:
		v := t.literal
		return func(*Row) (value.Value, error) { return v, nil }
	case t.of != nil:
		return l.find(t).evaluator()
	case t.compute != nil:
		return t.compute(l, t.args)
	}
	holds := t.test(l, t.args)
	return func(row *Row) (value.Value, error) {
		held, err := holds(row)
		return value.Bit(held), err
	}
}

func (at slot) evaluator() evaluator {
	column, rest := at.column, at.rest
	if len(rest) == 0 {
		return func(row *Row) (value.Value, error) { return row.Values[column], nil }
	}
	return func(row *Row) (value.Value, error) { return row.Values[column].At(rest...), nil }
}

// predicate compiles a term that scope.condition has made a condition.
func (l *layout) predicate(t *term) predicate {
	if t.test != nil {
		return t.test(l, t.args)
	}
	compute := l.evaluator(t)
	return func(row *Row) (bool, error) {
		v, err := compute(row)
		if err != nil {
			return false, err
		}
		return function.Truth(v)
	}
}

// text spells t by the columns that it reads, so aliases, step names and formatting leave no trace.
func (l *layout) text(t *term) string {
	var text strings.Builder
	l.write(&text, t, false)
	return text.String()
}

func (l *layout) write(text *strings.Builder, t *term, isOperand bool) {
	opening, separator, closing := t.op+"(", ", ", ")"
	postfix := strings.HasPrefix(t.op, "IS ")
	switch {
	case t.constant:
		opening, closing = literalText(t.literal), ""
	case t.of != nil:
		at := l.find(t)
		opening, closing = l.labels[at.column], ""
		if isOperand && strings.Contains(opening, " ") {
			opening, closing = "("+opening, ")"
		}
		if len(at.rest) > 0 {
			closing += "." + PathText(at.rest)
		}
	case postfix:
		opening, closing = onlyIf(isOperand, "("), " "+t.op+onlyIf(isOperand, ")")
	case t.infix && isOperand:
		opening, separator = "(", " "+t.op+" "
	case t.infix:
		opening, separator, closing = "", " "+t.op+" ", ""
	}
	text.WriteString(opening)
	for i, arg := range t.args {
		if i > 0 {
			text.WriteString(separator)
		}
		l.write(text, arg, t.infix || postfix)
	}
	text.WriteString(closing)
}

// sortedBy orders items by a text of each, which makes a row's layout independent of how the query lists things.
func sortedBy[T comparable](items []T, text func(T) string) []T {
	texts := map[T]string{}
	for _, item := range items {
		texts[item] = text(item)
	}
	return slices.SortedStableFunc(slices.Values(items), func(a, b T) int { return strings.Compare(texts[a], texts[b]) })
}

// ListText is the expressions after a lead, or nothing if there are none.
func ListText(lead string, list []Expr) string {
	if len(list) == 0 {
		return ""
	}
	return lead + strings.Join(mapped(list, func(e Expr) string { return e.Text }), ", ")
}

func onlyIf(shown bool, text string) string {
	if shown {
		return text
	}
	return ""
}
