package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"tidemark/integration/testbed"
)

// pipedFiles is how many times the file's events are streamed through a pipe: about 10 GB by default.
const pipedFiles = 9

const duckQuery = `SET threads = %d;
COPY (SELECT deviceId, strftime(e, '%%Y-%%m-%%dT%%H:%%M:%%S.0000000Z') AS windowEnd, n, mean FROM (
  SELECT deviceId, epoch_ms((epoch_ms(ts) + 9999) // 10000 * 10000) AS e, count(*) AS n, avg(temperature) AS mean
  FROM read_json('%s', format = 'newline_delimited', columns = {deviceId: 'VARCHAR', ts: 'TIMESTAMP', temperature: 'DOUBLE'})
  WHERE deviceId IS NOT NULL GROUP BY ALL)) TO '%s' (FORMAT json)`

// fileRun is a command that leaves the example job's results in the lab's stats.jsonl.
type fileRun struct {
	name    string
	cores   int
	data    layout
	command []string
	piped   bool
}

// files times the example job over a file of JSON lines, beside DuckDB.
func files(ctx context.Context, l *lab) error {
	if _, err := exec.LookPath("duckdb"); err != nil {
		return err
	}
	if err := buildTidemark(ctx, l); err != nil {
		return err
	}
	events := cmp.Or(l.events, 5_000_000)
	small, large := wholeFile(events), wholeFile(events*pipedFiles)
	input := filepath.Join(l.scratch, "telemetry.jsonl")
	query, err := l.write("example.sql", example)
	if err := errors.Join(err, createEvents(input, small)); err != nil {
		return err
	}
	process := func(input string, flags ...string) []string {
		return append([]string{l.processor, "query", query, "--input", "telemetry=" + input, "--output-dir", l.scratch}, flags...)
	}
	tolerances := []string{"--out-of-order", "5s", "--late-arrival", "1m"}
	var runs []fileRun
	for cores := 1; cores <= 2; cores++ {
		runs = append(runs,
			fileRun{"tidemark", cores, small, process(input), false},
			fileRun{"tidemark, with tolerances", cores, small, process(input, tolerances...), false},
			fileRun{"duckdb", cores, small, []string{"duckdb", "-c", fmt.Sprintf(duckQuery, cores, input, l.statsFile())}, false})
	}
	runs = append(runs, fileRun{"tidemark, with tolerances, piped from the generator", 2, large, process("/dev/stdin", tolerances...), true})
	printHeader("Engine", "Cores", "Events", "Wall, s", "Peak MB", "Results")
	for _, run := range runs {
		err = errors.Join(err, l.reportFileRun(ctx, run))
	}
	return err
}

// wholeFile lays out about so many events in all, counting the warm-up and the closing window.
func wholeFile(events int) layout {
	data := fleet.layOut(events, 1, 0)
	data.runWindows = max(1, data.runWindows-1)
	return data
}

func (l *lab) statsFile() string { return filepath.Join(l.scratch, "stats.jsonl") }

func (l *lab) reportFileRun(ctx context.Context, run fileRun) error {
	var walls []float64
	var peak float64
	for len(walls) < l.runs && (!run.piped || len(walls) == 0) {
		wall, resident, err := l.timeCommand(ctx, run)
		if err != nil {
			return fmt.Errorf("%s: %w", run.name, err)
		}
		walls, peak = append(walls, wall), max(peak, resident)
	}
	slices.Sort(walls)
	found, err := digestFile(l.statsFile(), run.data)
	if err := errors.Join(err, os.Remove(l.statsFile())); err != nil {
		return err
	}
	verdict, good := entry{result: result{Digest: found}}.verdict(nil, new(calculate(run.data)))
	printRow(run.name, fmt.Sprint(run.cores), fmt.Sprint(run.data.windows()*run.data.perWindow),
		fmt.Sprintf("%.2f", median(walls)), fmt.Sprintf("%.0f", peak), verdict)
	if !good {
		return fmt.Errorf("%s: %s", run.name, verdict)
	}
	return nil
}

// timeCommand samples memory as the command runs, since the rusage of a child starts from its parent's peak.
func (l *lab) timeCommand(ctx context.Context, run fileRun) (seconds, peak float64, err error) {
	ctx, cancel := context.WithTimeout(ctx, l.limit)
	defer cancel()
	command := exec.CommandContext(ctx, run.command[0], run.command[1:]...)
	command.Env = append(os.Environ(), fmt.Sprint("GOMAXPROCS=", run.cores))
	if run.piped {
		reader, writer := io.Pipe()
		defer reader.Close()
		go func() { writer.CloseWithError(writeEvents(writer, run.data)) }()
		command.Stdin = reader
	}
	began := time.Now()
	process, err := testbed.StartProcess(command)
	if err != nil {
		return 0, 0, err
	}
	for ; !process.Exited(); time.Sleep(markPoll) {
		resident, _ := peakMB(process.Pid) // fails once the process has ended
		peak = max(peak, resident)
	}
	if !command.ProcessState.Success() {
		return 0, 0, withLog(failure(ctx, errors.New(command.ProcessState.String())), process)
	}
	return time.Since(began).Seconds(), peak, nil
}

func createEvents(path string, data layout) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(writeEvents(file, data), file.Sync(), file.Close())
}

func writeEvents(to io.Writer, data layout) error {
	buffered := bufio.NewWriterSize(to, 1<<20)
	var line []byte
	for e := range data.events() {
		line = append(appendObject(line[:0], &e, fields), '\n')
		if _, err := buffered.Write(line); err != nil {
			return err
		}
	}
	return buffered.Flush()
}

func digestFile(path string, data layout) (digest, error) {
	var d digest
	file, err := os.Open(path)
	if err != nil {
		return d, err
	}
	defer file.Close()
	last := resultTime(data.boundary(data.runs))
	for rows := json.NewDecoder(file); rows.More(); {
		var row struct {
			DeviceID, WindowEnd string
			N, Mean             float64
		}
		if err := rows.Decode(&row); err != nil {
			return d, err
		}
		if row.WindowEnd <= last {
			d.addStats(row.DeviceID, row.WindowEnd, row.N, row.Mean)
		}
	}
	return d, nil
}
