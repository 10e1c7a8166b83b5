package main

import (
	"context"
	"fmt"
	"math"
	"time"
)

// settleTime lets a job join its group, and the servers warm up, before anything is timed.
const settleTime = 5 * time.Second

// latency times whole windows of 1,000 results under a steady load.
func latency(ctx context.Context, l *lab) error {
	f, err := l.startFeed(ctx, inOrder)
	if err != nil {
		return err
	}
	defer f.process.Close()
	if _, err := f.run(ctx, settleTime); err != nil {
		return err
	}
	delays, err := f.run(ctx, l.duration)
	if err != nil {
		return err
	}
	printHeader("Windows", "p50, ms", "p99, ms", "Longest, ms")
	printRow(fmt.Sprint(len(delays)), percentile(delays, 50), percentile(delays, 99), percentile(delays, 100))
	return nil
}

func percentile(sorted []float64, percent float64) string {
	return fmt.Sprintf("%.1f", sorted[int(math.Ceil(percent*float64(len(sorted))/100))-1])
}

// idle measures a job that has had events and now has none. Its finite tolerance keeps the clock moving its watermark.
func idle(ctx context.Context, l *lab) error {
	f, err := l.startFeed(ctx, "out_of_order: 0s, late_arrival: 1m")
	if err != nil {
		return err
	}
	defer f.process.Close()
	if _, err := f.run(ctx, time.Second); err != nil {
		return err
	}
	var readings [2]usage
	for i, wait := range []time.Duration{settleTime, l.duration} {
		if err := pause(ctx, wait, f.process); err != nil {
			return withLog(err, f.process)
		}
		if readings[i], err = l.usage(ctx, f.process); err != nil {
			return err
		}
	}
	used := readings[1].since(readings[0])
	printHeader("Seconds", "Processor, % of a core", "Redis, % of a core")
	printRow(fmt.Sprintf("%.0f", used.Wall), fmt.Sprintf("%.2f", 100*used.CPU/used.Wall), fmt.Sprintf("%.2f", 100*used.Redis/used.Wall))
	return nil
}

// startFeed starts the example job, with short windows, on an empty topic.
func (l *lab) startFeed(ctx context.Context, ordering string) (*feed, error) {
	if err := l.startForTidemark(ctx); err != nil {
		return nil, err
	}
	data := fleet
	data.keys = 1000
	t, err := l.createTopic(ctx, layout{dataset: data})
	if err != nil {
		return nil, err
	}
	f := &feed{lab: l, topic: t, millis: time.Now().Truncate(time.Second).UnixMilli(), results: func(end string) []string {
		keys := make([]string, data.keys)
		for device := range keys {
			keys[device] = string(event{device: device}.appendDevice([]byte("stats:"))) + ":" + end
		}
		return keys
	}}
	f.process, err = job{name: l.freshName("live"), topic: t, query: groupStats + feedWindow, ordering: ordering, outputs: statsOutput}.start(l)
	return f, err
}
