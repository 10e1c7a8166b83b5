package json

import (
	"errors"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"tidemark/internal/format"
	"tidemark/internal/value"
)

var (
	errBadEscape = errors.New("an invalid escape in a string")
	errControl   = errors.New("a line break or other control character in a string")
)

// escaped gives the byte that a backslash and one letter stand for, or 0.
var escaped = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// skipString passes over the rest of a string, from any position in it outside an escape.
func (s *scanner) skipString(i int) int {
	for w := s.view; ; {
		stops := stringStops(w.word(i))
		if stops == 0 {
			i += 8
			continue
		}
		i += firstMark(stops)
		switch c := w.at(i); {
		case c == '"':
			return i + 1
		case i+1 >= w.size:
			return s.expected(w.size, "the closing quote of a string")
		case c != '\\':
			return s.fail(i, errControl)
		case escaped[w.at(i+1)] != 0:
			i += len(`\n`)
		case w.codeUnit(i) >= 0:
			i += len(`\u0000`)
		default:
			return s.fail(i, errBadEscape)
		}
	}
}

// codeUnit is the number in the \u escape at i, or -1.
func (w view) codeUnit(i int) rune {
	word := w.word(i)
	if uint16(word) != '\\'|'u'<<8 {
		return -1
	}
	var unit rune
	for shift := 16; shift < 48; shift += 8 {
		switch c := byte(word >> shift); {
		case c-'0' <= 9:
			unit = unit<<4 | rune(c-'0')
		case c|0x20-'a' <= 5:
			unit = unit<<4 | rune(c|0x20-'a'+10)
		default:
			return -1
		}
	}
	return unit
}

// string reads the string whose contents begin at start.
func (s *scanner) string(start int) (value.Value, int) {
	w, i := s.view, start
	for ; ; i += 8 {
		if stops := plainStops(w.word(i)); stops != 0 {
			i += firstMark(stops)
			break
		}
	}
	if w.at(i) == '"' {
		return value.Text(w.text(start, i)), i + 1
	}
	end := s.skipString(i)
	if end == failed {
		return value.Null, failed
	}
	if !utf8.ValidString(w.text(i, end-1)) {
		s.reject(start-1, format.ErrNotUTF8)
	}
	return value.Text(s.unescape(start, end-1)), end
}

// unescape gives the text of a string's contents, whose escapes are known to be valid.
func (s *scanner) unescape(start, end int) string {
	plain := strings.IndexByte(s.text(start, end), '\\')
	if plain < 0 {
		return s.text(start, end)
	}
	text := s.memory.Bytes(end - start)[:0]
	for plain >= 0 {
		text = append(text, s.text(start, start+plain)...)
		start += plain
		if c := escaped[s.at(start+1)]; c != 0 {
			text, start = append(text, c), start+len(`\n`)
		} else {
			var r rune
			if r, start = s.escapedRune(start); utf16.IsSurrogate(r) {
				// Half a pair is no character, and U+FFFD would make one value of all halves.
				text = strconv.AppendInt(append(text, `\u`...), int64(r), 16)
			} else {
				text = utf8.AppendRune(text, r)
			}
		}
		plain = strings.IndexByte(s.text(start, end), '\\')
	}
	return value.UnsafeText(append(text, s.text(start, end)...)).Text()
}

// escapedRune reads one \u escape, or two that form a surrogate pair.
func (w view) escapedRune(i int) (r rune, end int) {
	const size = len(`\u0000`)
	if r = w.codeUnit(i); utf16.IsSurrogate(r) {
		if pair := utf16.DecodeRune(r, w.codeUnit(i+size)); pair != utf8.RuneError {
			return pair, i + 2*size
		}
	}
	return r, i + size
}
