package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"tidemark/internal/function"
	"tidemark/internal/sql"
	"tidemark/internal/value"
)

// maxLagOffset bounds the rows that LAG keeps for one key.
const maxLagOffset = 1_000_000

// analytics adds the results of the calls with an OVER clause. With none in use it does nothing.
type analytics struct {
	*builder
	source *source // whose rows it reads, or nil for those of the whole FROM
	calls  []*analyticCall
}

type analyticCall struct {
	AnalyticCall // all but its expressions
	result       *term
	call         *term // stands for the function and its arguments, as in an aggregation
	keys         []*term
	when         *term
	aggregation  *aggregation
}

func isAnalytic(f *function.Function, call *sql.Call) bool {
	return f.Name == "LAG" || f.Name == "LAST" || f.Name == "ISFIRST" || f.Class() == function.ClassDetector ||
		f.Class() == function.ClassAggregate && call.Over != nil && call.Over.Limit != nil
}

func (s *scope) analytic(f *function.Function, call *sql.Call) *term {
	target, rows := s.analytics, s.scope("the analytic function "+call.Name.Text, s.sources...)
	if from := s.soleSource(call); from != nil {
		target, rows.sources = from.analytics, []*source{from}
	}
	if target == nil {
		s.text.Refuse(call.Name.Span, "%s is not allowed in %s; compute it in an earlier step", call.Name.Text, s.clause)
	}
	c := rows.analyticFunction(f, call)
	if over := call.Over; over != nil {
		if over.OrderBy != nil && c.Kind != AggregateOver {
			s.text.Refuse(over.Span, "%s takes no ORDER BY: it follows the order of time", call.Name.Text)
		}
		c.keys, c.when = distinct(rows.bindAll(over.PartitionBy)), rows.condition(over.When)
	}
	switch limited := call.Over != nil && call.Over.Limit != nil; {
	case c.Kind == IsFirst && limited:
		s.text.Refuse(call.Over.Limit.Span, "%s takes its interval as arguments, and no LIMIT DURATION", call.Name.Text)
	case c.Kind != IsFirst && !limited:
		s.text.Refuse(call.Span, "%s needs OVER (LIMIT DURATION(unit, n))", call.Name.Text)
	case limited:
		c.Duration = s.duration(call.Over.Limit)
	}
	return target.add(c)
}

// soleSource is the one stream whose columns a call reads, or nil. Such a call comes before the joins.
func (s *scope) soleSource(call *sql.Call) *source {
	if !s.allowsAnalytics {
		return nil
	}
	sole, several := (*source)(nil), false
	var visit func(e sql.Expr) bool
	visit = func(e sql.Expr) bool {
		if inner, ok := e.(*sql.Call); ok && len(inner.Args) > 0 {
			if f, known := function.Lookup(inner.Name.Text); known && f.TakesPart {
				rest := *inner
				rest.Name, rest.Args = sql.Name{}, inner.Args[1:]
				sql.Walk(&rest, visit)
				return false
			}
		}
		if path, ok := e.(*sql.Path); ok && !isTimestamp(e) {
			from := s.owner(path.Parts[0])
			sole, several = from, several || sole != nil && from != sole
		}
		return true
	}
	sql.Walk(call, visit)
	if sole == nil {
		sole = s.sources[max(0, slices.IndexFunc(s.sources, func(from *source) bool { return from.reference == nil }))]
	}
	if several || sole.analytics == nil {
		return nil
	}
	return sole
}

// owner is the source that a path most likely starts in: the one that it names, the first known to have
// such a column, or the first stream whose columns vary.
func (s *scope) owner(first sql.Name) *source {
	for _, test := range []func(*source) bool{
		func(from *source) bool { return from.name.Is(first.Text) },
		func(from *source) bool { return from.columns.index(first.Text) >= 0 },
		func(from *source) bool { return from.reference == nil && from.columns.open() },
	} {
		if at := slices.IndexFunc(s.sources, test); at >= 0 {
			return s.sources[at]
		}
	}
	return s.sources[len(s.sources)-1]
}

// analyticFunction binds what comes before OVER.
func (s *scope) analyticFunction(f *function.Function, call *sql.Call) *analyticCall {
	if f.Class() == function.ClassAggregate {
		if f.WindowOnly {
			s.text.Refuse(call.Name.Span, "%s cannot take LIMIT DURATION; use it with GROUP BY and a window", call.Name.Text)
		}
		a := s.aggregation(f, call)
		return &analyticCall{AnalyticCall: AnalyticCall{Kind: AggregateOver}, aggregation: a, call: a.call}
	}
	s.checkArity(f, call)
	standIn := term{op: f.Name, volatile: true, facts: facts{kind: f.Returns}}
	switch f.Name {
	case "ISFIRST":
		c := AnalyticCall{Kind: IsFirst, Duration: s.duration(call), IncludesStart: s.options.IncludesStart}
		if zone := s.zone(call); zone != time.UTC && s.unit(call.Args[0]) == value.Day {
			s.text.Refuse(call.Span, "%s cannot follow the days of %s; for days in UTC, write them as 24 hours", call.Name.Text, zone)
		}
		return &analyticCall{AnalyticCall: c, call: s.apply(standIn)}
	case "LAG", "LAST":
		return s.lag(f, call)
	}
	args := s.bindAll(call.Args)
	if args[0].volatile {
		s.text.Refuse(args[0].span, "%s cannot take the result of a user function; compute it in an earlier step", call.Name.Text)
	}
	newDetector, err := f.BindDetector(function.Call{Args: describeArgs(args)})
	s.check(err, call)
	args[0] = s.unary(term{op: "FLOAT", span: args[0].span}, args[0], function.AsFloat)
	return &analyticCall{AnalyticCall: AnalyticCall{Kind: Anomaly, NewDetector: newDetector}, call: s.apply(standIn, args...)}
}

// lag binds LAG(x, offset, default) and LAST(x, default) as one function.
func (s *scope) lag(f *function.Function, call *sql.Call) *analyticCall {
	x, rest := s.valueOrRow(call.Args[0]), s.bindAll(call.Args[1:])
	offset := s.constant(value.Bigint(0))
	if f.Name == "LAG" {
		if offset = s.constant(value.Bigint(1)); len(rest) > 0 {
			offset, rest = rest[0], rest[1:]
		}
		if n := offset.literal; n.Kind() != value.KindBigint || n.Bigint() < 1 || n.Bigint() > maxLagOffset {
			s.text.Refuse(offset.span, "the offset of %s must be a whole number from 1 to %d", call.Name.Text, maxLagOffset)
		}
	}
	if len(rest) > 0 && !kindsAgree(x.kind, rest[0].kind) {
		s.text.Refuse(rest[0].span, "the default of %s is of type %s, but its value is of type %s", call.Name.Text, rest[0].kind, x.kind)
	}
	standIn := term{op: "LAG", volatile: true, facts: commonFacts(append([]*term{x}, rest...))}
	return &analyticCall{
		AnalyticCall: AnalyticCall{Kind: Lag, Offset: int(offset.literal.Bigint())},
		call:         s.apply(standIn, append([]*term{x, offset}, rest...)...),
	}
}

// kindsAgree is false only for two known kinds of which neither converts to the other by itself.
func kindsAgree(a, b value.Kind) bool {
	family := map[value.Kind]value.Kind{value.KindFloat: value.KindBigint, value.KindBit: value.KindBigint, value.KindDatetime: value.KindText}
	return a == value.KindNull || b == value.KindNull || cmp.Or(family[a], a) == cmp.Or(family[b], b)
}

// add gives the variable of a call's result. Equal calls share one.
func (a *analytics) add(c *analyticCall) *term {
	a.spend(len(a.calls))
	for _, other := range a.calls {
		sameWhen := c.when == other.when || c.when != nil && c.when.same(other.when)
		if c.call.same(other.call) && c.Duration == other.Duration && sameWhen && slices.EqualFunc(c.keys, other.keys, (*term).same) {
			return other.result
		}
	}
	c.result = a.newVariable(c.call.facts, a.source)
	a.calls = append(a.calls, c)
	return c.result
}

func (a *analytics) defines(v *variable) bool {
	return slices.ContainsFunc(a.calls, func(c *analyticCall) bool { return c.result.of == v })
}

func (a *analytics) prune(n *node) {
	n.needs[0].add(n.wanted.of(not(a.defines))...)
	a.calls = slices.DeleteFunc(a.calls, func(c *analyticCall) bool { return !n.wanted.has(c.result.of) })
	if len(a.calls) == 0 {
		return
	}
	shared, longest := slices.Clone(a.calls[0].keys), value.Time(0)
	for _, c := range a.calls {
		n.needs[0].add(append([]*term{c.call, c.when}, c.keys...)...)
		shared = slices.DeleteFunc(shared, func(key *term) bool { return !slices.ContainsFunc(c.keys, key.same) })
		longest = max(longest, c.Duration)
	}
	n.state = &state{what: "the OVER (PARTITION BY ...) in " + n.label, keys: [][]*term{shared}, reach: longest, buffers: true}
}

func (a *analytics) trace(t *term, _ int) *term { return unless(t, a.defines) }

func (a *analytics) lower(n *node) *layout {
	from := a.feed(n, 0)
	if len(a.calls) == 0 {
		return from
	}
	to, op := from.clone(), &Analytic{}
	for _, c := range a.calls {
		c.compile(from)
	}
	for _, c := range sortedBy(a.calls, func(c *analyticCall) string { return c.Text }) {
		op.Calls = append(op.Calls, c.AnalyticCall)
		to.add(from.text(c.call), c.result)
	}
	return a.emit(n, "analytic", op, to, from)
}

func (c *analyticCall) compile(from *layout) {
	c.Keys, c.When = from.exprs(sortedBy(c.keys, from.text)), from.condition(c.when)
	switch args := c.call.args; c.Kind {
	case AggregateOver:
		c.Aggregate = c.aggregation.lower(from, true)
	case Lag, Anomaly:
		if c.Value = from.expr(args[0]); c.Kind == Lag && len(args) > 2 {
			c.Default = from.optionalExpr(args[2])
		}
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%s over %s%s", from.text(c.call), SpanText(c.Duration), ListText(" by ", c.Keys))
	if c.When != nil {
		text.WriteString(" when " + c.When.Text)
	}
	if c.IncludesStart {
		text.WriteString(" including the start")
	}
	c.Text, c.bound = text.String(), boundTerm{c.call, from}
}
