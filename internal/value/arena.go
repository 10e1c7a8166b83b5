package value

import "unsafe"

// maxBlockBytes bounds what one surviving value can keep alive.
const maxBlockBytes = 32 << 10

// Arena copies values into shared blocks, so that copying allocates per block and not per value.
// The garbage collector frees a block with the last value in it. The zero Arena is ready to use.
type Arena struct {
	bytes  block[byte]
	values block[Value]
	fields block[Field]
}

// block hands out pieces of an array. Arrays double in size, so a little-used arena stays small.
type block[T any] struct {
	free []T
	size int
}

func (b *block[T]) take(n int) []T {
	if n > len(b.free) {
		var element T
		b.size = max(n, min(2*b.size, maxBlockBytes/int(unsafe.Sizeof(element))))
		b.free = make([]T, b.size)
	}
	piece := b.free[:n:n]
	b.free = b.free[n:]
	return piece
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
		fields := a.Fields(len(v.Fields()))
		for i, field := range v.Fields() {
			fields[i] = Field{Name: a.String(field.Name), Value: a.Clone(field.Value)}
		}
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
