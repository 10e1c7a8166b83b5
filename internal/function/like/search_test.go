package like

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"
)

func TestSearcherFindsWhatTheLibraryFinds(t *testing.T) {
	parts := []string{"a", "b", "K", ".", `\d`, `[^a]`, "^", "$", `\b`, `\B`, "*", "+", "?", "{2,3}", "|", "(a|bk)", "(?i)", "(?s)", "(?m)", "é", `\n`, "a.{8}"}
	letters := []string{"a", "a", "b", "k", "K", "\u212a", "1", " ", "\n", "é", "\xff"}
	r, ruledOut, cutShort := rand.New(rand.NewPCG(1, 2)), 0, 0
	join := func(from []string, most int) (s string) {
		for range r.IntN(most) {
			s += from[r.IntN(len(from))]
		}
		return s
	}
	for range 1000 {
		re, err := regexp.Compile(join(parts, 7))
		if err != nil {
			continue
		}
		s := Searcher{Regexp: re, searches: warmUp}
		for range 100 {
			text := join(letters[:2+r.IntN(len(letters)-1)], 14)
			if got, want := s.Find(text), re.FindStringSubmatchIndex(text); !slices.Equal(got, want) {
				t.Fatalf("%s in %q gave %v, want %v", re, text, got, want)
			}
			if from, possible := s.automaton.earliestMatch(text); !possible {
				ruledOut++
			} else if from > 0 {
				cutShort++
			}
		}
	}
	if ruledOut < 10_000 || cutShort < 5000 {
		t.Fatalf("the automaton ruled out only %d texts, and the starts of %d", ruledOut, cutShort)
	}
}
