package advice

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"tidemark/internal/job"
	"tidemark/internal/stream"
	"tidemark/internal/value"
)

func histogram(counts map[value.Time]uint64) (h stream.Histogram) {
	for span, count := range counts {
		bucket, _ := slices.BinarySearch(stream.Tolerances[:], span)
		h[bucket] += count
	}
	return h
}

func TestEachSettingIsPriced(t *testing.T) {
	spans := histogram(map[value.Time]uint64{0: 9000, value.Second: 900, 4 * value.Second: 95, 8 * value.Second: 5})
	advice := Of([]stream.InputStats{{Disorder: spans, Lateness: spans}}, &job.Ordering{OutOfOrder: 3 * value.Second, LateArrival: value.Never, Drop: true}, false)
	var got []string
	for _, c := range advice.Tables[0].Choices {
		got = append(got, fmt.Sprint(c.Value, " ", c.Caught, " ", c.Current, c.Advised))
	}
	want := []string{
		"0s 10.0% false false", "100ms 10.0% false false", "500ms 10.0% false false", "1s 1.0% false false", "2s 1.0% false false",
		"3s 0.05% to 1.0% true false", "5s 0.05% false true", "10s 0% false false",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if want := "event_ordering:\n  out_of_order: 5s\n  late_arrival: 10s\n  action: drop\n"; advice.Block != want {
		t.Errorf("got %q", advice.Block)
	}
}

func TestAdviceIsAlwaysAValidSetting(t *testing.T) {
	for _, span := range append(stream.Tolerances[:], 400*value.Day) {
		spans := histogram(map[value.Time]uint64{span: 10})
		block := Of([]stream.InputStats{{Disorder: spans, Lateness: spans}}, nil, false).Block
		words := strings.Fields(block)
		ordering, err := job.ParseOrdering(job.OrderingText{OutOfOrder: words[2], LateArrival: words[4], Action: words[6]})
		if err != nil || ordering.LateArrival < span || ordering.OutOfOrder != min(span, job.MaxOutOfOrder) {
			t.Errorf("for events %s behind: %v\n%s", job.FormatSpan(span), err, block)
		}
	}
}

func TestRevisingIsAdvisedForLongerThanAnyEventWasLate(t *testing.T) {
	for worst, want := range map[value.Time]string{0: "1h", 40 * value.Minute: "6h", 6 * value.Day: "30d", 400 * value.Day: "30d"} {
		spans := histogram(map[value.Time]uint64{value.Second: 1e6, worst: 1})
		block := Of([]stream.InputStats{{Disorder: spans, Lateness: spans}}, nil, true).Block
		if !strings.Contains(block, "out_of_order: 1s\n") || !strings.Contains(block, "action: revise") || !strings.HasSuffix(block, "revise_within: "+want+"\n") {
			t.Errorf("with one event %s late:\n%s", job.FormatSpan(worst), block)
		}
	}
}

func TestABusyInputDoesNotOutvoteAQuietOne(t *testing.T) {
	busy, quiet := histogram(map[value.Time]uint64{0: 1e9}), histogram(map[value.Time]uint64{value.Minute: 10})
	if block := Of([]stream.InputStats{{Disorder: busy}, {Disorder: quiet}}, nil, false).Block; !strings.Contains(block, "out_of_order: 1m\n") {
		t.Error(block)
	}
}

func TestNoEventsGiveNoAdvice(t *testing.T) {
	sample := Sample{Inputs: make([]stream.InputStats, 1)}
	if err := sample.Report(new(strings.Builder), nil, true); err == nil || !strings.Contains(err.Error(), "no events") {
		t.Errorf("got %v", err)
	}
}

func TestPercentKeepsTheEndsApart(t *testing.T) {
	for part, want := range map[uint64]string{0: "0%", 1: "<0.01%", 999_999: "99.9%", 1_000_000: "100%"} {
		if got := Percent(part, 1_000_000); got != want {
			t.Errorf("%d in a million is %s, want %s", part, got, want)
		}
	}
}
