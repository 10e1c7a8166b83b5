package job

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"tidemark/internal/value"
)

func (t *Trigger) readSchedule(s *section) {
	if t.Zone = parse(s.get("time_zone"), parseZone); t.Zone == nil {
		t.Zone = time.UTC
	}
	t.Start = readTime(s.get("start"), t.Zone)
	t.readEnd(s, t.Zone)
	at := s.get("at")
	if at.absent() {
		t.Cron = parse(s.need("cron"), parseCron)
		return
	}
	s.refuse("cannot stand beside at", "cron", "end")
	if t.At = readTime(at, t.Zone); t.At != 0 && t.At <= t.Start {
		at.fail("must be later than start")
	}
}

func (t *Trigger) readEnd(s *section, zone *time.Location) {
	n := s.get("end")
	if end := readTime(n, zone); end > t.Start {
		t.End = end
	} else if end != 0 {
		n.fail("must be later than start")
	}
}

func parseZone(name string) (*time.Location, error) { return value.LoadZone(cmp.Or(name, "UTC")) }

var cronParser = cron.NewParser(cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor)

func parseCron(text string) (*cron.SpecSchedule, error) {
	if strings.Contains(text, "TZ=") {
		return nil, errors.New("give the zone as time_zone")
	}
	parsed, err := cronParser.Parse(strings.ToLower(text))
	if err != nil {
		return nil, fmt.Errorf(`expected "minute hour day month weekday", such as "30 2 * * mon-fri", with Sunday as 0 or sun: %w`, err)
	}
	spec, ok := parsed.(*cron.SpecSchedule)
	if !ok {
		return nil, errors.New("for a fixed interval, use type: tumbling")
	}
	if spec.Location = time.UTC; spec.Next(time.Unix(0, 0)).IsZero() {
		return nil, errors.New("names a day that never comes")
	}
	return spec, nil
}

var endsInZone = regexp.MustCompile(`(?i)(z|utc|gmt|:\d\d([.,]\d+)? *[+-]\d\d?(:?\d\d)?)$`)

// readTime takes a time that names no zone to be in the given one.
func readTime(n node, zone *time.Location) value.Time {
	return parse(n, func(text string) (value.Time, error) {
		at, ok := value.ParseTime(text)
		if !ok || at < value.UnixEpoch {
			return 0, errors.New("expected a time from 1970 on with the year first, such as 2026-01-31T08:00:00Z")
		}
		if wall := at.Go(); !endsInZone.MatchString(text) {
			at = value.TimeOf(time.Date(wall.Year(), wall.Month(), wall.Day(), wall.Hour(), wall.Minute(), wall.Second(), wall.Nanosecond(), zone))
		}
		return at, nil
	})
}
