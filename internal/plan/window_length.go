package plan

import (
	"cmp"
	"math"
	"strings"
	"time"

	"tidemark/internal/function"
	"tidemark/internal/sql"
	"tidemark/internal/value"
)

// maxWindow is the longest size, hop or offset of a window.
const maxWindow = 400 * value.Day

// windowUnit binds a unit of windows, which may also be a week, month or year.
func (b *builder) windowUnit(e sql.Expr) Length {
	word := b.word(e)
	switch part, _ := function.PartName(word); part {
	case "year":
		return Length{Months: 12}
	case "month":
		if !strings.HasPrefix(strings.ToLower(word), part) {
			b.text.Refuse(e.Where(), "the time unit %s could be taken for month or minute; write the word in full", word)
		}
		return Length{Months: 1}
	case "week":
		return Length{Fixed: 7 * value.Day, inDays: true}
	}
	span := b.unit(e, "week", "month", "year")
	return Length{Fixed: span, inDays: span == value.Day}
}

// windowLength binds n units.
func (b *builder) windowLength(call *sql.Call, unit, n sql.Expr) Length {
	length := b.windowUnit(unit)
	amount := b.constantTicks(call, cmp.Or(length.Fixed, value.Time(length.Months)), n) // in months, if the unit is
	if length.Months == 0 && math.Abs(amount) <= float64(maxWindow) {
		length.Fixed = value.Time(math.Round(amount))
		return length
	}
	if length.Months == 0 || math.Abs(amount) > 13 {
		b.text.Refuse(n.Where(), "%s can span at most 400 days", call.Name.Text)
	}
	if amount != math.Trunc(amount) {
		b.text.Refuse(n.Where(), "%s needs a whole number of months", call.Name.Text)
	}
	return Length{Months: int(amount)}
}

// calendar gives the Calendar of a tumbling or hopping window, or nil if its lengths are fixed.
func (b *builder) calendar(call *sql.Call, size, hop, offset Length) *Calendar {
	zone := b.zone(call)
	varies := func(l Length) bool { return l.Months != 0 || l.inDays && zone != time.UTC }
	if offset.Months != 0 && hop.Months == 0 {
		b.text.Refuse(call.Span, "%s can be offset by months only if it moves by months or years", call.Name.Text)
	}
	if !varies(size) && !varies(hop) {
		return nil
	}
	for _, l := range []Length{size, hop} {
		if l.Months == 0 && (!l.inDays || l.Fixed%value.Day != 0) {
			b.text.Refuse(call.Span, "days and months vary in length in %s, so the size and hop of %s must both be whole days, weeks, months or years, "+
				"or both be in hours or shorter units; write 30 days as 720 hours", zone, call.Name.Text)
		}
	}
	return newCalendar(zone, size, hop, offset)
}

func (b *builder) zone(call *sql.Call) *time.Location {
	zone, err := value.LoadZone(cmp.Or(b.options.TimeZone, "UTC"))
	if err != nil {
		b.text.Refuse(call.Span, "the time zone of windows: %v", err)
	}
	return zone
}
