package oracle

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"tidemark/internal/record"
	"tidemark/internal/value"
)

// clockChanges names zones, and a date on which their clocks changed.
var clockChanges = []struct{ zone, date string }{
	{"Europe/Berlin", "2025-03-30"}, {"Europe/Berlin", "2025-10-26"},
	{"America/New_York", "2040-11-04"},
	{"Australia/Sydney", "2025-04-06"}, {"Australia/Sydney", "2023-10-01"},
	{"Australia/Lord_Howe", "2025-10-05"}, // by half an hour
	{"America/Santiago", "2024-09-08"},    // no midnight
	{"America/Asuncion", "2023-10-01"},    // no midnight, on the first of a month
	{"America/Santiago", "2025-04-06"},    // back from midnight to 23:00
	{"America/Havana", "2020-11-01"},      // midnight twice, on the first of a month
	{"America/St_Johns", "2006-10-29"},    // back from 00:01 into the day before
	{"America/Nuuk", "2025-03-30"},        // from 23:00 to midnight
	{"Pacific/Apia", "2011-12-30"},        // a day that never was
	{"Asia/Kathmandu", "2024-02-29"},      // no change, but a leap day
	{"UTC", "2024-12-31"},
}

// localDays lists days, and when each began: the first quarter of an hour at which the clock had reached it.
type localDays struct {
	dates  []time.Time
	begins map[time.Time]value.Time
}

func localDaysAround(zone *time.Location, middle time.Time, days, firstHour int) localDays {
	d := localDays{begins: map[time.Time]value.Time{}}
	date := middle.AddDate(0, 0, -days)
	for at := date.AddDate(0, 0, -1); len(d.dates) < 2*days; at = at.Add(15 * time.Minute) {
		local := at.In(zone)
		for !time.Date(local.Year(), local.Month(), local.Day(), local.Hour()-firstHour, 0, 0, 0, time.UTC).Before(date) {
			d.dates, d.begins[date] = append(d.dates, date), value.TimeOf(at)
			date = date.AddDate(0, 0, 1)
		}
	}
	return d
}

type calendarLength struct {
	unit string
	n    int
}

// endsOn reports whether windows with this hop end as the date begins.
func (l calendarLength) endsOn(date time.Time) bool {
	days, months := int(value.TimeOf(date)/value.Day), (date.Year()-1)*12+int(date.Month())-1
	return map[string]bool{
		"day": days%l.n == 0, "week": date.Weekday() == time.Monday && days/7%l.n == 0,
		"month": date.Day() == 1 && months%l.n == 0, "year": date.YearDay() == 1,
	}[l.unit]
}

func (l calendarLength) before(date time.Time) time.Time {
	if days, fixed := map[string]int{"day": 1, "week": 7}[l.unit]; fixed {
		return date.AddDate(0, 0, -days*l.n)
	}
	earlier := date
	for range l.n * map[string]int{"month": 1, "year": 12}[l.unit] {
		earlier = earlier.AddDate(0, 0, -earlier.Day()) // the last day of the month before
	}
	return earlier.AddDate(0, 0, min(date.Day()-earlier.Day(), 0))
}

// Calendar makes a scenario of windows in local days or months, and a log that lies around the nth clock change.
func Calendar(rng *rand.Rand, n, partitions int) (Scenario, []*Event) {
	change := clockChanges[n%len(clockChanges)]
	zone, _ := time.LoadLocation(change.zone)
	middle, _ := time.Parse(time.DateOnly, change.date)
	shapes := [][2]calendarLength{
		{{"day", 1}, {"day", 1}}, {{"month", 1}, {"month", 1}}, {{"day", 3}, {"day", 1}}, {{"week", 1}, {"week", 1}},
		{{"day", 5}, {"day", 2}}, {{"day", 1}, {"day", 2}}, {{"month", 3}, {"month", 2}}, {{"month", 1}, {"day", 1}},
		{{"day", 30}, {"month", 1}}, {{"week", 1}, {"month", 1}}, {{"year", 1}, {"year", 1}},
	}
	shape := shapes[n/len(clockChanges)%len(shapes)]
	size, hop, firstHour, nudge := shape[0], shape[1], []int{0, 0, 2, 6}[rng.IntN(4)], value.Time(0)
	if firstHour == 0 && rng.IntN(3) == 0 {
		nudge = -value.Millisecond
	}
	days := localDaysAround(zone, middle, map[bool]int{false: 160, true: 430}[size.unit == "year"], firstHour)
	includesStart := rng.IntN(2) == 0
	window := fmt.Sprintf("Hopping(Duration(%s, %d), Hop(%s, %d), Offset(ms, %d))", size.unit, size.n, hop.unit, hop.n, ms(value.Time(firstHour)*value.Hour+nudge))
	s := grouped("calendar", window, func(events []*Event) (rows []Row) {
		last := value.Beginning
		for _, date := range days.dates {
			start, known := days.begins[size.before(date)]
			if end := days.begins[date] + nudge; known && hop.endsOn(date) && end != last { // a skipped day ends no second window
				rows, last = append(rows, rowsAt(end, between(events, start+nudge, end, includesStart))...), end
			}
		}
		return rows
	})
	s.TimeZone, s.IncludesStart, s.Provisional = change.zone, includesStart, true
	return s, days.randomLog(rng, partitions, nudge)
}

// randomLog puts events on and around the beginnings of days, most of them near the middle one.
func (d localDays) randomLog(rng *rand.Rand, partitions int, nudge value.Time) (log []*Event) {
	var times []value.Time
	for range 40 {
		spread := []int{1, 1, 3, 40}[rng.IntN(4)]
		away := []value.Time{value.Tick, value.Tick, 30 * value.Minute, 5 * value.Hour}[rng.IntN(4)] * value.Time(rng.IntN(5)-2)
		times = append(times, d.begins[d.dates[len(d.dates)/2+rng.IntN(2*spread+1)-spread]]+nudge+away)
	}
	slices.Sort(times)
	for i, t := range times {
		log = append(log, &Event{
			Partition: record.InputPartition{Partition: rng.Int32N(int32(partitions))}, Offset: int64(i), ID: int64(i),
			K: string(rune('a' + rng.IntN(2))), G: rng.Int64N(3), V: new(rng.Int64N(20)), Arrival: t, Own: t - value.Time(rng.IntN(5)/4)*value.Hour,
		})
	}
	return log
}
