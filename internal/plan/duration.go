package plan

import (
	"fmt"
	"math"

	"tidemark/internal/function"
	"tidemark/internal/sql"
	"tidemark/internal/value"
)

// maxDuration is the longest LIMIT DURATION or join bound.
const maxDuration = 7 * value.Day

// unit binds a unit of fixed length. Others are those that the caller takes besides.
func (b *builder) unit(e sql.Expr, others ...string) value.Time {
	word := b.word(e)
	unit, ok := function.Unit(word)
	if !ok {
		b.text.Refuse(e.Where(), "unknown time unit %s%s", word, hint(word, "units", append(others, function.UnitNames()...)))
	}
	return unit
}

// ticksOf is the length of n units, if n is a constant number.
func ticksOf(n *term, unit value.Time) (float64, bool) {
	switch n.literal.Kind() {
	case value.KindBigint:
		return float64(n.literal.Bigint()) * float64(unit), true
	case value.KindFloat:
		return math.Round(n.literal.Float()*float64(unit)*1e3) / 1e3, true // 0.1 seconds is a whole number of ticks
	}
	return 0, false
}

// constantTicks binds the n of a call as that many units.
func (b *builder) constantTicks(call *sql.Call, unit value.Time, n sql.Expr) float64 {
	ticks, ok := ticksOf(b.scope("a duration", &source{relation: relation{lenient: true}}).bind(n), unit)
	if !ok {
		b.text.Refuse(n.Where(), "%s needs a constant number here, not %s", call.Name.Text, b.text.Quote(n.Where()))
	}
	return ticks
}

// unitAndNumber gives the arguments of a call of the form Name(unit, n).
func (b *builder) unitAndNumber(call *sql.Call) (unit, n sql.Expr) {
	if len(call.Args) != 2 {
		b.text.Refuse(call.Span, "%s takes a unit and a number, as in %[1]s(minute, 5)", call.Name.Text)
	}
	return call.Args[0], call.Args[1]
}

func (b *builder) duration(call *sql.Call) value.Time {
	unit, n := b.unitAndNumber(call)
	ticks := b.constantTicks(call, b.unit(unit), n)
	if math.Abs(ticks) > float64(maxDuration) {
		b.text.Refuse(n.Where(), "%s can span at most 7 days", call.Name.Text)
	}
	return b.positive(value.Time(math.Round(ticks)), call)
}

func (b *builder) positive(span value.Time, call *sql.Call) value.Time {
	if span <= 0 {
		b.text.Refuse(call.Span, "%s needs a length above zero", call.Name.Text)
	}
	return span
}

// SpanText spells a span in the largest unit that divides it.
func SpanText(span value.Time) string {
	if span == 0 {
		return "0s"
	}
	for _, unit := range []struct {
		name string
		size value.Time
	}{{"d", value.Day}, {"h", value.Hour}, {"m", value.Minute}, {"s", value.Second}, {"ms", value.Millisecond}} {
		if span%unit.size == 0 {
			return fmt.Sprintf("%d%s", span/unit.size, unit.name)
		}
	}
	return span.Duration().String()
}
