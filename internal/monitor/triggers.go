package monitor

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"tidemark/internal/app"
	"tidemark/internal/monitor/letters"
	"tidemark/internal/trigger"
	"tidemark/internal/value"
)

// shownRuns is how many runs of each trigger the dashboard lists, besides every one that is running or has failed.
const shownRuns = 20

// ServeTriggers adds a job's triggers: their HTTP call, their metrics, and their runs on the dashboard.
func (s *Server) ServeTriggers(triggered app.Triggered) {
	s.HandlePost("/triggers/{name}", func(r *http.Request) string {
		named, _ := triggered.Job.Trigger(r.PathValue("name")) // an unknown one has no token
		return string(named.Token)
	}, trigger.Handler(triggered.Send))
	s.Register(triggerCollector{triggered})
	s.change(func(to *target) { to.triggers = newCache(triggered.Histories) })
}

type runView struct {
	Trigger  string         `json:"trigger"`
	ID       uint64         `json:"id"`
	Interval string         `json:"interval"` // what it covers, in words
	State    trigger.Status `json:"state"`
	Note     string         `json:"note"` // what it waits for, its summary, or its error
	Attempts int            `json:"attempts"`
	Time     time.Time      `json:"time,omitzero"`
}

// runViews lists each trigger's runs, newest first.
func runViews(histories []trigger.Machine) (views []runView) {
	for _, h := range histories {
		for i, run := range slices.Backward(h.Runs) {
			if i < len(h.Runs)-shownRuns && run.Status != trigger.Running && run.Status != trigger.Failed {
				continue
			}
			view := runView{h.Definition.Name, run.ID, run.Covering(), run.Status, letters.Printable(run.Note), run.Failures, run.Time().Go()}
			switch {
			case run.Status == trigger.Running, run.Status == trigger.Done:
				view.Attempts++
			case run.Status == trigger.Waiting && h.Stopped:
				view.Note = "its trigger is stopped"
			}
			views = append(views, view)
		}
	}
	return views
}

// triggerCollector reads the histories at each scrape. They are the job's, so every instance gives the same.
type triggerCollector struct{ triggered app.Triggered }

// Describe implements prometheus.Collector.
func (triggerCollector) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector. While Redis is away it gives nothing, and the other metrics still go out.
func (c triggerCollector) Collect(metrics chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	histories, _ := c.triggered.Histories(ctx)
	for _, h := range histories {
		scrape{metrics: metrics}.with("trigger", h.Definition.Name).trigger(h)
	}
}

func (s scrape) trigger(h trigger.Machine) {
	const finished = "Runs that have ended, on any instance."
	s.with("result", "done").counter("trigger_runs_total", finished, h.Succeeded)
	s.with("result", "failed").counter("trigger_runs_total", finished, h.Failed)
	s.counter("trigger_unreadable_records_total", "Records that an event trigger's condition could not judge.", h.Unreadable)
	for _, status := range []trigger.Status{trigger.Waiting, trigger.Running, trigger.Failed} {
		s.with("state", string(status)).send("trigger_backlog", "Runs in the history that are not done.", prometheus.GaugeValue, float64(h.Count(status)))
	}
	s.flag("trigger_stopped", "1 if the trigger is stopped.", h.Stopped)
	s.flag("trigger_blind", "1 if the trigger cannot read its directory or topic.", h.Problem != "")
	if h.Origin != 0 {
		s.send("trigger_done_until_timestamp_seconds", "The time up to which every interval in the history is done.",
			prometheus.GaugeValue, float64((h.DoneUntil()-value.UnixEpoch)/value.Second))
	}
}
