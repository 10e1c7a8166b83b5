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
	if engine == flinkName {
		engine += "-" + l.flinkState
	}
	return filepath.Join(l.home, "results", fmt.Sprintf("nexmark-%s.%s.%d.json", q, engine, l.nexmarkEvents()))
}

// nexmarkTable prints the saved results of the chosen queries. It fails if Tidemark did, or if any results differ.
func nexmarkTable(_ context.Context, l *lab) error {
	chosen, problems := choose(nexmarkQueries, l.queries)
	printHeader("Query", "Computes", "Output", "Tidemark, events/CPU-s", "Flink, events/CPU-s", "Ratio", "Events/s, Tidemark / Flink", "JIT left out", "Results")
	var ratios []float64
	for _, q := range chosen {
		var entries []entry
		var perCPU, perSecond [2]string
		for i, name := range [2]string{tidemark, flinkName} {
			r, found, err := loadResult(l.nexmarkPath(q, name), l.nexmarkData(q))
			if problems = errors.Join(problems, err); !found {
				continue
			}
			if entries = append(entries, entry{name, r}); r.Failure != "" {
				perCPU[i] = "failed"
				continue
			}
			perCPU[i], perSecond[i] = thousands(median(r.perSecond(cpuClock))), thousands(median(r.perSecond(wallClock)))
			if r.Taken.Before(benchStart) {
				perCPU[i] += r.Taken.Format(" (saved Jan 2 15:04)")
			}
		}
		if len(entries) == 0 {
			continue
		}
		first, last, ratio := entries[0], entries[len(entries)-1], ""
		verdict, good := first.verdict(entries, nil)
		if !good {
			problems = errors.Join(problems, fmt.Errorf("%s: %s", q, verdict))
		} else if len(entries) == 2 && last.Failure == "" {
			ratios = append(ratios, last.Runs[0].CPU/first.Runs[0].CPU)
			ratio = first.ratio(entries)
		}
		printRow(q.name, q.about, q.outputName(), perCPU[0], perCPU[1], ratio, perSecond[0]+" / "+perSecond[1], last.jitShare(), verdict)
	}
	if len(ratios) > 0 {
		fmt.Printf("\nOver the %d queries with the same results, the geometric mean of the ratios is %.1fx and the lowest is %.1fx. "+
			"Each read %d events, and Flink's state backend was %s.\n", len(ratios), geometricMean(ratios), slices.Min(ratios), l.nexmarkEvents(), l.flinkState)
	}
	return problems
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
