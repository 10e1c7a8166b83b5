package job

import (
	"errors"
	"os"
	"regexp"
)

// variable matches the escape $${, a whole reference, or the opening of a malformed one.
var variable = regexp.MustCompile(`\$\$\{|\$\{([A-Za-z_]\w*)(:-([^{}]*))?\}|\$\{`)

// expand replaces ${NAME} and ${NAME:-default} in one value, in one pass, so that what a variable holds stays
// text. Variables that are not set are left as written, and returned.
func expand(text string) (expanded string, unset []string, err error) {
	expanded = variable.ReplaceAllStringFunc(text, func(match string) string {
		parts := variable.FindStringSubmatch(match)
		name, hasDefault, fallback := parts[1], parts[2] != "", parts[3]
		content, set := os.LookupEnv(name)
		switch {
		case match == "$${":
			return "${"
		case name == "":
			err = errors.New("a variable is written ${NAME} or ${NAME:-default}; write $${ for the characters ${")
		case hasDefault && content == "":
			return fallback
		case !set:
			unset = append(unset, name)
			return match
		}
		return content
	})
	return expanded, unset, err
}
