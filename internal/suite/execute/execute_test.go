package execute

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tidemark/internal/app"
	"tidemark/internal/job"
	"tidemark/internal/suite"
)

func TestCasesPass(t *testing.T) {
	for _, path := range []string{"../../../testdata/cases", "../../../configs", "../../job/asa/testdata/coldchain"} {
		cases, err := suite.Load(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, c := range cases {
			t.Run(strings.TrimLeft(c.Name, "./"), func(t *testing.T) {
				if result := Case(t.Context(), c); result.Failure != nil {
					t.Errorf("%v\n%s", result.Failure, strings.Join(result.Notes, "\n"))
				}
			})
		}
	}
}

func TestExamplesCheckWithoutWarnings(t *testing.T) {
	paths, _ := filepath.Glob("../../../configs/*/job.yaml")
	if len(paths) == 0 {
		t.Fatal("no examples")
	}
	for _, path := range paths {
		example, err := job.LoadOffline(path)
		if err != nil {
			t.Fatal(err)
		}
		if prepared, err := app.Prepare(example); err != nil {
			t.Error(err)
		} else if len(prepared.Warnings) > 0 {
			t.Errorf("%s: %q", path, prepared.Warnings)
		}
	}
}

func TestFailuresAreReported(t *testing.T) {
	const start = `{"query": "SELECT k, 6 / n AS v INTO out FROM in1", "inputs": {"in1": [{"k": "a", "n": 2}, {"k": "b", "n": 0}]}, `
	for text, want := range map[string]string{
		start + `"expect": {"OUT": [{"k": "a", "v": 4}]}}`:           "v: expected 4, got 3",
		start + `"expect": {"out": []}}`:                             "set aside",
		start + `"expect": {"outt": []}}`:                            "no output outt; did you mean out",
		start + `"expect_error": "GROUP"}`:                           "the query is accepted",
		`{"query": "SELECT", "inputs": {}, "expect_error": "UNION"}`: `names "UNION", and got`,
		`{"query": "SELECT a FROM b", "expect": {"output": []}}`:     "SELECT a FROM b",
	} {
		path := filepath.Join(t.TempDir(), "case.json")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		var report strings.Builder
		err := Paths(t.Context(), []string{path}, &report)
		if err == nil || !strings.Contains(report.String(), want) || !strings.HasSuffix(report.String(), "0 passed, 1 failed\n") {
			t.Errorf("%s: got %v\n%s", text, err, &report)
		}
	}
}
