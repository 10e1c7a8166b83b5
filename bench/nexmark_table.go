package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"

	"github.com/zeebo/xxh3"
)

// nexmarkData tells a saved result from one of another size or another wording of the query.
func (l *lab) nexmarkData(q nexmarkQuery) string {
	return fmt.Sprintf("%d events, query %x", l.nexmarkEvents(), xxh3.HashString(q.tidemarkText()+q.flink))
}

func (l *lab) nexmarkPath(q nexmarkQuery, engine string) string {
	return filepath.Join(l.home, "results", fmt.Sprintf("nexmark-%s.%s.%d.json", q, engine, l.nexmarkEvents()))
}

// nexmarkTable prints the saved results of the chosen queries. It fails if Tidemark did, or if any results differ.
func nexmarkTable(_ context.Context, l *lab) error {
	chosen, problems := choose(nexmarkQueries, l.queries)
	fmt.Printf("Events per CPU-second, over %d events.\n\n", l.nexmarkEvents())
	printHeader("Query", "Computes", "Output", "Tidemark", "Flink, heap", "Ratio", "JIT left out", "Flink, RocksDB", "Ratio", "JIT left out", "Results")
	var ratios [len(flinkBackends)][]float64
	for _, q := range chosen {
		var entries []entry
		load := func(name string) entry {
			r, found, err := loadResult(l.nexmarkPath(q, name), l.nexmarkData(q))
			if problems = errors.Join(problems, err); !found {
				return entry{}
			}
			if !slices.ContainsFunc(entries, func(e entry) bool { return e.engine == name }) {
				entries = append(entries, entry{name, r})
			}
			return entry{name, r}
		}
		ours := load(tidemark)
		cells := []string{q.name, q.about, q.outputName(), ours.rate()}
		for i, backend := range flinkBackends {
			theirs, ratio := load(flinkName+"-"+q.backendOf(backend)), ""
			if ours.finished() && theirs.finished() && ours.Digest == theirs.Digest {
				ratios[i], ratio = append(ratios[i], theirs.Runs[0].CPU/ours.Runs[0].CPU), ours.ratio([]entry{theirs})
			}
			cells = append(cells, theirs.rate(), ratio, theirs.jitShare())
		}
		if len(entries) > 0 {
			verdict, good := entries[0].verdict(entries, nil)
			if printRow(append(cells, verdict)...); !good {
				problems = errors.Join(problems, fmt.Errorf("%s: %s", q, verdict))
			}
		}
	}
	for i, some := range ratios {
		if len(some) > 0 {
			fmt.Printf("\nAgainst Flink on %s, over the %d queries with the same results, the geometric mean of the ratios is %.1fx and the lowest is %.1fx.\n",
				flinkBackends[i], len(some), geometricMean(some), slices.Min(some))
		}
	}
	return problems
}

func (e entry) finished() bool { return len(e.Runs) > 0 && e.Failure == "" }

func (e entry) rate() string {
	switch {
	case e.Failure != "":
		return "failed"
	case !e.finished():
		return ""
	case e.Taken.Before(benchStart):
		return thousands(median(e.perSecond(cpuClock))) + e.Taken.Format(" (saved Jan 2 15:04)")
	default:
		return thousands(median(e.perSecond(cpuClock)))
	}
}

func (q nexmarkQuery) outputName() string {
	switch {
	case q.files:
		return "Files"
	case q.id != nil:
		return "Redis"
	default:
		return "Kafka"
	}
}

func geometricMean(numbers []float64) float64 {
	var sum float64
	for _, n := range numbers {
		sum += math.Log(n)
	}
	return math.Exp(sum / float64(len(numbers)))
}
