package matchrecognize

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"tidemark/internal/sql"
	"tidemark/internal/value"
)

// The registers of every test. All follow the event's one number.
const (
	lastA = iota
	firstA
	lastB
	maxB
	lastC
	minC
	registerCount
)

const a, b, c = 0, 1, 2

var names = []string{"a", "b", "c"}

func parse(t testing.TB, text string) *sql.Pattern {
	script, err := sql.Parse(&sql.Text{Query: "SELECT * FROM i MATCH_RECOGNIZE (LIMIT DURATION(s, 1) MEASURES 1 AS x PATTERN (" + text + "))"})
	if err != nil {
		t.Fatal(err)
	}
	return script.Queries[0][0].From[0].Match.Pattern
}

func condition(test func(r []value.Value) bool, reads ...int) Variable {
	return Variable{Reads: reads, Holds: func(r []value.Value, _ value.Time) (bool, error) { return test(r), nil }}
}

// conditions lists some for each variable: none, one on the candidate, and ones on earlier events.
var conditions = [][]Variable{
	a: {{}, condition(func(r []value.Value) bool { return r[lastA].Bigint() < 3 }, lastA),
		condition(func(r []value.Value) bool { return r[lastA].Bigint() >= r[firstA].Bigint() }, lastA, firstA)},
	b: {{}, condition(func(r []value.Value) bool { return r[lastB].Bigint()%2 == 0 }, lastB),
		condition(func(r []value.Value) bool { return r[maxB].Bigint() > r[lastA].Bigint() }, maxB, lastA)},
	c: {condition(func(r []value.Value) bool { return r[lastC].Bigint() == 4 }, lastC),
		condition(func(r []value.Value) bool { return r[minC].Bigint() == r[firstA].Bigint()+r[lastB].Bigint() }, minC, firstA, lastB)},
}

func define(t testing.TB, text string, duration value.Time, variables ...Variable) Definition {
	asIs := func(v value.Value) (value.Value, error) { return v, nil }
	for v := range variables {
		variables[v].Name = names[v]
	}
	return Definition{Pattern: parse(t, text), Variables: variables, Duration: duration, Classify: true, Registers: []Register{
		lastA: {a, Last, nil}, firstA: {a, First, nil}, lastB: {b, Last, nil}, maxB: {b, Max, asIs}, lastC: {c, Last, nil}, minC: {c, Min, asIs},
	}}
}

func compile(t testing.TB, d Definition) *Program {
	p, err := Compile(d)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

type event struct {
	at value.Time
	n  int64
}

func feed(p *Program, m *Matcher, e event) (matches []string, err error) {
	err = p.Feed(m, e.at, slices.Repeat([]value.Value{value.Bigint(e.n)}, registerCount), func(match []value.Value) {
		matches = append(matches, value.Array(match).String())
	})
	return matches, err
}

// oracle backtracks over the events themselves.
type oracle struct {
	Definition
	events []event
}

func (w oracle) registers(labels []int) []value.Value {
	registers := make([]value.Value, registerCount)
	for i, register := range w.Registers {
		var own []int64
		for at, label := range labels {
			if label == register.Variable {
				own = append(own, w.events[at].n)
			}
		}
		if own != nil {
			registers[i] = value.Bigint([]int64{First: own[0], Last: own[len(own)-1], Min: slices.Min(own), Max: slices.Max(own)}[register.Keep])
		}
	}
	return registers
}

func (w oracle) try(p *sql.Pattern, labels []int, then func([]int) bool) bool {
	switch p.Kind {
	case sql.Variable:
		v := slices.Index(names, p.Name.Text)
		if labels = append(slices.Clip(labels), v); len(labels) > len(w.events) {
			return false
		}
		if v >= 0 && w.Variables[v].Holds != nil {
			if held, _ := w.Variables[v].Holds(w.registers(labels), 0); !held {
				return false
			}
		}
		return then(labels)
	case sql.Choice:
		return slices.ContainsFunc(p.Parts, func(part *sql.Pattern) bool { return w.try(part, labels, then) })
	case sql.Sequence:
		if len(p.Parts) == 0 {
			return then(labels)
		}
		return w.try(p.Parts[0], labels, func(labels []int) bool {
			return w.try(&sql.Pattern{Kind: sql.Sequence, Parts: p.Parts[1:]}, labels, then)
		})
	}
	rest := *p
	if rest.Min--; p.Max > 0 {
		rest.Max--
	}
	return p.Max != 0 && w.try(p.Parts[0], labels, func(labels []int) bool { return w.try(&rest, labels, then) }) || p.Min <= 0 && then(labels)
}

// match is the preferred labelling of exactly the oracle's events, or "".
func (w oracle) match() (found string) {
	w.try(w.Pattern, nil, func(labels []int) bool {
		if len(labels) < len(w.events) {
			return false
		}
		classifier := make([]value.Value, len(labels))
		for i, label := range labels {
			if label >= 0 {
				classifier[i] = value.Text(names[label])
			}
		}
		found = value.Array(append(w.registers(labels), value.Array(classifier))).String()
		return true
	})
	return found
}

// randomPattern never repeats a part that can be empty, which would send the oracle round for ever.
func randomPattern(random *rand.Rand, depth int) string {
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	atom := func() string {
		if depth > 0 && random.IntN(3) == 0 {
			return "(" + randomPattern(random, depth-1) + pick(" | ", " ") + randomPattern(random, depth-1) + ")"
		}
		return pick("a", "a", "b", "b", "c", ".")
	}
	parts := []string{atom() + pick("", "+", "{2}", "{1,3}", "{2,}")}
	for range random.IntN(3) {
		parts = slices.Insert(parts, random.IntN(len(parts)+1), atom()+pick("", "*", "+", "?", "{0,2}"))
	}
	return strings.Join(parts, " ")
}

func TestAgainstBacktracking(t *testing.T) {
	total := 0
	for seed := range uint64(600) {
		random := rand.New(rand.NewPCG(seed, 0))
		text := randomPattern(random, 1)
		var variables []Variable
		for _, options := range conditions {
			variables = append(variables, options[random.IntN(len(options))])
		}
		definition := define(t, text, value.Time(3+random.IntN(5)), variables...)
		p, m := compile(t, definition), &Matcher{}
		var events []event
		done := map[int]bool{}
		for at := value.Time(0); len(events) < 12; at += value.Time(random.IntN(3)) {
			events = append(events, event{at, random.Int64N(5)})
			var want []string
			for start := range events {
				if done[start] || at-events[start].at > definition.Duration {
					continue
				}
				if found := (oracle{definition, events[start:]}).match(); found != "" {
					want, done[start] = append(want, found), true
				}
			}
			got, err := feed(p, m, events[len(events)-1])
			if err != nil || !slices.Equal(got, want) {
				t.Fatalf("seed %d, pattern %s, events %v:\n got %v, %v\nwant %v", seed, text, events, got, err, want)
			}
			if total += len(got); random.IntN(2) == 0 {
				m = restored(t, p, m)
			}
		}
	}
	if total < 1000 {
		t.Errorf("only %d matches were compared", total)
	}
}

func restored(t *testing.T, p *Program, m *Matcher) *Matcher {
	var e value.Encoder
	p.Save(m, &e)
	d, loaded := value.Decoder{Bytes: e.Bytes}, &Matcher{}
	if p.Load(loaded, &d); d.Err() != nil || loaded.Size() != m.Size() {
		t.Fatalf("restored %d bytes of %d: %v", loaded.Size(), m.Size(), d.Err())
	}
	return loaded
}

func TestAmbiguousPatternsStaySmall(t *testing.T) {
	for _, text := range []string{"(a | b | a b)+ c", "(a* b*)* c", "((a?)* | .)+ c"} {
		const duration = 20
		p, m := compile(t, define(t, text, duration, Variable{}, Variable{}, conditions[c][0])), &Matcher{}
		for at := range value.Time(200) {
			if _, err := feed(p, m, event{at, int64(at % 4)}); err != nil || len(m.threads) > (duration+1)*len(p.states) {
				t.Fatalf("%s: %d threads, %v", text, len(m.threads), err)
			}
		}
		if got, _ := feed(p, m, event{200, 4}); len(got) < duration {
			t.Errorf("%s: %d matches", text, len(got))
		}
	}
}

func TestTooManyThreadsLeaveTheMatcherAsItWas(t *testing.T) {
	never := condition(func([]value.Value) bool { return false }, lastA, firstA, lastB)
	p, m := compile(t, define(t, ".* a .* a .* b .* c", value.Day, Variable{}, Variable{}, never)), &Matcher{}
	for n := range int64(200) {
		before := len(m.threads)
		if _, err := feed(p, m, event{0, n}); err != nil {
			if !errors.Is(err, ErrTooManyThreads) || len(m.threads) != before {
				t.Fatalf("%v, with %d threads after %d", err, len(m.threads), before)
			}
			if _, err := feed(p, m, event{2 * value.Day, 0}); err != nil {
				t.Fatalf("after the attempts expired: %v", err)
			}
			return
		}
	}
	t.Fatal("the limit was never reached")
}

func TestLargePatternsAreRefused(t *testing.T) {
	for _, text := range []string{"a{5000}", "((a{100}){100}){100}", "((a{0}){2000000000}){2000000000}", "a{0,2000000000}"} {
		if _, err := Compile(define(t, text, 1, Variable{})); err == nil {
			t.Errorf("%s was compiled", text)
		}
	}
}

func BenchmarkFeed(bench *testing.B) {
	for _, earlier := range []bool{false, true} {
		bench.Run(fmt.Sprint("reads earlier events=", earlier), func(bench *testing.B) {
			second := conditions[b][1]
			if earlier {
				second = conditions[b][2]
			}
			definition := define(bench, "a b+ c", 100, conditions[a][1], second, conditions[c][0])
			definition.Classify = false
			p, matchers := compile(bench, definition), make([]Matcher, 10_000)
			random, fields := rand.New(rand.NewPCG(1, 1)), make([]value.Value, registerCount)
			bench.ReportAllocs()
			for i := 0; bench.Loop(); i++ {
				n := value.Bigint(random.Int64N(5))
				for f := range fields {
					fields[f] = n
				}
				if err := p.Feed(&matchers[i%len(matchers)], value.Time(i/len(matchers)), fields, func([]value.Value) {}); err != nil {
					bench.Fatal(err)
				}
			}
		})
	}
}
