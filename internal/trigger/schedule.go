package trigger

import (
	"time"

	"github.com/robfig/cron/v3"

	"tidemark/internal/value"
)

// nextTime is a schedule's first time after the given one, or value.Never.
func (d *Definition) nextTime(after value.Time) value.Time {
	next := d.At
	if d.Cron != nil {
		next = nextInZone(d.Cron, d.Zone, after)
	}
	if next <= after || next > d.End {
		return value.Never
	}
	return next
}

// lastTime is the schedule's last time up to now, given an earlier one. It bisects, as an outage may have been long.
func (d *Definition) lastTime(last, now value.Time) value.Time {
	for d.nextTime(last) <= now {
		middle := last + (now-last)/2
		if next := d.nextTime(middle); next <= now {
			last = next
		} else {
			now = middle
		}
	}
	return last
}

const everyHour = 1<<24 - 1

// nextInZone follows a cron expression through the changes of a zone's offset.
//
// Given the zone, the library would pass over a time that is skipped, and give a repeated one twice. So it is
// asked only about wall-clock times, one period of constant offset after another. An expression that names its
// hours fires at the change for times that are skipped, and not again for times that repeat. One that takes
// every hour keeps its pace in real time.
func nextInZone(spec *cron.SpecSchedule, zone *time.Location, after value.Time) value.Time {
	for at := after; ; {
		offset := offsetAt(at, zone)
		start, end := periodOf(at, zone)
		wall := max(after, start-value.Tick) + offset
		if spec.Hour&everyHour != everyHour && start != value.Beginning {
			reached := start - value.Tick + offsetAt(start-value.Tick, zone)
			if after < start || reached > wall {
				wall = reached
			}
		}
		found := spec.Next(wall.Go())
		if found.IsZero() {
			return value.Never
		}
		if next := max(value.TimeOf(found)-offset, start); next < end {
			return next
		}
		at = end
	}
}

func offsetAt(t value.Time, zone *time.Location) value.Time {
	_, seconds := t.Go().In(zone).Zone()
	return value.Time(seconds) * value.Second
}

// periodOf gives a stretch of time around t in which the zone's offset does not change.
func periodOf(t value.Time, zone *time.Location) (start, end value.Time) {
	start, end = value.Beginning, value.Never
	first, last := t.Go().In(zone).ZoneBounds()
	if !first.IsZero() {
		start = value.TimeOf(first)
	}
	if !last.IsZero() {
		end = value.TimeOf(last)
	}
	// Where a zone is given by a rule, the time package ends every year after 365 days.
	if end <= t {
		end = t + value.Hour
	}
	return start, end
}
