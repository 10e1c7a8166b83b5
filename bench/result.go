package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// result is what one engine did on one workload. It is saved as soon as it is known.
type result struct {
	Data         string // the layout; only results over the same one are compared
	Taken        time.Time
	EventsPerRun int
	Runs         []usage
	PeakMB       float64
	Digest       digest
	Failure      string
}

// perSecond gives each run's events per second of one of its clocks, in rising order.
func (r result) perSecond(clock func(usage) float64) []float64 {
	rates := make([]float64, len(r.Runs))
	for i, run := range r.Runs {
		rates[i] = float64(r.EventsPerRun) / clock(run)
	}
	slices.Sort(rates)
	return rates
}

func wallClock(u usage) float64  { return u.Wall }
func cpuClock(u usage) float64   { return u.CPU }
func redisClock(u usage) float64 { return u.Redis }

func median(sorted []float64) float64 { return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2 }

func (l *lab) resultPath(w workload, e engine) string {
	return filepath.Join(l.home, "results", fmt.Sprintf("%s.%s.%d.json", w, e, l.layoutOf(w).eventsPerRun()))
}

func (l *lab) save(w workload, e engine, r result) error { return saveResult(l.resultPath(w, e), r) }

func saveResult(path string, r result) error {
	text, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o644)
}

// load finds the saved result over the same events, if there is one.
func (l *lab) load(w workload, e engine) (r result, found bool, err error) {
	return loadResult(l.resultPath(w, e), fmt.Sprintf("%+v", l.layoutOf(w)))
}

func loadResult(path, data string) (r result, found bool, err error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return r, false, nil
	}
	if err == nil {
		err = json.Unmarshal(text, &r)
	}
	return r, r.Data == data, err
}
