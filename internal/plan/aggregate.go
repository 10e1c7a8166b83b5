package plan

import (
	"fmt"
	"strings"

	"tidemark/internal/function"
	"tidemark/internal/sql"
	"tidemark/internal/value"
)

// aggregation is a bound aggregate call.
type aggregation struct {
	function     function.Aggregate
	forManyPanes function.Aggregate // the same, bound with function.Call.ManyPanes
	// call stands for it in identities and text, and is never compiled. Its arguments end with the ORDER BY keys
	// and then the condition of a FILTER.
	call *term
}

// aggregate binds an aggregate over the groups of a window.
func (s *scope) aggregate(f *function.Function, call *sql.Call) *term {
	switch over := call.Over; {
	case s.grouping == nil && (s.clause == selectList || s.clause == "HAVING"):
		s.text.Refuse(call.Name.Span, "%s needs GROUP BY or OVER (LIMIT DURATION(unit, n)); for one running total of all events, write GROUP BY 'all'", call.Name.Text)
	case s.grouping == nil:
		s.text.Refuse(call.Name.Span, "the aggregate %s is not allowed in %s; it belongs in the select list or HAVING", call.Name.Text, s.clause)
	case over != nil && (over.PartitionBy != nil || over.When != nil || over.OrderBy == nil):
		s.text.Refuse(over.Span, "OVER after %s needs LIMIT DURATION(unit, n)", call.Name.Text)
	}
	rows := s.in("another aggregate")
	rows.grouping, rows.aliases = nil, nil
	return s.grouping.add(rows.aggregation(f, call))
}

func (s *scope) aggregation(f *function.Function, call *sql.Call) *aggregation {
	args := s.aggregateArgs(f, call)
	described := function.Call{Args: describeArgs(args), Distinct: call.Distinct.Given(), RespectNulls: call.RespectNulls}
	name := f.Name
	if call.Prefix.Given() {
		name, args = strings.ToLower(name), s.exposed(args, call.Span)
	}
	if described.Distinct {
		name += " DISTINCT"
	}
	if described.RespectNulls {
		name += " RESPECT NULLS"
	}
	if call.Over != nil {
		for _, order := range call.Over.OrderBy {
			args = append(args, s.bind(order.Expr))
			key := describeArgs(args[len(args)-1:])[0]
			key.Descending = order.Descending
			described.OrderBy = append(described.OrderBy, key)
			name += map[bool]string{false: " ASC", true: " DESC"}[order.Descending]
		}
	}
	for i, arg := range args {
		if arg.castToText && arg.of != nil { // the cast is in an earlier step, yet changes how this one compares
			name += fmt.Sprintf(" text%d", i+1)
		}
	}
	bind := func(manyPanes bool) function.Aggregate {
		described.ManyPanes = manyPanes
		bound, err := f.BindAggregate(described)
		s.check(err, call)
		if call.Filter != nil {
			bound = function.Filtered{Aggregate: bound}
		}
		return blamedAggregate{bound, s.blame(call.Span)}
	}
	if call.Filter != nil {
		args = s.filtered(args, s.condition(call.Filter))
	}
	standIn := term{op: name, volatile: true, facts: facts{kind: f.ResultKind(described)}}
	return &aggregation{function: bind(false), forManyPanes: bind(true), call: s.apply(standIn, args...)}
}

// filtered gives the arguments of a function.Filtered. Those that could fail are evaluated only where the condition
// holds, so that SUM(1 / x) FILTER (WHERE x <> 0) rejects no row.
func (b *builder) filtered(args []*term, condition *term) []*term {
	guarded := mapped(args, func(arg *term) *term {
		if arg.constant || arg.of != nil {
			return arg
		}
		return b.firstHolding([]*term{b.reuse(condition)}, []*term{arg, b.constant(value.Null)})
	})
	// Being volatile keeps it from folding to a constant, which could not be told from an ordinary argument.
	where := term{op: "WHERE", volatile: true, test: func(l *layout, args []*term) predicate { return l.predicate(args[0]) }}
	return append(guarded, b.apply(where, condition))
}

func (s *scope) aggregateArgs(f *function.Function, call *sql.Call) []*term {
	if f.Name == "COUNT" && len(call.Args) == 1 && !call.Distinct.Given() {
		from := s.sourceNamedBy(call.Args[0])
		if isBareStar(call.Args[0]) || from != nil && len(s.sources) == 1 && from.columns.index(from.name.Text) < 0 {
			return nil
		}
	}
	args := s.bindAll
	if f.TakesEvent || call.Distinct.Given() {
		args = func(list []sql.Expr) []*term { return mapped(list, s.valueOrRow) }
	}
	if f.TakesEvent && len(call.Args) < f.MaxArgs && len(call.Args) >= f.MinArgs {
		return append(args(call.Args), s.wholeRow())
	}
	return args(call.Args)
}

func isBareStar(e sql.Expr) bool {
	star, ok := e.(*sql.Star)
	return ok && star.Of == nil
}

// valueOrRow binds an argument for which * means the whole row.
func (s *scope) valueOrRow(e sql.Expr) *term {
	if isBareStar(e) {
		return s.wholeRow()
	}
	return s.bind(e)
}

// fewPanes is the most panes that a window can have before its aggregates are bound for many. An aggregate may store
// another form of state on each side of it, so it is part of the stored format.
const fewPanes = 4096

func (w *Window) hasManyPanes() bool {
	return w.Kind == Sliding || w.Kind == Hopping && w.Size/w.Hop > fewPanes
}

func (a *aggregation) lower(from *layout, manyPanes bool) AggregateCall {
	bound := a.function
	if manyPanes {
		bound = a.forManyPanes
	}
	text := from.text(a.call)
	if len(a.call.args) == 0 {
		text = a.call.op + "(*)"
	}
	return AggregateCall{Function: bound, Args: from.exprs(a.call.args), Text: text, bound: boundTerm{a.call, from}}
}

// blamedAggregate adds the call and its place to an aggregate's errors.
type blamedAggregate struct {
	function.Aggregate
	blame func(error) error
}

func (a blamedAggregate) Prepare(args []value.Value) error {
	if err := a.Aggregate.Prepare(args); err != nil {
		return a.blame(err)
	}
	return nil
}

func (a blamedAggregate) NewAccumulators() function.Accumulators {
	accumulators := &blamedAccumulators{a.Aggregate.NewAccumulators(), a.blame}
	if growing, ok := accumulators.Accumulators.(function.GrowingAccumulators); ok {
		return &blamedGrowingAccumulators{accumulators, growing}
	}
	return accumulators
}

type blamedAccumulators struct {
	function.Accumulators
	blame func(error) error
}

func (c *blamedAccumulators) Result(id function.AccumulatorID) (value.Value, error) {
	v, err := c.Accumulators.Result(id)
	if err != nil {
		return value.Null, c.blame(err)
	}
	return v, nil
}

func (c *blamedAccumulators) Unwrap() function.Accumulators { return c.Accumulators }

type blamedGrowingAccumulators struct {
	*blamedAccumulators
	growing function.GrowingAccumulators
}

func (c *blamedGrowingAccumulators) Remove(id, pane function.AccumulatorID) {
	c.growing.Remove(id, pane)
}
