package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
)

// stateQuery keeps every device in a window that never closes, beside a pulse of results that shows any stall.
const stateQuery = groupStats + "TumblingWindow(day, 1)\n" +
	"SELECT System.Timestamp() AS windowEnd, COUNT(*) AS n INTO pulse FROM telemetry TIMESTAMP BY ts GROUP BY " + feedWindow

// state measures checkpoints and a restore with millions of open keys, under a steady load and the default interval.
func state(ctx context.Context, l *lab) error {
	f, j, err := l.startLargeState(ctx, 5_000_000)
	if err != nil {
		return err
	}
	defer func() { _ = f.process.Close() }()
	if _, err := f.run(ctx, time.Second); err != nil { // its results show that the backlog is done
		return err
	}
	logged, began := len(f.process.Log()), time.Now()
	delays, err := f.run(ctx, 2*l.duration)
	if err != nil {
		return err
	}
	ran, saves := time.Since(began), logEntries(f.process.Log()[logged:], "checkpoint saved")
	if len(saves) == 0 {
		return fmt.Errorf("no checkpoint in %v: raise --for", 2*l.duration)
	}
	peak, err := peakMB(f.process.Pid)
	if err != nil {
		return err
	}
	restore, outage, err := f.crash(ctx, j)
	if err != nil {
		return err
	}
	var longest logEntry
	var total float64
	for _, save := range saves {
		longest = logEntry{Bytes: max(longest.Bytes, save.Bytes), Pause: max(longest.Pause, save.Pause), Took: max(longest.Took, save.Took)}
		total += save.Took
	}
	printHeader("Measure", "Value")
	fmt.Printf(`| Open keys | %d |
| Checkpoints in %.0f s | %d |
| Largest checkpoint | %.0f MB |
| Longest checkpoint | %.0f ms |
| Longest pause for one | %.0f ms |
| Share of the running time spent in checkpoints | %.1f%% |
| Longest wait for a result | %s ms |
| Peak memory | %.0f MB |
| Restore after kill -9 | %.0f ms |
| From kill -9 to new results, with the group's timeout and the replay | %.1f s |
`, f.topic.keys, ran.Seconds(), len(saves), longest.Bytes/1e6, longest.Took, longest.Pause,
		100*total/float64(ran.Milliseconds()), percentile(delays, 100), peak, restore, outage.Seconds())
	return nil
}

func (l *lab) startLargeState(ctx context.Context, usualKeys int) (*feed, job, error) {
	if err := l.startForTidemark(ctx); err != nil {
		return nil, job{}, err
	}
	data := fleet
	data.keys = cmp.Or(l.events, usualKeys)
	t, err := l.createTopic(ctx, layout{dataset: data})
	if err != nil {
		return nil, job{}, err
	}
	f := &feed{lab: l, topic: t, millis: origin + 1000, results: func(end string) []string { return []string{"pulse:" + end} }}
	err = l.fill(ctx, t, func(yield func(event) bool) {
		for n := 0; n < data.keys && yield(data.inTurn(n, f.millis)); n++ {
		}
	})
	if err != nil {
		return nil, job{}, err
	}
	j := job{
		name: l.freshName("state"), topic: t, query: stateQuery, ordering: inOrder, debug: true,
		outputs: statsOutput + ", pulse: {redis: {prefix: pulse, id: [windowEnd]}}",
	}
	f.process, err = j.start(l)
	return f, j, err
}

// crash kills the job and starts it again. It gives the restore's milliseconds, and the time until a new result.
func (f *feed) crash(ctx context.Context, j job) (float64, time.Duration, error) {
	killed := time.Now()
	if err := f.process.Close(); err != nil {
		return 0, 0, err
	}
	process, err := j.start(f.lab)
	if err != nil {
		return 0, 0, err
	}
	f.process = process
	if _, err := f.run(ctx, feedWindowMillis*time.Millisecond); err != nil {
		return 0, 0, err
	}
	restores := logEntries(process.Log(), "task restored")
	if len(restores) == 0 {
		return 0, 0, withLog(errors.New("the job logged no restore"), process)
	}
	return restores[0].Took, time.Since(killed), nil
}

type logEntry struct {
	Time    time.Time `json:"time"`
	Message string    `json:"msg"`
	Bytes   float64   `json:"bytes"`
	Pause   float64   `json:"pause_ms"`
	Took    float64   `json:"took_ms"`
}

func logEntries(log, message string) []logEntry {
	var entries []logEntry
	for line := range strings.Lines(log) {
		var entry logEntry
		if json.Unmarshal([]byte(line), &entry) == nil && entry.Message == message {
			entries = append(entries, entry)
		}
	}
	return entries
}
