package value

import "unsafe"

// ContentSize is the bytes that a text, record or array points to.
func (v Value) ContentSize() int {
	if v.data == nil {
		return 0
	}
	return v.contentSize()
}

// contentSize is apart so that ContentSize can be inlined.
func (v Value) contentSize() int {
	if v.kind == KindText {
		return int(v.bits)
	}
	return v.Size() - int(unsafe.Sizeof(v))
}

// SharesMemory reports whether two texts, records or arrays are one and the same.
func (v Value) SharesMemory(w Value) bool {
	return v.data == w.data && v.bits == w.bits && v.kind == w.kind
}
