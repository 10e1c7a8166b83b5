package format

import (
	"slices"
	"unsafe"

	"tidemark/internal/invariants"
	"tidemark/internal/value"
)

// Memory holds the unescaped text, records and arrays of one batch. The zero Memory is ready to use.
type Memory struct {
	bytes  slab[byte]
	values slab[value.Value]
	fields slab[value.Field]
	budget *budget
}

// chargeTo makes all that is built from now on count against a budget, which may be nil.
func (m *Memory) chargeTo(b *budget) {
	m.budget, m.bytes.budget, m.values.budget, m.fields.budget = b, b, b, b
}

// Reset lets the memory be used again. Values made from it may no longer be read.
func (m *Memory) Reset() {
	m.bytes.reset(invariants.JunkByte)
	m.values.reset(value.Spoilt)
	m.fields.reset(value.Field{Name: value.Spoilt.Text(), Value: value.Spoilt})
}

// gather moves short texts side by side. The engine may run on another core, where a key or timestamp
// that was left in its payload would cost a cache miss.
func (m *Memory) gather(values []value.Value) {
	const short = 64
	if len(values) > keptSlabItems {
		return // they are in no cache
	}
	for i := range values {
		text := values[i].Text()
		if text == "" || len(text) > short {
			continue
		}
		// This runs for most values of a job, so it takes from the slab with no call while there is room.
		if used := m.bytes.used; !invariants.On && len(text) <= cap(used)-len(used) {
			m.bytes.used = append(used, text...)
			values[i] = value.UnsafeText(m.bytes.used[len(used):])
		} else {
			values[i] = value.UnsafeText(m.bytes.copyOf(value.UnsafeBytes(text)))
		}
	}
}

// slab hands out zeroed pieces of an array. An outgrown array lives on for as long as values point into it,
// so after a few batches one array serves a whole batch and nothing is allocated.
type slab[T any] struct {
	used   []T
	given  [][]T // under the invariants tag, the pieces to spoil
	budget *budget
}

// keptSlabItems is the size up to which a slab is kept, however little of it a batch used.
const keptSlabItems = 1 << 16

func (s *slab[T]) take(n int) []T {
	var item T
	s.budget.spend(n * int(unsafe.Sizeof(item)))
	start := len(s.used)
	if start+n > cap(s.used) {
		start, s.used = 0, make([]T, 0, max(n, min(2*cap(s.used), cap(s.used)+keptSlabItems*4)))
	}
	s.used = s.used[:start+n]
	if invariants.On {
		clear(s.used[start:])
		s.given = append(s.given, s.used[start:])
	}
	return s.used[start : start+n : start+n]
}

func (s *slab[T]) copyOf(items []T) []T {
	copied := s.take(len(items))
	copy(copied, items)
	return copied
}

func (s *slab[T]) reset(junk T) {
	if cap(s.used) > max(keptSlabItems, 16*len(s.used)) {
		s.used = nil
	}
	clear(s.used)
	for _, piece := range s.given {
		invariants.Spoil(piece, junk)
	}
	s.used, s.given = s.used[:0], s.given[:0]
}

// rows collects the rows of a batch.
type rows struct {
	values []value.Value
	ready  int // the values up to here, past the end of the slice too, are in use or NULL
	width  int
	count  int
	memory *Memory
}

// add appends a row of NULLs.
func (r *rows) add() []value.Value {
	r.memory.budget.spend(eventBytes + r.width*int(unsafe.Sizeof(value.Null)))
	start := len(r.values)
	if start+r.width > r.ready {
		r.prepare()
	}
	r.values = r.values[:start+r.width]
	r.count++
	return r.values[start:]
}

// prepare clears many rows at once, which costs little more than clearing one.
func (r *rows) prepare() {
	const rowsAhead = 32
	r.ready = len(r.values) + rowsAhead*r.width
	r.values = slices.Grow(r.values, rowsAhead*r.width)
	clear(r.values[len(r.values):r.ready])
}

// truncate keeps the first count rows.
func (r *rows) truncate(count int) {
	clear(r.values[count*r.width:])
	r.values, r.count = r.values[:count*r.width], count
}

func (r *rows) row(i int) []value.Value { return r.values[i*r.width : (i+1)*r.width] }
