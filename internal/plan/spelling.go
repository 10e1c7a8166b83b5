package plan

import (
	"slices"
	"strings"
)

// spellings maps each field name that a query reads, in lower case, to how it is spelled, or to "" if in several ways.
type spellings map[string]string

func (s spellings) note(path []string) {
	for _, name := range path {
		lower := strings.ToLower(name)
		if earlier, seen := s[lower]; seen && earlier != name {
			name = ""
		}
		s[lower] = name
	}
}

func (s spellings) respelled() (names []string) {
	for lower, spelling := range s {
		if spelling == "" && lower != "" {
			names = append(names, lower)
		}
	}
	slices.Sort(names)
	return names
}
