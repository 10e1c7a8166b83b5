// Package suggest finds the name that a user probably meant.
package suggest

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

// maxName bounds the work: nobody mistypes a name this long by a letter or two.
const maxName = 256

// Nearest gives the known name that is closest to name, ignoring letter case, and whether it is close enough
// to be a slip of the hand: about one edit for every three letters. The first of equally close names wins.
func Nearest(name string, known []string) (string, bool) {
	if len(name) > maxName {
		return "", false
	}
	name = strings.ToLower(name)
	nearest, least := "", (utf8.RuneCountInString(name)+2)/3+1
	for _, candidate := range known {
		if distance := levenshtein.ComputeDistance(name, strings.ToLower(candidate)); distance < least {
			nearest, least = candidate, distance
		}
	}
	return nearest, nearest != ""
}

// Hint is "; did you mean X?" for the Nearest name, or "" if there is none, to end a message with.
func Hint(name string, known []string) string {
	if nearest, ok := Nearest(name, known); ok {
		return fmt.Sprintf("; did you mean %s?", nearest)
	}
	return ""
}
