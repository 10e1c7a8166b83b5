package monitor

import (
	"slices"
	"sync"
	"time"

	"tidemark/internal/app"
	"tidemark/internal/monitor/rows"
	"tidemark/internal/task"
)

const (
	rateSpan   = app.RateSpan
	trendSpan  = time.Minute
	chartSpan  = 15 * time.Minute
	pointEvery = time.Second
)

// The entries of rates. The rows of each operator follow them.
const (
	recordsRead = iota
	eventsRead
	eventsAdjusted
	deadLetters
	rowsWritten
	firstOperator
)

// rates holds counts, or their growth a second.
type rates []float64

func countsOf(status *task.Status, operators int) rates {
	counts := make(rates, firstOperator+operators)
	for _, input := range status.Stats.Inputs {
		counts[recordsRead] += float64(input.Messages)
		counts[eventsRead] += float64(input.Events)
		counts[eventsAdjusted] += float64(input.Adjusted())
	}
	for _, count := range status.DeadLetters() {
		counts[deadLetters] += float64(count)
	}
	for _, output := range status.Outputs {
		counts[rowsWritten] += float64(output.Written)
	}
	for i := range min(operators, len(status.Stats.Operators)) {
		counts[firstOperator+i] = float64(status.Stats.Operators[i].Rows)
	}
	return counts
}

// point is one moment in the charts.
type point struct {
	At      time.Time `json:"at"`
	Events  float64   `json:"events"`
	Results float64   `json:"results"`
	Backlog int64     `json:"backlog"`
	Delay   *float64  `json:"delay"`
}

type reading struct {
	at     time.Time // by the owner's clock
	owner  string
	counts rates
}

// history turns the job's statuses into rates and charts. Rates are taken task by task, because each task reports
// at its own moments and counts from zero when it moves.
type history struct {
	mutex    sync.Mutex
	readings map[string][]reading
	points   []point
	results  []rows.Charts // for each output
}

// reportedHistory stands in for earlier statuses in a process that takes only one, from what the tasks' reports recall.
func reportedHistory(s *jobStatus) *history {
	h, then := &history{readings: map[string][]reading{}}, point{At: s.at}
	for _, t := range s.tasks {
		if t.earlier != nil {
			h.readings[t.Task] = []reading{{t.earlier.At, t.owner, countsOf(t.earlier, len(s.plan.Operators))}}
			then.At = t.earlier.At
			for _, partition := range t.earlier.Partitions {
				then.Backlog += partition.End - partition.Next
			}
		}
	}
	h.points = []point{then}
	return h
}

// record completes a status with its rates and trend, and gives the charts' points.
func (h *history) record(s *jobStatus) []point {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	measured := h.measure(s)
	h.chartResults(s)
	h.points = slices.DeleteFunc(h.points, func(p point) bool { return s.at.Sub(p.At) > chartSpan })
	now := point{At: s.at, Events: s.rates[eventsRead], Results: s.rates[rowsWritten], Backlog: s.backlog(), Delay: s.delay()}
	if i := slices.IndexFunc(h.points, func(p point) bool { return s.at.Sub(p.At) <= trendSpan }); i >= 0 && s.at.After(h.points[i].At) {
		s.trend = float64(now.Backlog-h.points[i].Backlog) / s.at.Sub(h.points[i].At).Seconds()
	}
	if !measured {
		return nil
	}
	points := append(slices.Clone(h.points), now)
	if n := len(h.points); n == 0 || s.at.Sub(h.points[n-1].At) >= pointEvery {
		h.points = append(h.points, now)
	}
	return points
}

func (h *history) chartResults(s *jobStatus) {
	if len(h.results) != len(s.plan.Outputs) {
		h.results = slices.Repeat([]rows.Charts{{MostRows: chartedRows}}, len(s.plan.Outputs))
	}
	for i := range h.results {
		h.results[i].Add(s.totals.Outputs[i].Recent, s.idColumns(i))
		s.charts = append(s.charts, h.results[i].Views())
	}
}

// measure sets the status's rates, and reports whether there were earlier readings to measure from.
func (h *history) measure(s *jobStatus) bool {
	operators, before := len(s.plan.Operators), h.readings
	s.rates, h.readings = make(rates, firstOperator+operators), map[string][]reading{}
	s.recent = slices.Clone(s.rates)
	for _, t := range s.tasks {
		if t.owner == "" || s.at.Sub(t.At) > rateSpan {
			continue
		}
		last := reading{t.At, t.owner, countsOf(&t.Status, operators)}
		readings := extend(before[t.Task], last)
		h.readings[t.Task] = readings
		if seconds := last.at.Sub(readings[0].at).Seconds(); seconds > 0 {
			s.measured = true
			for i := range s.rates {
				growth := last.counts[i] - readings[0].counts[i]
				s.recent[i], s.rates[i] = s.recent[i]+growth, s.rates[i]+growth/seconds
			}
		}
	}
	return before != nil
}

// extend adds a reading and drops those that no longer bear on a rate.
func extend(readings []reading, next reading) []reading {
	if len(readings) == 0 {
		return []reading{next}
	}
	last := readings[len(readings)-1]
	switch {
	case !next.continues(last):
		return []reading{next}
	case !next.at.After(last.at):
		return readings
	}
	for len(readings) > 1 && next.at.Sub(readings[1].at) >= rateSpan {
		readings = readings[1:]
	}
	return append(readings, next)
}

func (r reading) continues(earlier reading) bool {
	return r.owner == earlier.owner && slices.EqualFunc(r.counts, earlier.counts, func(now, then float64) bool { return now >= then })
}
