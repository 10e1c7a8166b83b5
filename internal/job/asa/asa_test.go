package asa

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"tidemark/internal/function"
	"tidemark/internal/job"
)

var update = flag.Bool("update", false, "rewrite the expected job files, for review")

func write(t testing.TB, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// imported is the job file for a definition, which must load.
func imported(t testing.TB, d *Definition) (string, *job.Job) {
	t.Helper()
	text, _ := d.JobFile()
	loaded, err := job.LoadOffline(write(t, "job.yaml", text))
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return text, loaded
}

func TestImport(t *testing.T) {
	for _, test := range []struct{ path, job, want string }{
		{"coldchain", "", "coldchain.yaml"},
		{"coldchain/asaproj.json", "", "coldchain.yaml"},
		{"studio", "", "studio.yaml"},
		{"orders.json", "jobName", "orders.yaml"},
		{"orders.json", "audit-live", "audit.yaml"},
	} {
		d, err := Read(filepath.Join("testdata", test.path), test.job)
		if err != nil {
			t.Fatal(err)
		}
		got, _ := imported(t, d)
		expected := filepath.Join("testdata", test.want)
		if *update {
			if err := os.WriteFile(expected, []byte(got), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if want, _ := job.ReadText(expected); got != want || strings.Contains(got, "hunter2") {
			t.Errorf("%s differs from %s, or holds a secret:\n%s", test.path, expected, got)
		}
	}
}

func TestScriptsListedInEitherWay(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, fstest.MapFS{
		"asaproj.json":        {Data: []byte(`{"configurations": [{"filePath": "Functions/a.js"}, {"filePath": "b.js"}]}`)},
		"q.asaql":             {Data: []byte("SELECT 1 FROM i")},
		"Functions/a.js":      {Data: []byte("first")},
		"Functions/a.js.json": {Data: []byte(`{"Name": "total", "Type": " Aggregate ", "ScriptType": "JSFunction"}`)},
		"b.js":                {Data: []byte("second")},
	}); err != nil {
		t.Fatal(err)
	}
	want := []function.Script{{Name: "total", Source: "first", Aggregate: true}, {Name: "b", Source: "second"}}
	if d, err := Read(dir, ""); err != nil || !slices.Equal(d.Scripts, want) || d.todos != nil {
		t.Errorf("got %+v, %v", d, err)
	}
}

func TestRefusals(t *testing.T) {
	for path, want := range map[string]string{
		"testdata/orders.json":                       "--job NAME: jobName, audit-live",
		"testdata":                                   "holds no asaproj.json",
		"testdata/orders.parameters.json":            "defines no Microsoft.StreamAnalytics",
		write(t, "main.bicep", ""):                   "az bicep build",
		write(t, "asaproj.json", "{}"):               "no single .asaql",
		write(t, "a.json", "{\n\"key\": hunter2}"):   "not valid JSON at line 2",
		write(t, "a.json", strings.Repeat("[", 1e4)): "nests more than",
		write(t, "a.json", `{"variables": {"a": "[concat(variables('a'), variables('a'))]"},
			"resources": [{"type": "Microsoft.StreamAnalytics/streamingjobs", "name": "[variables('a')]"}]}`): "more than can be imported",
	} {
		if _, err := Read(path, ""); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %s", path, err, want)
		}
	}
}

func TestExpressions(t *testing.T) {
	for expression, want := range map[string]string{
		"[[kept]": "[kept]",
		"[format('{{{0}}}-{1}', 'a', add(1, 2))]":             "{a}-3",
		"[concat(createArray('a'), createArray('b'))[1]]":     "b",
		"[join(json('[1, 2]'), '+')]":                         "1+2",
		"[if(and(true(), empty('')), 'it''s', nowhere())]":    "it's",
		"[createObject('k', base64ToString('aGk=')).K]":       "hi",
		"[replace(concat('a-', uniqueString('x')), '-', '')]": "auniqueString",
		"[concat('a']": "unknown",
	} {
		if got := plain(textOf(newScope(nil, nil, &budget{}).evaluate(expression))); got != want {
			t.Errorf("%s: got %q, want %q", expression, got, want)
		}
	}
}

// FuzzTextStaysText puts one text in every place that takes a user's.
func FuzzTextStaysText(f *testing.F) {
	for _, seed := range []string{"a\nname: x", "${HOME}", " \tx\n\n y", "a\u2028b: c", "\ufeff#", "null", "100%s", "<<", "a, b", "\n \n  \nx"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.Map(func(r rune) rune {
			if r <= 3 {
				return -1
			}
			return r
		}, strings.ToValidUTF8(text, ""))
		quoted, _ := json.Marshal(text + "x")
		part := `{"name": TEXT, "datasource": {"type": TEXT, "eventHubName": TEXT}, TEXT: 1}`
		template := `{"type": "Microsoft.StreamAnalytics/streamingjobs", "name": TEXT, "dataLocale": TEXT,
			"inputs": [` + part + `], "outputs": [` + part + `], "transformation": {"query": TEXT}}`
		d, err := Read(write(t, "a.json", strings.ReplaceAll(template, "TEXT", string(quoted))), "")
		if err != nil || len(text) > 100 {
			t.Skip()
		}
		_, loaded := imported(t, d)
		if got, want := strings.Fields(loaded.Query), strings.Fields(text+"x"); strings.Join(got, " ") != strings.Join(want, " ") {
			t.Errorf("the query became %q", loaded.Query)
		}
	})
}

func FuzzExpression(f *testing.F) {
	f.Add("format('{0}', createArray(1, 'a')[1]).b")
	f.Fuzz(func(t *testing.T, text string) {
		b := &budget{}
		if newScope(nil, nil, b).evaluate("[" + text + "]"); b.depth != 0 {
			t.Errorf("ended at depth %d", b.depth)
		}
	})
}

func TestNamesThatLoseLettersAreNamed(t *testing.T) {
	d, err := Read(write(t, "Kühlkette.asaql", "SELECT a INTO [出力] FROM readings"), "Kühlkette")
	if err != nil {
		t.Fatal(err)
	}
	text, _ := imported(t, d)
	for _, want := range []string{"TODO: The job was called Kühlkette", "name: K-hlkette", "TODO: A topic cannot be called 出力"} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}
