package value

import (
	"unsafe"

	"tidemark/internal/invariants"
)

const (
	// maxBlockBytes bounds what one surviving value can keep alive, in an arena that is never reset.
	maxBlockBytes = 32 << 10
	// keptItems is the size up to which Reset keeps a block, however little of it was used.
	keptItems = 1 << 16
	// maxGrowthItems bounds how much a block may grow from one reset to the next.
	maxGrowthItems = 4 * keptItems
)

// Arena is a bump allocator: it builds values in shared blocks, and so allocates per block and not per value.
// The zero Arena is ready to use, in one of two ways.
//
// If it is never reset, its blocks stay small, and the garbage collector frees each with the last value in it.
// That suits state. If it is reset before each batch, its blocks grow until one of each type serves a whole
// batch, and from then on nothing is allocated. That suits decoders.
type Arena struct {
	bytes  block[byte]
	values block[Value]
	fields block[Field]
	cloned []Field // the last record that was cloned; the next usually has the same names, and shares them
}

// block hands out zeroed pieces of an array. Arrays double in size, so a little-used arena stays small.
// An outgrown array lives on for as long as values point into it.
type block[T any] struct {
	used  []T
	extra int    // how many items past maxBlockBytes an array may hold; 0 until the first reset
	given *[][]T // under the invariants tag, the pieces that the next reset spoils
}

// take is small enough to be inlined, which saves a call for each text that is cloned.
func (b *block[T]) take(n int) []T {
	used := b.used
	if n > cap(used)-len(used) {
		used = make([]T, 0, max(n, min(2*cap(used), maxBlockBytes/int(unsafe.Sizeof(used[0]))+b.extra)))
	}
	b.used = used[:len(used)+n]
	if invariants.On {
		b.note(b.used[len(used):])
	}
	return b.used[len(used):][:n:n]
}

// note clears a piece that a reset may have spoilt, and lists it for the next.
func (b *block[T]) note(piece []T) {
	if b.given != nil {
		clear(piece)
		*b.given = append(*b.given, piece)
	}
}

func (b *block[T]) reset(junk T) {
	if cap(b.used) > max(keptItems, 16*len(b.used)) {
		b.used = nil
	}
	clear(b.used)
	b.used, b.extra = b.used[:0], cap(b.used)+maxGrowthItems
	if invariants.On {
		if b.given != nil {
			for _, piece := range *b.given {
				invariants.Spoil(piece, junk)
			}
		}
		b.given = new([][]T)
	}
}

// Reset lets the arena's memory be used again. Values made from it may no longer be read.
func (a *Arena) Reset() {
	a.cloned = nil
	a.bytes.reset(invariants.JunkByte)
	a.values.reset(Spoilt)
	a.fields.reset(Field{Name: Spoilt.Text(), Value: Spoilt})
}

// Gather moves the short texts among values into the arena, side by side. The engine may run on another core than
// the decoder, where a key or timestamp that was left in its message would cost a cache miss.
func (a *Arena) Gather(values []Value) {
	const short = 64
	if len(values) > keptItems {
		return // so many fit in no cache
	}
	for i := range values {
		text := values[i].Text()
		if text == "" || len(text) > short {
			continue
		}
		// This runs for most values of a job, so it makes no call while the block has room.
		if used := a.bytes.used; !invariants.On && len(text) <= cap(used)-len(used) {
			a.bytes.used = append(used, text...)
			values[i] = UnsafeText(a.bytes.used[len(used):])
		} else {
			values[i] = Text(a.String(text))
		}
	}
}

// Bytes gives n zero bytes.
func (a *Arena) Bytes(n int) []byte { return a.bytes.take(n) }

// Values gives n NULLs.
func (a *Arena) Values(n int) []Value { return a.values.take(n) }

// Fields gives n empty fields.
func (a *Arena) Fields(n int) []Field { return a.fields.take(n) }

// String copies s.
func (a *Arena) String(s string) string {
	copied := a.Bytes(len(s))
	copy(copied, s)
	return unsafe.String(unsafe.SliceData(copied), len(s))
}

// Clone copies v and everything that it points to.
func (a *Arena) Clone(v Value) Value {
	if v.data == nil {
		return v
	}
	return a.cloneContents(v)
}

func (a *Arena) cloneContents(v Value) Value {
	switch v.kind {
	case KindText:
		return Text(a.String(v.Text()))
	case KindArray:
		return Array(a.CloneRow(v.Elements()))
	default:
		from, last := v.Fields(), a.cloned
		fields := a.Fields(len(from))
		for i := range from {
			if i < len(last) && last[i].Name == from[i].Name {
				fields[i].Name = last[i].Name
			} else {
				fields[i].Name = a.String(from[i].Name)
			}
			fields[i].Value = a.Clone(from[i].Value)
		}
		a.cloned = fields
		return Record(fields)
	}
}

// CloneRow copies each value of row.
func (a *Arena) CloneRow(row []Value) []Value {
	copied := a.Values(len(row))
	for i, v := range row {
		copied[i] = a.Clone(v)
	}
	return copied
}

// Clone copies v into memory of its own, for state that outlives its neighbours.
func (v Value) Clone() Value {
	var own Arena
	return own.Clone(v)
}
