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

// Name is a name that only such bytes have.
func (c Contents) Name() string { return fmt.Sprintf("%x-%016x", c.Size, c.Sum) }

// Manifest lists the segments of a task's state, in order. It is stored as
//
//	count | each segment's operator, key groups and Contents | each segment's Stored, URL and Object
//
// where the last part may be absent, if all are in Redis as they are.
type Manifest []ListedSegment

// ListedSegment is a segment without its bytes.
type ListedSegment struct {
	state.Segment
	Contents
	// Stored describes the bytes as they are stored: compressed, unless it equals Contents.
	Stored Contents
	// Name is what Redis holds them under. It follows from them, so a name is only ever written with the same ones.
	Name string
	// URL and Object say where they are instead, if they are in object storage.
	URL, Object string
}

// List gives a segment's entry in a manifest.
func List(segment state.Segment) ListedSegment {
	if segment.Source != nil {
		return listed(segment, Contents{Size: segment.Source.Size(), Sum: segment.Source.Sum()})
	}
	return listed(segment, ContentsOf(segment.Bytes))
}

func listed(segment state.Segment, c Contents) ListedSegment {
	segment.Bytes, segment.Source = nil, nil
	return ListedSegment{Segment: segment, Contents: c, Stored: c, Name: c.Name()}
}

// StoredSize adds up the segments as they are stored.
func (m Manifest) StoredSize() (size int) {
	for _, segment := range m {
		size += segment.Stored.Size
	}
	return size
}

// LargestOperator gives the ID of the operator whose segments take the most room.
func (m Manifest) LargestOperator() (largest uint64) {
	sizes := map[uint64]int{}
	for _, segment := range m {
		if sizes[segment.Operator] += segment.Stored.Size; sizes[segment.Operator] > sizes[largest] {
			largest = segment.Operator
		}
	}
	return largest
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
	for _, segment := range m {
		segment.Stored.Save(&e)
		e.Text(segment.URL)
		e.Text(segment.Object)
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
		m = Manifest{listed(state.Segment{}, LoadContents(&d))}
		m[0].Name = format1Name
	} else {
		for range d.Len() {
			m = append(m, listed(state.Segment{Operator: d.Word(), FirstGroup: uint8(d.Uint()), LastGroup: uint8(d.Uint())}, LoadContents(&d)))
		}
	}
	if len(d.Bytes) > 0 {
		for i := range m {
			m[i].Stored, m[i].URL, m[i].Object = LoadContents(&d), d.Text(), d.Text()
			m[i].Name = m[i].Stored.Name()
		}
	}
	if d.Err() != nil {
		return nil, 0, Damaged(what, "its manifest is cut short")
	}
	return m, sealed.Format, nil
}
