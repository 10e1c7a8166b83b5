package format

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"tidemark/internal/value"
)

// appendFolded adds a spelling of name that is the same for all names that strings.EqualFold finds equal.
func appendFolded(dst []byte, name string) []byte {
	for _, r := range name {
		switch {
		case 'a' <= r && r <= 'z':
			r -= 'a' - 'A'
		case r >= utf8.RuneSelf:
			for first, other := r, unicode.SimpleFold(r); other != first; other = unicode.SimpleFold(other) {
				r = min(r, other)
			}
		}
		dst = utf8.AppendRune(dst, r)
	}
	return dst
}

// nameChecker finds the fields of a record that share a name. The zero nameChecker is ready to use.
type nameChecker struct {
	positions map[string]int
}

// merge keeps the last value of a repeated name, in place. Names that differ in case are different names.
func (c *nameChecker) merge(fields []value.Field) []value.Field {
	const mostKept = 256
	if len(fields) < 2 {
		return fields
	}
	if c.positions == nil {
		c.positions = map[string]int{}
	}
	kept := fields[:0]
	for _, field := range fields {
		if at, repeated := c.positions[field.Name]; repeated {
			kept[at] = field
		} else {
			c.positions[field.Name] = len(kept)
			kept = append(kept, field)
		}
	}
	// Clearing a map costs as much as its largest size ever, so a large one is not kept.
	if len(kept) > mostKept {
		c.positions = nil
	}
	clear(c.positions)
	return kept
}

// checkSpellings refuses a schema's record if two fields differ only in case and the query, which spells their name
// in more than one way, cannot choose between them.
func checkSpellings(names []string, wanted *selection) error {
	for _, respelled := range wanted.respelledNames() {
		rivals := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !strings.EqualFold(name, respelled) })
		if len(rivals) > 1 {
			return errTwoSpellings(rivals[0], rivals[1])
		}
	}
	return nil
}
