package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"strconv"
	"time"

	"github.com/prometheus/procfs"

	"tidemark/integration/testbed"
)

const (
	spillMemory = "256MiB"
	// Each query ends in a count of its rows. Beside it, a pulse says how far the job has come.
	spillTotal = "\nSELECT 1 AS id, COUNT(*) AS n INTO total FROM held GROUP BY TumblingWindow(day, 7)\n" +
		"SELECT System.Timestamp() AS windowEnd, COUNT(*) AS n INTO pulse FROM telemetry TIMESTAMP BY ts GROUP BY TumblingWindow(second, 1)"
	devicesOnly = "deviceId LIKE 'device-%'"
)

// spillJobs each hold every device for a day. Each gives one row for a device, or for each one that reports twice.
var spillJobs = []struct {
	name, query, input string
	ofRepeats          bool
	needsNewKeys       bool // a repeat would change no state
}{
	{name: "window", query: "SELECT deviceId, COUNT(*) AS n, AVG(temperature) AS mean FROM telemetry TIMESTAMP BY ts WHERE " + devicesOnly +
		" GROUP BY deviceId, TumblingWindow(day, 1) HAVING COUNT(*) > 0 AND AVG(temperature) >= 0"},
	{name: "deduplication", needsNewKeys: true, query: "SELECT deviceId FROM telemetry TIMESTAMP BY ts WHERE " + devicesOnly, input: "deduplicate: {by: deviceId, within: 24h}"},
	{name: "join", ofRepeats: true, query: "SELECT a.deviceId FROM telemetry a TIMESTAMP BY ts JOIN telemetry b TIMESTAMP BY ts " +
		"ON a.deviceId = b.deviceId AND DATEDIFF(second, a, b) BETWEEN 1 AND 86400 WHERE a." + devicesOnly},
}

// spill measures jobs whose state is many times their memory.
func spill(ctx context.Context, l *lab) error {
	var rows []string
	for n := range spillJobs {
		row, err := l.runSpilling(ctx, n)
		if err != nil {
			return fmt.Errorf("%s: %w", spillJobs[n].name, err)
		}
		log.Print(row)
		rows = append(rows, row)
	}
	printHeader("Job", "Keys", "Peak resident, MB", "User CPU an event, µs", "System CPU an event, µs", "State, MB",
		"Sent to Redis after 1% changed, MB", "Pause, ms", "Restore, s")
	for _, row := range rows {
		fmt.Println(row)
	}
	return nil
}

// spillRun is one job on its way through its keys.
type spillRun struct {
	*lab
	topic   topic
	process *testbed.Process
	group   string
	millis  int64
}

func (l *lab) runSpilling(ctx context.Context, n int) (row string, err error) {
	if err := l.startForTidemark(ctx); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, l.limit)
	defer cancel()
	data, w := fleet, spillJobs[n]
	data.keys = cmp.Or(l.events, 8_000_000)
	r := &spillRun{lab: l, millis: origin}
	if r.topic, err = l.createTopic(ctx, layout{dataset: data}); err != nil {
		return "", err
	}
	j := job{
		name: l.freshName("spill"), topic: r.topic, query: "WITH held AS (" + w.query + ")" + spillTotal, input: w.input, ordering: inOrder, debug: true,
		settings: "memory: " + spillMemory, outputs: "total: {redis: {prefix: total, id: [id]}}, pulse: {redis: {prefix: pulse, id: [windowEnd]}}",
	}
	r.group = j.name
	pulse, err := r.produce(ctx, 0, data.keys, 1)
	if err == nil {
		r.process, err = j.start(l)
	}
	if err != nil {
		return "", err
	}
	defer func() {
		if err != nil {
			err = withLog(err, r.process)
		}
		_ = r.process.Close()
	}()
	// Each step is skipped once one has failed.
	do := func(step func() error) {
		if err == nil {
			err = step()
		}
	}
	firstChanged, want := 0, data.keys
	if w.ofRepeats {
		want /= 100
	} else if w.needsNewKeys {
		firstChanged, want = data.keys, want+want/100
	}
	var cpu procfs.ProcStat
	var peak, laterPeak, before, after float64
	var saved logEntry
	do(func() error { _, err := r.awaitCheckpoint(ctx, pulse); return err })
	do(func() (err error) { cpu, err = procStat(r.process.Pid); return err })
	do(func() (err error) { before, err = r.redisInputMB(ctx); return err })
	do(func() (err error) { pulse, err = r.produce(ctx, firstChanged, data.keys/100, 100); return err })
	do(func() (err error) { saved, err = r.awaitCheckpoint(ctx, pulse); return err })
	do(func() (err error) { after, err = r.redisInputMB(ctx); return err })
	do(func() (err error) { peak, err = peakMB(r.process.Pid); return err })
	do(func() error { return r.restart(j) })
	do(func() error { return r.checkTotal(ctx, want) })
	do(func() (err error) { laterPeak, err = peakMB(r.process.Pid); return err })
	restores := logEntries(r.process.Log(), "task restored")
	if err != nil || len(restores) == 0 {
		return "", cmp.Or(err, errors.New("the job logged no restore"))
	}
	const microsecondsPerTick = 10_000
	perEvent := microsecondsPerTick / float64(data.keys)
	return fmt.Sprintf("| %s | %d | %.0f | %.2f | %.2f | %.0f | %.1f | %.0f | %.1f |", w.name, data.keys, max(peak, laterPeak),
		float64(cpu.UTime)*perEvent, float64(cpu.STime)*perEvent, saved.Bytes/1e6, after-before, saved.Pause, restores[0].Took/1000), nil
}

// produce sends an event from so many devices, a stride apart from the first, and gives the key of the pulse that follows them.
func (r *spillRun) produce(ctx context.Context, first, devices, stride int) (pulse string, err error) {
	const perMillisecond = 100
	start := r.millis + 2000
	r.millis = start + int64(devices/perMillisecond)/1000*1000 + 1000
	return "pulse:" + resultTime(r.millis), r.fill(ctx, r.topic, func(yield func(event) bool) {
		for n := range devices {
			e := r.topic.inTurn(n, start+1+int64(n/perMillisecond))
			if e.device = first + n*stride; !yield(e) {
				return
			}
		}
		for partition := range r.topic.partitions {
			for _, millis := range []int64{r.millis, r.millis + 1} {
				yield(event{name: fmt.Sprint(closerName, millis, "-", partition), millis: millis, partition: partition})
			}
		}
	})
}

// awaitCheckpoint waits for a pulse, and then for a checkpoint that has begun since. It gives the last that was saved.
func (r *spillRun) awaitCheckpoint(ctx context.Context, pulse string) (logEntry, error) {
	saves := func() []logEntry { return logEntries(r.process.Log(), "checkpoint saved") }
	earlier := len(saves())
	if err := r.awaitKeys(ctx, []string{pulse}, 100*time.Millisecond, r.process); err != nil {
		return logEntry{}, err
	}
	// The group's offsets are committed after each checkpoint.
	for {
		lags, err := r.kafka.Admin.Lag(ctx, r.group)
		if err == nil {
			err = pause(ctx, 2*time.Second, r.process) // its log line follows within a second
		}
		if err != nil {
			return logEntry{}, err
		}
		if all := saves(); lags[r.group].Lag.Total() == 0 && len(all) > earlier {
			last := all[len(all)-1]
			for _, save := range all[earlier:] {
				last.Pause = max(last.Pause, save.Pause)
			}
			return last, nil
		}
	}
}

func (r *spillRun) restart(j job) error {
	if err := r.process.Close(); err != nil {
		return err
	}
	process, err := j.start(r.lab)
	if err == nil {
		r.process = process
	}
	return err
}

// checkTotal closes every window, and fails unless the query has given so many rows.
func (r *spillRun) checkTotal(ctx context.Context, want int) error {
	r.millis += 15 * 24 * time.Hour.Milliseconds()
	_, err := r.produce(ctx, 0, 0, 1)
	if err == nil {
		err = r.awaitKeys(ctx, []string{"total:1"}, 100*time.Millisecond, r.process)
	}
	if err != nil {
		return err
	}
	got, err := r.redis.Client.HGet(ctx, "total:1", "n").Int()
	if err == nil && got != want {
		return fmt.Errorf("the query gave %d rows, not %d", got, want)
	}
	return err
}

func (r *spillRun) redisInputMB(ctx context.Context) (float64, error) {
	info := r.redis.Client.InfoMap(ctx, "stats")
	bytes, err := strconv.ParseFloat(info.Item("Stats", "total_net_input_bytes"), 64)
	return bytes / 1e6, errors.Join(info.Err(), err)
}

func procStat(pid int) (procfs.ProcStat, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return procfs.ProcStat{}, err
	}
	return process.Stat()
}
