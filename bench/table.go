package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// entry is an engine's line of the table.
type entry struct {
	engine string
	result
}

// savedTable prints the saved results of the chosen workloads. It fails if Tidemark did, or if any results differ.
func savedTable(_ context.Context, l *lab) error {
	chosen, err := choose(workloads, l.workloads)
	if err != nil {
		return err
	}
	printHeader(slices.Concat([]string{"Workload", "Engine"}, figureNames, []string{"Against faster peer", "Results"})...)
	var notes []string
	var problems error
	for _, w := range chosen {
		entries, err := l.entries(w)
		if err != nil {
			return err
		}
		if len(entries) == 0 {
			continue
		}
		var calculated *digest
		if w.direct {
			calculated = new(calculate(l.layoutOf(w)))
		}
		for _, e := range entries {
			verdict, good := e.verdict(entries, calculated)
			if !good {
				problems = errors.Join(problems, fmt.Errorf("%s on %s: %s", w, e.engine, verdict))
			}
			printRow(slices.Concat([]string{w.name, e.label()}, e.figures(), []string{e.ratio(entries), verdict})...)
		}
		if w.note != "" {
			notes = append(notes, "- "+w.name+": "+w.note+".")
		}
	}
	fmt.Println("\n" + strings.Join(notes, "\n"))
	return problems
}

func (l *lab) entries(w workload) ([]entry, error) {
	var entries []entry
	for _, e := range engines {
		r, found, err := l.load(w, e)
		if err != nil {
			return nil, err
		}
		if found {
			entries = append(entries, entry{e.name, r})
		}
	}
	return entries, nil
}

func (e entry) label() string {
	if e.Taken.Before(benchStart) {
		return fmt.Sprintf("%s (saved %s)", e.engine, e.Taken.Format("Jan 2 15:04"))
	}
	return e.engine
}

var figureNames = []string{"Events/s", "Events/CPU-s", "Slowest to fastest run", "JIT left out", "Redis CPU, ns/event", "Peak MB"}

func (r result) figures() []string {
	if len(r.Runs) == 0 {
		return make([]string, len(figureNames))
	}
	cpu := r.perSecond(cpuClock)
	return []string{
		thousands(median(r.perSecond(wallClock))),
		thousands(median(cpu)),
		thousands(cpu[0]) + " to " + thousands(cpu[len(cpu)-1]),
		r.jitShare(),
		fmt.Sprintf("%.0f", float64(time.Second)/median(r.perSecond(redisClock))),
		fmt.Sprintf("%.0f", r.PeakMB),
	}
}

// jitShare shows how warm a JVM was: its compilers' CPU time during the runs, against the time that is counted.
func (r result) jitShare() string {
	var jit, counted float64
	for _, run := range r.Runs {
		jit, counted = jit+run.JIT, counted+run.CPU
	}
	if jit == 0 {
		return ""
	}
	return fmt.Sprintf("%.0f%%", 100*jit/counted)
}

func (e entry) ratio(entries []entry) string {
	if times := e.timesFasterPeer(entries); times > 0 {
		return fmt.Sprintf("%.1fx", times)
	}
	return ""
}

// timesFasterPeer compares Tidemark's events per CPU-second with the faster peer's. It is 0 for a peer, or with none.
func (e entry) timesFasterPeer(entries []entry) float64 {
	var best float64
	for _, peer := range entries {
		if peer.engine != tidemark && len(peer.Runs) > 0 {
			best = max(best, median(peer.perSecond(cpuClock)))
		}
	}
	if e.engine != tidemark || e.Failure != "" || best == 0 {
		return 0
	}
	return median(e.perSecond(cpuClock)) / best
}

// verdict checks the results against the calculation if there is one, and otherwise against the other engines'.
func (e entry) verdict(entries []entry, calculated *digest) (text string, good bool) {
	if e.Failure != "" {
		return fmt.Sprintf("%s after %d runs", strings.ReplaceAll(e.Failure, "\n", "; "), len(e.Runs)), e.engine != tidemark
	}
	var same, different []string
	compare := func(name string, other digest) {
		if other == e.Digest {
			same = append(same, name)
		} else {
			different = append(different, fmt.Sprintf("%s (%d)", name, other.Rows))
		}
	}
	if calculated != nil {
		compare("calculated", *calculated)
	}
	for _, other := range entries {
		if calculated == nil && other.engine != e.engine && other.Failure == "" {
			compare(other.engine, other.Digest)
		}
	}
	switch {
	case len(different) > 0:
		return fmt.Sprintf("%d rows, DIFFERENT from %s", e.Digest.Rows, strings.Join(different, ", ")), false
	case len(same) > 0:
		return fmt.Sprintf("%d rows, as %s", e.Digest.Rows, strings.Join(same, ", ")), true
	default:
		return fmt.Sprintf("%d rows, not compared", e.Digest.Rows), true
	}
}

func thousands(n float64) string { return fmt.Sprintf("%.0fk", n/1000) }

func printHeader(cells ...string) {
	printRow(cells...)
	fmt.Println(strings.Repeat("|---", len(cells)) + "|")
}

func printRow(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }
