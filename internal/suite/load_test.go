package suite

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func folder(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestEveryAcceptanceCaseLoads(t *testing.T) {
	files, _ := filepath.Glob("../../testdata/cases/*.json")
	cases, err := Load("../../testdata/cases")
	if err != nil || len(cases) != len(files) {
		t.Fatalf("%d cases of %d, %v", len(cases), len(files), err)
	}
	for _, c := range cases {
		if c.Problem != nil {
			t.Errorf("%s: %v", c.Name, c.Problem)
		}
	}
}

func TestFaultyCasesFailAndAreNotPassedOver(t *testing.T) {
	const job = "{name: j, kafka: k, redis: '${URL}', inputs: {in: t, r: {reference: {redis: p}}}, outputs: {o: stdout}, query: q}"
	for text, want := range map[string]string{
		`{"query": "q", "inputs": {}, "expcet": {"o": []}}`:                       "did you mean expect",
		`{"query": "q", "inputs": {}, "expect": {}}`:                              "at least one output",
		`{"query": "q", "inputs": {} "expect": {"o": []}}`:                        "not valid JSON at line 1",
		`{"query": "q", "inputs": {"i": "gone.json"}, "expect": {"o": []}}`:       `no file "gone.json"`,
		`{"query": "q", "inputs": {}, "expect": {"o": [1]}}`:                      "expected a JSON object",
		`{"query": "q", "ordering": {"late_arrival": 5}, "expect": {"o": []}}`:    "number does not belong",
		`{"query": "q", "ordering": {"late_arrival": "5s"}, "expect": {"o": []}}`: "give both",
		`{"job": "job.yaml", "inputs": {"inn": []}, "expect": {"o": []}}`:         "no such input",
		`{"job": "job.yaml", "inputs": {"IN": []}, "expect": {"o": []}}`:          `under "reference"`,
	} {
		cases, err := Load(folder(t, map[string]string{"a/b.json": text, "a/job.yaml": job, "data.json": `{"query": "shoes"}`}))
		if err != nil || len(cases) != 1 || cases[0].Problem == nil || !strings.Contains(cases[0].Problem.Error(), want) {
			t.Errorf("%s: got %v, %+v", text, err, cases[0])
		}
	}
}

func TestFindingNothingIsAnError(t *testing.T) {
	if _, err := Load(folder(t, map[string]string{"data.json": "[]"})); err == nil {
		t.Error("no error")
	}
}

func TestSuiteFindsItsQuery(t *testing.T) {
	for script, want := range map[string]string{"": "start", `C:\\old\\gone.asaql`: "start", "other.asaql": "other", `..\\Job\\Other.asaql`: "other"} {
		cases, err := Load(folder(t, map[string]string{
			"job/asaproj.json": `{"startFile": "start.asaql"}`, "job/start.asaql": "start", "job/other.asaql": "other",
			"tests/testConfig.json": `{"Script": "` + script + `", "TestCases": [{"ExpectedOutputs": []}]}`,
		}))
		if err != nil || cases[0].Query != want {
			t.Errorf("%q: got %v, %+v", script, err, cases[0])
		}
	}
}
