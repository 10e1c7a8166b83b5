package monitor

import (
	"slices"

	"tidemark/internal/monitor/rows"
	"tidemark/internal/record"
	"tidemark/internal/task"
)

const (
	shownResults = 6
	chartedRows  = 600 // of each output
)

type outputView struct {
	Name    string       `json:"name"`
	Written uint64       `json:"written"`
	Rows    []rowView    `json:"rows"`
	Charts  []rows.Chart `json:"charts,omitempty"`
}

type rowView struct {
	Cells []rows.Cell `json:"cells"`
	Mark  string      `json:"mark,omitempty"` // empty for a final row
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
	shown, later := []rowView{}, map[string]bool{}
	for _, row := range slices.Backward(recent) {
		cells, key := rows.CellsOf(row.JSON), ""
		for _, c := range cells {
			if c.IsOneOf(id) {
				key += c.JSON + ","
			}
		}
		replaced := row.Finality == record.Provisional && key != "" && later[key]
		if later[key] = true; !replaced && row.Finality != record.Retracted && len(shown) < shownResults {
			shown = append(shown, rowView{cells, finalityMarks[row.Finality]})
		}
	}
	return shown
}
