// Command bench measures Tidemark between real Kafka and Redis, beside Flink SQL and Kafka Streams.
// README.md in this folder gives the method.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/pflag"
	containerlog "github.com/testcontainers/testcontainers-go/log"
)

type options struct {
	workloads []string
	engines   []string
	events    int
	runs      int
	warmUp    float64
	limit     time.Duration
	duration  time.Duration
	profile   string
	processor string

	queries    []string
	flinkState []string
}

var modes = map[string]func(context.Context, *lab) error{
	"throughput": throughput,
	"table":      savedTable,
	"chart":      chart,
	"latency":    latency,
	"idle":       idle,
	"scale":      scale,
	"state":      state,
	"revision":   revision,
	"spill":      spill,
	"files":      files,
	"forward":    forward,
	"nexmark":    nexmark,
	"tablejoin":  tableJoin,
}

func main() {
	log.SetFlags(log.Ltime)
	containerlog.SetDefault(containerlog.NewNoopLogger())
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() error {
	o := parseFlags()
	names := pflag.Args()
	if len(names) == 0 {
		names = []string{"throughput"}
	}
	for _, name := range names {
		if modes[name] == nil {
			return fmt.Errorf("%q is not one of %s", name, strings.Join(slices.Sorted(maps.Keys(modes)), ", "))
		}
	}
	if o.runs < 1 || o.events < 0 || o.warmUp <= 0 || o.duration < time.Second {
		return errors.New("--runs, --events and --warm-up must be positive, and --for at least a second")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	l, err := newLab(o)
	if err != nil {
		return err
	}
	for _, name := range names {
		fmt.Printf("\n## %s\n\n", name)
		if err = errors.Join(err, modes[name](ctx, l)); ctx.Err() != nil {
			break
		}
	}
	return errors.Join(err, l.close())
}

func parseFlags() (o options) {
	pflag.StringSliceVar(&o.workloads, "workloads", namesOf(workloads), "what to run")
	pflag.StringSliceVar(&o.engines, "engines", namesOf(engines), "what to run it on; saved results stand in for the rest")
	pflag.IntVar(&o.events, "events", 0, "events to measure over all runs, or keys for state, revision and spill (default: each workload's own)")
	pflag.IntVar(&o.runs, "runs", 3, "runs to take the median of")
	pflag.Float64Var(&o.warmUp, "warm-up", 0.5, "events to process first, as a share of those measured")
	pflag.DurationVar(&o.limit, "limit", 4*time.Minute, "time allowed to one engine on one workload; for spill, CPU time")
	pflag.DurationVar(&o.duration, "for", 20*time.Second, "how long latency and idle measure; state takes twice that")
	pflag.StringVar(&o.profile, "profile", "", "write a CPU profile of Tidemark's measured part to this `file`")
	pflag.StringVar(&o.processor, "processor", "", "measure this `binary` instead of building one")
	pflag.StringSliceVar(&o.queries, "queries", namesOf(nexmarkQueries), "what nexmark runs")
	pflag.StringSliceVar(&o.flinkState, "flink-state", flinkBackends[:], "Flink's state backends in nexmark")
	pflag.Usage = func() {
		fmt.Fprintln(os.Stderr, "Usage: go run ./bench [throughput|table|chart|latency|idle|scale|state|revision|spill|files|forward|nexmark|tablejoin]... [flags]")
		pflag.PrintDefaults()
	}
	pflag.Parse()
	return o
}

func namesOf[T fmt.Stringer](items []T) []string {
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = item.String()
	}
	return names
}

// choose gives the named items in the table's order.
func choose[T fmt.Stringer](table []T, names []string) ([]T, error) {
	known := namesOf(table)
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("%q is not one of %s", name, strings.Join(known, ", "))
		}
	}
	return slices.DeleteFunc(slices.Clone(table), func(item T) bool { return !slices.Contains(names, item.String()) }), nil
}
