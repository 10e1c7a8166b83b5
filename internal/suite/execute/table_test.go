package execute

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tidemark/internal/suite"
)

func TestFileStandsForATable(t *testing.T) {
	const (
		events = `[{"n":1,"site":"a","id":7,"ts":"2026-01-01T01:00:00Z"},{"n":2,"site":"a","id":"7","ts":"2026-01-01T02:00:00Z"},
			{"n":3,"site":"a","id":7,"ts":"2026-01-01T03:00:00Z"},{"n":4,"site":"b","id":7,"ts":"2026-01-01T03:00:00Z"},{"n":5,"ts":"2026-01-01T03:00:00Z"}]`
		join = "SELECT e.n, d.v FROM e TIMESTAMP BY ts JOIN d ON "
	)
	for name, test := range map[string]struct{ table, query, rows, want, problem string }{
		"rows with no time hold from the beginning, and the last wins": {
			table: "key: id", query: join + "e.id = d.id AND e.n < 3", rows: `[{"id":7,"v":1},{"id":7,"v":2}]`, want: `[{"n":1,"v":2},{"n":2,"v":2}]`,
		},
		"the arrival time is the record's timestamp, and _op makes a tombstone": {
			table: "key: id", query: join + "d.id = e.id", want: `[{"n":2,"v":1}]`,
			rows: `[{"id":7,"v":1,"EventEnqueuedUtcTime":"2026-01-01T02:00:00Z"},{"id":7,"_op":"delete","EventEnqueuedUtcTime":"2026-01-01T03:00:00Z"}]`,
		},
		"a key of two fields, one nested, and times out of order": {
			table: "key: [id, at.site], time: since", query: join + "d.at.site = e.site AND d.id = e.id", want: `[{"n":1,"v":1},{"n":2,"v":1},{"n":3,"v":2}]`,
			rows: `[{"id":7,"at":{"site":"a"},"v":2,"since":"2026-01-01T03:00:00Z"},{"id":7,"at":{"site":"a"},"v":1,"since":1767225600}]`,
		},
		"the rest of ON is tested on the one version": {
			table: "key: id, time: since", query: join + "e.id = d.id AND e.site = d.site", want: `[{"n":1,"v":1},{"n":2,"v":1},{"n":4,"v":2}]`,
			rows: `[{"id":7,"site":"a","v":1,"since":"2026-01-01"},{"id":7,"site":"b","v":2,"since":"2026-01-01T03:00:00Z"}]`,
		},
		"two joins read different columns": {
			table: "key: id", query: "SELECT d.v, boss.* FROM e JOIN d ON e.id = d.id JOIN d boss ON boss.id = d.v WHERE e.n = 1",
			rows: `[{"id":7,"v":8},{"id":8,"name":"Bo"}]`, want: `[{"v":8,"id":8,"name":"Bo"}]`,
		},
		"CREATE TABLE gives types": {
			table: "key: id", query: "CREATE TABLE d (id bigint, v bigint); " + join + "e.id = d.id AND e.n = 1", rows: `[{"id":"007","v":"5"}]`, want: `[{"n":1,"v":5}]`,
		},
		"a join without the whole key": {table: "key: [id, site]", query: join + "e.id = d.id", rows: "[]", problem: "ON must set d.site, as it is, equal to"},
		"a row without a key":          {table: "key: id", query: join + "e.id = d.id", rows: `[{"id":7},{"v":1}]`, problem: "row 2: it has no key: the field id"},
		"a table without a key":        {table: "time: t", query: join + "e.id = d.id", rows: "[]", problem: "needs key"},
		"a table with a path":          {table: "key: id, path: d.csv", query: join + "e.id = d.id", rows: "[]", problem: "cannot stand beside topic"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			if test.want == "" {
				test.want = "[]"
			}
			for file, text := range map[string]string{
				"job.yaml": fmt.Sprintf("name: j\nkafka: {brokers: localhost}\nredis: redis://localhost\nevent_ordering: {out_of_order: 1h, late_arrival: none}\n"+
					"inputs: {e: events, d: {reference: {topic: devices, %s}}}\noutputs: {output: stdout}\nquery: |\n  %s\n", test.table, test.query),
				"case.json": fmt.Sprintf(`{"job":"job.yaml","inputs":{"e":%s},"reference":{"d":%s},"expect":{"output":%s}}`, events, test.rows, test.want),
			} {
				if err := os.WriteFile(filepath.Join(dir, file), []byte(text), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			c, err := suite.LoadCase(filepath.Join(dir, "case.json"))
			if err == nil {
				err = Case(t.Context(), c).Failure
			}
			if (err == nil) != (test.problem == "") || !strings.Contains(fmt.Sprint(err), test.problem) {
				t.Errorf("got %v, want %q", err, test.problem)
			}
		})
	}
}
