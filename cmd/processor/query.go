package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"tidemark/internal/app/local"
	"tidemark/internal/function"
	"tidemark/internal/job"
	"tidemark/internal/objectstore"
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/value"
)

// heapFloor is the least garbage that a query gathers between collections.
const heapFloor = 16 << 20

type queryFlags struct {
	inputs, references           []string
	functions, aggregates        []string
	csv                          csvFlags
	tables                       tableFlags
	outputDir                    string
	ordering                     job.OrderingText
	compatibilityLevel, timeZone string
}

func newQueryCommand() *cobra.Command {
	var flags queryFlags
	cmd := &cobra.Command{
		Use:     "query QUERY.sql | JOB.yaml --input NAME=FILE ...",
		Short:   "Run a query or a job over files, and print its results as JSON lines",
		Example: "  processor query fleet.sql --input telemetry=events.json --reference devices=devices.csv",
		Args:    oneArgument,
		RunE: func(cmd *cobra.Command, args []string) error {
			return flags.run(cmd.Context(), args[0], cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	cmd.Flags().StringArrayVar(&flags.inputs, "input", nil, "`NAME=FILE` of events, a path or a URL: JSON, CSV, Avro or Parquet, perhaps gzipped; - is standard input")
	cmd.Flags().StringArrayVar(&flags.references, "reference", nil, "`NAME=FILE` of reference data")
	cmd.Flags().StringArrayVar(&flags.functions, "udf", nil, "`NAME=FILE` of a JavaScript function")
	cmd.Flags().StringArrayVar(&flags.aggregates, "uda", nil, "`NAME=FILE` of a JavaScript aggregate")
	flags.csv.register(cmd)
	flags.tables.register(cmd)
	cmd.Flags().StringVar(&flags.outputDir, "output-dir", "", "write each output to `DIR`/OUTPUT.jsonl")
	cmd.Flags().StringVar(&flags.ordering.OutOfOrder, "out-of-order", "", "out-of-order tolerance, a `duration`; without tolerances events are taken in timestamp order")
	cmd.Flags().StringVar(&flags.ordering.LateArrival, "late-arrival", "", "late-arrival tolerance, a `duration` or none")
	cmd.Flags().StringVar(&flags.ordering.Action, "action", "", "for events outside the tolerances: adjust (the default), drop or revise")
	cmd.Flags().StringVar(&flags.ordering.ReviseWithin, "revise-within", "", "with --action revise, how far behind the watermark an event may be, a `duration` (default 24h)")
	cmd.Flags().StringVar(&flags.compatibilityLevel, "compatibility-level", "", "behave as an ASA job at this `LEVEL`: 1.0, 1.1 or 1.2")
	cmd.Flags().StringVar(&flags.timeZone, "time-zone", "", "windows of days and longer follow the calendar of this `ZONE`, such as Europe/Berlin (default UTC)")
	return cmd
}

func (flags *queryFlags) run(ctx context.Context, path string, stdout, stderr io.Writer) error {
	q, err := flags.query(path)
	if err != nil {
		return err
	}
	outputs := &local.Outputs{Dir: flags.outputDir, Stdout: stdout}
	q.Output = outputs.Open
	reported := 0
	q.DeadLetter = func(letter record.DeadLetter, where string) {
		if reported++; reported <= local.MaxLocated {
			fmt.Fprintf(stderr, "%s: set aside (%s): %s\n", where, letter.Reason, letter.Detail)
		}
	}
	if isTerminal(stderr) && (flags.outputDir != "" || !isTerminal(stdout)) {
		bar := progressbar.NewOptions64(-1, progressbar.OptionSetWriter(stderr), progressbar.OptionShowBytes(true), progressbar.OptionClearOnFinish())
		defer bar.Close()
		q.Progress = func(read, total int64) {
			if total > 0 && bar.GetMax64() != total {
				bar.ChangeMax64(total)
			}
			_ = bar.Set64(read)
		}
	}
	// A query that keeps little would be collected every few megabytes. This is never touched, so it takes no memory.
	defer runtime.KeepAlive(make([]byte, heapFloor))
	summary, err := local.Run(ctx, q)
	if closeErr := outputs.Close(); err == nil {
		err = closeErr
	}
	for _, notice := range summary.Notices {
		fmt.Fprintln(stderr, "notice:", notice)
	}
	if err == nil && reported > 0 {
		fmt.Fprintln(stderr, summary.Summary())
	}
	return err
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func (flags *queryFlags) query(path string) (q local.Query, err error) {
	if q.Inputs, err = namedFiles("--input", flags.inputs); err != nil {
		return q, err
	}
	if q.References, err = namedFiles("--reference", flags.references); err != nil {
		return q, err
	}
	if isJobFile(path) {
		err = useJob(&q, path)
	} else {
		q.Options.File = path
		q.Text, err = job.ReadText(path)
	}
	if err != nil {
		return q, err
	}
	err = errors.Join(
		flags.applySettings(&q), flags.addScripts(&q.Options), flags.tables.apply(&q), flags.csv.apply(q.Inputs, q.References),
		locateURLs(q.Inputs), locateURLs(q.References),
	)
	if err == nil && isJobFile(path) {
		err = checkSupplied(&q)
	}
	return q, err
}

// applySettings leaves a job's settings alone unless a flag is given for them.
func (flags *queryFlags) applySettings(q *local.Query) (err error) {
	if flags.timeZone != "" {
		if _, err := value.LoadZone(flags.timeZone); err != nil {
			return fmt.Errorf("--time-zone: %w", err)
		}
		q.Options.TimeZone = flags.timeZone
	}
	if flags.compatibilityLevel != "" {
		if q.Options.CompatibilityLevel, err = plan.ParseCompatibilityLevel(flags.compatibilityLevel); err != nil {
			return fmt.Errorf("--compatibility-level: %w", err)
		}
	}
	if flags.ordering != (job.OrderingText{}) {
		q.Ordering, err = job.ParseOrdering(flags.ordering)
	}
	return err
}

func (flags *queryFlags) addScripts(options *plan.Options) error {
	for flag, pairs := range map[string][]string{"--udf": flags.functions, "--uda": flags.aggregates} {
		files, err := namedFiles(flag, pairs)
		if err != nil {
			return err
		}
		for name, file := range files {
			script := function.Script{Name: name, Aggregate: flag == "--uda"}
			if script.Source, err = job.ReadText(file.Path); err != nil {
				return err
			}
			others := slices.DeleteFunc(options.Scripts, func(own function.Script) bool {
				return strings.EqualFold(own.Name, name) && own.Aggregate == script.Aggregate
			})
			options.Scripts = append(others, script)
		}
	}
	return nil
}

func locateURLs(files map[string]local.File) error {
	for name, file := range files {
		if !objectstore.IsURL(file.Path) {
			continue
		}
		object, err := objectstore.FromEnvironment(file.Path)
		if err == nil {
			file.Store, file.Path, err = objectstore.Locate(object)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		files[name] = file
	}
	return nil
}

func namedFiles(flag string, pairs []string) (map[string]local.File, error) {
	files, seen := map[string]local.File{}, map[string]bool{}
	for _, pair := range pairs {
		name, path, _ := strings.Cut(pair, "=")
		if name == "" || path == "" {
			return nil, fmt.Errorf("%s %s: write NAME=FILE, where NAME is what the query calls it", flag, pair)
		}
		if seen[strings.ToLower(name)] {
			return nil, fmt.Errorf("%s names %s twice; join the files, or pipe them to %s=-", flag, name, name)
		}
		files[name], seen[strings.ToLower(name)] = local.File{Path: path}, true
	}
	return files, nil
}
