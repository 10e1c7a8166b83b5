package plan_test

import (
	"testing"

	"tidemark/internal/function"
	"tidemark/internal/suite"
	"tidemark/internal/suite/execute"
)

const (
	eventsOfI = `{"t":"2025-01-01T00:00:01Z","k":"a","v":1,"r":{"inner":{"p":1}},"xs":[1,2],"I":{"device":"d1"},"PartitionId":0}
{"t":"2025-01-01T00:00:03Z","k":"b","v":2.5,"xs":[],"PartitionId":1}
{"t":"2025-01-01T00:00:04Z","k":"a","v":7,"PartitionId":1}`
	eventsOfJ = `{"t":"2025-01-01T00:00:02Z","k":"a","w":10}
{"t":"2025-01-01T00:00:06Z","k":"z","w":"junk"}`
	referenceRows = `{"k":"a","name":"A","parent":"c"}
{"k":"c","name":"C"}`

	fromI       = " FROM i TIMESTAMP BY t "
	fromIAsA    = " FROM i a TIMESTAMP BY t "
	jAsB        = " JOIN j b TIMESTAMP BY t ON a.k = b.k "
	lastMinute  = " OVER (LIMIT DURATION(mi, 1))"
	onlySecondI = " FROM i WHERE k = 'b'"
)

// forms holds queries as people write them, with the rows of the output named output.
var forms = []struct{ query, rows string }{
	// Statements and select lists.
	{"CREATE TABLE j (w nvarchar(max)) SELECT k INTO x FROM i SELECT *, k FROM j; SELECT k INTO y FROM i;", `{"w":"10","k":null}{"w":"junk","k":null}`},
	{"CREATE TABLE j (t nvarchar(max)) SELECT MAX(t) m FROM j TIMESTAMP BY t" + byMinute, `{"m":"2025-01-01T00:00:06Z"}`},
	{`SELECT k AS a, k b, c = v + 1, k AS 'd', 'x' kind, CASE WHEN v > 0 THEN 1 END _f, v = 1 AS e, "WA" "g"` + onlySecondI,
		`{"a":"b","b":"b","c":3.5,"d":"b","kind":"x","_f":1,"e":false,"g":"WA"}`},
	{`WITH s AS (SELECT 1 AS [a.b], [k]__k FROM "i" h WHERE h."v" = 7) SELECT s.[a.b], s .__k FROM s`, `{"a.b":1,"__k":"a"}`},
	{"WITH input AS (SELECT v value, v timestamp, v count, v window, v first, v day" + onlySecondI + ") SELECT value + timestamp + count + window + first + day output FROM input", `{"output":15.0}`},
	{"SELECT 1, ABS (v), ABS(-1), CAST(v AS bigint), k AS expr1" + onlySecondI, `{"expr11":1,"abs":2.5,"abs3":1,"cast":2,"expr1":"b"}`},
	{"SELECT w AS K, *, 5 AS t FROM j", `{"K":10,"t":5,"w":10}{"K":"junk","t":5,"w":"junk"}`},
	{"SELECT r.inner.*, k FROM i", `{"p":1,"k":"a"}{"k":"b"}{"k":"a"}`},
	{"WITH s AS (SELECT r.inner.*, * FROM i) SELECT p, v FROM s WHERE p = 1", `{"p":1,"v":1}`},
	{"SELECT i.device, i.k, i.i.device AS d FROM i WHERE v = 1", `{"device":"d1","k":"a","d":"d1"}`},
	{"SELECT UDF.F(e).K, GetRecordPropertyValue(e, CONCAT('r.', 'inner')) p FROM I e WHERE V = 1", `{"K":"a","p":{"p":1}}`},
	{"SELECT DISTINCT k FROM i", `{"k":"a"}{"k":"b"}`},
	{"(SELECT k" + onlySecondI + ") UNION ALL (SELECT 'q' FROM j)", `{"k":"b"}{"k":"q"}{"k":"q"}`},
	{"SELECT v" + onlySecondI + " SELECT k FROM j", `{"v":2.5}{"k":"a"}{"k":"z"}`},
	{"WITH xs AS (SELECT xs.ArrayValue v FROM i CROSS APPLY GetArrayElements(xs) xs) SELECT * FROM xs", `{"v":1}{"v":2}`},
	{"SELECT GetMetadataPropertyValue(e, '[EventHub].[PartitionId]') p, GetMetadataPropertyValue(e, 'IoTHub.x') q FROM i e WHERE v = 7", `{"p":1,"q":null}`},

	// Expressions.
	{"SELECT q <> 1 a, NOT (q = 1) b, q NOT IN (1) c, q NOT LIKE 'x' d, q NOT BETWEEN 1 AND 2 e, k IN ('b', 'c') f, v NOT IN (1, NULL) g" + onlySecondI,
		`{"a":false,"b":true,"c":false,"d":false,"e":false,"f":true,"g":true}`},
	{"SELECT GetType(CASE WHEN v > 5 THEN 0.5 ELSE 1 END) a, CASE WHEN v > 5 THEN 1 / 0 END b, COALESCE(q, v, 1 / 0) c" + onlySecondI, `{"a":"float","b":null,"c":2.5}`},
	{"SELECT k" + fromI + "WHERE '2025-01-01 00:00:02' < t AND t < DATEADD(s, 4, '2025-01-01')", `{"k":"b"}`},
	{"SELECT k FROM j HAVING k = 'a' AND w > 1", `{"k":"a"}`},

	// Groups.
	{"WITH s AS (SELECT MAX(v)" + fromI + "GROUP BY Tumbling(s, 5)) SELECT max FROM s", `{"max":7}`},
	{"SELECT k, SUM(v) AS v" + fromI + "GROUP BY TumblingWindow(Duration(second, 4)), k HAVING v > 3 AND MIN(v) = 1", `{"k":"a","v":8}`},
	{"SELECT system.timestamp, COUNT(i) n" + fromI + "WHERE k = 'b' GROUP BY HoppingWindow(Duration(ss, 2), Hop(s, 2), Offset(ms, -1))", `{"timestamp":"2025-01-01T00:00:03.999Z","n":1}`},
	{"SELECT k, COUNT() n" + fromI + "GROUP BY k, SessionWindow(Timeout(s, 2), MaxDuration(mi, 9)) OVER (PARTITION BY k)", `{"k":"a","n":1}{"k":"a","n":1}{"k":"b","n":1}`},
	{"SELECT System.Timestamp() e, System.Window().Id" + fromI + "WHERE k = 'a' GROUP BY System.Timestamp, Tumbling(s, 5)", `{"e":"2025-01-01T00:00:05Z","Id":null}{"e":"2025-01-01T00:00:05Z","Id":null}`},
	{"SELECT r.inner.p, COUNT(*) FROM i" + byMinute + ", r", `{"p":1,"count":1}{"p":null,"count":2}`},
	{"WITH s AS (SELECT k FROM i e PARTITION BY PartitionId TIMESTAMP BY e.t) SELECT COUNT(*) n FROM s PARTITION BY PartitionId" + byMinute, `{"n":1}{"n":2}`},
	{"SELECT k, COUNT(*) n" + fromI + "OVER k, PartitionId PARTITION BY PartitionId" + byMinute + ", k", `{"k":"a","n":1}{"k":"a","n":1}{"k":"b","n":1}`},
	{"SELECT GetType(TopOne() OVER (ORDER BY t).t) a FROM j TIMESTAMP BY j.t" + byMinute, `{"a":"datetime"}`},
	{"SELECT COUNT(w) w, SUM(v) v FROM (SELECT * FROM i UNION SELECT * FROM j) u" + byMinute, `{"w":2,"v":10.5}`},

	// Joins.
	{"SELECT a.v" + fromIAsA + "LEFT" + jAsB + "AND DATEDIFF(s, a, b) BETWEEN -1 AND 1 AND a.v < 5 WHERE b.k IS NULL", `{"v":2.5}{"v":7}`},
	{"SELECT b.*, CASE WHEN b IS NULL THEN v END x" + fromIAsA + "LEFT" + jAsB + "AND DATEDIFF(ms, b, a) = 2000 WHERE a.k = 'a'", `{"x":1}{"t":"2025-01-01T00:00:02Z","k":"a","w":10,"x":null}`},
	{"SELECT a.v, b.v u" + fromIAsA + "JOIN i b ON DATEDIFF(s, a, b) > 1 AND 3 > DATEDIFF(s, a, b)", `{"v":1,"u":2.5}`},
	{"SELECT a.v, c.v u" + fromIAsA + jAsB + "AND DATEDIFF(s, a, b) BETWEEN 0 AND 2 JOIN i c ON DATEDIFF(s, a, c) BETWEEN 1 AND 2", `{"v":1,"u":2.5}`},
	{"SELECT a.v" + fromIAsA + jAsB + "JOIN i c ON DATEDIFF(s, a, c) = 0 AND DATEDIFF(s, c, b) BETWEEN 0 AND 2", `{"v":1}`},
	{"SELECT w" + fromIAsA + jAsB + "AND DATEDIFF(s, a, b) BETWEEN 0 AND 9 WHERE b.w > 5", `{"w":10}`},
	{"SELECT * FROM j b TIMESTAMP BY t LEFT SEMI JOIN i a TIMESTAMP BY t ON a.k = b.k AND DATEDIFF(s, a, b) BETWEEN -9 AND 9", `{"t":"2025-01-01T00:00:02Z","k":"a","w":10}`},
	{"WITH x AS (SELECT COUNT(*) n" + fromI + byMinute + "), y AS (SELECT COUNT(*) m FROM j TIMESTAMP BY t" + byMinute + ") SELECT n, m FROM x JOIN y ON DATEDIFF(s, x, y) = 0", `{"n":3,"m":2}`},
	{"SELECT name FROM j JOIN ref ON 1 = 1 WHERE j.k = 'z'", `{"name":"A"}{"name":"C"}`},
	{"SELECT p.name, x.ArrayValue FROM i JOIN ref r ON CAST(i.k AS nvarchar(max)) = r.k JOIN ref p ON r.parent = p.k CROSS APPLY GetArrayElements(i.xs) x", `{"name":"C","ArrayValue":1}{"name":"C","ArrayValue":2}`},
	{"SELECT r.*, w FROM ref r RIGHT JOIN j ON r.k = j.k", `{"k":"a","name":"A","parent":"c","w":10}{"w":"junk"}`},

	// Analytic functions and patterns.
	{"SELECT LAG(v)" + lastMinute + " p" + fromI + "JOIN ref ON i.k = ref.k", `{"p":null}{"p":2.5}`},
	{"SELECT (LAG(*)" + lastMinute + ").k, LAST(v, 0) OVER (LIMIT DURATION(s, 1) WHEN v > 5)" + fromI + "WHERE ISFIRST(mi, 1) OVER (WHEN v > 1) = 1", `{"k":"a","last":0}`},
	{"SELECT LAG(k)" + lastMinute + " p, COUNT(*) n" + fromI + byMinute + ", LAG(k)" + lastMinute, `{"p":null,"n":1}{"p":"a","n":1}{"p":"b","n":1}`},
	{"SELECT SUM(x.ArrayValue)" + lastMinute + " s" + fromI + "CROSS APPLY GetArrayElements(xs) x WHERE ArrayIndex = 1", `{"s":3}`},
	{"SELECT m.k, rise" + fromI + "MATCH_RECOGNIZE (PARTITION BY k LIMIT DURATION(s, 3) MEASURES k AS k, Max(b.v) - a.v AS rise " +
		"AFTER MATCH SKIP TO NEXT ROW PATTERN (a b{1,}) DEFINE b AS b.v > Last(a.v)) AS m", `{"k":"a","rise":6}`},
}

func TestForms(t *testing.T) {
	for _, form := range forms {
		rows, err := suite.ParseRows(form.rows)
		if err != nil {
			t.Fatal(err)
		}
		c := &suite.Case{
			Query:      form.query,
			Inputs:     map[string]suite.Data{"i": {Lines: []byte(eventsOfI)}, "j": {Lines: []byte(eventsOfJ)}},
			References: map[string]suite.Data{"ref": {Lines: []byte(referenceRows)}},
			Expect:     map[string]suite.Expected{"output": {Rows: rows}},
		}
		c.Options.Scripts = []function.Script{{Name: "f", Source: "function main(x) { return x }"}}
		if result := execute.Case(t.Context(), c); result.Failure != nil || len(result.Notes) > 0 {
			t.Errorf("%s\n%v %q", form.query, result.Failure, result.Notes)
		}
		build(t, form.query, jobOptions())
	}
}
