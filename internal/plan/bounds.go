package plan

import (
	"math"
	"slices"

	"tidemark/internal/sql"
	"tidemark/internal/value"
)

// endless stands for no limit. It leaves room to add two of them.
const endless = value.Time(1) << 60

// interval is the times from low to high, both included.
type interval struct{ low, high value.Time }

var anyTime = interval{-endless, endless}

func (a interval) and(b interval) interval { return interval{max(a.low, b.low), min(a.high, b.high)} }

func (a interval) negated() interval { return interval{-a.high, -a.low} }

func (a interval) plus(b interval) interval {
	sum := anyTime
	if a.low > -endless && b.low > -endless {
		sum.low = min(a.low+b.low, endless)
	}
	if a.high < endless && b.high < endless {
		sum.high = max(a.high+b.high, -endless)
	}
	return sum.and(anyTime)
}

// gap is DATEDIFF(unit, from, to) between two sources.
type gap struct {
	from, to *source
	unit     value.Time
}

// hasTimeBound reports whether the ON clauses hold a DATEDIFF of that source.
func hasTimeBound(name sql.Name, entries []*sql.Source) (found bool) {
	for _, entry := range entries {
		sql.Walk(entry.On, func(e sql.Expr) bool {
			if call, ok := e.(*sql.Call); ok && call.Name.Is("DATEDIFF") && len(call.Args) == 3 {
				a, _ := bareName(call.Args[1])
				b, _ := bareName(call.Args[2])
				found = found || a.Is(name.Text) || b.Is(name.Text)
			}
			return true
		})
	}
	return found
}

// elapsed binds a DATEDIFF of two sources, and gives nil for any other call. Nothing is rounded: the result is
// a float unless it is a whole number of units.
func (s *scope) elapsed(call *sql.Call) *term {
	if !call.Name.Is("DATEDIFF") || call.Prefix.Given() || len(call.Args) != 3 || call.Over != nil {
		return nil
	}
	from, to := s.sourceNamedBy(call.Args[1]), s.sourceNamedBy(call.Args[2])
	if from == nil || to == nil || len(s.sources) == 1 {
		return nil
	}
	if from.time == nil || to.time == nil {
		s.text.Refuse(call.Span, "%s of two sources needs two streams; reference data and APPLY have no time of their own", call.Name.Text)
	}
	unit := s.unit(call.Args[0])
	return s.apply(term{op: "ELAPSED " + SpanText(unit), gap: &gap{from, to, unit}, compute: func(l *layout, args []*term) evaluator {
		return combine(l, args, func(a, b value.Value) (value.Value, error) { return unitsBetween(a, b, unit), nil }, nil)
	}}, from.time, to.time)
}

func unitsBetween(a, b value.Value, unit value.Time) value.Value {
	switch elapsed := b.Datetime() - a.Datetime(); {
	case a.IsNull() || b.IsNull():
		return value.Null
	case elapsed%unit == 0:
		return value.Bigint(int64(elapsed / unit))
	default:
		return value.Float(float64(elapsed) / float64(unit))
	}
}

// bound reads a condition as a limit on a gap. The gap is nil if it is none.
func (b *builder) bound(condition *term) (*gap, interval) {
	if comparisons[condition.op] == nil || condition.op == "<>" || condition.args[0].gap == nil {
		return nil, anyTime
	}
	g := condition.args[0].gap
	ticks, ok := ticksOf(condition.args[1], g.unit)
	if !ok {
		return nil, anyTime
	}
	if math.Abs(ticks) > float64(maxDuration) {
		b.text.Refuse(condition.span, "the DATEDIFF of a JOIN can reach at most 7 days")
	}
	below, above := value.Time(math.Floor(ticks)), value.Time(math.Ceil(ticks))
	return g, map[string]interval{
		"=": {above, below}, "<": {-endless, above - 1}, "<=": {-endless, below}, ">": {below + 1, endless}, ">=": {above, endless},
	}[condition.op]
}

// timeBounds works out, join by join, how far apart in time the two sides can be.
type timeBounds struct {
	*builder
	first   *source
	implied map[[2]*source]interval // t(second) - t(first), by all the ON clauses together
	// age is how much later a joined row's timestamp can be than that of each source in it.
	age map[*source]interval
}

func (f *fromClause) timeBounds() *timeBounds {
	t := &timeBounds{builder: f.builder, first: f.stream, implied: map[[2]*source]interval{}, age: map[*source]interval{f.stream: {}}}
	streams := slices.DeleteFunc(slices.Clone(f.chain), func(from *source) bool { return from.time == nil })
	if slices.ContainsFunc(streams, func(from *source) bool { return !from.inEveryRow() }) {
		return t // an outer join's bounds say nothing of the rows that it does not match
	}
	for _, from := range streams {
		for _, condition := range from.on.conjuncts() {
			if g, within := f.bound(condition); g != nil {
				t.limit(g.from, g.to, within)
			}
		}
	}
	for _, via := range streams {
		f.spend(len(streams) * len(streams))
		for _, a := range streams {
			for _, b := range streams {
				t.limit(a, b, t.between(a, via).plus(t.between(via, b)))
			}
		}
	}
	return t
}

func (t *timeBounds) between(a, b *source) interval {
	if within, ok := t.implied[[2]*source{a, b}]; ok {
		return within
	}
	return anyTime
}

func (t *timeBounds) limit(a, b *source, within interval) {
	within = within.and(t.between(a, b))
	t.implied[[2]*source{a, b}], t.implied[[2]*source{b, a}] = within, within.negated()
}

// join gives the limits on t(right) - t(left) for the next join, and the conditions that they do not settle.
func (t *timeBounds) join(right *source) (within interval, rest []*term) {
	for _, condition := range right.on.conjuncts() {
		g, limit := t.bound(condition)
		if g == nil || (g.from == right) == (g.to == right) {
			rest = append(rest, condition)
			continue
		}
		t.limit(g.from, g.to, limit)
		if other := map[bool]*source{true: g.to, false: g.from}[g.from == right]; t.age[other] != (interval{}) || !other.inEveryRow() {
			rest = append(rest, condition)
		}
	}
	within = anyTime
	for left, age := range t.age {
		within = within.and(t.between(left, right).plus(age.negated()))
	}
	switch span := right.syntax.On.Where(); {
	case within.low == -endless || within.high == endless:
		t.text.Refuse(span, "a JOIN of two streams must bound their distance in time on both sides; add AND DATEDIFF(minute, %s, %s) BETWEEN 0 AND n to ON",
			sql.QuoteName(t.first.name.Text), sql.QuoteName(right.name.Text))
	case within.low > within.high:
		t.text.Refuse(span, "no two events can meet the DATEDIFF bounds of this JOIN")
	}
	later := interval{max(within.low, 0), max(within.high, 0)}
	for left, age := range t.age {
		t.age[left] = age.plus(later)
	}
	t.age[right] = interval{max(-within.high, 0), max(-within.low, 0)}
	return within, rest
}
