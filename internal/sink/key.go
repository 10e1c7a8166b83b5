package sink

import "slices"

// EscapeFrom percent-encodes % and : in text[start:], in place, so that a colon can join the parts of a key.
func EscapeFrom(text []byte, start int) []byte {
	for i := start; i < len(text); i++ {
		switch text[i] {
		case '%':
			text = slices.Insert(text, i+1, '2', '5')
		case ':':
			text[i] = '%'
			text = slices.Insert(text, i+1, '3', 'A')
		}
	}
	return text
}
