package function

import (
	"slices"
	"strings"

	"tidemark/internal/value"
)

type datePart uint8

const (
	year datePart = iota
	quarter
	month
	dayOfYear
	day
	week
	weekday
	hour
	minute
	second
	millisecond
	microsecond
)

// dateParts gives each part's spellings, the full one first, and its length in either months or time.
var dateParts = [...]struct {
	names  []string
	months int64
	span   value.Time
	unit   bool // also measures windows, durations and join bounds
}{
	year:        {names: []string{"year", "yy", "yyyy"}, months: 12},
	quarter:     {names: []string{"quarter", "qq", "q"}, months: 3},
	month:       {names: []string{"month", "mm", "m"}, months: 1},
	dayOfYear:   {names: []string{"dayofyear", "dy", "y"}, span: value.Day},
	day:         {names: []string{"day", "dd", "d"}, span: value.Day, unit: true},
	week:        {names: []string{"week", "wk", "ww"}, span: 7 * value.Day},
	weekday:     {names: []string{"weekday", "dw", "w"}, span: value.Day},
	hour:        {names: []string{"hour", "hh"}, span: value.Hour, unit: true},
	minute:      {names: []string{"minute", "mi", "n"}, span: value.Minute, unit: true},
	second:      {names: []string{"second", "ss", "s"}, span: value.Second, unit: true},
	millisecond: {names: []string{"millisecond", "ms"}, span: value.Millisecond, unit: true},
	microsecond: {names: []string{"microsecond", "mcs"}, span: value.Microsecond, unit: true},
}

func partNamed(name string) (datePart, bool) {
	name = strings.ToLower(name)
	for i, part := range dateParts {
		if slices.Contains(part.names, name) || name == part.names[0]+"s" {
			return datePart(i), true
		}
	}
	return 0, false
}

// PartName gives the full name of a date part spelled in any way: "hour" for HH or hours.
func PartName(name string) (string, bool) {
	part, ok := partNamed(name)
	if !ok {
		return "", false
	}
	return dateParts[part].names[0], true
}

// Unit gives the length of a unit of windows, durations and join bounds, from day down to microsecond.
func Unit(name string) (value.Time, bool) {
	part, ok := partNamed(name)
	if !ok || !dateParts[part].unit {
		return 0, false
	}
	return dateParts[part].span, true
}

// PartNames lists the full names of the date parts.
func PartNames() []string {
	var names []string
	for _, part := range dateParts {
		names = append(names, part.names[0])
	}
	return names
}

// UnitNames lists the full names that Unit knows.
func UnitNames() []string {
	return slices.DeleteFunc(PartNames(), func(name string) bool {
		_, ok := Unit(name)
		return !ok
	})
}
