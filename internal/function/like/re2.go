package like

import (
	"strings"
	"unicode"
)

// ECMAScript's \s is wider than RE2's. Both it and its complement are spelled as members of a class.
const (
	spaces    = `\t-\r \xa0\x{1680}\x{2000}-\x{200a}\x{2028}\x{2029}\x{202f}\x{205f}\x{3000}\x{feff}`
	nonSpaces = `\x00-\x08\x0e-\x1f!-\x9f\xa1-\x{167f}\x{1681}-\x{1fff}\x{200b}-\x{2027}\x{202a}-\x{202e}` +
		`\x{2030}-\x{205e}\x{2060}-\x{2fff}\x{3001}-\x{fefe}\x{ff00}-\x{10ffff}`
)

// toRE2 respells a valid ECMAScript pattern. It gives up on what RE2 would accept with another meaning,
// and passes on what RE2 will itself refuse, such as look-around.
func toRE2(source string) (string, bool) {
	var out strings.Builder
	inClass := false
	for source != "" {
		spelling, size := source[:1], 1
		switch {
		case source[0] == '\\':
			if spelling, size = escapeInRE2(source, inClass); size == 0 {
				return "", false
			}
		case source[0] == '[' && inClass:
			spelling = `\[` // not the start of [:alpha:]
		case strings.HasPrefix(source, "[]"), strings.HasPrefix(source, "[^]"):
			return "", false
		case source[0] == '[', source[0] == ']':
			inClass = source[0] == '['
		}
		out.WriteString(spelling)
		source = source[size:]
	}
	return out.String(), true
}

// escapeInRE2 respells the escape that source starts with, and gives its length, or 0 if it cannot.
func escapeInRE2(source string, inClass bool) (spelling string, size int) {
	if len(source) < 2 {
		return "", 0
	}
	switch c := rune(source[1]); {
	case c == 's' || c == 'S':
		if spelling = spaces; c == 'S' {
			spelling = nonSpaces
		}
		if !inClass {
			spelling = "[" + spelling + "]"
		}
		return spelling, 2
	case c == 'u' && len(source) >= len(`\u0000`):
		return `\x{` + source[2:6] + "}", len(`\u0000`)
	case strings.ContainsRune("bBdDwWfnrtvx", c), !unicode.IsLetter(c) && !unicode.IsDigit(c):
		return source[:2], 2
	default:
		return "", 0
	}
}
