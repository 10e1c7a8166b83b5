package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"tidemark/integration/testbed"
)

const nexmarkHeap = "4g"

// flinkBackends are the heap, where Flink is fastest, and RocksDB, which Nexmark's authors use.
var flinkBackends = [2]string{"hashmap", "rocksdb"}

var statefulSQL = regexp.MustCompile(`GROUP BY|ROW_NUMBER|JOIN (people|auctions|bids)`)

// backendOf gives the backend whose result stands for the wanted one. A query with no state is run only once.
func (q nexmarkQuery) backendOf(wanted string) string {
	if statefulSQL.MatchString(q.query) {
		return wanted
	}
	return flinkBackends[0]
}

// flinkSession is one JVM that runs all the queries, as Nexmark's own cluster does. It starts when it is first needed.
type flinkSession struct {
	*lab
	process *testbed.Process
	scripts io.Writer
}

func (s *flinkSession) start() (err error) {
	// A heap that is there from the start spares the first queries the page faults and collections of its growth.
	java := slices.Insert(s.java(workload{heap: nexmarkHeap}, "FlinkSession"), 1, "-Xms"+nexmarkHeap, "-XX:+AlwaysPreTouch")
	words := slices.Concat(java, s.flinkSettings(), []string{
		"rest.bind-port=0",
		"execution.checkpointing.incremental=true",
		"taskmanager.memory.managed.size=1g",
		"execution.checkpointing.interval=" + fmt.Sprint(nexmarkCheckpoints.Seconds(), "s"),
		"table.exec.mini-batch.enabled=true",
		"table.exec.mini-batch.allow-latency=2s",
		"table.exec.mini-batch.size=50000",
		"table.optimizer.distinct-agg.split.enabled=true",
	})
	command := exec.Command(words[0], words[1:]...)
	if s.scripts, err = command.StdinPipe(); err == nil {
		s.process, err = testbed.StartProcess(command)
	}
	return err
}

func (s *flinkSession) close() {
	if s.process != nil {
		_ = s.process.Close() // it fails only if the process cannot be signalled
		s.process = nil
	}
}

// run counts from when all the job's tasks are running, and so leaves out its planning and deployment.
func (s *flinkSession) run(ctx context.Context, run nexmarkRun, backend string) (usage, error) {
	path, err := s.write("nexmark.sql", s.script(run))
	if err == nil && s.process == nil {
		err = s.start()
	}
	if err != nil {
		return usage{}, err
	}
	printed, logged := len(s.process.Stdout()), len(s.process.Log())
	if _, err := fmt.Fprintln(s.scripts, backend, path); err != nil {
		return usage{}, err
	}
	var readings [2]usage
	for i, word := range [2]string{"running", "finished"} {
		if err = s.await(ctx, printed, word); err == nil {
			readings[i], err = s.usage(ctx, s.process)
		}
		if err != nil {
			log.Print(causes(s.process.Log()[logged:]))
			if !errors.Is(err, errJobFailed) {
				s.close() // the job may still be running
			}
			return usage{}, err
		}
	}
	return readings[1].since(readings[0]), nil
}

var errJobFailed = errors.New("the job failed")

// await waits until the session prints a word, after what it had printed before the job.
func (s *flinkSession) await(ctx context.Context, printed int, word string) error {
	for {
		if text := s.process.Stdout()[printed:]; strings.Contains(text, word) {
			return nil
		} else if strings.Contains(text, "failed") {
			return errJobFailed
		}
		if err := pause(ctx, markPoll, s.process); err != nil {
			return err
		}
	}
}

// causes leaves the stack frames out of a Java log.
func causes(text string) string {
	return tail(regexp.MustCompile(`(?m)^\s+(at|\.\.\.) .*\n`).ReplaceAllString(text, ""))
}

var nexmarkColumns = []string{
	"auction BIGINT", "bidder BIGINT", "price BIGINT", "channel STRING", "url STRING", "extra STRING",
	"id BIGINT", "itemName STRING", "description STRING", "initialBid BIGINT", "reserve BIGINT", "expires TIMESTAMP_LTZ(3)", "seller BIGINT", "category BIGINT",
	"name STRING", "city STRING", "state STRING",
}

// script declares only the columns that the query names, so that the JSON parser skips the others.
func (s *flinkSession) script(run nexmarkRun) string {
	words := regexp.MustCompile(`\w+`).FindAllString(run.flinkText(), -1)
	columns := slices.DeleteFunc(slices.Clone(nexmarkColumns), func(column string) bool { return !slices.Contains(words, strings.Fields(column)[0]) })
	if columns = append(columns, "ts TIMESTAMP_LTZ(3)"); run.byArrival {
		columns[len(columns)-1] += " METADATA FROM 'timestamp'"
	}
	const json = "'format' = 'json', 'json.timestamp-format.standard' = 'ISO-8601'"
	kafka := fmt.Sprintf("'connector' = 'kafka', 'properties.bootstrap.servers' = '%s', %s", s.kafka.Addr, json)
	output := fmt.Sprintf(`WITH (%s, 'topic' = '%s', 'sink.delivery-guarantee' = 'at-least-once', 'properties.compression.type' = 'snappy',
  'properties.batch.size' = '262144', 'properties.linger.ms' = '20')`, kafka, run.output)
	if run.files {
		output = fmt.Sprintf("PARTITIONED BY (dt, hm) WITH ('connector' = 'filesystem', 'path' = 'file://%s', %s)", filepath.Join(s.scratch, run.output), json)
	} else if run.id != nil {
		output = fmt.Sprintf("WITH ('connector' = 'redis', 'url' = '%s', 'id-columns' = '%d')", s.redis.URL(), len(run.id))
	}
	return fmt.Sprintf(`CREATE TABLE events (kind STRING, %s, WATERMARK FOR ts AS ts - INTERVAL '%.0f' SECOND)
WITH (%s, 'topic' = '%s', 'properties.group.id' = '%s', 'properties.max.poll.records' = '5000', 'properties.receive.buffer.bytes' = '-1',
  'scan.startup.mode' = 'earliest-offset', 'scan.bounded.mode' = 'latest-offset');
CREATE VIEW people AS SELECT * FROM events WHERE kind = 'person';
CREATE VIEW auctions AS SELECT * FROM events WHERE kind = 'auction';
CREATE VIEW bids AS SELECT * FROM events WHERE kind = 'bid';
CREATE TABLE labels (code BIGINT, label STRING) WITH ('connector' = 'devices', 'path' = '%s');
CREATE TABLE results %s AS %s`,
		strings.Join(columns, ", "), nexmarkTolerance.Seconds(), kafka, run.topic, s.freshName("flink"), filepath.Join(s.scratch, "labels.csv"), output, run.flinkText())
}
