package sql

import (
	"slices"
	"strings"

	"tidemark/internal/value"
)

// Name is an identifier as the query spells it, without quotes. The zero Name is one that was left out.
type Name struct {
	Span
	Text string
}

// Is reports whether the name is text, in any letter case.
func (n Name) Is(text string) bool { return strings.EqualFold(n.Text, text) }

// Given reports whether the name was written.
func (n Name) Given() bool { return n.End > 0 }

// Script is a whole query file.
type Script struct {
	Tables  []Table
	Steps   []Step
	Queries []Query
}

// Table is a CREATE TABLE statement.
type Table struct {
	Name    Name
	Columns []Column
}

// Column is one declared column of a Table.
type Column struct {
	Name Name
	Kind value.Kind
}

// Step is one named query of the WITH clause.
type Step struct {
	Name  Name
	Query Query
}

// Query is one SELECT, or the sides of a UNION.
type Query []*Select

// Select is one SELECT. Its span is that keyword.
type Select struct {
	Span
	Union    Name // the keyword that ties it to the side before
	Distinct bool
	Items    []Item
	Into     Name
	From     []*Source // the first, then those joined or applied to it
	Where    Expr
	Group    Name // the keyword
	GroupBy  []Expr
	Having   Expr
}

// Item is one entry of a select list or of MEASURES, or a variable and its condition in DEFINE.
type Item struct {
	Expr  Expr
	Alias Name
}

// Link is how a source is tied to those before it.
type Link uint8

// The links.
const (
	First Link = iota
	InnerJoin
	LeftJoin
	SemiJoin
	RightJoin
	CrossApply
	OuterApply
)

// Source is one entry of FROM. One of Name, Query and Apply is set.
type Source struct {
	Span
	Link  Link
	Name  Name
	Query Query
	Apply *Call
	Alias Name
	On    Expr

	TimestampBy Expr
	Over        []Expr
	PartitionBy []Expr
	Shards      int // PARTITION BY ... INTO n, or 0
	Match       *Match
}

// Match is a MATCH_RECOGNIZE clause. Its span is that keyword.
type Match struct {
	Span
	Limit       *Call
	PartitionBy []Expr
	Measures    []Item
	Pattern     *Pattern
	Defines     []Item
	Alias       Name
}

// PatternKind is the kind of a Pattern.
type PatternKind uint8

// The pattern kinds.
const (
	Variable PatternKind = iota // one event; any event if Name is not given
	Sequence
	Choice
	Repeat
)

// Unbounded is the Max of a repetition with no upper limit.
const Unbounded = -1

// Pattern is a regular expression over events.
type Pattern struct {
	Kind     PatternKind
	Name     Name
	Parts    []*Pattern
	Min, Max int
}

// Expr is an expression: a *Literal, *Path, *Field, *Star, *Call, *Cast, *Case or *Operation.
type Expr interface{ Where() Span }

// Literal is a number, a string, a bit or NULL.
type Literal struct {
	Span
	Value value.Value
}

// Path is one name, or several with dots between them.
type Path struct {
	Span
	Parts []Name
}

// Field reads a field of something other than a Path.
type Field struct {
	Span
	Of   Expr
	Name Name
}

// Star is * or, with Of, x.*.
type Star struct {
	Span
	Of Expr
}

// Call is a function call. Windows and their durations are written as calls too.
type Call struct {
	Span
	Prefix       Name // udf, uda or System
	Name         Name
	Distinct     Name // the keyword
	Args         []Expr
	RespectNulls bool
	Filter       Expr // FILTER (WHERE ...), on an aggregate
	Over         *Over
}

// Over is the OVER clause of a call.
type Over struct {
	Span
	PartitionBy []Expr
	OrderBy     []Order
	Limit       *Call // DURATION(unit, n)
	When        Expr
}

// Order is one key of ORDER BY.
type Order struct {
	Expr       Expr
	Descending bool
}

// Cast is CAST or TRY_CAST.
type Cast struct {
	Span
	Of   Expr
	Kind value.Kind
	Try  bool
}

// Case is a CASE expression. Subject and Else may be nil.
type Case struct {
	Span
	Subject      Expr
	Whens, Thens []Expr
	Else         Expr
}

// Operation applies a symbol or keyword, such as + or LIKE, to its operands. Symbol is spelled
// in upper case and in one way only: <> for !=, >= for !<,
// and "NOT IN", "IS NOT NULL" and the like. AND, OR and IN take any number of operands.
type Operation struct {
	Span
	Symbol   string
	Operands []Expr
}

// Walk calls visit for e and then, if it returns true, for the expressions inside e.
func Walk(e Expr, visit func(Expr) bool) {
	if e == nil || !visit(e) {
		return
	}
	for _, child := range children(e) {
		Walk(child, visit)
	}
}

func children(e Expr) []Expr {
	switch e := e.(type) {
	case *Field:
		return []Expr{e.Of}
	case *Star:
		return []Expr{e.Of}
	case *Cast:
		return []Expr{e.Of}
	case *Case:
		return append(append([]Expr{e.Subject, e.Else}, e.Whens...), e.Thens...)
	case *Operation:
		return e.Operands
	case *Call:
		all := slices.Clip(e.Args)
		if e.Filter != nil {
			all = append(all, e.Filter)
		}
		if e.Over == nil {
			return all
		}
		all = slices.Concat([]Expr{e.Over.When}, all, e.Over.PartitionBy)
		for _, order := range e.Over.OrderBy {
			all = append(all, order.Expr)
		}
		return all
	}
	return nil
}
