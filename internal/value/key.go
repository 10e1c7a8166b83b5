package value

import (
	"slices"
	"strings"
)

// Key writes v so that values which group together give the same bytes: 1 and 1.0, and records with
// the same fields in another order. Nothing is converted, so 7 and '7' differ. Decoder.Value reads it back.
func (e *Encoder) Key(v Value) {
	switch v.kind {
	case KindFloat:
		if f := v.Float(); f >= -0x1p63 && f < 0x1p63 && f == float64(int64(f)) {
			v = Bigint(int64(f))
		}
		e.Value(v)
	case KindArray:
		e.Bytes = append(e.Bytes, byte(KindArray))
		e.Len(len(v.Elements()))
		for _, element := range v.Elements() {
			e.Key(element)
		}
	case KindRecord:
		e.recordKey(v.Fields())
	default:
		e.Value(v)
	}
}

func (e *Encoder) recordKey(fields []Field) {
	byName := func(a, b Field) int { return strings.Compare(a.Name, b.Name) }
	e.Bytes = append(e.Bytes, byte(KindRecord))
	e.Len(len(fields))
	for _, field := range slices.SortedFunc(slices.Values(fields), byName) {
		e.Text(field.Name)
		e.Key(field.Value)
	}
}
