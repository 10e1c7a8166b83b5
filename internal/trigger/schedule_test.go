package trigger

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"tidemark/internal/value"
)

func scheduleOf(t *testing.T, expression, zone string) *Definition {
	return define(t, fmt.Sprintf("type: schedule, cron: %q, time_zone: %s", expression, zone))
}

func TestDaylightSavingChanges(t *testing.T) {
	for _, c := range []struct {
		about, cron, zone string
		times             []string // each is the next after the one before
	}{
		{"a skipped time fires at the change", "30 2 * * *", "Europe/Berlin", []string{"2026-03-28T02:30:00+01:00", "2026-03-29T03:00:00+02:00", "2026-03-30T02:30:00+02:00"}},
		{"a repeated time fires once", "30 2 * * *", "Europe/Berlin", []string{"2026-10-24T02:30:00+02:00", "2026-10-25T02:30:00+02:00", "2026-10-26T02:30:00+01:00"}},
		{"nor from within the repeat", "30 1 * * *", "America/New_York", []string{"2026-11-01T01:10:00-05:00", "2026-11-02T01:30:00-05:00"}},
		{"hourly keeps its pace", "30 * * * *", "Europe/Berlin", []string{"2026-10-25T01:30:00+02:00", "2026-10-25T02:30:00+02:00", "2026-10-25T02:30:00+01:00"}},
		{"a day with no midnight", "@daily", "America/Santiago", []string{"2026-09-05T00:00:00-04:00", "2026-09-06T01:00:00-03:00", "2026-09-07T00:00:00-03:00"}},
		{"the end of a leap year", "0 12 1 1 *", "Europe/Berlin", []string{"2040-12-31T06:00:00Z", "2041-01-01T12:00:00+01:00", "2042-01-01T12:00:00+01:00"}},
	} {
		d := scheduleOf(t, c.cron, c.zone)
		for i, want := range c.times[1:] {
			if got := d.nextTime(at(c.times[i])); got != at(want) {
				t.Errorf("%s: after %s comes %s, want %s", c.about, c.times[i], got.Go().In(d.Zone), want)
			}
		}
	}
}

// naiveTimes watches the wall clock minute by minute.
func naiveTimes(d *Definition, everyHour bool, from, to value.Time) (times []value.Time) {
	reached := from + offsetAt(from, d.Zone)
	for now := from + value.Minute; now <= to; now += value.Minute {
		wall := now + offsetAt(now, d.Zone)
		if everyHour {
			reached = wall - value.Minute
		}
		if wall > reached && !d.Cron.Next(reached.Go()).After(wall.Go()) {
			times = append(times, now)
		}
		reached = max(reached, wall)
	}
	return times
}

func TestScheduleAgreesWithAWatchedClock(t *testing.T) {
	for _, zone := range []string{"Europe/Berlin", "America/Havana", "Australia/Lord_Howe", "Antarctica/Troll", "Africa/Casablanca"} {
		for expression, everyHour := range map[string]bool{"15,45 0-3 * * *": false, "0 */2 * * *": false, "59 23,1 * * *": false, "*/20 * * * *": true} {
			d := scheduleOf(t, expression, zone)
			for change, n := time.Date(2026, 1, 1, 0, 0, 0, 0, d.Zone), 0; n < 2; n++ {
				_, change = change.ZoneBounds()
				from, to := value.TimeOf(change)-value.Day, value.TimeOf(change)+value.Day
				var got []value.Time
				for next := d.nextTime(from); next <= to; next = d.nextTime(next) {
					got = append(got, next)
				}
				if want := naiveTimes(d, everyHour, from, to); !slices.Equal(got, want) || d.lastTime(got[0], to) != want[len(want)-1] {
					t.Errorf("%q in %s around %s:\n got %v\nwant %v", expression, zone, change, got, want)
				}
			}
		}
	}
}
