package execute

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"
)

func TestASuiteRunsAtItsProjectsLevel(t *testing.T) {
	for level, want := range map[string]string{"1.0": `{"Names": "lot,grade", "Seen": "grade"}`, "1.1": `{"Names": "Lot,Grade", "Seen": "Grade"}`} {
		files := fstest.MapFS{}
		for name, text := range map[string]string{
			"asaproj.json":        `{}`,
			"JobConfig.json":      `{"CompatibilityLevel": "` + level + `"}`,
			"Outputs/graded.json": `{"Name": "graded", "ScriptType": "Output"}`,
			"q.asaql": `CREATE TABLE crates (Crate record, At datetime);
				SELECT udf.names(TopOne(Crate) OVER (ORDER BY At)) AS Names, uda.last(Crate) AS Seen FROM crates TIMESTAMP BY At GROUP BY TumblingWindow(hour, 1)`,
			"Functions/names.js":      `function main(r) { return Object.keys(r).join() }`,
			"Functions/names.js.json": `{"ScriptType": "JSFunction"}`,
			"Functions/last.js": `function main() { this.init = function () {}
				this.accumulate = function (r) { this.name = Object.keys(r).pop() }; this.computeResult = function () { return this.name } }`,
			"Functions/last.js.json": `{"ScriptType": "JSFunction", "Type": "Aggregate"}`,
			"test/testConfig.json": `{"TestCases": [{"Inputs": [{"InputAlias": "crates", "FilePath": "in.json"}],
				"ExpectedOutputs": [{"OutputAlias": "graded", "FilePath": "out.json"}]}]}`,
			"test/in.json":  `{"Crate": {"Lot": 1, "Grade": 2}, "At": "2026-05-01T12:00:01Z"} {"At": "2026-05-01T15:00:01Z"}`,
			"test/out.json": want,
		} {
			files[name] = &fstest.MapFile{Data: []byte(text)}
		}
		dir := t.TempDir()
		if err := os.CopyFS(dir, files); err != nil {
			t.Fatal(err)
		}
		var report strings.Builder
		if err := Paths(t.Context(), []string{dir}, &report); err != nil {
			t.Errorf("level %s: %v\n%s", level, err, &report)
		}
	}
}
