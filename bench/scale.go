package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark/integration/testbed"
)

var shapes = []workload{
	{name: "Partitioned", data: fleet.with(keyed), query: example, input: "partition_key: deviceId"},
	{name: "Whole", data: fleet, query: example},
	{name: "Repartitioned", data: fleet, query: example, settings: "repartition: 2"},
}

// scale runs the example job in each shape on one and on two single-core instances.
func scale(ctx context.Context, l *lab) error {
	if err := l.startForTidemark(ctx); err != nil {
		return err
	}
	printHeader(slices.Concat([]string{"Shape", "Instances"}, figureNames, []string{"Bytes shuffled per event", "Results"})...)
	var problems error
	for _, w := range shapes {
		data := w.data.layOut(cmp.Or(l.events, 3_000_000), l.runs, l.warmUp)
		calculated := calculate(data)
		for instances := 1; instances <= 2; instances++ {
			r, shuffled, err := l.runShape(ctx, w, data, instances)
			if err != nil {
				return err
			}
			verdict, good := entry{tidemark, r}.verdict(nil, &calculated)
			if !good {
				problems = errors.Join(problems, fmt.Errorf("%s on %d: %s", w, instances, verdict))
			}
			perEvent := fmt.Sprintf("%.2f", float64(shuffled)/float64(data.windows()*data.perWindow))
			printRow(slices.Concat([]string{w.name, fmt.Sprint(instances)}, r.figures(), []string{perEvent, verdict})...)
		}
	}
	return problems
}

func (l *lab) runShape(ctx context.Context, w workload, data layout, instances int) (r result, shuffled int64, err error) {
	if err := l.emptyServers(ctx); err != nil {
		return r, 0, err
	}
	t, err := l.createTopic(ctx, data)
	if err != nil {
		return r, 0, err
	}
	gate, err := l.closeGate(ctx, t)
	if err != nil {
		return r, 0, err
	}
	defer gate.Close()
	if err := l.fill(ctx, t, t.events()); err != nil {
		return r, 0, err
	}
	j, run := l.jobOf(w, t), trial{lab: l, workload: w, topic: t}
	for range instances {
		process, err := j.start(l, "GOMAXPROCS=1")
		if err != nil {
			return r, 0, err
		}
		defer process.Close()
		run.processes = append(run.processes, process)
	}
	if err := l.awaitGroup(ctx, j.name, run.processes); err != nil {
		return r, 0, withLog(err, run.processes[0])
	}
	if err := gate.EndTransaction(ctx, kgo.TryAbort); err != nil {
		return r, 0, err
	}
	r = run.measure(ctx)
	shuffled, err = l.topicBytes(ctx, "tidemark."+j.name+".shuffle")
	return r, shuffled, err
}

// closeGate opens a transaction at the start of each partition. Until it is aborted, read-committed readers get
// nothing, so the first instance cannot finish the backlog while the second is still joining.
func (l *lab) closeGate(ctx context.Context, t topic) (*kgo.Client, error) {
	p, err := l.newProducer(t, kgo.TransactionalID(t.name), kgo.TransactionTimeout(15*time.Minute))
	if err != nil {
		return nil, err
	}
	if err := p.client.BeginTransaction(); err != nil {
		return nil, err
	}
	for partition := range t.partitions {
		p.send(ctx, &event{partition: partition})
	}
	return p.client, p.flush(ctx)
}

// awaitGroup waits until the group has had all its members, and no rebalance, for a second.
func (l *lab) awaitGroup(ctx context.Context, name string, members []*testbed.Process) error {
	ctx, cancel := context.WithTimeout(ctx, l.limit)
	defer cancel()
	for stable := 0; stable < 20; stable++ {
		if err := pause(ctx, 50*time.Millisecond, members...); err != nil {
			return err
		}
		groups, _ := l.kafka.Admin.DescribeGroups(ctx, name) // an error also means not yet
		if group := groups[name]; group.State != "Stable" || len(group.Members) != len(members) {
			stable = 0
		}
	}
	return nil
}

func (l *lab) topicBytes(ctx context.Context, name string) (int64, error) {
	brokers, err := l.kafka.Admin.DescribeAllLogDirs(ctx, nil)
	var size int64
	for _, folders := range brokers {
		for _, folder := range folders {
			for _, partition := range folder.Topics[name] {
				size += partition.Size
			}
		}
	}
	return size, err
}
