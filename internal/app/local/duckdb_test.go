package local

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"tidemark/internal/record"
)

// twoDialects is a query or an expression, and DuckDB's spelling if that differs. A § stands for TIMESTAMP BY.
type twoDialects struct{ ours, theirs string }

func alike(texts ...string) (pairs []twoDialects) {
	for _, text := range texts {
		pairs = append(pairs, twoDialects{ours: text})
	}
	return pairs
}

// selecting puts the expressions, as the columns c0, c1 and so on, between SELECT and the rest of a query.
func selecting(expressions []twoDialects, rest twoDialects) twoDialects {
	var ours, theirs []string
	for i, e := range expressions {
		ours, theirs = append(ours, fmt.Sprint(e.ours, " AS c", i)), append(theirs, fmt.Sprint(cmp.Or(e.theirs, e.ours), " AS c", i))
	}
	return twoDialects{"SELECT " + strings.Join(ours, ", ") + " " + rest.ours, "SELECT " + strings.Join(theirs, ", ") + " " + cmp.Or(rest.theirs, rest.ours)}
}

func updatingQueries() []twoDialects {
	const (
		totals    = "(SELECT k, g, COUNT(*) AS c, SUM(v) AS s FROM a§ GROUP BY k, g) t"
		topOfEach = "SELECT k, c, place FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY t ORDER BY c DESC, k) AS place FROM w) x WHERE place <= 2"
	)
	return append(alike(
		"SELECT k, COUNT(*) AS c, COUNT(v) AS cv, SUM(v) AS s, AVG(v) AS m, MIN(v) AS lo, MAX(v) AS hi, COUNT(DISTINCT v) AS d, "+
			"SUM(v) FILTER (WHERE g = 1) AS f FROM a§ GROUP BY k HAVING SUM(v) > 10",
		"SELECT k, id, place FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY v DESC, id) AS place FROM a§) x WHERE place <= 3",
		"SELECT k, id, v FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts DESC, id DESC) AS place FROM a§) x WHERE place = 1",
		"SELECT k, g, s, place FROM (SELECT *, ROW_NUMBER() OVER (ORDER BY s DESC, k, g) AS place FROM "+totals+") x WHERE place <= 10",
		"SELECT g, COUNT(*) AS n, AVG(s) AS m, MAX(s) AS hi, MIN(c) AS lo FROM "+totals+" GROUP BY g",
		"SELECT c, COUNT(*) AS n FROM "+totals+" GROUP BY c",
		"SELECT a.id AS l, b.id AS r FROM a§ JOIN b§ ON a.k = b.k AND a.v = b.v",
		"SELECT a.id AS l, b.id AS r FROM a§ LEFT JOIN b§ ON a.k = b.k AND a.v = b.v AND a.g <= b.g",
		"SELECT a.id FROM a§ LEFT JOIN b§ ON a.k = b.k AND a.v = b.v WHERE b.id IS NULL",
		"SELECT a.k, b.g, SUM(a.v) AS s, COUNT(b.id) AS n FROM a§ LEFT JOIN (SELECT * FROM "+
			"(SELECT id, k, g, ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts DESC, id) AS p FROM b§) z WHERE p = 1) b ON a.k = b.k GROUP BY a.k, b.g",
		"SELECT t.g, AVG(t.best) AS m FROM (SELECT a.id, a.g, MAX(b.v) AS best FROM a§ JOIN b§ ON a.k = b.k AND b.ts >= a.ts GROUP BY a.id, a.g) t GROUP BY t.g",
		"SELECT k, c FROM (SELECT k, COUNT(*) AS c FROM a§ GROUP BY k) x UNION ALL SELECT k, COUNT(*) AS c FROM b§ GROUP BY k",
	), twoDialects{
		"WITH w AS (SELECT k, System.Timestamp() AS t, COUNT(*) AS c FROM a§ GROUP BY k, Tumbling(minute, 1)) " + topOfEach,
		"WITH w AS (SELECT k, date_trunc('minute', ts - INTERVAL 1 microsecond) AS t, COUNT(*) AS c FROM a GROUP BY ALL) " + topOfEach,
	})
}

func scalarFunctions() twoDialects {
	list := alike("id", "GREATEST(v, g, 0)", "LEAST(v, g)", "GREATEST(v, x)", "PI()", "ATAN2(x, v)", "MD5(s)", "SHA1(s)", "SHA256(s)")
	for name := range strings.FieldsSeq("LN LOG10 LOG2 SIN COS TAN COT ATAN DEGREES RADIANS") {
		list = append(list, alike(name+"(p)")...)
	}
	for name := range strings.FieldsSeq("ASIN ACOS SINH COSH TANH") {
		list = append(list, alike(name+"(x)")...)
	}
	for unit := range strings.FieldsSeq("year quarter month week day hour minute second millisecond") {
		list = append(list, twoDialects{"UNIX_MILLIS(DATE_TRUNC(" + unit + ", d))", "epoch_ms(date_trunc('" + unit + "', d))"})
	}
	for _, pattern := range []string{"(a*)", "^(.)", "(b|é)/?"} {
		call := "REGEXP_REPLACE(s, '" + pattern + `', '<\1>'`
		list = append(list, twoDialects{call + ")", call + ", 'g')"})
	}
	return selecting(append(list, []twoDialects{
		{"ISNULL(v, g)", "ifnull(v, g)"}, {"IIF(v > g, v, g)", "if(v > g, v, g)"}, {"LOG(p)", "ln(p)"}, {"LOG(p, 3)", "log(3, p)"},
		{"REGEXP_EXTRACT(s, '(a+)(b|/)', 1)", "nullif(regexp_extract(s, '(a+)(b|/)', 1), '')"}, // DuckDB gives '' for no match
		{"SPLIT_INDEX(s, '/', g)", "string_split(nullif(s, ''), '/')[g + 1]"},
		{"DATE_FORMAT(d, 'yyyy-MM-dd HH:mm:ss.SSS EEE MMMM hh a DDD yy')", "strftime(d, '%Y-%m-%d %H:%M:%S.%g %a %B %I %p %j %y')"},
		{"UNIX_TIMESTAMP(d)", "floor(epoch(d))"}, {"UNIX_MILLIS(d)", "epoch_ms(d)"},
		{"DATE_FORMAT(TO_TIMESTAMP_LTZ(id * 3000000007, 3), 'yyyy-MM-dd HH:mm:ss.SSS')", "strftime(epoch_ms(id * 3000000007), '%Y-%m-%d %H:%M:%S.%g')"},
		{"DATE_FORMAT(TO_TIMESTAMP_LTZ(id * 300, 3), CASE WHEN id % 7 = 0 THEN 'mm' ELSE 'mm:ss' END)", "CASE WHEN id % 7 = 0 THEN strftime(epoch_ms(id * 300), '%M') ELSE strftime(epoch_ms(id * 300), '%M:%S') END"},
		{"FROM_UNIXTIME(v * 12345678)", "strftime(epoch_ms(v * 12345678000), '%Y-%m-%d %H:%M:%S')"},
		{"TO_BASE64(s)", "to_base64(encode(s))"}, {"FROM_BASE64(TO_BASE64(s))", "s"},
	}...), twoDialects{ours: "FROM a§"})
}

// aggregateFunctions are few enough values for the approximate ones to be exact.
func aggregateFunctions() []twoDialects {
	both := append(alike(
		"COUNT(*) FILTER (WHERE v > g)", "SUM(v) FILTER (WHERE g < 2)", "AVG(p) FILTER (WHERE g = 3)", "COUNT(DISTINCT v)", "COUNT(DISTINCT s) FILTER (WHERE x > 0)",
	), twoDialects{"APPROX_COUNT_DISTINCT(s)", "count(DISTINCT s)"}, twoDialects{"APPROX_PERCENTILE(v, 0.9)", "quantile_disc(v, 0.9)"})
	inWindows := slices.Concat(alike("MIN(id)"), both, []twoDialects{
		{"FIRST_VALUE(v)", "first(v ORDER BY ts) FILTER (WHERE v IS NOT NULL)"}, {"LAST_VALUE(s) RESPECT NULLS", "last(s ORDER BY ts)"},
	})
	withOver := alike("id")
	for _, e := range append(both, twoDialects{"LAST_VALUE(v)", "last_value(v IGNORE NULLS)"}, twoDialects{"FIRST_VALUE(v) RESPECT NULLS", "first_value(v)"}) {
		withOver = append(withOver, twoDialects{
			e.ours + " OVER (PARTITION BY g LIMIT DURATION(second, 30))",
			cmp.Or(e.theirs, e.ours) + " OVER (PARTITION BY g ORDER BY ts RANGE BETWEEN INTERVAL 30 second PRECEDING AND CURRENT ROW)",
		})
	}
	return []twoDialects{
		selecting(inWindows, twoDialects{"FROM b§ GROUP BY g, TumblingWindow(minute, 1)", "FROM b GROUP BY g, date_trunc('minute', ts)"}),
		selecting(withOver, twoDialects{ours: "FROM b§"}),
	}
}

// writeRandomEvents gives the events in no order. With shared, many have one timestamp. Otherwise each has its own, and
// no two are whole seconds apart, since the dialects differ on the edges of a range.
func writeRandomEvents(t *testing.T, rng *rand.Rand, shared bool) string {
	const events = 600
	orNull := func(v any) any { return []any{nil, v}[min(rng.IntN(8), 1)] }
	var lines []byte
	for id, second := range rng.Perm(events) {
		at := time.Date(2026, 1, 1, 0, 0, second, (1+second)*1e6, time.UTC)
		if shared {
			at = time.Date(2026, 1, 1, 0, 0, rng.IntN(events/2), 0, time.UTC)
		}
		text := make([]rune, rng.IntN(12))
		for i := range text {
			text[i] = []rune("ab/é1 =")[rng.IntN(7)]
		}
		line, err := json.Marshal(map[string]any{
			"id": id, "ts": at, "k": orNull(fmt.Sprint("k", rng.IntN(25))), "g": rng.IntN(4), "v": orNull(rng.IntN(50) - 20), "s": orNull(string(text)),
			"x": 2*rng.Float64() - 1, "p": math.Exp(18*rng.Float64() - 9), "d": time.UnixMilli(rng.Int64N(2400e9) - 300e9).UTC(),
		})
		if err != nil {
			t.Fatal(err)
		}
		lines = append(append(lines, line...), '\n')
	}
	path := filepath.Join(t.TempDir(), "events.jsonl")
	if err := os.WriteFile(path, lines, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestStandardSQLGivesTheRowsThatDuckDBGives(t *testing.T) {
	if _, err := exec.LookPath("duckdb"); err != nil && os.Getenv("TIDEMARK_REQUIRE_DOCKER") != "1" {
		t.Skip("duckdb is not installed; .ci/install installs it")
	}
	queries := slices.Concat(updatingQueries(), aggregateFunctions(), []twoDialects{scalarFunctions()})
	for seed := range uint64(3) {
		rng, results := rand.New(rand.NewPCG(seed, 1)), t.TempDir()
		files := map[string]string{"a": writeRandomEvents(t, rng, true), "b": writeRandomEvents(t, rng, false)}
		var script strings.Builder
		script.WriteString("SET autoinstall_known_extensions = false; SET threads = 1; SET default_null_order = 'nulls_first_on_asc_last_on_desc';")
		for name, path := range files {
			fmt.Fprintf(&script, "CREATE TABLE %s AS FROM read_json('%s', columns = {id: 'BIGINT', ts: 'TIMESTAMP', k: 'VARCHAR', g: 'BIGINT', "+
				"v: 'BIGINT', s: 'VARCHAR', x: 'DOUBLE', p: 'DOUBLE', d: 'TIMESTAMP'});", name, path)
		}
		for i, q := range queries {
			fmt.Fprintf(&script, "COPY (%s) TO '%s/%d.json';", strings.ReplaceAll(cmp.Or(q.theirs, q.ours), "§", ""), results, i)
		}
		if said, err := exec.CommandContext(t.Context(), "duckdb", "-c", script.String()).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, said)
		}
		for i, q := range queries {
			theirs, err := os.ReadFile(filepath.Join(results, fmt.Sprint(i, ".json")))
			if err != nil {
				t.Fatal(err)
			}
			got, want := sortedRows(t, runOver(t, q.ours, files)), sortedRows(t, string(theirs))
			if difference := firstDifference(got, want); difference != "" {
				t.Errorf("seed %d: %s\n%s", seed, q.ours, difference)
			}
		}
	}
}

func runOver(t *testing.T, query string, files map[string]string) string {
	var rows strings.Builder
	q := Query{Text: strings.ReplaceAll(query, "§", " TIMESTAMP BY ts"), Inputs: map[string]File{}, Output: (&Outputs{Stdout: &rows}).Open}
	q.DeadLetter = func(letter record.DeadLetter, _ string) { t.Error(letter.Detail) }
	for name, path := range files {
		if strings.Contains(query, name+"§") {
			q.Inputs[name] = File{Path: path}
		}
	}
	if _, err := Run(t.Context(), q); err != nil {
		t.Fatalf("%s: %v", query, err)
	}
	return rows.String()
}

// sortedRows orders rows by their text with rounded numbers, so that the last bits of a float do not move a row.
func sortedRows(t *testing.T, lines string) (rows []map[string]any) {
	texts := map[string][]map[string]any{}
	for line := range strings.Lines(lines) {
		var row map[string]any
		if err := json.Unmarshal([]byte(line), &row); err != nil {
			t.Fatalf("%s: %v", line, err)
		}
		text := fmt.Sprintf("%.8v", row)
		texts[text] = append(texts[text], row)
	}
	for _, text := range slices.Sorted(maps.Keys(texts)) {
		rows = append(rows, texts[text]...)
	}
	return rows
}

func firstDifference(got, want []map[string]any) string {
	if len(got) != len(want) || len(want) == 0 {
		return fmt.Sprintf("%d rows, and DuckDB has %d", len(got), len(want))
	}
	for i, row := range want {
		for name, theirs := range row {
			ours, present := got[i][name]
			a, oursIsNumber := ours.(float64)
			b, theirsIsNumber := theirs.(float64)
			// Libraries round differently, but whole numbers must be equal.
			near := oursIsNumber && theirsIsNumber && b != math.Trunc(b) && math.Abs(a-b) <= 1e-11*math.Abs(b)
			if !present || ours != theirs && !near {
				return fmt.Sprintf("%s is %v, and DuckDB has %v, in %v", name, ours, theirs, row)
			}
		}
	}
	return ""
}
