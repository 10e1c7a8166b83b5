package plan_test

import (
	"errors"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"tidemark/internal/plan"
	"tidemark/internal/plan/explain"
	"tidemark/internal/sql"
	"tidemark/internal/suite"
)

func loadCases(t testing.TB) []*suite.Case {
	cases, err := suite.Load(filepath.Join("..", "..", "testdata", "cases"))
	if err != nil || len(cases) == 0 {
		t.Fatalf("%d cases, %v", len(cases), err)
	}
	return cases
}

// Every case's query plans as a bare query too, where reference data has to be told from its joins.
func TestCasesPlan(t *testing.T) {
	for _, c := range loadCases(t) {
		p, err := plan.Build(c.Query, plan.Options{Bare: true, Broker: true, ReviseWithin: c.Ordering.Revises()})
		switch {
		case c.ExpectError != "":
			if err == nil || !strings.Contains(err.Error(), c.ExpectError) {
				t.Errorf("%s: got %v, want a refusal that names %s", c.Name, err, c.ExpectError)
			}
		case err != nil:
			t.Errorf("%s: %v", c.Name, err)
		case len(p.Inputs) != len(c.Inputs) || len(p.References) != len(c.References):
			t.Errorf("%s: wrong inputs in\n%s", c.Name, explain.Plan(p))
		}
	}
}

func sampleQueries(t testing.TB) (queries []string) {
	for _, c := range loadCases(t) {
		queries = append(queries, c.Query)
	}
	for _, form := range forms {
		queries = append(queries, form.query)
	}
	for _, refusal := range refusals {
		queries = append(queries, refusal[0])
	}
	return queries
}

// plansOrRefuses checks that any text gives a sound plan or an error with a place, and reports which.
func plansOrRefuses(t *testing.T, query string, repartition int) bool {
	options := jobOptions()
	options.Bare, options.Scripts, options.Repartition = true, nil, repartition
	p, err := plan.Build(query, options)
	if err != nil {
		if !errors.As(err, new(*sql.Error)) {
			t.Fatalf("an error with no place: %v", err)
		}
		return false
	}
	checkGraph(t, p)
	if explain.Plan(p) == "" || len(p.Fingerprint()) < len(p.Inputs) {
		t.Fatal("the plan cannot be described")
	}
	return true
}

func FuzzBuild(f *testing.F) {
	for i, query := range sampleQueries(f) {
		f.Add(query, i%2)
	}
	f.Fuzz(func(t *testing.T, query string, repartition int) { plansOrRefuses(t, query, repartition&3) })
}

// Splicing whole words gets past the parser far more often than the fuzzer's changes of bytes.
func TestSplicedQueries(t *testing.T) {
	const rounds = 10_000
	var samples [][]string
	for _, query := range sampleQueries(t) {
		samples = append(samples, regexp.MustCompile(`\w+|'[^']*'|\S`).FindAllString(query, -1))
	}
	random, planned, query := rand.New(rand.NewPCG(1, 2)), 0, ""
	defer func() { t.Logf("%d planned; the last query: %s", planned, query) }()
	for range rounds {
		words, donor := samples[random.IntN(len(samples))], samples[random.IntN(len(samples))]
		at, from := random.IntN(len(words)), random.IntN(len(donor))
		if same := slices.Index(donor, words[at]); same >= 0 {
			from = same
		}
		if n := random.IntN(8); n > 0 && n < 4 {
			words = slices.Concat(words[:at], donor[from:min(from+n, len(donor))], words[min(at+n, len(words)):])
		} else {
			words = slices.Concat(words[:at], donor[from:])
		}
		if query = strings.Join(words, " "); plansOrRefuses(t, query, 2*random.IntN(2)) {
			planned++
		}
	}
	if planned < rounds/20 {
		t.Errorf("only %d of the queries were planned", planned)
	}
}
