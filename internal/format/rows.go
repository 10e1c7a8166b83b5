package format

import (
	"slices"
	"unsafe"

	"tidemark/internal/value"
)

// Rows collects the rows of a batch.
type Rows struct {
	values []value.Value
	ready  int // the values up to here, past the end of the slice too, are in use or NULL
	Width  int
	Count  int
	Memory *Memory
}

// Add appends a row of NULLs.
func (r *Rows) Add() []value.Value {
	r.Memory.Budget.Spend(eventBytes + r.Width*int(unsafe.Sizeof(value.Null)))
	start := len(r.values)
	if start+r.Width > r.ready {
		r.prepare()
	}
	r.values = r.values[:start+r.Width]
	r.Count++
	return r.values[start:]
}

// prepare clears many rows at once, which costs little more than clearing one.
func (r *Rows) prepare() {
	const rowsAhead = 32
	r.ready = len(r.values) + rowsAhead*r.Width
	r.values = slices.Grow(r.values, rowsAhead*r.Width)
	clear(r.values[len(r.values):r.ready])
}

// Truncate keeps the first count rows.
func (r *Rows) Truncate(count int) {
	clear(r.values[count*r.Width:])
	r.values, r.Count = r.values[:count*r.Width], count
}

// Row is the values of row i.
func (r *Rows) Row(i int) []value.Value { return r.values[i*r.Width : (i+1)*r.Width] }
