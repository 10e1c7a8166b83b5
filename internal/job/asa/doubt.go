package asa

import (
	"regexp"
	"slices"
	"strings"
)

// A value that only a deployment could supply is carried as text between two control characters. It so survives
// concat and format, and concat(parameters('job'), '/in') still names an input of the job parameters('job').
var doubtMark = regexp.MustCompile("\x01([^\x02]*)\x02([^\x03]*)\x03")

// doubt stands for the unknown value of a parameter or call.
func doubt(name, why string) string { return "\x01" + name + "\x02" + why + "\x03" }

// doubtsIn explains the unknown parts of text, in a sentence; it is empty if there are none.
func doubtsIn(text string) string {
	var reasons []string
	for _, found := range doubtMark.FindAllStringSubmatch(text, 10) {
		if !slices.Contains(reasons, found[2]) {
			reasons = append(reasons, found[2])
		}
	}
	if reasons == nil {
		return ""
	}
	return "Unresolved: " + strings.Join(reasons, "; ") + "."
}

// plain puts the name of each unknown value in its place.
func plain(text string) string { return doubtMark.ReplaceAllString(text, "$1") }

// firstDoubt finds an unknown among the values.
func firstDoubt(values ...any) (string, bool) {
	for _, v := range values {
		if text, ok := v.(string); ok && strings.Contains(text, "\x01") {
			return doubtMark.FindString(text), true
		}
	}
	return "", false
}
