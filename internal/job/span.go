package job

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"tidemark/internal/value"
)

// maxSpan keeps every span inside a time.Duration.
const maxSpan = 36500 * value.Day

var (
	bareNumber = regexp.MustCompile(`^\d{1,12}(\.\d{1,9})?$`)
	clockSpan  = regexp.MustCompile(`^(?:(\d+)[.:])?(\d\d?):([0-5]\d):([0-5]\d(?:\.\d+)?)$`)
	spanPart   = regexp.MustCompile(`^(\d{1,20}(?:\.\d{1,9})?) *([a-zµ]+),? *`)
)

var spanUnits = []struct {
	size  value.Time
	names []string // the first is the one that we print
}{
	{value.Day, []string{"d", "day", "days"}},
	{value.Hour, []string{"h", "hr", "hrs", "hour", "hours"}},
	{value.Minute, []string{"m", "min", "mins", "minute", "minutes"}},
	{value.Second, []string{"s", "sec", "secs", "second", "seconds"}},
	{value.Millisecond, []string{"ms", "millisecond", "milliseconds"}},
	{value.Microsecond, []string{"us", "µs", "microsecond", "microseconds"}},
	{7 * value.Day, []string{"w", "week", "weeks"}},
}

// ParseSpan reads a duration as people write one: 5s, 1m30s, 7d, "5 seconds" or 00:00:05.
func ParseSpan(text string) (value.Time, error) {
	rest := strings.ToLower(strings.Join(strings.Fields(text), " "))
	if rest == "0" {
		return 0, nil
	}
	if bareNumber.MatchString(rest) {
		return 0, fmt.Errorf("a duration needs a unit: write %[1]ss for seconds, or %[1]sms, %[1]sm, %[1]sh or %[1]sd", rest)
	}
	if clock := clockSpan.FindStringSubmatch(rest); clock != nil {
		rest = fmt.Sprintf("0%sd%sh%sm%ss", clock[1], clock[2], clock[3], clock[4])
	}
	var total value.Time
	for first := true; first || rest != ""; first = false {
		part := spanPart.FindStringSubmatch(rest)
		if part == nil || unitSize(part[2]) == 0 {
			return 0, errors.New("expected a duration such as 500ms, 5s, 1m30s, 24h or 7d")
		}
		ticks, _ := new(big.Rat).SetString(part[1])
		ticks.Mul(ticks, big.NewRat(int64(unitSize(part[2])), 1))
		if ticks.Cmp(big.NewRat(int64(maxSpan-total), 1)) > 0 {
			return 0, errors.New("a duration may be at most 100 years")
		}
		total += value.Time(new(big.Int).Quo(ticks.Num(), ticks.Denom()).Int64())
		rest = rest[len(part[0]):]
	}
	return total, nil
}

func unitSize(name string) value.Time {
	for _, unit := range spanUnits {
		if slices.Contains(unit.names, name) {
			return unit.size
		}
	}
	return 0
}

// FormatSpan writes a span, to the microsecond, in the form that ParseSpan reads: 1m30s.
func FormatSpan(span value.Time) string {
	var text strings.Builder
	for _, unit := range spanUnits {
		if span >= unit.size {
			fmt.Fprintf(&text, "%d%s", span/unit.size, unit.names[0])
			span %= unit.size
		}
	}
	return cmp.Or(text.String(), "0s")
}

func parseSpanIn(text string, least, most value.Time) (value.Time, error) {
	span, err := ParseSpan(text)
	switch {
	case err != nil:
		return 0, err
	case span < least:
		return 0, fmt.Errorf("must be at least %s", FormatSpan(least))
	case span > most:
		return 0, fmt.Errorf("may be at most %s", FormatSpan(most))
	}
	return span, nil
}
