package job

import (
	"testing"

	"tidemark/internal/value"
)

func TestParseSpan(t *testing.T) {
	for text, want := range map[string]value.Time{
		"0": 0, "5s": 5 * value.Second, "1m30s": 90 * value.Second, "7d": 7 * value.Day, "5 Seconds": 5 * value.Second,
		"1 hour, 5 min": 65 * value.Minute, "0.1s": 100 * value.Millisecond, "00:00:05": 5 * value.Second,
		"1.02:03:08.5": 26*value.Hour + 188500*value.Millisecond, "010s": 10 * value.Second,
	} {
		got, err := ParseSpan(text)
		if again, _ := ParseSpan(FormatSpan(got)); err != nil || got != want || again != want {
			t.Errorf("%q: got %d, then %d, %v", text, got, again, err)
		}
	}
	for _, text := range []string{"", "5", "-5s", "s", "5 months", "1:30", "1m30", "1,5s", "99999999999999999999d"} {
		if got, err := ParseSpan(text); err == nil {
			t.Errorf("%q: got %d", text, got)
		}
	}
}

func TestParseOrdering(t *testing.T) {
	for settings, want := range map[[4]string]*Ordering{
		{}:                             nil,
		{"5s", "1m"}:                   {OutOfOrder: 5 * value.Second, LateArrival: value.Minute},
		{"0s", "none", "drop"}:         {LateArrival: value.Never, Drop: true},
		{"", "", "revise"}:             {OutOfOrder: 5 * value.Second, LateArrival: value.Minute, ReviseWithin: value.Day},
		{"0s", "none", "Revise", "2h"}: {LateArrival: value.Never, ReviseWithin: 2 * value.Hour},
	} {
		got, err := ParseOrdering(OrderingText{settings[0], settings[1], settings[2], settings[3]})
		equal(t, []any{got, err}, []any{want, nil})
	}
	for _, settings := range [][4]string{{"5s"}, {"0", "0", "adjust", "1h"}, {"", "", "revise", "0s"}, {"", "", "revise", "401d"}, {"", "", "drop"}, {"21d", "0"}, {"0", "0", "skip"}} {
		if _, err := ParseOrdering(OrderingText{settings[0], settings[1], settings[2], settings[3]}); err == nil {
			t.Errorf("accepted %q", settings)
		}
	}
}
