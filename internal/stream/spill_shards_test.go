package stream

import (
	"slices"
	"strings"
	"testing"

	"tidemark/internal/stream/state"
)

// largestFile is the most that any one load from the disk has to hold.
func (d *fakeDisk) largestFile() (largest int) {
	for f := range d.files {
		largest = max(largest, len(f.data))
	}
	return largest
}

func TestDistinctValuesOfOneGroupAreNeverInMemoryTogether(t *testing.T) {
	const events, keys, limit = 80_000, 60_000, 160 << 10
	for _, window := range []string{"Tumbling(hour, 1)", "Hopping(s, 60, 30)"} {
		query := "SELECT COUNT(DISTINCT k) AS n, AVG(v) AS mean, COUNT(DISTINCT v) FILTER (WHERE v < 900) AS few FROM a TIMESTAMP BY ts GROUP BY " + window
		plain, disk := startSpilling(t, query, nil), newFakeDisk(limit)
		feedKeys(plain, 0, events, keys)
		all := largestState(plain)
		plain.finish()

		d := startSpilling(t, query, disk)
		feedKeys(d, 0, events/2, keys)
		d.restart()
		feedKeys(d, events/2, events, keys)
		if held, file := largestState(d), disk.largestFile(); held > limit || file*setBytesInMemory > limit || all < 10*limit {
			t.Errorf("%s: of %d bytes, %d are in memory and %d in one file", window, all, held, file)
		}
		saved, given := d.save(), len(d.results["output"])
		for _, spill := range []Spill{disk, nil} {
			d.config.Spill, d.results["output"] = spill, d.results["output"][:given]
			d.load(cloneSegments(saved))
			if d.finish(); !slices.Equal(outputRows(d), outputRows(plain)) {
				t.Errorf("%s: got %s, want %s", window, outputRows(d), outputRows(plain))
			}
		}
	}
}

func cloneSegments(segments []state.Segment) []state.Segment {
	segments = slices.Clone(segments)
	for i := range segments {
		segments[i].Bytes = slices.Clone(segments[i].Bytes)
	}
	return segments
}

// setBytesInMemory is about how many times their size on disk those distinct values take in memory.
const setBytesInMemory = 3

type diskWithCeiling struct {
	*fakeDisk
	ceiling int
}

func (d diskWithCeiling) Ceiling() int { return d.ceiling }

func TestOneKeyPastMemoryStopsTheJobUntilARemedyIsFollowed(t *testing.T) {
	const collect, events = "SELECT Collect(k) AS everything FROM a TIMESTAMP BY ts GROUP BY ", 6000
	run := func(groupBy string, ceiling int) (rows []string, failure DiskError) {
		defer func() {
			if caught := recover(); caught != nil {
				failure = caught.(DiskError)
			}
		}()
		d := startSpilling(t, collect+groupBy, diskWithCeiling{newFakeDisk(100 << 10), ceiling})
		feedKeys(d, 0, events, 1000)
		d.finish()
		return outputRows(d), failure
	}
	for _, window := range []string{"Tumbling(hour, 1)", "Session(minute, 1, 60)"} {
		if _, failure := run(window, 400<<10); failure.Err == nil || !strings.Contains(failure.Error(), `window" has outgrown memory, and one key's state`) {
			t.Errorf("%s: got %#v", window, failure)
		}
		want, _ := run(window, 0)
		if rows, failure := run(window, 4<<20); len(rows) != 1 || !slices.Equal(rows, want) {
			t.Errorf("%s with more memory: %d rows, %v", window, len(rows), failure.Err)
		}
	}
	for _, smaller := range []string{"Tumbling(second, 1)", "k, Tumbling(hour, 1)"} {
		if rows, failure := run(smaller, 400<<10); len(rows) == 0 {
			t.Errorf("%s: %v", smaller, failure.Err)
		}
	}
}
