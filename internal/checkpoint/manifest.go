package checkpoint

import (
	"fmt"

	"github.com/zeebo/xxh3"

	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// Contents describes stored bytes, so that they can be checked when they are read.
type Contents struct {
	Size int
	Sum  uint64
}

// ContentsOf describes data.
func ContentsOf(data []byte) Contents { return Contents{Size: len(data), Sum: xxh3.Hash(data)} }

// Save encodes the description.
func (c Contents) Save(e *value.Encoder) {
	e.Uint(uint64(c.Size))
	e.Word(c.Sum)
}

// LoadContents reads what Save wrote.
func LoadContents(d *value.Decoder) Contents { return Contents{Size: int(d.Uint()), Sum: d.Word()} }

// Manifest lists the segments of a task's state, in order.
type Manifest []ListedSegment

// ListedSegment is a segment without its bytes.
type ListedSegment struct {
	state.Segment
	Contents
	// Name is what the bytes are stored under. It follows from them, so a name is only ever written with the same ones.
	Name string
}

// List gives a segment's entry in a manifest.
func List(segment state.Segment) ListedSegment { return listed(segment, ContentsOf(segment.Bytes)) }

func listed(segment state.Segment, c Contents) ListedSegment {
	segment.Bytes = nil
	return ListedSegment{segment, c, fmt.Sprintf("%x-%016x", c.Size, c.Sum)}
}

// Seal encodes the manifest of a state that covers the journal up to entry seq.
func (m Manifest) Seal(seq uint64) string {
	var e value.Encoder
	e.Len(len(m))
	for _, segment := range m {
		e.Word(segment.Operator)
		e.Uint(uint64(segment.FirstGroup))
		e.Uint(uint64(segment.LastGroup))
		segment.Save(&e)
	}
	return Seal(seq, e.Bytes)
}

// UnsealManifest reads what Seal wrote, and gives its format too. Format 1 has one segment, whose name is stored apart.
func UnsealManifest(what string, seq uint64, text, format1Name string) (m Manifest, format int, err error) {
	sealed, err := Unseal(what, seq, text)
	if err != nil {
		return nil, 0, err
	}
	d := value.Decoder{Bytes: sealed.Bytes}
	if sealed.Format == 1 {
		m = Manifest{{Contents: LoadContents(&d), Name: format1Name}}
	} else {
		for range d.Len() {
			m = append(m, listed(state.Segment{Operator: d.Word(), FirstGroup: uint8(d.Uint()), LastGroup: uint8(d.Uint())}, LoadContents(&d)))
		}
	}
	if d.Err() != nil {
		return nil, 0, Damaged(what, "its manifest is cut short")
	}
	return m, sealed.Format, nil
}
