package main

import (
	"cmp"
	"context"
	"errors"
	"log"
	"slices"
	"time"

	"tidemark/integration/testbed"
)

// throughput runs the chosen workloads on the chosen engines, and prints the table even if it is interrupted.
func throughput(ctx context.Context, l *lab) error {
	chosen, err := choose(workloads, l.workloads)
	contenders, enginesErr := choose(engines, l.engines)
	if err := errors.Join(err, enginesErr); err != nil {
		return err
	}
	if l.profile != "" && len(chosen) != 1 {
		return errors.New("--profile needs --workloads to name one workload")
	}
	for _, e := range contenders {
		if err := e.build(ctx, l); err != nil {
			return err
		}
	}
	if err := errors.Join(l.writeSideFiles(), l.startServers(ctx)); err != nil {
		return err
	}
	return errors.Join(l.runAll(ctx, chosen, contenders), savedTable(ctx, l))
}

func (l *lab) layoutOf(w workload) layout {
	return w.data.layOut(cmp.Or(l.events, w.events), l.runs, l.warmUp)
}

func (l *lab) runAll(ctx context.Context, chosen []workload, contenders []engine) (err error) {
	var current topic
	for _, w := range chosen {
		able := slices.DeleteFunc(slices.Clone(contenders), func(e engine) bool { return !e.runs(w) })
		if data := l.layoutOf(w); len(able) > 0 && data != current.layout {
			if current, err = l.replaceTopic(ctx, data); err != nil {
				return err
			}
		}
		for _, e := range able {
			if err := l.runOne(ctx, w, e, current); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *lab) replaceTopic(ctx context.Context, data layout) (topic, error) {
	if err := l.deleteTopics(ctx); err != nil {
		return topic{}, err
	}
	t, err := l.createTopic(ctx, data)
	if err != nil {
		return t, err
	}
	return t, l.fill(ctx, t, t.events())
}

func (l *lab) runOne(ctx context.Context, w workload, e engine, t topic) error {
	command, err := e.command(l, w, t)
	if err := errors.Join(err, l.redis.Client.FlushAll(ctx).Err()); err != nil {
		return err
	}
	process, err := start(command)
	if err != nil {
		return err
	}
	run := trial{lab: l, workload: w, topic: t, processes: []*testbed.Process{process}}
	if l.profile != "" && e.name == tidemark {
		run.profiled = command[len(command)-1]
	}
	r := run.measure(ctx)
	if ctx.Err() != nil {
		return ctx.Err() // an earlier result is worth more than an interrupted one
	}
	log.Printf("%s on %s took %.0f s: %d rows; wall, CPU, JIT and Redis seconds of each run: %.2f", w, e, time.Since(r.Taken).Seconds(), r.Digest.Rows, r.Runs)
	return l.save(w, e, r)
}
