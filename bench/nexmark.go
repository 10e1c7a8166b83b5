package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	nexmarkEvents     = 800_000
	nexmarkPartitions = 4
	nexmarkLabels     = 10_000
	// These two are the settings of Nexmark's authors.
	nexmarkCheckpoints = 3 * time.Minute
	nexmarkTolerance   = 4 * time.Second
)

// nexmarkRun is one query over the whole of one topic.
type nexmarkRun struct {
	nexmarkQuery
	topic  string
	output string // the name of a topic, or of a folder in the scratch folder
}

// nexmarkEngine runs a query to its end, and gives what that cost.
type nexmarkEngine func(context.Context, nexmarkRun) (usage, error)

// nexmark runs the chosen queries on Tidemark and Flink, and prints the table even if it is interrupted.
func nexmark(ctx context.Context, l *lab) error {
	chosen, err := choose(nexmarkQueries, l.queries)
	if _, enginesErr := choose(engines, l.engines); err != nil || enginesErr != nil {
		return errors.Join(err, enginesErr)
	}
	if slices.ContainsFunc(l.flinkState, func(backend string) bool { return !slices.Contains(flinkBackends[:], backend) }) {
		return fmt.Errorf("--flink-state takes %s", strings.Join(flinkBackends[:], " and "))
	}
	if err := errors.Join(buildPeers(ctx, l), l.writeLabels()); err != nil {
		return err
	}
	if err := l.startForTidemark(ctx); err != nil {
		return err
	}
	return errors.Join(l.runNexmark(ctx, chosen), nexmarkTable(ctx, l))
}

func (l *lab) nexmarkEvents() int { return cmp.Or(l.events, nexmarkEvents) }

func (l *lab) runNexmark(ctx context.Context, chosen []nexmarkQuery) error {
	measured, warmUp := l.freshName("events"), l.freshName("events")
	if err := l.fillNexmark(ctx, map[string]int{measured: l.nexmarkEvents(), warmUp: int(float64(l.nexmarkEvents()) * l.warmUp)}); err != nil {
		return err
	}
	flink := &flinkSession{lab: l}
	defer flink.close()
	for _, q := range chosen {
		if slices.Contains(l.engines, tidemark) {
			if err := l.measureNexmark(ctx, q, tidemark, l.runTidemarkToEnd, measured); err != nil {
				return err
			}
		}
		for _, backend := range flinkBackends {
			if !slices.Contains(l.engines, flinkName) || !slices.ContainsFunc(l.flinkState, func(wanted string) bool { return q.backendOf(wanted) == backend }) {
				continue
			}
			run := func(ctx context.Context, run nexmarkRun) (usage, error) { return flink.run(ctx, run, backend) }
			if err := l.measureNexmark(ctx, q, flinkName+"-"+backend, run, warmUp, measured); err != nil {
				return err
			}
		}
	}
	return nil
}

// measureNexmark runs a query over each topic in turn, and saves the result of the last.
func (l *lab) measureNexmark(ctx context.Context, q nexmarkQuery, name string, run nexmarkEngine, topics ...string) error {
	r := result{Data: l.nexmarkData(q), EventsPerRun: l.nexmarkEvents(), Taken: time.Now()}
	for i, topic := range topics {
		job := nexmarkRun{q, topic, l.freshName("results")}
		if err := l.kafka.CreateTopic(ctx, job.output, nexmarkPartitions); err != nil {
			return err
		}
		limited, cancel := context.WithTimeout(ctx, l.limit)
		used, err := run(limited, job)
		if cancel(); err == nil && i == len(topics)-1 {
			r.Runs = []usage{used}
			r.Digest, err = l.digestNexmark(ctx, job)
		}
		if err := l.removeOutput(ctx, job); err != nil {
			return err
		}
		if err != nil {
			r.Failure = err.Error()
			break
		}
	}
	log.Printf("%s on %s took %.0f s: %d rows; wall, CPU, JIT and Redis seconds: %.2f %s", q, name, time.Since(r.Taken).Seconds(), r.Digest.Rows, r.Runs, r.Failure)
	return saveResult(l.nexmarkPath(q, name), r)
}

// runTidemarkToEnd counts the whole life of the process.
func (l *lab) runTidemarkToEnd(ctx context.Context, run nexmarkRun) (usage, error) {
	path, err := l.write("nexmark.yaml", run.jobText(l.kafka.Addr, l.redis.URL()))
	before, usageErr := l.usage(ctx)
	if err := errors.Join(err, usageErr); err != nil {
		return usage{}, err
	}
	command := exec.CommandContext(ctx, l.processor, "run", path, "--until-end", "--listen", "127.0.0.1:0")
	if output, err := command.CombinedOutput(); err != nil {
		log.Print(tail(string(output)))
		return usage{}, failure(ctx, err)
	}
	after, err := l.usage(ctx)
	after.CPU = (command.ProcessState.UserTime() + command.ProcessState.SystemTime()).Seconds()
	return after.since(before), err
}

func (run nexmarkRun) jobText(broker, redisURL string) string {
	output := fmt.Sprintf("kafka: {topic: %s}", run.output)
	if run.files {
		output = fmt.Sprintf(`files: {url: %s, path: "dt={date}/hm={time}", time_format: HH-mm}`, run.output)
	} else if run.id != nil {
		output = fmt.Sprintf("redis: {prefix: stats, id: [%s], ttl: 24h}", strings.Join(run.id, ", "))
	}
	inputs := "events: " + run.topic
	if strings.Contains(run.query, "labels") {
		inputs += ", labels: {reference: labels.csv}"
	}
	return fmt.Sprintf(`name: nexmark-%s
kafka: {brokers: [%q]}
redis: {url: %q}
inputs: {%s}
event_ordering: {out_of_order: %v, late_arrival: none}
windows: {include: start}
checkpoint_interval: %v
outputs: {results: {%s}}
query: %q
`, run.name, broker, redisURL, inputs, nexmarkTolerance, nexmarkCheckpoints, output, run.tidemarkText())
}

func (l *lab) writeLabels() error {
	var csv strings.Builder
	csv.WriteString("code,label\n")
	for code := range nexmarkLabels {
		fmt.Fprintf(&csv, "%d,label-%[1]d\n", code)
	}
	_, err := l.write("labels.csv", csv.String())
	return err
}

// fillNexmark gives each topic so many of the generator's first events. A record's timestamp is its event's time.
func (l *lab) fillNexmark(ctx context.Context, counts map[string]int) error {
	most := 0
	for name, count := range counts {
		if err := l.kafka.CreateTopic(ctx, name, nexmarkPartitions); err != nil {
			return err
		}
		most = max(most, count)
	}
	p, err := l.newProducer(topic{}, kgo.ProducerLinger(50*time.Millisecond), kgo.ProducerBatchMaxBytes(256<<10))
	if err != nil {
		return err
	}
	defer p.client.Close()
	words := append(l.java(workload{}, "NexmarkEvents"), strconv.Itoa(most))
	generator := exec.CommandContext(ctx, words[0], words[1:]...)
	generator.Stderr = os.Stderr
	printed, err := generator.StdoutPipe()
	if err := errors.Join(err, generator.Start()); err != nil {
		return err
	}
	lines, n := bufio.NewScanner(printed), 0
	for ; lines.Scan(); n++ {
		payload := slices.Clone(lines.Bytes())
		text, _, _ := strings.Cut(strings.TrimPrefix(string(payload), `{"ts":"`), `"`)
		at, timeErr := time.Parse(time.RFC3339, text)
		err = cmp.Or(err, timeErr)
		for name, count := range counts {
			if n < count {
				p.client.Produce(ctx, &kgo.Record{Topic: name, Partition: int32(n % nexmarkPartitions), Timestamp: at, Value: payload}, p.sent)
			}
		}
		p.bytes += len(payload)
	}
	if err := errors.Join(err, lines.Err(), generator.Wait(), p.flush(ctx)); err != nil {
		return fmt.Errorf("generating Nexmark's events: %w", err)
	}
	syscall.Sync()
	log.Printf("%d events of %d bytes", n, p.bytes/n)
	return nil
}

func (l *lab) removeOutput(ctx context.Context, run nexmarkRun) error {
	_, err := l.kafka.Admin.DeleteTopic(ctx, run.output)
	return errors.Join(err, l.redis.Client.FlushAll(ctx).Err(), os.RemoveAll(filepath.Join(l.scratch, run.output)))
}
