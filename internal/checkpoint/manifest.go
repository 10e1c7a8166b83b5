package checkpoint

import (
	"fmt"

	"github.com/zeebo/xxh3"

	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// contents describes bytes that are stored in chunks.
type contents struct {
	size int
	sum  uint64
}

func contentsOf(data []byte) contents { return contents{size: len(data), sum: xxh3.Hash(data)} }

func (c contents) chunks() int { return (c.size + chunkSize - 1) / chunkSize }

func (c contents) save(e *value.Encoder) {
	e.Uint(uint64(c.size))
	e.Word(c.sum)
}

func loadContents(d *value.Decoder) contents { return contents{size: int(d.Uint()), sum: d.Word()} }

// manifest lists the segments of a task's state, in order.
type manifest []listedSegment

// listedSegment is a segment without its bytes.
type listedSegment struct {
	state.Segment
	contents
	// name is in the keys of its chunks. It follows from the bytes, so a chunk is only ever written with the same ones.
	name string
}

func listed(segment state.Segment, c contents) listedSegment {
	segment.Bytes = nil
	return listedSegment{segment, c, fmt.Sprintf("%x-%016x", c.size, c.sum)}
}

func (m manifest) seal(seq uint64) string {
	var e value.Encoder
	e.Len(len(m))
	for _, segment := range m {
		e.Word(segment.Operator)
		e.Uint(uint64(segment.FirstGroup))
		e.Uint(uint64(segment.LastGroup))
		segment.save(&e)
	}
	return seal(seq, e.Bytes)
}

// unsealManifest also gives the format. Format 1 has one segment, under the name in the head's save field.
func unsealManifest(what string, h head) (m manifest, format int, err error) {
	sealed, err := unseal(what, h.Covered, h.Manifest)
	if err != nil {
		return nil, 0, err
	}
	d := value.Decoder{Bytes: sealed.Bytes}
	if sealed.Format == 1 {
		m = manifest{{contents: loadContents(&d), name: h.Save}}
	} else {
		for range d.Len() {
			m = append(m, listed(state.Segment{Operator: d.Word(), FirstGroup: uint8(d.Uint()), LastGroup: uint8(d.Uint())}, loadContents(&d)))
		}
	}
	if d.Err() != nil {
		return nil, 0, damaged(what, "its manifest is cut short")
	}
	return m, sealed.Format, nil
}
