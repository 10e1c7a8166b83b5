package main

import (
	"context"
	"errors"
	"fmt"
	"html"
	"os"
	"path/filepath"
	"strings"
)

// The chart's measures, in pixels.
const (
	chartColumn, chartLabel, chartBars = 400, 120, 220
	chartRow, chartTop                 = 17, 62
)

// A bar stops at chartLongest times the peer's rate, and a line marks chartGoal.
const chartGoal, chartLongest = 10, 20

type bar struct {
	label string
	ratio float64
}

// chart draws the saved results' ratios for the README.
func chart(_ context.Context, l *lab) (problems error) {
	var ours, theirs []bar
	for _, w := range workloads {
		entries, err := l.entries(w)
		problems, ours = errors.Join(problems, err), appendBar(ours, w.name, entries)
	}
	for _, q := range nexmarkQueries {
		var entries []entry
		for _, name := range [2]string{tidemark, flinkName + "-" + flinkBackends[0]} {
			r, found, err := loadResult(l.nexmarkPath(q, name), l.nexmarkData(q))
			if problems = errors.Join(problems, err); found {
				entries = append(entries, entry{name, r})
			}
		}
		theirs = appendBar(theirs, q.name, entries)
	}
	if len(ours) == 0 || len(theirs) == 0 {
		return errors.Join(problems, errors.New("run throughput and nexmark first, with a peer"))
	}
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="12" fill="#1f2328">
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="12" y="20" font-size="14" font-weight="bold">Events per CPU-second, as a multiple of the faster peer's</text>
`, 2*chartColumn, chartTop+chartRow*max(len(ours), len(theirs))+10)
	drawBars(&svg, 0, "Our workloads", ours)
	drawBars(&svg, chartColumn, "Nexmark", theirs)
	path := filepath.Join(l.home, "..", "docs", "speed.svg")
	fmt.Println("Wrote", path)
	return errors.Join(problems, os.WriteFile(path, []byte(svg.String()+"</svg>\n"), 0o644))
}

func appendBar(bars []bar, label string, entries []entry) []bar {
	for _, e := range entries {
		if ratio := e.timesFasterPeer(entries); ratio > 0 {
			bars = append(bars, bar{label, ratio})
		}
	}
	return bars
}

func drawBars(svg *strings.Builder, left int, title string, bars []bar) {
	start, goal := left+chartLabel, left+chartLabel+chartBars*chartGoal/chartLongest
	fmt.Fprintf(svg, `<text x="%d" y="%d" text-anchor="end" font-weight="bold">%s</text>
<text x="%d" y="%[2]d" text-anchor="middle" fill="#59636e">goal: %[5]d×</text>
<path d="M%[4]d %[6]dv%[7]d" stroke="#b6bec7" stroke-dasharray="3 3"/>
`, start-8, chartTop-12, title, goal, chartGoal, chartTop-6, chartRow*len(bars)+6)
	for i, b := range bars {
		top, length := chartTop+chartRow*i, int(chartBars*min(b.ratio, chartLongest)/chartLongest)
		fmt.Fprintf(svg, `<text x="%d" y="%d" text-anchor="end">%s</text><rect x="%d" y="%d" width="%d" height="12" fill="#1b7f9e"/><text x="%d" y="%[2]d">%.1[8]f×</text>
`, start-8, top+10, html.EscapeString(b.label), start, top, length, start+length+5, b.ratio)
	}
}
