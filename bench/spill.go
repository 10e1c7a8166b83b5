package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"time"

	"tidemark/integration/testbed"
)

var spillEngines = map[string]func(*spillRun, context.Context) error{tidemark: (*spillRun).onTidemark, "flink": (*spillRun).onFlink}

// spill measures jobs whose state is many times their memory. Here --limit is CPU time.
func spill(ctx context.Context, l *lab) (err error) {
	var chosen []spillData
	for _, j := range spillJobs {
		if slices.Contains(l.workloads, j.name) {
			chosen = append(chosen, spillData{j, cmp.Or(l.events, 5_000_000)})
		}
	}
	if len(chosen) == 0 {
		return fmt.Errorf("--workloads must name one of %v", spillJobs)
	}
	for _, data := range chosen {
		for _, e := range engines {
			if spillEngines[e.name] != nil && slices.Contains(l.engines, e.name) && ctx.Err() == nil {
				err = errors.Join(err, l.runSpilling(ctx, data, e))
			}
		}
	}
	return errors.Join(err, l.printSpillTable(chosen))
}

// spillResult is what one engine did on one job.
type spillResult struct {
	Taken      time.Time
	Events     int     // read so far
	ReadingCPU float64 // seconds until every key had reported, or until the limit
	CPU        float64 // with the later rounds and the close
	PeakMB     float64
	Total      *spillTotal // nil if it reached the limit

	// Only of Tidemark.
	StoredMB, ChangedMB, PauseMillis, FirstResultSeconds float64
}

// spillRun is one engine on its way through a job.
type spillRun struct {
	*lab
	spillData
	spillResult
	topic    topic
	segments string // the folder for checkpoints
	process  *testbed.Process
	baseCPU  float64 // what the process had used when the clock started, less what earlier ones used
}

var errAtLimit = errors.New("stopped at the limit of CPU time")

func (l *lab) runSpilling(ctx context.Context, data spillData, e engine) (err error) {
	if err := errors.Join(e.build(ctx, l), l.startServers(ctx)); err != nil {
		return err
	}
	folder := filepath.Join(l.scratch, l.freshName("spill"))
	defer func() { err = errors.Join(err, os.RemoveAll(folder)) }()
	r := &spillRun{lab: l, spillData: data, spillResult: spillResult{Taken: time.Now()}, segments: filepath.Join(folder, "checkpoints")}
	if r.topic, err = l.createTopic(ctx, layout{dataset: smallEvents}); err != nil {
		return err
	}
	if err = os.MkdirAll(r.segments, 0o700); err == nil {
		err = spillEngines[e.name](r, ctx)
	}
	if errors.Is(err, errAtLimit) && e.name != tidemark {
		err = nil
	}
	if r.process != nil {
		if _ = r.process.Close(); err != nil {
			err = withLog(err, r.process)
		}
	}
	text, _ := json.Marshal(r.spillResult) // it has only numbers and a time
	if log.Printf("%s on %s took %.0f s: %s", data, e, time.Since(r.Taken).Seconds(), text); err != nil {
		return fmt.Errorf("%s on %s: %w", data, e, err)
	}
	path := l.spillPath(data, e.name)
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, text, 0o644))
}

func (l *lab) spillPath(data spillData, engine string) string {
	return filepath.Join(l.home, "results", fmt.Sprintf("spill-%s.%s.%d.json", data, engine, data.keys))
}

// await waits for keys in Redis, and then reads the meters.
func (r *spillRun) await(ctx context.Context, keys ...string) error {
	// The limit is on CPU time, so this is only for an engine that hangs.
	ctx, cancel := context.WithTimeout(ctx, 10*r.limit)
	defer cancel()
	if err := r.awaitKeys(ctx, keys, 20*time.Millisecond, r.process); err != nil {
		return err
	}
	used, err := r.usage(ctx, r.process)
	peak, peakErr := peakMB(r.process.Pid)
	r.CPU, r.PeakMB = used.CPU-r.baseCPU, max(r.PeakMB, peak)
	return errors.Join(err, peakErr)
}

func (r *spillRun) awaitPulse(ctx context.Context, of round, after int) error {
	keys := of.pulse(after)
	for i := range keys {
		keys[i] = "stats:" + keys[i]
	}
	return r.await(ctx, keys...)
}

// readAll follows the first round. The clock starts at its first pulse, which leaves out an engine's start.
func (r *spillRun) readAll(ctx context.Context) error {
	if err := r.awaitPulse(ctx, allReport, 0); err != nil {
		return err
	}
	r.baseCPU = r.CPU
	for r.Events < r.keys {
		next := min(r.Events+eventsPerPulse, r.keys)
		pulse := next
		if next == r.keys {
			pulse = pulseAtEnd
		}
		if err := r.awaitPulse(ctx, allReport, pulse); err != nil {
			return err
		}
		if r.Events, r.ReadingCPU = next, r.CPU; next%(10*eventsPerPulse) == 0 {
			log.Printf("%d keys: %.1f CPU-seconds, %.0f MB", next, r.CPU, r.PeakMB)
		}
		if r.CPU > r.limit.Seconds() {
			return errAtLimit
		}
	}
	return nil
}

// readTotal fails unless the engine gives the total that is calculated from the events.
func (r *spillRun) readTotal(ctx context.Context, key string) error {
	for found := int64(0); found == 0; {
		err := errors.Join(pause(ctx, 100*time.Millisecond, r.process), r.awaitPulse(ctx, allReport, 0))
		if err == nil {
			found, err = r.redis.Client.Exists(ctx, key).Result()
		}
		if err != nil {
			return err
		} else if found == 0 && r.CPU > r.limit.Seconds() {
			return errAtLimit
		}
	}
	r.Events, r.Total = r.count(), new(spillTotal)
	err := r.redis.Client.HGetAll(ctx, key).Scan(r.Total)
	if want := r.total(); err == nil && *r.Total != want {
		return fmt.Errorf("the total is %+v, not %+v", *r.Total, want)
	}
	return err
}

// printSpillTable prints the saved results. Flink's rate flatters it if it stopped at the limit, since it slows as its state grows.
func (l *lab) printSpillTable(chosen []spillData) error {
	printHeader("Job", "Engine", "Events read", "Events per CPU-second", "CPU an event, µs", "Of that, before the close", "Peak resident, MB", "Total",
		"Checkpoint, MB", "Written after 1% changed, MB", "Pause, ms", "First result after a restart, s")
	for _, data := range chosen {
		for _, e := range engines {
			var r spillResult
			text, err := os.ReadFile(l.spillPath(data, e.name))
			if errors.Is(err, os.ErrNotExist) {
				continue
			} else if err := cmp.Or(err, json.Unmarshal(text, &r)); err != nil {
				return err
			}
			total, own := "stopped at the limit", "| | |"
			if r.Total != nil {
				total = "as calculated"
			}
			if e.name == tidemark {
				own = fmt.Sprintf("%.0f | %.1f | %.0f | %.1f", r.StoredMB, r.ChangedMB, r.PauseMillis, r.FirstResultSeconds)
			}
			events := float64(r.Events)
			fmt.Printf("| %s | %s | %d | %.0f | %.2f | %.2f | %.0f | %s | %s |\n",
				data, e, r.Events, events/r.CPU, 1e6*r.CPU/events, 1e6*r.ReadingCPU/events, r.PeakMB, total, own)
		}
	}
	return nil
}
