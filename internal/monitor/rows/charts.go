package rows

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"tidemark/internal/record"
	"tidemark/internal/task"
	"tidemark/internal/value"
)

const (
	chartedColumns = 3
	chartedKeys    = 6
)

// Chart is one numeric column of an output, with a line for each key.
type Chart struct {
	Column string     `json:"column"`
	Lines  []lineView `json:"lines"`
}

type lineView struct {
	Name    string   `json:"name"`
	Samples []sample `json:"samples"`
}

type sample struct {
	Time  int64   `json:"time"` // Unix milliseconds
	Value float64 `json:"value"`
}

// Charts keeps the numbers in the final rows of one output.
// Provisional rows are left out, because the row that replaces one may come and go between two readings.
type Charts struct {
	MostRows int // it keeps the latest

	columns []string
	rows    map[resultID]map[string]float64
}

type resultID struct {
	time value.Time
	key  string
}

// Add takes rows, which it may have seen before. A row's key is its id columns, or if the output has none its text
// columns; either way less the columns that hold times.
func (c *Charts) Add(recent []task.WrittenRow, id []string) {
	if c.rows == nil {
		c.rows = map[resultID]map[string]float64{}
	}
	for _, row := range recent {
		if row.Finality != record.Complete || !row.Time.Valid() {
			continue
		}
		var key []string
		numbers := map[string]float64{}
		for _, cell := range CellsOf(row.JSON) {
			switch number, err := strconv.ParseFloat(cell.JSON, 64); {
			case cell.isTime():
			case cell.IsOneOf(id), len(id) == 0 && cell.JSON[0] == '"':
				key = append(key, cell.Text)
			case err == nil && c.charts(cell.Column):
				numbers[cell.Column] = number
			}
		}
		c.rows[resultID{row.Time, strings.Join(key, ", ")}] = numbers
	}
	for _, old := range c.inOrder()[:max(len(c.rows)-c.MostRows, 0)] {
		delete(c.rows, old)
	}
}

// charts reports whether a numeric column has a chart, and gives it one if there is room.
func (c *Charts) charts(column string) bool {
	if len(c.columns) < chartedColumns && !slices.Contains(c.columns, column) {
		c.columns = append(c.columns, column)
	}
	return slices.Contains(c.columns, column)
}

func (c *Charts) inOrder() []resultID {
	return slices.SortedFunc(maps.Keys(c.rows), func(a, b resultID) int { return cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(a.key, b.key)) })
}

// Views charts the keys that have the most rows.
func (c *Charts) Views() (views []Chart) {
	byKey := map[string][]resultID{}
	for _, id := range c.inOrder() {
		byKey[id.key] = append(byKey[id.key], id)
	}
	keys := slices.SortedFunc(maps.Keys(byKey), func(a, b string) int { return cmp.Or(len(byKey[b])-len(byKey[a]), cmp.Compare(a, b)) })
	keys = keys[:min(len(keys), chartedKeys)]
	slices.Sort(keys)
	for _, column := range c.columns {
		view := Chart{Column: column}
		for _, key := range keys {
			line := lineView{Name: key, Samples: []sample{}}
			for _, id := range byKey[key] {
				if number, found := c.rows[id][column]; found {
					line.Samples = append(line.Samples, sample{id.time.Go().UnixMilli(), number})
				}
			}
			view.Lines = append(view.Lines, line)
		}
		views = append(views, view)
	}
	return views
}
