package json

import (
	"unicode/utf8"

	"tidemark/internal/format"
	"tidemark/internal/value"
)

// build makes the value at i, which belongs to the key k.
func (s *scanner) build(i int, k *key, depth int) (value.Value, int) {
	switch s.at(i) {
	case '"':
		return s.string(i + 1)
	case '{':
		return s.record(i, k, depth+1)
	case '[':
		return s.array(i, k, depth+1)
	case 't', 'f', 'n':
		if uint16(s.word(i)) != nanStart {
			return s.literal(i)
		}
	}
	return s.number(i)
}

func (s *scanner) record(start int, parent *key, depth int) (value.Value, int) {
	if depth > format.MaxDepth {
		return value.Null, s.fail(start, format.ErrTooDeep)
	}
	c, i := s.token(start + 1)
	if c == '}' {
		return value.Record(nil), i + 1
	}
	s.records++
	record, base, mayRepeat := s.records, len(s.fields), false
	for prediction := &parent.first; ; {
		// The usual member, a short predicted name with no space around its colon, is read without a call.
		w, k := s.view, *prediction
		colon := i + len(k.spelling)
		if k.begins(w.word(i), w.word(i+8)) && len(k.spelling) <= 16 && w.at(colon) == ':' && w.at(colon+1) > ' ' {
			i = colon + 1
		} else if k, i = s.member(i, parent, prediction); i == failed {
			return value.Null, failed
		}
		if k.ambiguous {
			if mayRepeat = true; !utf8.ValidString(k.name) {
				s.reject(start, format.ErrNotUTF8)
			}
		}
		// Keys can be shared with a record inside this one, which has a higher number.
		mayRepeat = mayRepeat || k.record >= record
		k.record, prediction = record, k.prediction(parent)
		field := value.Field{Name: k.name}
		if s.at(i) == '"' { // most values are strings, and going through build would cost each another call
			field.Value, i = s.string(i + 1)
		} else {
			field.Value, i = s.build(i, k, depth)
		}
		if i == failed {
			return value.Null, failed
		}
		if format.NeedsRoom(len(s.fields)) { // format.Push is too large to be inlined
			s.fields = format.MakeRoom(s.memory.Budget, s.fields)
		}
		s.fields = append(s.fields, field)
		if c, i = s.token(i); c != ',' {
			return s.popRecord(start, base, mayRepeat), s.closeObject(c, i)
		}
		_, i = s.token(i + 1)
	}
}

// member reads a key and its colon, and gives the position of the value.
func (s *scanner) member(i int, parent *key, prediction **key) (*key, int) {
	w, k := s.view, *prediction
	if k.begins(w.word(i), w.word(i+8)) && k.endsAt(w, i) {
		i += len(k.spelling)
	} else {
		if k, i = s.lookUp(i, parent); i == failed {
			return nil, failed
		}
		*prediction = k
	}
	c, i := w.token(i)
	if c != ':' {
		return nil, s.expected(i, `":"`)
	}
	_, i = w.token(i + 1)
	return k, i
}

// popRecord moves the fields from base on into the batch's memory.
func (s *scanner) popRecord(start, base int, mayRepeat bool) value.Value {
	fields := s.fields[base:]
	s.fields = s.fields[:base]
	if mayRepeat {
		fields = s.names.Merge(fields)
		for _, name := range s.keys.root.wanted.RespelledNames() {
			if err := format.CheckOneSpelling(fields, name); err != nil {
				s.reject(start, err)
			}
		}
	}
	return value.Record(s.memory.CopyFields(fields))
}

func (s *scanner) array(i int, k *key, depth int) (value.Value, int) {
	if depth > format.MaxDepth {
		return value.Null, s.fail(i, format.ErrTooDeep)
	}
	c, i := s.token(i + 1)
	if c == ']' {
		return value.Array(nil), i + 1
	}
	for base := len(s.elements); ; {
		var element value.Value
		if element, i = s.build(i, k, depth); i == failed {
			return value.Null, failed
		}
		s.elements = format.Push(s.memory, s.elements, element)
		if c, i = s.token(i); c != ',' {
			elements := s.memory.CopyValues(s.elements[base:])
			s.elements = s.elements[:base]
			return value.Array(elements), s.closeArray(c, i)
		}
		_, i = s.token(i + 1)
	}
}
