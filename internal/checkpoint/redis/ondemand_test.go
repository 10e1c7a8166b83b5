package redis

import (
	"errors"
	"testing"

	"tidemark/internal/checkpoint"
	"tidemark/internal/stream/state"
)

type spilled []byte

func (s spilled) Size() int             { return len(s) }
func (s spilled) Sum() uint64           { return checkpoint.ContentsOf(s).Sum }
func (s spilled) Read() ([]byte, error) { return s, nil }

func TestALargeStateGoesBothWaysASegmentAtATime(t *testing.T) {
	_, store := start(t)
	lease, _ := mustClaim(t, store, "first")
	expect(t, lease.Append(t.Context(), 1, nil), nil)
	var segments []state.Segment
	for n := range byte(heldBytes/chunkSize + 4) {
		segments = append(segments, state.Segment{FirstGroup: n, LastGroup: n, Source: spilled(noise(n, chunkSize))})
	}
	expect(t, lease.Save(t.Context(), 1, segments), nil)

	_, stored := mustClaim(t, store, "second")
	if stored.State[0].Bytes == nil || stored.State[1].Bytes != nil {
		t.Fatal("the first segment, and no other, should be in memory")
	}
	want, _ := state.ReadAll(segments)
	last, err := stored.State[len(want)-1].Read() // out of turn
	expect(t, err, nil)
	expect(t, last, want[len(want)-1].Bytes)
	got, err := state.ReadAll(stored.State)
	expect(t, err, nil)
	expect(t, got, want)

	// Segments that a later owner has swept away are not damage.
	lease, _ = mustClaim(t, store, "third")
	expect(t, lease.Save(t.Context(), 1, whole([]byte("small"))), nil)
	if _, err := stored.State[1].Read(); !errors.Is(err, checkpoint.ErrFenced) {
		t.Errorf("read gave %v", err)
	}
}
