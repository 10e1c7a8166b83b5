package suite

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"tidemark/internal/value"
)

const (
	tolerance = 1e-9
	// maxSearch bounds the search among rows that found no oracle at once. Past it, thousands of rows are off anyway.
	maxSearch = 1 << 22
	rowsShown = 5
)

// Difference is how two sets of rows differ.
type Difference struct {
	Missing    []Row // expected, and not produced
	Unexpected []Row
}

// Compare matches rows in any order. Datetimes are compared as instants, floats to nine digits, the rest exactly.
// It returns nil if the rows agree.
func Compare(want, got []Row) *Difference {
	// Nearly every row is paired through its outline. Floats that straddle a rounding step are left for the search.
	waiting, paired := map[string][]int{}, make([]bool, len(got))
	for i, row := range got {
		key := outline(row)
		waiting[key] = append(waiting[key], i)
	}
	var d Difference
	for _, row := range want {
		key := outline(row)
		if queue := waiting[key]; len(queue) > 0 && same(row, got[queue[0]]) {
			paired[queue[0]], waiting[key] = true, queue[1:]
		} else {
			d.Missing = append(d.Missing, row)
		}
	}
	for i, row := range got {
		if !paired[i] {
			d.Unexpected = append(d.Unexpected, row)
		}
	}
	if d.search(); len(d.Missing)+len(d.Unexpected) == 0 {
		return nil
	}
	return &d
}

func (d *Difference) search() {
	tries := 0
	d.Missing = slices.DeleteFunc(d.Missing, func(row Row) bool {
		if tries > maxSearch {
			return false
		}
		at := slices.IndexFunc(d.Unexpected, func(other Row) bool { tries++; return same(row, other) })
		if at >= 0 {
			d.Unexpected = slices.Delete(d.Unexpected, at, at+1)
		}
		return at >= 0
	})
}

// outline is the row as text, with one spelling for each number and datetime.
func outline(row Row) string {
	return show(rewrite(row, func(name string) string { return name }, respell))
}

func respell(v any) any {
	switch v := v.(type) {
	case json.Number:
		number, _ := v.Float64()
		if number == math.Trunc(number) {
			return strconv.FormatFloat(number, 'f', 0, 64)
		}
		return strconv.FormatFloat(number, 'g', 7, 64)
	case string:
		if at, ok := instant(v); ok {
			return at.String()
		}
	}
	return v
}

// instant reads a datetime with a zone. Other text, such as a date alone, must match to the letter.
func instant(text string) (value.Time, bool) {
	const clockEnd = len("2006-01-02T15:04:05")
	if len(text) <= clockEnd || !strings.ContainsAny(text[clockEnd:], "Z+-") {
		return 0, false
	}
	return value.ParseTime(text)
}

func same(want, got any) bool {
	switch want := want.(type) {
	case Row:
		other, ok := got.(Row)
		return ok && maps.EqualFunc(want, other, same)
	case []any:
		other, ok := got.([]any)
		return ok && slices.EqualFunc(want, other, same)
	case json.Number:
		other, ok := got.(json.Number)
		return ok && sameNumber(want, other)
	case string:
		other, ok := got.(string)
		return ok && (want == other || respell(want) == respell(other))
	}
	return want == got
}

func sameNumber(want, got json.Number) bool {
	if !strings.ContainsAny(string(want+got), ".eE") {
		return want == got
	}
	x, _ := want.Float64()
	y, _ := got.Float64()
	gap := math.Abs(x - y)
	return !math.IsInf(gap, 0) && gap <= tolerance*max(1, math.Abs(x), math.Abs(y))
}

// String shows the first few differences. A missing row and an unexpected one that mostly agree are shown as one.
func (d *Difference) String() string {
	lines := []string{fmt.Sprintf("%d missing, %d unexpected", len(d.Missing), len(d.Unexpected))}
	unexpected := slices.Clone(d.Unexpected)
	for _, row := range d.Missing[:min(len(d.Missing), rowsShown)] {
		at := nearest(row, unexpected)
		if at < 0 {
			lines = append(lines, "- "+show(row))
			continue
		}
		lines = append(lines, "~ "+show(row))
		for _, name := range differing(row, unexpected[at]) {
			lines = append(lines, fmt.Sprintf("    %s: expected %s, got %s", name, showField(row, name), showField(unexpected[at], name)))
		}
		unexpected = slices.Delete(unexpected, at, at+1)
	}
	for _, row := range unexpected[:min(len(unexpected), rowsShown)] {
		lines = append(lines, "+ "+show(row))
	}
	if more := max(len(d.Missing)-rowsShown, 0) + max(len(unexpected)-rowsShown, 0); more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(lines, "\n")
}

// nearest finds the row that differs from want in the fewest columns, at most half of them; or -1.
func nearest(want Row, rows []Row) int {
	best, fewest := -1, (len(want)+1)/2+1
	for i, row := range rows {
		if count := len(differing(want, row)); count < fewest {
			best, fewest = i, count
		}
	}
	return best
}

func differing(want, got Row) (names []string) {
	for name, field := range want {
		if other, ok := got[name]; !ok || !same(field, other) {
			names = append(names, name)
		}
	}
	for name := range got {
		if _, ok := want[name]; !ok {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func showField(row Row, name string) string {
	if field, ok := row[name]; ok {
		return show(field)
	}
	return "no such column"
}
