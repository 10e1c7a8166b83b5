package like

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"
)

func pick(random *rand.Rand, from ...string) (picked []string) {
	for range random.IntN(7) {
		picked = append(picked, from[random.IntN(len(from))])
	}
	return picked
}

func TestLikeAgreesWithARegularExpression(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	translation := strings.NewReplacer("[%]", "%", "%", ".*", "_", ".")
	for range 5000 {
		source := strings.Join(pick(random, "a", "b", "é", "%", "%", "_", "[a-b]", "[^a]", "[%]"), "")
		text := strings.Join(pick(random, "a", "a", "b", "é", "%"), "")
		want := -1
		if rest := strings.TrimLeft(source, "%"); rest == source || rest == "" {
			if regexp.MustCompile("^" + translation.Replace(source) + "$").MatchString(text) {
				want = 0
			}
		} else if match := regexp.MustCompile(translation.Replace(rest) + "$").FindStringIndex(text); match != nil {
			want = match[0]
		}
		if got := CompileLike(source).Index(text); got != want {
			t.Fatalf("%q in %q: got %d, want %d", source, text, got, want)
		}
	}
}

func TestBothRegexEnginesAgree(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 0))
	for range 600 {
		source := strings.Join(pick(random, "a", "B", ".", "*", "+?", "|", "(a|b)", "^", "$", `\s`, `[\S]`, `[^\sa]`, `\d`, `\w`, `\u00e9`, `[[a]`, `\.`, `\b`), "")
		text := strings.Join(pick(random, "a", "b", "É", "\n", "\u00a0", "7", "[", "."), "")
		oracle, err := regexp2.Compile(strings.ReplaceAll(source, "B", "b"), regexp2.ECMAScript|regexp2.Singleline)
		want := -1
		if err == nil {
			want, _ = backtrackingSearch(oracle)(strings.ToLower(text))
		}
		if got, err := CompileRegex(source)(text); got != want || err != nil {
			t.Fatalf("%q in %q: got %d, %v, want %d", source, text, got, err, want)
		}
	}
}

func TestHardPatternsEnd(t *testing.T) {
	text := strings.Repeat("a", 5000) + "!"
	if CompileLike(strings.Repeat("%a", 200)+"%b%").Index(text) != -1 {
		t.Error("LIKE matched")
	}
	if at, err := CompileRegex(`^(\w+\s?)+$`)(text); at != -1 || err != nil {
		t.Errorf("nested repeats give %d, %v", at, err)
	}
	if _, err := CompileRegex(`^(?=a)(a|aa)+\1$`)(text[4900:]); err == nil {
		t.Error("endless backtracking gives no error")
	}
}

func FuzzPatterns(f *testing.F) {
	f.Add(`%[^a-c]_\s[`, "xé [")
	f.Fuzz(func(t *testing.T, source, text string) {
		toRE2(source)
		if at := CompileLike(source).Index(text); at > len(text) || at > 0 && utf8.ValidString(text) && !utf8.ValidString(text[at:]) {
			t.Errorf("offset %d", at)
		}
	})
}
