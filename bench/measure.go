package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"tidemark/integration/testbed"
)

const (
	markPoll  = 4 * time.Millisecond
	quietTime = time.Second
)

// trial is one engine at work on one topic.
type trial struct {
	*lab
	workload  workload
	topic     topic
	processes []*testbed.Process
	profiled  string // the address to take a profile from, if one is wanted
}

// measure follows the trial to its end. What goes wrong is part of the result, so that other trials can go on.
func (t trial) measure(ctx context.Context) result {
	ctx, cancel := context.WithTimeoutCause(ctx, t.limit, fmt.Errorf("stopped at the time limit of %v", t.limit))
	defer cancel()
	r := result{Data: fmt.Sprintf("%+v", t.topic.layout), EventsPerRun: t.topic.eventsPerRun(), Taken: time.Now()}
	err := t.timeRuns(ctx, &r)
	if err == nil {
		err = t.awaitQuiet(ctx)
	}
	for _, process := range t.processes {
		peak, _ := peakMB(process.Pid) // a process that has died has none, and err says so
		r.PeakMB = max(r.PeakMB, peak)
		err = errors.Join(err, process.Close())
	}
	if err == nil {
		r.Digest, err = t.digestRedis(context.WithoutCancel(ctx))
	}
	if err != nil {
		r.Failure = failure(ctx, err).Error()
		for _, process := range t.processes {
			log.Print(r.Failure, "\n", tail(process.Log()))
		}
	}
	return r
}

func failure(ctx context.Context, err error) error {
	if cause := context.Cause(ctx); cause != nil {
		return cause
	}
	return err
}

func tail(text string) string { return text[max(0, len(text)-4000):] }

func (t trial) timeRuns(ctx context.Context, r *result) error {
	before, err := t.awaitMark(ctx, 0)
	if err != nil {
		return err
	}
	if t.profiled != "" {
		profile, err := startProfile(t.profiled)
		if err != nil {
			return err
		}
		defer profile.save(t.profile)
	}
	for mark := 1; mark <= t.topic.runs; mark++ {
		after, err := t.awaitMark(ctx, mark)
		if err != nil {
			return err
		}
		r.Runs, before = append(r.Runs, after.since(before)), after
	}
	return nil
}

// awaitMark reads the clocks as soon as Redis holds a mark's result from every partition.
func (t trial) awaitMark(ctx context.Context, mark int) (usage, error) {
	keys := make([]string, t.topic.partitions)
	for partition := range keys {
		keys[partition] = "stats:" + markName(mark, partition)
		if !t.workload.byDevice {
			keys[partition] += ":" + resultTime(t.topic.boundary(mark)+t.workload.markDelay)
		}
	}
	if err := t.awaitKeys(ctx, keys, markPoll, t.processes...); err != nil {
		return usage{}, err
	}
	return t.usage(ctx, t.processes...)
}

// awaitKeys asks for the first key alone until it exists, which keeps the waiting cheap, and then for all.
func (l *lab) awaitKeys(ctx context.Context, keys []string, every time.Duration, processes ...*testbed.Process) error {
	for asked := keys[:1]; ; {
		found, err := l.redis.Client.Exists(ctx, asked...).Result()
		switch {
		case err != nil || int(found) == len(keys):
			return err
		case int(found) == len(asked):
			asked = keys
		default:
			if err := pause(ctx, every, processes...); err != nil {
				return err
			}
		}
	}
}

// pause waits, and fails if one of the processes has ended.
func pause(ctx context.Context, wait time.Duration, processes ...*testbed.Process) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(wait):
	}
	for _, process := range processes {
		if process.Exited() {
			return errors.New("the process ended")
		}
	}
	return nil
}

// awaitQuiet returns when the engine has stopped writing hashes.
func (t trial) awaitQuiet(ctx context.Context) error {
	for before := "unknown"; ; {
		info := t.redis.Client.InfoMap(ctx, "commandstats")
		writes := info.Item("Commandstats", "cmdstat_hset")
		if info.Err() != nil || writes == before {
			return info.Err()
		}
		before = writes
		if err := pause(ctx, quietTime, t.processes...); err != nil {
			return err
		}
	}
}
