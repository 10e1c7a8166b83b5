package asa

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"tidemark/internal/plan"
	"tidemark/internal/value"
)

// gateTemplate has one output, named passes.
func gateTemplate(t *testing.T, settings, query string) string {
	return write(t, "gates.json", `{
		"parameters": {"Minutes": {"type": "int", "defaultValue": 1}, "gates": {"type": "Array"}, "loud": {"type": "bool"}, "text": {"type": "string"}},
		"resources": [{"type": "Microsoft.StreamAnalytics/streamingjobs", "name": "gates", "properties": {`+settings+`
			"outputs": [{"name": "passes"}], "transformation": {"query": "`+query+`"}}}]}`)
}

func read(t *testing.T, path string, parameters ...string) *Definition {
	t.Helper()
	d, err := Read(path, "", parameters...)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func TestImportedQueriesPlan(t *testing.T) {
	for query, want := range map[string]string{
		"SELECT gate FROM swipes":                                     "passes",
		"SELECT gate FROM swipes SELECT gate INTO PASSES FROM swipes": "passes",
		"SELECT gate FROM swipes SELECT gate INTO audit FROM swipes":  "audit output passes",
		"SELECT g.name FROM swipes s CROSS JOIN gates g":              "passes",
	} {
		_, loaded := imported(t, read(t, gateTemplate(t, "", query)))
		if got := strings.Join(slices.Sorted(maps.Keys(loaded.Outputs)), " "); got != want {
			t.Errorf("%s: the outputs are %s", query, got)
		}
		if _, err := plan.Build(loaded.Query, loaded.PlanOptions()); err != nil {
			t.Error(err)
		}
	}
}

func TestTheLevelIsCarriedOver(t *testing.T) {
	const query = "SELECT gate FROM swipes"
	for path, want := range map[string]plan.CompatibilityLevel{
		gateTemplate(t, `"compatibilityLevel": "1.1",`, query): "1.1",
		gateTemplate(t, `"compatibilityLevel": 1.0,`, query):   "1.0",
		gateTemplate(t, `"compatibilityLevel": "2.5",`, query): "1.2",
		gateTemplate(t, "", query):                             "1.0",
		write(t, "alone.asaql", query):                         "1.2",
	} {
		if text, loaded := imported(t, read(t, path)); loaded.PlanOptions().CompatibilityLevel != want {
			t.Errorf("want level %s:\n%s", want, text)
		}
	}
}

func TestEachValidOrderingSettingIsCarriedOver(t *testing.T) {
	for seconds, want := range map[string]value.Time{"7200": 2 * value.Hour, "-4": 0} {
		text, loaded := imported(t, read(t, gateTemplate(t, `"eventsOutOfOrderMaxDelayInSeconds": `+seconds+
			`, "eventsLateArrivalMaxDelayInSeconds": 86400, "eventsOutOfOrderPolicy": "Drop",`, "SELECT gate FROM swipes")))
		if got := loaded.Ordering; got.OutOfOrder != want || got.LateArrival != value.Day || !got.Drop {
			t.Errorf("%s s became:\n%s", seconds, text)
		}
	}
}

func TestParametersFromTheCommandLine(t *testing.T) {
	path := gateTemplate(t, "", "[format('{0} {1} {2} {3}', parameters('text'), add(parameters('minutes'), 1), "+
		"parameters('gates')[1], if(parameters('loud'), 'A', 'b'))]")
	if d := read(t, path, "TEXT=x = 1, [y]", "minutes=4", `gates=["n", "s"]`, "loud=True"); d.Query != "x = 1, [y] 5 s A" {
		t.Errorf("the query is %q", d.Query)
	}
	for pair, want := range map[string]string{
		"minuts=hunter2": "did you mean Minutes", "minutes=hunter2": "type int", "gates=hunter2": "type array", "loud=hunter2": "type bool", "hunter2": "NAME=VALUE",
	} {
		if _, err := Read(path, "", pair); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", pair, err)
		}
	}
	if _, err := Read("testdata/coldchain", "", "a=b"); err == nil {
		t.Error("a project took a parameter")
	}
}
