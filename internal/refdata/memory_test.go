package refdata

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"tidemark/internal/job"
	"tidemark/internal/record"
)

func TestDataPastMemoryIsRefusedUntilMemoryIsRaised(t *testing.T) {
	const rows = 300
	for _, reference := range []job.Reference{{Path: "r.csv"}, {RedisPrefix: "devices"}} {
		s := newFixture(t, reference)
		s.write("r.csv", "id,zone\n"+strings.Repeat("7,north\n", rows))
		for n := range rows {
			s.must(s.redis.Conn.Client.HSet(t.Context(), fmt.Sprint("devices:", n), "zone", "north").Err())
		}
		for _, s.sources[0].memory = range []int{1000, 10_000} { // too little for the text, and then for its records
			if err := s.ReadOnce(t.Context()); !errors.Is(err, record.ErrSnapshotMemory) || !strings.Contains(err.Error(), "reference data r") {
				t.Errorf("%+v: got %v", reference, err)
			}
		}
		s.sources[0].memory = 1 << 20
		if s.must(s.ReadOnce(t.Context())); s.sources[0].versions[0].count != rows {
			t.Errorf("%+v: %d rows", reference, s.sources[0].versions[0].count)
		}
	}
}
