package format

import (
	"fmt"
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

// checkNames refuses a schema's field names if two differ only in case.
func checkNames(names []string) error {
	spellings := map[string]string{}
	for _, name := range names {
		folded := string(appendFolded(nil, name))
		if other, seen := spellings[folded]; seen && other != name {
			return fmt.Errorf("the fields %.80q and %.80q differ only in case", other, name)
		}
		spellings[folded] = name
	}
	return nil
}
