package checkpoint

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"tidemark/internal/stream/state"
)

func TestAPartOfASegmentIsRightOrRefused(t *testing.T) {
	chance := rand.New(rand.NewPCG(1, 2))
	var data []byte
	for len(data) < 5*frameBytes {
		data = fmt.Append(data, "device-", chance.IntN(1000))
	}
	listed := List(state.Segment{Bytes: data})
	sound := listed.CompressInFrames(data)
	if whole, ok := listed.Expand(sound); !ok || !bytes.Equal(whole, data) || len(sound) > len(data)/2 {
		t.Fatalf("%d bytes became %d, and then %d", len(data), len(sound), len(whole))
	}
	for trial := range 600 {
		stored, damaged, fetched := slices.Clone(sound), trial%3 > 0, 0
		if damaged {
			stored[chance.IntN([]int{listed.tableBytes(), len(stored)}[trial%2])] ^= 1 << chance.IntN(8)
		}
		offset := chance.IntN(len(data))
		part := make([]byte, 1+chance.IntN(min(len(data)-offset, frameBytes)))
		ok := new(FrameTable).ReadAt(&listed, part, offset, func(into []byte, at int) error {
			if fetched += len(into); copy(into, stored[at:]) < len(into) {
				return io.ErrUnexpectedEOF
			}
			return nil
		})
		if ok && !bytes.Equal(part, data[offset:][:len(part)]) || !damaged && (!ok || fetched > len(sound)/2) {
			t.Fatalf("trial %d: %d bytes at %d gave %v, and fetched %d", trial, len(part), offset, ok, fetched)
		}
	}
}
