package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	joiningTasks  = 16
	joiningEvents = 500_000
)

// sitesTable is a table of devices. A minute after it was written, one row in ten is replaced and one in ten deleted.
// The first half of the events come before that, and the rest after.
type sitesTable struct{ rows int }

// deviceOf spreads the events over the rows.
func (t sitesTable) deviceOf(event int) int { return event * 1_000_003 % t.rows }

// siteOf is a device's row before or after the change, or "" if it has none.
func (sitesTable) siteOf(device int, changed bool) string {
	switch {
	case changed && device%10 == 0:
		return "moved-" + strconv.Itoa(device)
	case changed && device%10 == 1:
		return ""
	default:
		return "site-" + strconv.Itoa(device)
	}
}

// tableJoin has the tasks of one instance join events to one large table. It fails unless each event gives its one right row.
func tableJoin(ctx context.Context, l *lab) error {
	ctx, cancel := context.WithTimeout(ctx, l.limit)
	defer cancel()
	if err := l.startForTidemark(ctx); err != nil {
		return err
	}
	t := sitesTable{cmp.Or(l.events, 10_000_000)}
	devices, events, output := l.freshName("devices"), l.freshName("events"), l.freshName("joined")
	err := errors.Join(l.kafka.CreateTopic(ctx, devices, 4), l.kafka.CreateTopic(ctx, events, joiningTasks), l.kafka.CreateTopic(ctx, output, 1))
	if err := errors.Join(err, t.fill(ctx, l, devices, events)); err != nil {
		return err
	}
	process, err := job{
		name: l.freshName("tablejoin"), topic: topic{name: events}, ordering: history, outputs: fmt.Sprintf("stats: {kafka: {topic: %s}}", output),
		settings: fmt.Sprintf("  devices: {reference: {topic: %s, key: id}}", devices),
		query:    "SELECT t.n, d.site FROM telemetry t LEFT JOIN devices d ON d.id = t.device",
	}.start(l)
	if err != nil {
		return err
	}
	defer process.Close()
	seen, rows := make([]bool, joiningEvents), 0
	// Offsets count the transactions' markers too, so there may still be rows to come when they reach the number of events.
	for rows < joiningEvents {
		ends, err := l.kafka.Admin.ListCommittedOffsets(ctx, output)
		var offsets int64
		ends.Each(func(end kadm.ListedOffset) { offsets += end.Offset })
		if err = errors.Join(err, pause(ctx, quietTime, process)); err == nil && offsets >= joiningEvents {
			clear(seen)
			rows = 0
			err = l.readTopic(ctx, output, func(row []byte) error { rows++; return t.check(row, seen) })
		}
		if err != nil {
			return withLog(err, process)
		}
	}
	used, usageErr := l.usage(ctx, process)
	peak, peakErr := peakMB(process.Pid)
	printHeader("Rows in the table", "Tasks", "Events, each with its right row", "CPU seconds in all", "Peak MB")
	printRow(fmt.Sprint(t.rows), fmt.Sprint(joiningTasks), fmt.Sprint(rows), fmt.Sprintf("%.1f", used.CPU), fmt.Sprintf("%.0f", peak))
	return errors.Join(usageErr, peakErr)
}

func (t sitesTable) check(text []byte, seen []bool) error {
	var row struct {
		N    int
		Site string
	}
	if err := json.Unmarshal(text, &row); err != nil {
		return err
	}
	if want := t.siteOf(t.deviceOf(row.N), row.N >= joiningEvents/2); row.Site != want || seen[row.N] {
		return fmt.Errorf("got %s, and want the site %q once", text, want)
	}
	seen[row.N] = true
	return nil
}

func (t sitesTable) fill(ctx context.Context, l *lab, devices, events string) error {
	p, err := l.newProducer(topic{}, kgo.ProducerLinger(50*time.Millisecond), kgo.ProducerBatchMaxBytes(256<<10))
	if err != nil {
		return err
	}
	defer p.client.Close()
	start := time.Now().Add(-time.Hour)
	for half := range 2 {
		written := start.Add(time.Duration(half) * time.Minute)
		for device := range t.rows {
			site := t.siteOf(device, half == 1)
			if half == 1 && site == t.siteOf(device, false) {
				continue
			}
			record := &kgo.Record{Topic: devices, Partition: int32(device % 4), Timestamp: written, Key: strconv.AppendInt(nil, int64(device), 10)}
			if site != "" {
				record.Value = []byte(`{"id":` + string(record.Key) + `,"site":"` + site + `"}`)
			}
			p.client.Produce(ctx, record, p.sent)
		}
		for n := half * joiningEvents / 2; n < (half+1)*joiningEvents/2; n++ {
			value := fmt.Appendf(nil, `{"n":%d,"device":%d}`, n, t.deviceOf(n))
			p.client.Produce(ctx, &kgo.Record{Topic: events, Partition: int32(n % joiningTasks), Timestamp: written.Add(time.Second), Value: value}, p.sent)
		}
	}
	return p.flush(ctx)
}
