// Package state is the stored form of an operator's state: one segment for each range of key groups.
//
// A key's group is the top bits of its hash, and never changes. A small state is one segment that covers every
// group; a larger one is cut into more, so that a checkpoint can keep the segments that did not change. A segment is
//
//	the operator's own bytes | the bytes of each of its parts
//
// where a part is one aggregate or analytic call. With each part's bytes apart, a plan can load those that it
// has, in any order, and pass over the rest.
package state

import (
	"iter"
	"math/bits"

	"github.com/zeebo/xxh3"

	"tidemark/internal/value"
)

const (
	// KeyGroups is how many key groups there are.
	KeyGroups  = 256
	countBytes = 5
)

// SegmentBytes is about how much state in memory goes into one segment. Only tests change it.
var SegmentBytes = 4 << 20

// KeyGroup gives the group of an encoded key.
func KeyGroup(key string) int { return int(xxh3.HashString(key) >> 56) }

// Encoder writes one segment.
type Encoder struct {
	value.Encoder
	parts    []Encoder
	items    uint64
	previous value.Time
	route    func(key string) int // see Writer.Routed
}

// Part is where the ith part goes. An Encoder that was made with no parts takes them in line.
func (e *Encoder) Part(i int) *Encoder {
	if e.parts == nil {
		return e
	}
	return &e.parts[i]
}

// Since writes a time by its distance from the one before it in the list.
func (e *Encoder) Since(t value.Time) {
	e.Int(int64(t - e.previous))
	e.previous = t
}

// Writer spreads an operator's state over its segments.
type Writer []*Encoder

// NewWriter makes enough segments for a state that takes size bytes in memory.
func NewWriter(size, parts int) Writer {
	w := make(Writer, min(1<<bits.Len(uint(size/SegmentBytes)), KeyGroups))
	for i := range w {
		w[i] = &Encoder{}
		if parts > 0 {
			w[i].parts = make([]Encoder, parts)
		}
	}
	return w
}

// Part is the writer of the ith part.
func (w Writer) Part(i int) Writer {
	part := make(Writer, len(w))
	for n, e := range w {
		part[n] = e.Part(i)
	}
	return part
}

// List writes into each segment how many items it gets, and lets items write them. An item may hold lists.
func (w Writer) List(items func()) {
	type outer struct {
		at       int
		items    uint64
		previous value.Time
	}
	outers := make([]outer, len(w))
	for i, e := range w {
		outers[i] = outer{len(e.Bytes), e.items, e.previous}
		e.Bytes, e.items, e.previous = append(e.Bytes, make([]byte, countBytes)...), 0, 0
	}
	items()
	for i, e := range w {
		// The count is a varint padded to a fixed size, since it is known only now.
		for n := range countBytes {
			e.Bytes[outers[i].at+n] = byte(e.items>>(7*n)) | 0x80
		}
		e.Bytes[outers[i].at+countBytes-1] &^= 0x80
		e.items, e.previous = outers[i].items, outers[i].previous
	}
}

// Item starts an item of the open list, in its key's segment.
func (w Writer) Item(key string) *Encoder {
	e := w[0]
	if e.route != nil {
		e = w[e.route(key)]
	} else if len(w) > 1 {
		e = w[KeyGroup(key)*len(w)/KeyGroups]
	}
	e.items++
	return e
}

// Segment is the state of a range of key groups, the last one included.
type Segment struct {
	Operator              uint64 // its ID, or 0 for what belongs to no operator
	FirstGroup, LastGroup uint8
	Bytes                 []byte
	Source                Source // if set, it has the bytes instead; Read gives them either way
}

// Size adds up the bytes of segments.
func Size(segments []Segment) (size int) {
	for _, segment := range segments {
		size += segment.Len()
	}
	return size
}

// Segments gives what was written.
func (w Writer) Segments(operator uint64) []Segment {
	segments, groups := make([]Segment, len(w)), KeyGroups/len(w)
	for i, e := range w {
		size := len(e.Bytes) + 10*(1+len(e.parts))
		for j := range e.parts {
			size += len(e.parts[j].Bytes)
		}
		segments[i] = Segment{Operator: operator, FirstGroup: uint8(i * groups), LastGroup: uint8((i+1)*groups - 1), Bytes: e.AppendSegment(make([]byte, 0, size))}
		w[i] = nil
	}
	return segments
}

// Decoder reads one segment.
type Decoder struct {
	value.Decoder
	parts    []Decoder
	previous value.Time
	columns  []Columns
	// Absent marks a part that was never stored, which is to start empty.
	Absent bool
}

// Columns says where to find a row's columns in the rows that were stored.
type Columns struct {
	Stored int   // how many those have
	From   []int // for each column, its position among them, or -1 to leave it NULL
}

// Rows reads the values of n rows that came from one of the operator's sources, as that source gives them today.
func (d *Decoder) Rows(side, n int) []value.Value {
	stored := d.Row()
	if side >= len(d.columns) {
		return stored
	}
	columns := &d.columns[side]
	if len(stored) != n*columns.Stored {
		d.Fail()
		return nil
	}
	rows := make([]value.Value, n*len(columns.From))
	for i := range rows {
		if from := columns.From[i%len(columns.From)]; from >= 0 {
			rows[i] = stored[i/len(columns.From)*columns.Stored+from]
		}
	}
	return rows
}

// Part is where the ith part comes from. A Decoder that was made with no parts has them in line.
func (d *Decoder) Part(i int) *Decoder {
	if d.parts == nil {
		return d
	}
	return &d.parts[i]
}

// Since reads what Encoder.Since wrote.
func (d *Decoder) Since() value.Time {
	d.previous += value.Time(d.Int())
	return d.previous
}

// Reader reads all of an operator's segments.
type Reader []*Decoder

// NewReader opens segments. For each part that is wanted, parts gives its position among those that were written, or -1.
// Columns has an entry for each source, or none if their rows have not changed.
func NewReader(segments []Segment, parts []int, columns []Columns) Reader {
	r := make(Reader, len(segments))
	for i, segment := range segments {
		joined := value.Decoder{Bytes: segment.Bytes}
		r[i] = &Decoder{Decoder: value.Decoder{Bytes: joined.Blob()}, columns: columns}
		var written [][]byte
		for len(joined.Bytes) > 0 {
			written = append(written, joined.Blob())
		}
		for _, position := range parts {
			if position < 0 {
				r[i].parts = append(r[i].parts, Decoder{Absent: true})
				continue
			}
			if position >= len(written) {
				joined.Fail()
				break
			}
			r[i].parts = append(r[i].parts, Decoder{Decoder: value.Decoder{Bytes: written[position]}})
		}
		if joined.Err() != nil {
			r[i].Fail()
			r[i].parts = nil
		}
	}
	return r
}

// Part is the reader of the ith part.
func (r Reader) Part(i int) Reader {
	part := make(Reader, len(r))
	for n, d := range r {
		part[n] = d.Part(i)
	}
	return part
}

// List gives each item of a list, segment by segment: items of one key keep their order, and others may not.
func (r Reader) List() iter.Seq[*Decoder] {
	return func(yield func(*Decoder) bool) {
		for _, d := range r {
			if d.Absent {
				continue
			}
			outer := d.previous
			d.previous = 0
			for n := d.Len(); n > 0 && d.Err() == nil; n-- {
				if !yield(d) {
					return
				}
			}
			d.previous = outer
		}
	}
}

// Err reports bytes that no Writer wrote.
func (r Reader) Err() error {
	for _, d := range r {
		if d.Err() != nil {
			return d.Err()
		}
		for i := range d.parts {
			if err := d.parts[i].Err(); err != nil {
				return err
			}
		}
	}
	return nil
}
