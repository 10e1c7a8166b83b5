package plan_test

import (
	"fmt"
	"strings"
	"testing"

	"tidemark/internal/plan"
	"tidemark/internal/plan/explain"
	"tidemark/internal/value"
)

func TestOnlyWhatIsReadIsDecoded(t *testing.T) {
	for query, want := range map[string]string{
		"WITH s AS (SELECT * FROM i TIMESTAMP BY t), u AS (SELECT r AS q, x + 1 AS y FROM s) SELECT q.a.b FROM u": "[[r a b] [t]] []",
		"WITH u AS (SELECT * FROM i UNION SELECT *, 1 AS b FROM j) SELECT a.x, b FROM u":                          "[[a x] [b]] [] [[a x]] []",
		"WITH s AS (SELECT k, MAX(v) m, COUNT(i) n FROM i" + byMinute + ", k) SELECT n FROM s":                    "[[k]] []",
		"WITH s AS (SELECT a, LAG(b)" + lastMinute + " p FROM i), dead AS (SELECT a FROM j) SELECT a FROM s":      "[[a]] []",
		"SELECT b.y FROM i a JOIN i b ON a.x = b.x AND DATEDIFF(s, a, b) = 0":                                     "[[x] [y]] []",
		"SELECT PartitionId, GetMetadataPropertyValue(i, '[Kafka].[SequenceNumber]') FROM i":                      "[] [2 3]",
		"CREATE TABLE i (b bit, a float) SELECT a FROM i":                                                         "[[a] [b]] []",
		"SELECT a FROM once": "[[a] [e id]] []",
		"SELECT * FROM i":    "[[]] [0 1 2]",
	} {
		var got []string
		for _, in := range build(t, query, jobOptions()).Inputs {
			got = append(got, fmt.Sprintf("%v %d", in.Paths, in.Metadata))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s decodes %s, want %s", query, got, want)
		}
	}
}

func TestOperators(t *testing.T) {
	for query, want := range map[string]string{
		"WITH s AS (SELECT * FROM i), u AS (SELECT a AS x, b FROM s) SELECT x, b FROM u WHERE 1 = 1":                 "Input Output",
		"WITH s AS (SELECT a + 1 AS b FROM i) SELECT b * 2 FROM s":                                                   "Input Project Output",
		"WITH s AS (SELECT udf.f(a) AS b FROM i) SELECT b + b FROM s":                                                "Input Project Project Output",
		"WITH s AS (SELECT COUNT(*) n FROM i" + byMinute + ") SELECT n INTO x FROM s SELECT n INTO y FROM s":         "Input Window Output Output",
		"SELECT LAG(a)" + lastMinute + " FROM (SELECT a FROM i WHERE b + c = 1)":                                     "Input Filter Project Analytic Project Output",
		"SELECT a.x FROM i a JOIN j b ON a.x = b.x AND DATEDIFF(s, a, b) = 0 WHERE a.x > 1":                          "Input Input Filter Join Filter Project Output",
		"SELECT a.x FROM i a LEFT JOIN j b ON a.x = b.x AND a.x > 1 AND DATEDIFF(s, a, b) = 0 WHERE b.x IS NOT NULL": "Input Input Join Filter Project Output",
	} {
		if p := build(t, query, jobOptions()); outline(p) != want {
			t.Errorf("%s\nwant %s, got\n%s", query, want, explain.Plan(p))
		}
	}
}

func TestJoinBoundsAndKeys(t *testing.T) {
	p := build(t, "SELECT 1 FROM i a JOIN j b ON b.k = a.k AND DATEDIFF(s, b, a) > -8 AND DATEDIFF(s, a, b) >= 2 "+
		"JOIN keyed c ON DATEDIFF(s, a, c) BETWEEN 0 AND 10", jobOptions())
	joins := operatorsOf[*plan.Join](p)
	first, second := joins[0], joins[1]
	if first.Lower != 2*value.Second || first.Upper != 8*value.Second-1 || first.Residual != nil || texts(first.LeftKeys) != "k" ||
		second.Lower != -first.Upper || second.Upper != 8*value.Second || second.Residual == nil {
		t.Error(explain.Plan(p))
	}
}

func TestShapeIndexNeedsShapesThatTouch(t *testing.T) {
	for condition, want := range map[string]bool{
		"ST_WITHIN(e.p, r.area) = 1": true, "0 < ST_INTERSECTS(r.area, e.p) AND e.k > r.k": true, "ST_OVERLAPS(e.p, r.area)": true,
		"ST_WITHIN(e.p, r.area) = 0": false, "ST_WITHIN(e.p, r.area) = 1 OR e.k = 1": false, "ST_DISTANCE(e.p, r.area) > 1": false,
	} {
		join := operatorsOf[*plan.ReferenceJoin](build(t, "SELECT 1 FROM i e JOIN ref r ON "+condition, jobOptions()))[0]
		if indexed := join.LeftShape != nil && join.LeftShape.Text == "p" && join.RightShape.Text == "area"; indexed != want {
			t.Errorf("%s: indexed is %v", condition, indexed)
		}
	}
}

func TestLookback(t *testing.T) {
	forEver := jobOptions()
	forEver.Inputs[0].DeduplicateBy, forEver.Inputs[0].DeduplicateWithin = []string{"id"}, value.Never
	if p := build(t, "SELECT 1 FROM i"+byMinute, forEver); p.Lookback != value.Never {
		t.Errorf("remembering for ever looks back %d", p.Lookback)
	}
	for query, seconds := range map[string]value.Time{
		"SELECT a FROM i": 0,
		"SELECT 1 FROM i GROUP BY Session(s, 3, 10)":                                                    23,
		"SELECT 1 FROM once GROUP BY Windows(Hopping(s, 9, 1), Sliding(s, 4))":                          69,
		"SELECT MAX(LAG(a) OVER (LIMIT DURATION(s, 5))), MIN(ISFIRST(s, 7)) FROM i" + byMinute:          67,
		"SELECT 1 FROM i JOIN (SELECT 1 FROM j" + byMinute + ") w ON DATEDIFF(s, i, w) BETWEEN 2 AND 8": 68,
	} {
		if p := build(t, query, jobOptions()); p.Lookback != seconds*value.Second {
			t.Errorf("%s looks back %v", query, p.Lookback.Duration())
		}
	}
}

func TestWhatIsKnownOfOutputs(t *testing.T) {
	for query, want := range map[string]string{
		"SELECT k, j, System.Timestamp e, COUNT(*) n, MAX(v) m FROM i WHERE k IS NOT NULL" + byMinute + ", k, j": "true [k e n] [e]",
		"WITH s AS (SELECT System.Timestamp() e FROM i) SELECT e FROM s" + byMinute + ", e":                      "true [e] []",
		"SELECT t, COALESCE(a, 'x') a, CONCAT(b, c) b, c, d FROM i TIMESTAMP BY t WHERE c > 1 OR d > 1":          "false [t a b] []",
		"SELECT i.k, r.k j FROM i JOIN ref r ON i.k = r.k":                                                       "false [k j] []",
		"SELECT i.k, b.one FROM i LEFT JOIN (SELECT k, 1 one FROM j) b ON i.k = b.k AND DATEDIFF(s, i, b) = 0":   "false [] []",
		"SELECT 1 a, 1 b FROM i UNION SELECT 2 a, b FROM j" + byMinute + ", b":                                   "false [a] []",
	} {
		out := build(t, query, jobOptions()).Outputs[0]
		if got := fmt.Sprint(out.Grouped, out.NeverNull, out.TimeColumns); got != want {
			t.Errorf("%s: got %s, want %s", query, got, want)
		}
	}
}

func TestScalarsDoNotAllocate(t *testing.T) {
	p := build(t, "SELECT CASE WHEN a BETWEEN 1 AND 9 AND b IN ('x', 'y') AND b LIKE 'x%' THEN DATEADD(s, ABS(a) * 2, '2020-01-01') END FROM i", jobOptions())
	column := operatorsOf[*plan.Project](p)[0].Columns[0]
	row, got := &plan.Row{Values: []value.Value{value.Bigint(3), value.Text("x")}}, value.Null
	allocations := testing.AllocsPerRun(100, func() { got, _ = column.Eval(row) })
	if allocations > 0 || got.String() != `"2020-01-01T00:00:06.0000000Z"` || !strings.Contains(column.Text, "datetime '2020") {
		t.Errorf("%s gives %s in %v allocations", column.Text, got, allocations)
	}
}

func TestRowCondition(t *testing.T) {
	record := value.Record([]value.Field{{Name: "Op", Value: value.Text("d")}, {Name: "n", Value: value.Bigint(0)}})
	for text, want := range map[string]string{
		"op = 'd' AND other IS NULL": "true <nil>",
		"n":                          "false <nil>",
		"n = 0 AND 1 / n = 1":        "false 1 / n at line 1, column 11: bigint 1 / bigint 0: division by zero",
	} {
		holds, err := plan.RowCondition(text)
		if err != nil {
			t.Fatal(err)
		}
		if held, err := holds(record); fmt.Sprint(held, err) != want {
			t.Errorf("%s: %v, %v", text, held, err)
		}
	}
	for _, text := range []string{"", "n n", "COUNT(*) > 1", "ISFIRST(s, 1) = 1", "System.Timestamp() > n"} {
		if _, err := plan.RowCondition(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
