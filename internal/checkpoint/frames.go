package checkpoint

import (
	"context"
	"encoding/binary"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/zeebo/xxh3"

	"tidemark/internal/stream/state"
)

// Remote is a stored segment that can be read out of turn, by any goroutine. It serves for as long as every checkpoint
// that the lease saves either lists it as it is stored, or has read it.
type Remote interface {
	state.Source
	// Fetch is Read, without reading ahead.
	Fetch(ctx context.Context) ([]byte, error)
	// FetchPart fills part with the bytes at an offset, checked, if it can. If not, Fetch gives them or says why.
	FetchPart(ctx context.Context, part []byte, offset int) bool
}

// A large segment in object storage is compressed in frames, so that a part can be read alone. It starts with
//
//	tableMagic | the length of the rest (4 bytes) | for each frame, where it ends and its checksum (4 bytes each)
//
// which to Zstandard is a frame to skip, so Expand reads it as it does any other.
const (
	frameBytes   = 32 << 10
	worthFraming = 2 * frameBytes
	tableMagic   = 0x184D2A50
	entryBytes   = 8 // and those of the two numbers before the entries
)

func (s *ListedSegment) tableBytes() int {
	return entryBytes * (1 + (s.Size+frameBytes-1)/frameBytes)
}

// frameSum depends on the segment and the position, so a damaged table cannot lead to another frame unnoticed.
func (s *ListedSegment) frameSum(n int, frame []byte) uint32 {
	return uint32(xxh3.HashSeed(frame, s.Sum+uint64(n)))
}

// CompressInFrames is Compress for a store that can read a part of a segment.
func (s *ListedSegment) CompressInFrames(data []byte) []byte {
	if len(data) < worthFraming {
		return s.Compress(data)
	}
	encoder := encoders.Get().(*zstd.Encoder)
	defer encoders.Put(encoder)
	stored, n := make([]byte, s.tableBytes(), len(data)/2+frameBytes), 0
	binary.LittleEndian.PutUint32(stored, tableMagic)
	binary.LittleEndian.PutUint32(stored[4:], uint32(len(stored)-entryBytes))
	for frame := range slices.Chunk(data, frameBytes) {
		start := len(stored)
		stored = encoder.EncodeAll(frame, stored)
		entry := stored[entryBytes*(n+1):]
		binary.LittleEndian.PutUint32(entry, uint32(len(stored)))
		binary.LittleEndian.PutUint32(entry[4:], s.frameSum(n, stored[start:]))
		n++
	}
	return s.storeSmaller(data, stored)
}

// FrameTable reads parts of one segment. It fetches the table once.
type FrameTable struct {
	once  sync.Once
	table []byte // nil if the segment has none
}

// ReadAt fills part with the segment's bytes at an offset, and reports whether it could. Get reads the stored bytes.
func (t *FrameTable) ReadAt(s *ListedSegment, part []byte, offset int, get func(stored []byte, at int) error) bool {
	t.once.Do(func() {
		if table := make([]byte, s.tableBytes()); s.Size >= worthFraming && get(table, 0) == nil && binary.LittleEndian.Uint32(table) == tableMagic {
			t.table = table
		}
	})
	if t.table == nil || len(part) == 0 || offset+len(part) > s.Size {
		return false
	}
	startOf := func(n int) int {
		if n == 0 {
			return len(t.table)
		}
		return int(binary.LittleEndian.Uint32(t.table[entryBytes*n:]))
	}
	first, last := offset/frameBytes, (offset+len(part)-1)/frameBytes
	start, end := startOf(first), startOf(last+1)
	if end <= start || end > s.Stored.Size {
		return false
	}
	stored := make([]byte, end-start)
	if get(stored, start) != nil {
		return false
	}
	for n := first; n <= last; n++ {
		from, to := startOf(n)-start, startOf(n+1)-start
		if to <= from || to > len(stored) || s.frameSum(n, stored[from:to]) != binary.LittleEndian.Uint32(t.table[entryBytes*(n+1)+4:]) {
			return false
		}
	}
	decoder := decoders.Get().(*zstd.Decoder)
	defer decoders.Put(decoder)
	data, err := decoder.DecodeAll(stored, make([]byte, 0, (last+1-first)*frameBytes))
	return err == nil && len(data) > offset%frameBytes && copy(part, data[offset%frameBytes:]) == len(part)
}
