package monitor

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"tidemark/internal/app"
	"tidemark/internal/trigger"
	"tidemark/internal/value"
)

// shownRuns is how many runs of each trigger the dashboard lists.
const shownRuns = 20

// ServeTriggers adds a job's triggers: their HTTP call, their metrics, and their runs on the dashboard.
func (s *Server) ServeTriggers(triggered app.Triggered) {
	s.HandlePost("/triggers/{name}", func(r *http.Request) string {
		named, _ := triggered.Job.Trigger(r.PathValue("name")) // an unknown one has no token
		return string(named.Token)
	}, trigger.Handler(triggered.Send))
	s.Register(triggerCollector{triggered})
	s.ShowRuns(func(ctx context.Context) ([]TriggerRun, error) {
		histories, err := triggered.Histories(ctx)
		return triggerRows(histories), err
	})
}

func triggerRows(histories []trigger.Machine) (rows []TriggerRun) {
	for _, h := range histories {
		for _, run := range slices.Backward(h.Runs[max(len(h.Runs)-shownRuns, 0):]) {
			row := TriggerRun{Trigger: h.Definition.Name, Interval: run.Covering(), State: string(run.Status), Attempts: run.Failures, Time: run.Time().Go()}
			if run.Status == trigger.Running || run.Status == trigger.Done {
				row.Attempts++
			}
			rows = append(rows, row)
		}
	}
	return rows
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
	one := map[bool]float64{true: 1}
	s.send("trigger_stopped", "1 if the trigger is stopped.", prometheus.GaugeValue, one[h.Stopped])
	s.send("trigger_blind", "1 if the trigger cannot read its directory or topic.", prometheus.GaugeValue, one[h.Problem != ""])
	if h.Origin != 0 {
		s.send("trigger_done_until_timestamp_seconds", "The time up to which every interval in the history is done.",
			prometheus.GaugeValue, float64((h.DoneUntil()-value.UnixEpoch)/value.Second))
	}
}
