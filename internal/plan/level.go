package plan

import (
	"errors"
	"slices"
)

// CompatibilityLevel is the level at which ASA ran a job: "1.0", "1.1" or "1.2". A job that has one keeps ASA's
// behaviour where Tidemark is otherwise more forgiving. It is empty for any other job.
type CompatibilityLevel string

// ParseCompatibilityLevel reads a level from a job file, a case file or a flag. Empty text is no level.
func ParseCompatibilityLevel(text string) (CompatibilityLevel, error) {
	if text == "1" { // what tools that rewrite YAML or JSON make of the number 1.0
		text = "1.0"
	}
	if !slices.Contains([]string{"", "1.0", "1.1", "1.2"}, text) {
		return "", errors.New("expected 1.0, 1.1 or 1.2, the level at which ASA ran the job")
	}
	return CompatibilityLevel(text), nil
}

// Strict reports whether ASA's rules hold even where they lose rows.
func (l CompatibilityLevel) Strict() bool { return l != "" }

// LowersNames reports whether scripts and outputs see names in lower case.
func (l CompatibilityLevel) LowersNames() bool { return l == "1.0" }
