package value

import (
	"errors"
	"sort"
	"time"
	_ "time/tzdata" // the image has no zone files
)

// LoadZone finds a time zone by its IANA name.
func LoadZone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	if err != nil || name == "" || name == "Local" || name == "localtime" { // the last two would differ between instances
		return nil, errors.New("expected UTC or an IANA zone, in its own letter case, such as Europe/Berlin or America/New_York")
	}
	return zone, nil
}

// Wall is what the zone's clocks show at t.
func (t Time) Wall(zone *time.Location) Time {
	_, offset := t.Go().In(zone).Zone()
	return t + Time(offset)*Second
}

// WhenReached is the first instant at which the zone's clocks show t or later. So a time that comes twice counts
// the first time, and one that is skipped counts when the clocks jump. time.Date promises neither.
func (t Time) WhenReached(zone *time.Location) Time {
	under := func(other Time) Time { return t - (other.Wall(zone) - other) }
	old, current := under(t-Day), under(t+Day)
	if old.Wall(zone) == t {
		return old
	}
	// Unless t was skipped, current is the answer. If it was, the clocks jump between current and old.
	return current + Time(sort.Search(int(old-current), func(ticks int) bool { return (current + Time(ticks)).Wall(zone) >= t }))
}
