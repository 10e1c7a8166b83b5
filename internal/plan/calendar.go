package plan

import (
	"fmt"
	"time"

	"tidemark/internal/value"
)

// Length is a window's size, hop or offset: some months, or a fixed span.
type Length struct {
	Months int
	Fixed  value.Time
	inDays bool // it was written in days or weeks
}

// longest is the most time that the length can take without a clock change.
func (l Length) longest() value.Time {
	return l.Fixed + value.Time(l.Months/12*366+l.Months%12*31)*value.Day
}

// String spells the length for `check`.
func (l Length) String() string {
	switch {
	case l.Months == 0:
		return SpanText(l.Fixed)
	case l.Months%12 == 0:
		return fmt.Sprintf("%dy", l.Months/12)
	}
	return fmt.Sprintf("%dmo", l.Months)
}

// Calendar places windows that are counted in a zone's days or months. The nth ends n hops after 0001-01-01, a
// Monday, and starts Size before that. Both are worked out as dates, and only then turned into instants.
type Calendar struct {
	Zone              *time.Location
	Size, Hop, Offset Length // the Fixed of Size and Hop is whole days

	clockChange        value.Time // the most that the zone's clocks have been moved by
	lastEnd, lastStart value.Time // every row of a window asks for the same start
}

func newCalendar(zone *time.Location, size, hop, offset Length) *Calendar {
	lowest, highest := value.Day, -value.Day
	for t := value.UnixEpoch; t < value.UnixEpoch+70*365*value.Day; t += value.Day {
		ahead := t.Wall(zone) - t
		lowest, highest = min(lowest, ahead), max(highest, ahead)
	}
	return &Calendar{Zone: zone, Size: size, Hop: hop, Offset: offset, clockChange: highest - lowest, lastEnd: value.Beginning}
}

// String describes the windows for `check`.
func (c *Calendar) String() string {
	text := fmt.Sprintf("tumbling window of %s", c.Size)
	if c.Size.longest() != c.Hop.longest() || c.Size.Months != c.Hop.Months {
		text = fmt.Sprintf("hopping window of %s every %s", c.Size, c.Hop)
	}
	if c.Offset.longest() != 0 {
		text += fmt.Sprintf(" offset %s", c.Offset)
	}
	return fmt.Sprintf("%s in %s", text, c.Zone)
}

func (c *Calendar) id() ID {
	return idOf(c.Zone.String(), c.Size.Months, c.Hop.Months, c.Offset.Months)
}

// addMonths moves a midnight by months. A day that the month lacks becomes its last.
func addMonths(date value.Time, months int) value.Time {
	year, month, day := date.Go().Date()
	last := time.Date(year, month+time.Month(months)+1, 0, 0, 0, 0, 0, time.UTC)
	return value.TimeOf(last) - value.Time(max(last.Day()-day, 0))*value.Day
}

func (c *Calendar) endDate(n int) value.Time {
	return addMonths(0, n*c.Hop.Months+c.Offset.Months) + value.Time(n)*c.Hop.Fixed
}

// instant applies the offset to a date. Its whole hours are read on the wall clock, so that days which start at
// 06:00 do so all year. The rest is elapsed time, so that -1 ms is always just before the day changes.
func (c *Calendar) instant(date value.Time) value.Time {
	rest := c.Offset.Fixed % value.Hour
	return (date + c.Offset.Fixed - rest).WhenReached(c.Zone) + rest
}

func (c *Calendar) end(n int) value.Time { return c.instant(c.endDate(n)) }

func (c *Calendar) start(n int) value.Time {
	return c.instant(addMonths(c.endDate(n), -c.Size.Months) - c.Size.Fixed)
}

// first finds the first window whose edge, which is c.start or c.end, is at or after t.
func (c *Calendar) first(edge func(int) value.Time, t value.Time) int {
	const meanMonth = 146097 * value.Day / (400 * 12)
	hop := c.Hop.Fixed + value.Time(c.Hop.Months)*meanMonth
	n := int((t - edge(0)) / hop)
	for edge(n) >= t {
		n--
	}
	for n++; edge(n) < t; {
		n++
	}
	return n
}

func (c *Calendar) startOf(end value.Time) value.Time {
	if end != c.lastEnd {
		c.lastEnd, c.lastStart = end, c.start(c.first(c.end, end))
	}
	return c.lastStart
}

func (c *Calendar) slice(t value.Time) (start, end value.Time) {
	ending := c.first(c.end, t)
	starting := max(c.first(c.start, t), ending+1) // in a gap, go on to the window that follows it
	return max(c.end(ending-1), c.start(starting-1)), min(c.end(ending), c.start(starting))
}
