package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"strings"
	"sync"
	"time"

	"tidemark/integration/testbed"
)

// revision adds an aggregate to a window with a million open keys, in a rolling deploy under a steady load. It gives the
// longest wait for a result, and compares the rebuild's speed with that of a bounded run of the new query.
func revision(ctx context.Context, l *lab) error {
	f, j, err := l.startLargeState(ctx, 1_000_000)
	if err != nil {
		return err
	}
	defer f.process.Close()
	if _, err := f.run(ctx, settleTime); err != nil {
		return err
	}
	j.query, j.settings = strings.Replace(j.query, "COUNT(*)", "MIN(temperature * 2) AS added, COUNT(*)", 1), "revision: 2"
	command, err := j.command(l)
	if err != nil {
		return err
	}
	next, err := start(command)
	if err != nil {
		return err
	}
	defer next.Close()
	if l.profile != "" {
		go profileTakeover(ctx, next, command[len(command)-1], l.profile)
	}
	delays, err := f.run(ctx, l.duration)
	if err != nil {
		return err
	}
	if l.profile != "" {
		log.Print("the two instances logged:\n", f.process.Log(), next.Log())
	}
	records, millis := takeoverOf(next.Log())
	if records == 0 {
		return withLog(fmt.Errorf("no takeover in %v: raise --for", l.duration), next)
	}
	if err := f.process.Close(); err != nil {
		return err
	}
	// The backfill shares the machine with the load and a live job, as the rebuild did.
	f.process = next
	loaded, unload := context.WithCancel(ctx)
	var load sync.WaitGroup
	before, began := f.topic.keys+f.sent, time.Now()
	written := func() float64 { return float64(before) + feedRate*time.Since(began).Seconds() }
	load.Go(func() { _, _ = f.run(loaded, l.limit) }) // it ends by being cancelled
	backfill, err := f.backfillRate(ctx, j, written)
	unload()
	if load.Wait(); err != nil {
		return err
	}
	rebuild := 1000 * records / millis
	printHeader("Open keys", "Longest wait for a result, ms", "Rebuild, events/s", "Backfill, events/s", "Rebuild / backfill")
	printRow(fmt.Sprint(f.topic.keys), percentile(delays, 100), fmt.Sprintf("%.0f", rebuild), fmt.Sprintf("%.0f", backfill), fmt.Sprintf("%.0f%%", 100*rebuild/backfill))
	return nil
}

func profileTakeover(ctx context.Context, next *testbed.Process, address, path string) {
	if next.WaitForLog(ctx, "rebuilding for a new revision") != nil {
		return
	}
	profile, err := startProfile(address)
	if err != nil {
		log.Print("no profile: ", err)
		return
	}
	defer profile.save(path)
	_ = next.WaitForLog(ctx, "task restored") // revision reports a takeover that fails
}

func takeoverOf(log string) (records, millis float64) {
	for line := range strings.Lines(log) {
		var entry struct {
			logEntry
			Records float64 `json:"records_read"`
		}
		if json.Unmarshal([]byte(line), &entry) == nil && entry.Records > 0 {
			return entry.Records, entry.Took
		}
	}
	return 0, 0
}

// backfillRate times a bounded run of the large window from its first read. A HAVING clause spares it the writes,
// which a rebuild does not make either.
func (f *feed) backfillRate(ctx context.Context, j job, written func() float64) (float64, error) {
	window, _, _ := strings.Cut(j.query, "\n")
	j.name, j.query, j.outputs = f.freshName("backfill"), window+" HAVING COUNT(*) < 0", strings.Replace(statsOutput, "prefix: stats", "prefix: backfill", 1)
	command, err := j.command(f.lab)
	if err != nil {
		return 0, err
	}
	var process *testbed.Process
	if process, err = start(append(command, "--until-end")); err != nil {
		return 0, err
	}
	defer process.Close()
	if err := process.WaitForLog(ctx, "task restored"); err != nil {
		return 0, withLog(err, process)
	}
	records, began := written(), time.Now()
	if err := process.WaitForLog(ctx, "task stopped"); err != nil {
		return 0, withLog(err, process)
	}
	return records / time.Since(began).Seconds(), nil
}
