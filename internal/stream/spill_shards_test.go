package stream

import (
	"slices"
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
