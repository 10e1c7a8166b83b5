package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"tidemark/integration/testbed"
)

const (
	fileEvents = 2_000_000
	// pipedFiles is how many times the file's events are streamed through a pipe: about 10 GB by default.
	pipedFiles = 22
	duckResult = "duckdb.jsonl"
)

// fileCost is what a command took, as the medians of its runs.
type fileCost struct{ cpu, wall, peakMB float64 }

// files times queries over a file, beside DuckDB. All commands run in the scratch folder.
func files(ctx context.Context, l *lab) (err error) {
	queries := fileQueries
	if pflag.CommandLine.Changed("workloads") {
		queries, err = choose(fileQueries, l.workloads)
	}
	_, missing := exec.LookPath("duckdb")
	if err := errors.Join(err, missing); err != nil {
		return err
	}
	events := cmp.Or(l.events, fileEvents)
	if err := errors.Join(buildTidemark(ctx, l), l.createFiles(ctx, wholeFile(events))); err != nil {
		return err
	}
	printHeader("Query", "CPU on one core, s", "DuckDB's", "Ratio", "CPU on two, s", "DuckDB's", "Wall on two, s", "DuckDB's",
		"Two cores against one", "Peak MB", "DuckDB's", "Rows, the same from both")
	for _, q := range queries {
		if failure := l.compareOnFile(ctx, q); failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", q.name, failure))
		}
	}
	if len(queries) < len(fileQueries) {
		return err
	}
	return errors.Join(err, l.reportPipe(ctx, wholeFile(events*pipedFiles)))
}

// wholeFile lays out about so many events in all, counting the warm-up and the closing window.
func wholeFile(events int) layout {
	data := fleet.layOut(events, 1, 0)
	data.runWindows = max(1, data.runWindows-1)
	return data
}

// createFiles writes the events as JSON lines, and has DuckDB make the other inputs of them.
func (l *lab) createFiles(ctx context.Context, data layout) error {
	file, err := os.Create(filepath.Join(l.scratch, "telemetry.jsonl"))
	if err != nil {
		return err
	}
	if err := errors.Join(writeEvents(file, data), file.Sync(), file.Close()); err != nil {
		return err
	}
	_, err = l.timeCommand(ctx, 2, nil, "duckdb", "-c", `CREATE VIEW t AS FROM read_json('telemetry.jsonl', columns = {`+allColumns+`});
COPY t TO 'telemetry.csv';
COPY (SELECT * REPLACE (ts::TIMESTAMP AS ts) FROM t) TO 'telemetry.parquet';
COPY (SELECT DISTINCT deviceId, 'owner-' || hash(deviceId) % 100 AS owner FROM t) TO 'devices.json'`)
	return err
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

// queryCommand gives a command that leaves the query's results in the file at the path.
func (l *lab) queryCommand(q fileQuery, input string) (command []string, results string, err error) {
	path, err := l.write("query.sql", q.query)
	processor, absErr := filepath.Abs(l.processor)
	results = "output.jsonl"
	if strings.Contains(q.query, "INTO stats") {
		results = "stats.jsonl"
	}
	command = append([]string{processor, "query", path, "--input", "telemetry=" + input, "--output-dir", "."}, q.flags...)
	return command, filepath.Join(l.scratch, results), errors.Join(err, absErr)
}

func (q fileQuery) input() string { return "telemetry." + cmp.Or(q.format, "jsonl") }

func (q fileQuery) duckCommand(cores int) []string {
	from := "'" + q.input() + "'"
	if q.format == "" {
		from = fmt.Sprintf("read_json(%s, format = 'newline_delimited', columns = {%s})", from, q.columns)
	}
	return []string{"duckdb", "-c", fmt.Sprintf("SET threads = %d; CREATE VIEW telemetry AS FROM %s; COPY (%s) TO '%s' (FORMAT json)",
		cores, from, q.duck, duckResult)}
}

func (l *lab) compareOnFile(ctx context.Context, q fileQuery) error {
	command, results, err := l.queryCommand(q, q.input())
	if err != nil {
		return err
	}
	duckResults := filepath.Join(l.scratch, duckResult)
	var ours, theirs [2][]fileCost // by cores, less one
	for run := range 2 * l.runs {
		// Truncating the last run's results would be counted as work.
		_, _ = os.Remove(results), os.Remove(duckResults)
		cores := run%2 + 1
		our, err := l.timeCommand(ctx, cores, nil, command...)
		their, duckErr := l.timeCommand(ctx, cores, nil, q.duckCommand(cores)...)
		if err := errors.Join(err, duckErr); err != nil {
			return err
		}
		ours[cores-1], theirs[cores-1] = append(ours[cores-1], our), append(theirs[cores-1], their)
	}
	found, err := digestFile(results)
	wanted, duckErr := digestFile(duckResults)
	if err := errors.Join(err, duckErr); err != nil {
		return err
	}
	if !found.equals(wanted) || found.rows == 0 {
		return fmt.Errorf("the results differ: %+v, and from DuckDB %+v", found, wanted)
	}
	one, two, duckOne, duckTwo := medianCost(ours[0]), medianCost(ours[1]), medianCost(theirs[0]), medianCost(theirs[1])
	cells := []string{q.name}
	for _, figure := range []float64{one.cpu, duckOne.cpu, one.cpu / duckOne.cpu, two.cpu, duckTwo.cpu, two.wall, duckTwo.wall, one.wall / two.wall} {
		cells = append(cells, fmt.Sprintf("%.2f", figure))
	}
	printRow(append(cells, fmt.Sprintf("%.0f", two.peakMB), fmt.Sprintf("%.0f", duckTwo.peakMB), fmt.Sprint(found.rows))...)
	return nil
}

func medianCost(runs []fileCost) fileCost {
	of := func(figure func(fileCost) float64) float64 {
		var all []float64
		for _, run := range runs {
			all = append(all, figure(run))
		}
		slices.Sort(all)
		return median(all)
	}
	return fileCost{of(func(c fileCost) float64 { return c.cpu }), of(func(c fileCost) float64 { return c.wall }), of(func(c fileCost) float64 { return c.peakMB })}
}

// reportPipe shows that memory does not grow with the input, once tolerances are given.
func (l *lab) reportPipe(ctx context.Context, data layout) error {
	command, results, err := l.queryCommand(fileQuery{query: example, flags: tolerances}, "/dev/stdin")
	if err != nil {
		return err
	}
	reader, writer := io.Pipe()
	defer reader.Close()
	go func() { writer.CloseWithError(writeEvents(writer, data)) }()
	cost, err := l.timeCommand(ctx, 2, reader, command...)
	if err != nil {
		return err
	}
	found, err := digestFile(results)
	if least := data.windows() * min(data.keys, data.perWindow); err == nil && found.rows < least {
		return fmt.Errorf("the pipe gave %d rows, and should give at least %d", found.rows, least)
	}
	fmt.Printf("\nThe tumbling query with tolerances read %d events from a pipe in %.0f MB.\n", data.windows()*data.perWindow, cost.peakMB)
	return err
}

// timeCommand samples memory as the command runs, since the rusage of a child starts from its parent's peak.
func (l *lab) timeCommand(ctx context.Context, cores int, stdin io.Reader, args ...string) (cost fileCost, err error) {
	ctx, cancel := context.WithTimeout(ctx, l.limit)
	defer cancel()
	command := exec.CommandContext(ctx, args[0], args[1:]...)
	command.Dir, command.Stdin, command.Env = l.scratch, stdin, append(os.Environ(), fmt.Sprint("GOMAXPROCS=", cores))
	began := time.Now()
	process, err := testbed.StartProcess(command)
	if err != nil {
		return cost, err
	}
	for ; !process.Exited(); time.Sleep(markPoll) {
		resident, _ := peakMB(process.Pid) // fails once the process has ended
		cost.peakMB = max(cost.peakMB, resident)
	}
	state := command.ProcessState
	if !state.Success() {
		return cost, withLog(failure(ctx, errors.New(state.String())), process)
	}
	cost.cpu, cost.wall = (state.UserTime() + state.SystemTime()).Seconds(), time.Since(began).Seconds()
	return cost, nil
}
