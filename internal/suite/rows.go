package suite

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// Row is a result as JSON holds it, with numbers as json.Number.
type Row = map[string]any

// ParseRows reads JSON objects however they are framed: one a line, back to back, in an array, or joined by
// commas with no brackets, as older ASA tools wrote them.
func ParseRows(text string) (rows []Row, err error) {
	rest := text
	for {
		if rest = strings.TrimLeft(rest, " \t\r\n,[]"); rest == "" {
			return rows, nil
		}
		decoder := json.NewDecoder(strings.NewReader(rest))
		decoder.UseNumber()
		var row Row
		if err = errors.New("expected a JSON object"); rest[0] == '{' {
			err = decoder.Decode(&row)
		}
		if err != nil {
			return nil, fmt.Errorf("the row on line %d: %w", 1+strings.Count(text[:len(text)-len(rest)], "\n"), err)
		}
		rows, rest = append(rows, row), rest[decoder.InputOffset():]
	}
}

// show writes part of a row as JSON.
func show(v any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v) // it came from JSON
	return strings.TrimSpace(text.String())
}
