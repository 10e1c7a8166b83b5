package monitor

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"tidemark/internal/monitor/letters"
	"tidemark/internal/record"
	"tidemark/internal/task"
)

const shownResults = 6

type outputView struct {
	Name    string      `json:"name"`
	Written uint64      `json:"written"`
	Rows    []rowView   `json:"rows"`
	Charts  []chartView `json:"charts,omitempty"`
}

type rowView struct {
	Cells []cell `json:"cells"`
	Mark  string `json:"mark,omitempty"` // empty for a final row
}

type cell struct {
	Column string `json:"column"`
	Text   string `json:"text"`
	raw    string // the whole value, as JSON
}

var finalityMarks = map[record.Finality]string{record.Provisional: "provisional", record.Incomplete: "incomplete"}

func (s *jobStatus) outputViews() (views []outputView) {
	for i, output := range s.totals.Outputs {
		views = append(views, outputView{output.Name, output.Written, latestRows(output.Recent, s.idColumns(i)), s.charts[i]})
	}
	return views
}

// idColumns names the columns that tell one of an output's documents or members from another, if any do.
func (s *jobStatus) idColumns(output int) []string {
	if redis := s.job.Outputs[s.plan.Outputs[output].Alias].Redis; redis != nil {
		return slices.Concat(redis.ID, redis.Member)
	}
	return nil
}

// latestRows gives the newest rows first, less the provisional ones that a later row has replaced or withdrawn.
func latestRows(recent []task.WrittenRow, id []string) []rowView {
	rows, later := []rowView{}, map[string]bool{}
	for _, row := range slices.Backward(recent) {
		cells, key := cellsOf(row.JSON), ""
		for _, c := range cells {
			if c.isOneOf(id) {
				key += c.raw + ","
			}
		}
		replaced := row.Finality == record.Provisional && key != "" && later[key]
		if later[key] = true; !replaced && row.Finality != record.Retracted && len(rows) < shownResults {
			rows = append(rows, rowView{cells, finalityMarks[row.Finality]})
		}
	}
	return rows
}

func (c cell) isOneOf(columns []string) bool {
	return slices.ContainsFunc(columns, func(column string) bool { return strings.EqualFold(column, c.Column) })
}

func (c cell) isTime() bool {
	_, err := time.Parse(time.RFC3339Nano, c.Text)
	return err == nil
}

// cellsOf splits a JSON object here, because a browser would reorder its columns and round its large integers.
func cellsOf(row string) []cell {
	cells, decoder := []cell{}, json.NewDecoder(strings.NewReader(row))
	_, err := decoder.Token()
	for err == nil && decoder.More() {
		key, _ := decoder.Token()
		var raw json.RawMessage
		if err = decoder.Decode(&raw); err == nil {
			column, _ := key.(string)
			text := string(raw)
			_ = json.Unmarshal(raw, &text) // takes the quotes off a string, and leaves the rest as it is
			cells = append(cells, cell{letters.Excerpt(column), letters.Excerpt(text), string(raw)})
		}
	}
	return cells
}
