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
	folded    []byte
	positions map[string]int
}

// merge keeps the last value of a repeated name, in place. Names that differ only in case are an error.
func (c *nameChecker) merge(fields []value.Field) ([]value.Field, error) {
	if len(fields) < 2 {
		return fields, nil
	}
	// Clearing a map costs as much as its largest size ever, so a large one is not kept.
	if c.positions == nil || len(c.positions) > 256 {
		c.positions = map[string]int{}
	}
	clear(c.positions)
	c.folded = c.folded[:0]
	kept := fields[:0]
	for _, field := range fields {
		start := len(c.folded)
		c.folded = appendFolded(c.folded, field.Name)
		folded := value.TextOver(c.folded[start:]).Text()
		switch at, repeated := c.positions[folded]; {
		case !repeated:
			c.positions[folded] = len(kept)
			kept = append(kept, field)
		case kept[at].Name == field.Name:
			kept[at] = field
		default:
			return nil, fmt.Errorf("the fields %.80q and %.80q differ only in case", kept[at].Name, field.Name)
		}
	}
	return kept, nil
}

// checkNames refuses a schema's field names if two differ only in case.
func checkNames(names []string) error {
	fields := make([]value.Field, len(names))
	for i, name := range names {
		fields[i].Name = name
	}
	_, err := new(nameChecker).merge(fields)
	return err
}
