package plan_test

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"tidemark/internal/plan"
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
		p, err := plan.Build(c.Query, plan.Options{Bare: true, Broker: true})
		switch {
		case c.ExpectError != "":
			if err == nil || !strings.Contains(err.Error(), c.ExpectError) {
				t.Errorf("%s: got %v, want a refusal that names %s", c.Name, err, c.ExpectError)
			}
		case err != nil:
			t.Errorf("%s: %v", c.Name, err)
		case len(p.Inputs) != len(c.Inputs) || len(p.References) != len(c.References):
			t.Errorf("%s: wrong inputs in\n%s", c.Name, p.Describe())
		}
	}
}

func FuzzBuild(f *testing.F) {
	for _, c := range loadCases(f) {
		f.Add(c.Query, 0)
	}
	for _, form := range forms {
		f.Add(form.query, 2)
	}
	for _, refusal := range refusals {
		f.Add(refusal[0], 0)
	}
	f.Fuzz(func(t *testing.T, query string, repartition int) {
		options := jobOptions()
		options.Bare, options.Scripts, options.Repartition = true, nil, repartition&3
		p, err := plan.Build(query, options)
		if err == nil {
			checkGraph(t, p)
			if p.Describe() == "" || len(p.Fingerprint()) < len(p.Inputs) {
				t.Fatal("the plan cannot be described")
			}
		} else if !errors.As(err, new(*sql.Error)) {
			t.Fatalf("an error with no place: %v", err)
		}
	})
}
