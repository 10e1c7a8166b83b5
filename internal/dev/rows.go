package dev

import (
	"fmt"

	"github.com/zeebo/xxh3"

	"tidemark/internal/job"
	"tidemark/internal/monitor"
	"tidemark/internal/monitor/letters"
	"tidemark/internal/monitor/rows"
	"tidemark/internal/plan"
	"tidemark/internal/record"
	redissink "tidemark/internal/sink/redis"
	"tidemark/internal/task"
	"tidemark/internal/value"
)

// rowsView is the first rows of an input, a step or an output.
type rowsView struct {
	Name   string       `json:"name"`
	Place  string       `json:"place,omitempty"`
	Count  int          `json:"count"`
	Keys   int          `json:"keys,omitempty"` // how many Redis keys all the rows name
	Rows   []rowView    `json:"rows,omitempty"`
	Charts []rows.Chart `json:"charts,omitempty"`
	// Charted is how many of the first rows the charts were made from.
	Charted int `json:"charted,omitempty"`
}

type rowView struct {
	Cells []rows.Cell `json:"cells"`
	Mark  string      `json:"mark,omitempty"`
	Key   string      `json:"key,omitempty"` // in Redis, or why the row can have none
}

// collector turns the results of an output or a step into a view.
type collector struct {
	view     rowsView
	settings job.Output
	id       []string
	targets  func(*record.Results) []redissink.Target // nil unless the rows go to Redis
	keys     map[uint64]bool
	charted  []task.WrittenRow

	rejected       int
	firstRejection string
}

func newCollector(name string, j *job.Job, isOutput bool) *collector {
	c := &collector{view: rowsView{Name: name}, keys: map[uint64]bool{}}
	if !isOutput {
		return c
	}
	c.settings = j.Outputs[name]
	c.view.Place, c.id = monitor.PlaceOf(c.settings), c.settings.Sink().Traits().RowID
	if redis := c.settings.Redis; redis != nil {
		var deleteWhen func(value.Value) (bool, error)
		if redis.DeleteWhen != "" {
			deleteWhen, _ = plan.RowCondition(redis.DeleteWhen) // the job has been checked
		}
		c.targets = redissink.NewTargets(*redis, deleteWhen)
	}
	return c
}

func (c *collector) add(results *record.Results) error {
	var targets []redissink.Target
	if c.targets != nil {
		targets = c.targets(results)
	}
	for i := range results.Rows.Len() {
		target := redissink.Target{Deletes: results.Versions[i].Deletes()}
		if targets != nil {
			target = targets[i]
			c.count(target)
		}
		if c.view.Count++; c.view.Count > examinedRows {
			continue
		}
		row := value.Record(columnsOf(results, i)).String()
		if c.view.Count <= shownRows {
			c.view.Rows = append(c.view.Rows, rowView{rows.CellsOf(row), markOf(results.Versions[i], target), describeTarget(target)})
		}
		if !target.Deletes {
			c.charted = append(c.charted, task.WrittenRow{JSON: row, Finality: record.Complete, Time: results.Rows.Orders[i].Time})
		}
	}
	return nil
}

// columnsOf gives a row without _incomplete, which here only tells of where the sample begins.
func columnsOf(results *record.Results, row int) []value.Field {
	whole := *results
	whole.Rows.Values, whole.Versions = results.Rows.Row(row), []record.ResultVersion{{}}
	return whole.AppendFields(nil, 0)
}

func (c *collector) count(target redissink.Target) {
	if target.Rejection == "" {
		c.keys[xxh3.HashString(target.Key)] = true
	} else if c.rejected++; c.rejected == 1 {
		c.firstRejection = letters.Excerpt(target.Rejection)
	}
}

func markOf(version record.ResultVersion, target redissink.Target) string {
	switch {
	case target.Rejection != "":
		return "rejected"
	case target.Deletes:
		return "deletes"
	case version.Finality == record.Incomplete:
		return "incomplete"
	}
	return ""
}

func describeTarget(target redissink.Target) string {
	if target.Member != "" {
		return letters.Excerpt(target.Key + ", member " + target.Member)
	}
	return letters.Excerpt(target.Key + target.Rejection)
}

// finish gives the view, and a notice if some rows could not be written.
func (c *collector) finish() (view rowsView, notice string) {
	charts := rows.Charts{MostRows: examinedRows}
	charts.Add(c.charted, c.id)
	c.view.Charts, c.view.Charted, c.view.Keys = charts.Views(), min(c.view.Count, examinedRows), len(c.keys)
	if c.rejected > 0 {
		outcome := "The first would block the job; filter them out, or set on_error: drop"
		if c.settings.DropOnError {
			outcome = "They would be dead letters"
		}
		notice = fmt.Sprintf("output %s cannot write %d of its rows: %s. %s", c.view.Name, c.rejected, c.firstRejection, outcome)
	}
	return c.view, notice
}
