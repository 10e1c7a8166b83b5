package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
)

// forward copies four columns of each event from Kafka to Kafka, exactly once. It measures from the first fifth of the rows to the last.
func forward(ctx context.Context, l *lab) error {
	ctx, cancel := context.WithTimeout(ctx, l.limit)
	defer cancel()
	if err := l.startForTidemark(ctx); err != nil {
		return err
	}
	t, err := l.replaceTopic(ctx, fleet.layOut(cmp.Or(l.events, 5_000_000), 1, l.warmUp))
	output := l.freshName("forwarded")
	if err := errors.Join(err, l.kafka.CreateTopic(ctx, output, t.partitions)); err != nil {
		return err
	}
	events := int64(0)
	for e := range t.events() {
		if !isCloser(e.name) { // the watermark never passes those
			events++
		}
	}
	j := job{
		name: l.freshName("forward"), topic: t, ordering: history, outputs: fmt.Sprintf("stats: {kafka: {topic: %s}}", output),
		query: "SELECT eventId, deviceId, temperature, ts " + fromInput,
	}
	process, err := j.start(l)
	if err != nil {
		return err
	}
	defer process.Close()
	// Offsets count the transactions' markers too, which are about one in 8,000.
	reach := func(offsets int64) (reached int64, _ usage, err error) {
		for err == nil && reached < offsets {
			ends, listErr := l.kafka.Admin.ListEndOffsets(ctx, output)
			reached, err = 0, errors.Join(listErr, pause(ctx, 5*markPoll, process))
			ends.Each(func(end kadm.ListedOffset) { reached += end.Offset })
		}
		used, usageErr := l.usage(ctx, process)
		return reached, used, errors.Join(err, usageErr)
	}
	first, before, firstErr := reach(events / 5)
	last, after, lastErr := reach(events)
	peak, peakErr := peakMB(process.Pid)
	if err := errors.Join(firstErr, lastErr, peakErr, pause(ctx, quietTime, process)); err != nil {
		return withLog(err, process)
	}
	rows := int64(0)
	if err := l.readTopic(ctx, output, func([]byte) error { rows++; return nil }); err != nil || rows != events {
		return errors.Join(err, fmt.Errorf("%d events gave %d rows", events, rows))
	}
	used, measured := after.since(before), float64(last-first)
	printHeader("Events", "CPU per event, ns", "Events a second", "Peak MB")
	printRow(fmt.Sprint(events), fmt.Sprintf("%.0f", 1e9*used.CPU/measured), fmt.Sprintf("%.0f", measured/used.Wall), fmt.Sprintf("%.0f", peak))
	return nil
}
