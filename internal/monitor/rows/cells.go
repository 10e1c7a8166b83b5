// Package rows prepares results for the tables and charts of a page.
package rows

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"tidemark/internal/monitor/letters"
)

// Cell is one column of a row, in printable text.
type Cell struct {
	Column string `json:"column"`
	Text   string `json:"text"`
	JSON   string `json:"-"` // the whole value
}

// IsOneOf reports whether the cell is in one of the columns.
func (c Cell) IsOneOf(columns []string) bool {
	return slices.ContainsFunc(columns, func(column string) bool { return strings.EqualFold(column, c.Column) })
}

func (c Cell) isTime() bool {
	_, err := time.Parse(time.RFC3339Nano, c.Text)
	return err == nil
}

// CellsOf splits a JSON object here, because a browser would reorder its columns and round its large integers.
func CellsOf(row string) []Cell {
	cells, decoder := []Cell{}, json.NewDecoder(strings.NewReader(row))
	_, err := decoder.Token()
	for err == nil && decoder.More() {
		key, _ := decoder.Token()
		var raw json.RawMessage
		if err = decoder.Decode(&raw); err == nil {
			column, _ := key.(string)
			text := string(raw)
			_ = json.Unmarshal(raw, &text) // takes the quotes off a string, and leaves the rest as it is
			cells = append(cells, Cell{letters.Excerpt(column), letters.Excerpt(text), string(raw)})
		}
	}
	return cells
}
