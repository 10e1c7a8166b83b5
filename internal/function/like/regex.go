package like

import (
	"errors"
	"regexp"
	"time"

	"github.com/dlclark/regexp2/v2"
)

// backtrackingLimit is how long a pattern that needs backtracking may spend on one text.
const backtrackingLimit = time.Second

// errTooHard replaces the engine's own message, which quotes the whole text.
var errTooHard = errors.New("the pattern ran past its limit of time or memory; without look-around and back-references it would take linear time")

// Regex gives the byte offset of the first match in s, or -1.
type Regex func(s string) (int, error)

// CompileRegex reads an ECMAScript pattern that ignores case and whose dot matches anything.
// An invalid pattern matches nothing. Only what RE2 cannot express is left to a backtracking engine.
func CompileRegex(source string) Regex {
	// Validity does not depend on ignoring case, which takes regexp2 tens of milliseconds for a class such as [\S].
	if _, err := regexp2.Compile(source, regexp2.ECMAScript); err != nil {
		return matchNothing
	}
	if translated, ok := toRE2(source); ok {
		if linear, err := regexp.Compile("(?is)" + translated); err == nil {
			return linearSearch(linear)
		}
	}
	backtracking, err := regexp2.Compile(source, regexp2.ECMAScript|regexp2.IgnoreCase|regexp2.Singleline)
	if err != nil {
		return matchNothing
	}
	backtracking.MatchTimeout = backtrackingLimit
	return backtrackingSearch(backtracking)
}

func matchNothing(string) (int, error) { return -1, nil }

func linearSearch(re *regexp.Regexp) Regex {
	searcher := Searcher{Regexp: re}
	return func(s string) (int, error) {
		if match := searcher.Find(s); match != nil {
			return match[0], nil
		}
		return -1, nil
	}
}

func backtrackingSearch(re *regexp2.Regexp) Regex {
	return func(s string) (int, error) {
		match, err := re.FindStringMatch(s)
		if err != nil {
			return -1, errTooHard
		}
		if match == nil {
			return -1, nil
		}
		offset, _ := match.ByteRange()
		return offset, nil
	}
}
