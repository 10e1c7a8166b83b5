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
	fields, elements := v.Fields(), v.Elements()
	size := len(fields)*int(unsafe.Sizeof(Field{})) + len(elements)*int(unsafe.Sizeof(v))
	for i := range fields {
		size += len(fields[i].Name) + fields[i].Value.ContentSize()
	}
	for i := range elements {
		size += elements[i].ContentSize()
	}
	return size
}

// SharesMemory reports whether two texts, records or arrays are one and the same.
func (v Value) SharesMemory(w Value) bool {
	return v.data == w.data && v.bits == w.bits && v.kind == w.kind
}
