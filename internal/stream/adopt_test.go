package stream

import (
	"slices"
	"testing"

	"github.com/zeebo/xxh3"

	"tidemark/internal/stream/state"
)

// storedSource is a segment in a checkpoint's store. It counts the bytes that are read of it.
type storedSource struct {
	data []byte
	read *int
}

func (s storedSource) Size() int               { return len(s.data) }
func (s storedSource) Sum() uint64             { return xxh3.Hash(s.data) }
func (s storedSource) Adopt(string) state.File { return s }
func (storedSource) Free()                     {}

func (s storedSource) Read() ([]byte, error) {
	*s.read += len(s.data)
	return slices.Clone(s.data), nil
}

func (s storedSource) ReadAt(part []byte, offset int) error {
	*s.read += copy(part, s.data[offset:])
	return nil
}

func TestARestoreReadsLittleOfASpilledState(t *testing.T) {
	const events, keys = 40_000, 1 << 30
	for _, name := range []string{"tumbling", "join"} {
		query := spillingQueries[name]
		t.Run(name, func(t *testing.T) {
			plain, d := startSpilling(t, query, nil), startSpilling(t, query, newFakeDisk(1<<20))
			feedKeys(plain, 0, events+1000, keys)
			feedKeys(d, 0, events, keys)
			saved, read, sums := d.save(), 0, map[uint64]bool{}
			for i := range saved {
				sums[xxh3.Hash(saved[i].Bytes)] = true
				saved[i].Bytes, saved[i].Source = nil, storedSource{saved[i].Bytes, &read}
			}
			d.config.Spill = newFakeDisk(100 << 10)
			if d.load(saved); read > state.Size(saved)/2 {
				t.Errorf("the restore read %d bytes of %d", read, state.Size(saved))
			}
			for _, segment := range d.engine.Save() {
				if segment.Source != nil && !sums[segment.Source.Sum()] {
					t.Fatal("the next checkpoint has a file that is not stored")
				}
			}
			feedKeys(d, events, events+1000, keys)
			plain.finish()
			if d.finish(); !slices.Equal(outputRows(d), outputRows(plain)) || d.engine.SpilledBytes() != 0 {
				t.Errorf("%d rows for %d, and %d bytes are left on disk", len(outputRows(d)), len(outputRows(plain)), d.engine.SpilledBytes())
			}
		})
	}
}
