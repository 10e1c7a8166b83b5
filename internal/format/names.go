package format

import (
	"fmt"
	"slices"
	"strings"

	"tidemark/internal/value"
)

// CheckOneSpelling refuses a record that has two fields for a name that the query spells in two ways.
func CheckOneSpelling(fields []value.Field, name string) error {
	first := ""
	for _, field := range fields {
		if !strings.EqualFold(field.Name, name) {
			continue
		}
		if first != "" {
			return ErrTwoSpellings(first, field.Name)
		}
		first = field.Name
	}
	return nil
}

// ErrTwoSpellings is the error for two fields that the query cannot choose between.
func ErrTwoSpellings(a, b string) error {
	return fmt.Errorf("the fields %.80q and %.80q differ only in case, and the query spells that name in more than one way: "+
		"spell it in one, and read the other field with GetRecordPropertyValue", a, b)
}

// NameMerger finds the fields of a record that share a name. The zero NameMerger is ready to use.
type NameMerger struct {
	positions map[string]int
}

// Merge keeps the last value of a repeated name, in place. Names that differ in case are different names.
func (c *NameMerger) Merge(fields []value.Field) []value.Field {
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

// CheckSpellings refuses a schema's record if two fields differ only in case and the query, which spells their name
// in more than one way, cannot choose between them.
func CheckSpellings(names []string, wanted *Selection) error {
	for _, respelled := range wanted.RespelledNames() {
		rivals := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !strings.EqualFold(name, respelled) })
		if len(rivals) > 1 {
			return ErrTwoSpellings(rivals[0], rivals[1])
		}
	}
	return nil
}
