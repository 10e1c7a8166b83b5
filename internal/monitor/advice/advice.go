// Package advice works out, from how late and how disordered events really are, what each setting of
// event_ordering would cost in events and in delay.
package advice

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"tidemark/internal/job"
	"tidemark/internal/record"
	"tidemark/internal/stream"
	"tidemark/internal/value"
)

const (
	// oneIn is how rare the events must be that an advised setting catches.
	oneIn = 1000
	// leastLateArrival leaves room for a producer's retry, which a calm sample does not show.
	leastLateArrival = 5 * value.Second
	// leastReviseWithin does the same for an outage. State is kept that long, so the advice also has a top.
	leastReviseWithin, mostReviseWithin = value.Hour, 30 * value.Day
)

// Advice compares the settings of both tolerances.
type Advice struct {
	Summary string  `json:"summary"` // what the current settings did
	Tables  []Table `json:"tables"`
	Block   string  `json:"block"` // YAML for the job file
}

// Table compares the settings of one tolerance.
type Table struct {
	Setting string   `json:"setting"`
	Delays  string   `json:"delays"` // which results the delay applies to
	Events  uint64   `json:"events"`
	Choices []Choice `json:"choices"`
}

// Choice is what one setting would do.
type Choice struct {
	Value    string  `json:"value"`
	Caught   string  `json:"caught"`   // the share past it; a range if Value lies inside a bucket
	Count    string  `json:"count"`    // the number of those events, likewise
	Fraction float64 `json:"fraction"` // the top of that range
	Delay    string  `json:"delay"`
	Current  bool    `json:"current"`
	Advised  bool    `json:"advised"`
}

// Of advises on a job's inputs. Current may be nil, and canRevise says whether the job could have late events revise.
// It gives nil if no event had a time of its own.
func Of(inputs []stream.InputStats, current *job.Ordering, canRevise bool) *Advice {
	var all stream.InputStats
	disorder := tolerance{limit: job.MaxOutOfOrder, counts: &all.Disorder, current: unset}
	lateness := tolerance{limit: value.Never, counts: &all.Lateness, current: unset, advised: leastLateArrival}
	for i := range inputs {
		all.Add(&inputs[i])
		// The settings apply to every input, and a busy one must not outvote the rest.
		disorder.advised = max(disorder.advised, covering(&inputs[i].Disorder))
		lateness.advised = max(lateness.advised, operatorAbove(covering(&inputs[i].Lateness)))
	}
	if total(disorder.counts)+total(lateness.counts) == 0 {
		return nil
	}
	disorder.advised = min(disorder.advised, disorder.limit)
	lateness.advised = max(lateness.advised, disorder.advised)
	action := "adjust"
	if current != nil {
		if disorder.current, lateness.current = current.OutOfOrder, current.LateArrival; current.Drop {
			action = "drop"
		}
	}
	if canRevise {
		within := max(leastReviseWithin, operatorAbove(longest(&all.Disorder)), operatorAbove(longest(&all.Lateness)))
		action = fmt.Sprintf("revise     # events past either limit correct their own results\n  revise_within: %s", spanText(max(min(within, mostReviseWithin), current.Revises())))
	}
	revised := ""
	if current.Revises() > 0 {
		revised = fmt.Sprintf(" %s more came late and revised their results.", comma(all.Revised))
	}
	dropped := all.SetAsideFor(record.Late) + all.SetAsideFor(record.OutOfOrder)
	events := max(total(lateness.counts), total(disorder.counts))
	return &Advice{
		Summary: fmt.Sprintf("Of %s events, the current settings gave %s a later time and dropped %s: %s in all.",
			comma(events), comma(all.Adjusted()), comma(dropped), Percent(all.Adjusted()+dropped, events)) + revised,
		Tables: []Table{disorder.table("out_of_order", "every result"), lateness.table("late_arrival", "while a partition is quiet")},
		Block: fmt.Sprintf("event_ordering:\n  out_of_order: %s\n  late_arrival: %s\n  action: %s\n",
			spanText(disorder.advised), spanText(lateness.advised), action),
	}
}

const unset value.Time = -1

type tolerance struct {
	counts                  *stream.Histogram
	limit, current, advised value.Time
}

func (t tolerance) table(setting, delays string) Table {
	table := Table{Setting: setting, Delays: delays, Events: total(t.counts)}
	for _, span := range t.spans() {
		least, most := caught(t.counts, span)
		choice := Choice{
			Value: spanText(span), Caught: Percent(most, table.Events), Fraction: float64(most) / float64(max(table.Events, 1)),
			Count: comma(most), Delay: spanText(span), Current: span == t.current, Advised: span == t.advised,
		}
		if low := Percent(least, table.Events); low != choice.Caught {
			choice.Caught = low + " to " + choice.Caught
		}
		if least != most {
			choice.Count = comma(least) + " to " + choice.Count
		}
		if span == value.Never {
			choice.Delay = "no limit"
		}
		table.Choices = append(table.Choices, choice)
	}
	return table
}

// spans lists the settings worth a row: from the last that catches every event to the first that catches none.
func (t tolerance) spans() []value.Time {
	spans := []value.Time{t.advised, t.current}
	for _, span := range slices.Concat(stream.Tolerances[:], []value.Time{value.Never}) {
		_, here := caught(t.counts, span)
		if _, next := caught(t.counts, operatorAbove(span)); next < total(t.counts) {
			spans = append(spans, min(span, t.limit))
		}
		if here == 0 {
			break
		}
	}
	slices.Sort(spans)
	return slices.DeleteFunc(slices.Compact(spans), func(span value.Time) bool { return span == unset })
}

// caught bounds the number of events beyond a span. The bounds meet if it is one of stream.Tolerances.
func caught(counts *stream.Histogram, span value.Time) (least, most uint64) {
	if span == value.Never {
		return 0, 0
	}
	bucket, exact := slices.BinarySearch(stream.Tolerances[:], span)
	for _, count := range counts[bucket+1:] {
		least += count
	}
	if exact {
		return least, least
	}
	return least, least + counts[bucket]
}

func total(counts *stream.Histogram) uint64 {
	beyond, _ := caught(counts, stream.Tolerances[0])
	return counts[0] + beyond
}

// covering is the shortest of stream.Tolerances that catches hardly any event, or value.Never.
func covering(counts *stream.Histogram) value.Time {
	for _, span := range stream.Tolerances {
		if beyond, _ := caught(counts, span); beyond <= total(counts)/oneIn {
			return span
		}
	}
	return value.Never
}

// longest is the shortest of stream.Tolerances that catches no event, or value.Never.
func longest(counts *stream.Histogram) value.Time {
	for _, span := range stream.Tolerances {
		if beyond, _ := caught(counts, span); beyond == 0 {
			return span
		}
	}
	return value.Never
}

func operatorAbove(span value.Time) value.Time {
	if i := slices.IndexFunc(stream.Tolerances[:], func(t value.Time) bool { return t > span }); i >= 0 {
		return stream.Tolerances[i]
	}
	return value.Never
}

func spanText(span value.Time) string {
	if span == value.Never {
		return "none"
	}
	return job.FormatSpan(span)
}

func comma(count uint64) string { return humanize.Comma(int64(count)) }

// Percent writes a share, and never rounds some to none or most to all.
func Percent[N uint64 | float64](part, whole N) string {
	switch percent := 100 * float64(part) / float64(whole); {
	case part == 0:
		return "0%"
	case part >= whole:
		return "100%"
	case percent < 0.01:
		return "<0.01%"
	case percent < 1:
		return fmt.Sprintf("%.2f%%", percent)
	default:
		return fmt.Sprintf("%.1f%%", min(percent, 99.9))
	}
}
