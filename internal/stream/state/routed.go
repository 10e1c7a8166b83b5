package state

import "tidemark/internal/value"

// Routed gives a Writer of n segments, in which route chooses each key's. It empties w and uses its memory again.
func (w Writer) Routed(n, parts int, route func(key string) int) Writer {
	w = w[:cap(w)]
	if more := n - len(w); more > 0 {
		encoders, all := make([]Encoder, more), make([]Encoder, more*parts)
		grown := append(make(Writer, 0, n), w...)
		for i := range encoders {
			if grown = append(grown, &encoders[i]); parts > 0 {
				encoders[i].parts = all[i*parts : (i+1)*parts]
			}
		}
		w = grown
	}
	for _, e := range w[:n] {
		e.reset(route)
	}
	return w[:n]
}

func (e *Encoder) reset(route func(string) int) {
	const keptBytes = 256
	if e.Bytes, e.route = e.Bytes[:0], route; cap(e.Bytes) > keptBytes {
		e.Bytes = nil
	}
	for i := range e.parts {
		e.parts[i].reset(route)
	}
}

// MakeRoom doubles the buffers that are nearly full. Left to append, large ones would make five times their size in garbage.
func (e *Encoder) MakeRoom() {
	const item = 64
	if cap(e.Bytes)-len(e.Bytes) < item {
		e.Bytes = append(make([]byte, 0, 2*(len(e.Bytes)+item)), e.Bytes...)
	}
	for i := range e.parts {
		e.parts[i].MakeRoom()
	}
}

// AddSegment writes again what an Encoder with as many parts had been given when it made a segment.
func (e *Encoder) AddSegment(segment []byte) {
	joined := value.Decoder{Bytes: segment}
	e.Bytes = append(e.Bytes, joined.Blob()...)
	for i := range e.parts {
		e.parts[i].Bytes = append(e.parts[i].Bytes, joined.Blob()...)
	}
}

// InOrder is the parts to give NewReader for segments that have just the n that are wanted.
func InOrder(n int) []int {
	parts := make([]int, n)
	for i := range parts {
		parts[i] = i
	}
	return parts
}

// AppendSegment appends the segment that was written.
func (e *Encoder) AppendSegment(to []byte) []byte {
	joined := value.Encoder{Bytes: to}
	joined.Blob(e.Bytes)
	for i := range e.parts {
		joined.Blob(e.parts[i].Bytes)
	}
	return joined.Bytes
}
