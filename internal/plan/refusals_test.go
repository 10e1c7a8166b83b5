package plan_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"tidemark/internal/plan"
	"tidemark/internal/plan/explain"
	"tidemark/internal/sql"
)

const (
	byMinute  = " GROUP BY Tumbling(mi, 1)"
	numbered  = "ROW_NUMBER() OVER (ORDER BY a) AS n"
	totals    = "(SELECT a, COUNT(*) AS n FROM i GROUP BY a)"
	joinedOn  = "SELECT a.k FROM i a JOIN j b ON "
	recognize = "SELECT * FROM i MATCH_RECOGNIZE (LIMIT DURATION(s, 5) MEASURES "
)

// refusals holds a query, the text that the carets must start under, and a part of the message.
var refusals = [][3]string{
	{"WITH s AS (SELECT a into o FROM i) SELECT a FROM s", "into", "into is not allowed in a step"},
	{"SELECT a FROM i UNION SELECT a INTO o FROM j", "INTO", "later side of a UNION"},
	{"WITH s AS (SELECT a FROM i), S AS (SELECT a FROM i) SELECT a FROM s", "S AS", "already a step named S"},
	{"SELECT x.Abs(a) FROM i", "x.Abs", "x.Abs: a built-in function takes no prefix"},
	{"SELECT system.f(a) FROM i", "system", "system.f"},
	{"SELECT udf.g(a) FROM i", "udf", "did you mean udf.f?"},
	{"SELECT a FROM i WHERE Sum(a) > 1", "Sum", "Sum is not allowed in WHERE"},
	{"SELECT MAX(sum(a)) FROM i" + byMinute, "sum", "sum is not allowed in another aggregate"},
	{"SELECT Count(*) FROM i", "Count", "Count needs GROUP BY"},
	{"SELECT percentile_cont(1.5) OVER (ORDER BY a) FROM i" + byMinute, "percentile", "percentile_cont"},
	{"SELECT TopOne() FROM i" + byMinute, "TopOne", "needs OVER (ORDER BY"},
	{"SELECT CAST(a AS nvarchar(20)) FROM i", "nvarchar", "nvarchar(20)"},
	{"CREATE TABLE i (a Int) SELECT a FROM i", "Int", "unknown type Int"},
	{"CREATE TABLE kyed (a bit) SELECT a FROM i", "kyed", "did you mean keyed?"},
	{"SELECT a FROM i union SELECT a, b FROM j", "union", "sides of union"},
	{"SELECT a, b FROM i UNION SELECT b, a FROM j", "UNION", "column 1 is a in the first and b"},
	{"SELECT * FROM i" + byMinute, "*", "* is not allowed with GROUP BY"},
	{"SELECT 1 + speed FROM i" + byMinute, "speed", "speed is neither in GROUP BY"},
	{"SELECT COUNT(*) FROM i" + byMinute + " HAVING speed > 1", "speed", "speed is neither"},
	{"SELECT a.id, b.ID FROM i", "ID", "ID appears twice"},
	{"SELECT Lenn(a) FROM i", "Lenn", "did you mean LEN?"},
	{"SELECT IFNULL(a, 1) FROM i", "IFNULL", "use COALESCE"},
	{"SELECT GAMMA(a) FROM i", "GAMMA", "unknown function GAMMA"},
	{"SELECT ABS(a) FILTER (WHERE a > 1) FROM i", "FILTER", "follows only an aggregate"},
	{"SELECT SUM(a) FILTER (a > 1) FROM i", "a > 1", "expected WHERE"},
	{"SELECT SUM(a) FILTER (WHERE MAX(a) > 1) FROM i GROUP BY Tumbling(s, 1)", "MAX", "not allowed in another aggregate"},
	{"SELECT LAG(a) IGNORE NULLS OVER (LIMIT DURATION(s, 1)) FROM i", "IGNORE", "only FIRST_VALUE and LAST_VALUE"},
	{"SELECT t AT TIME ZONE 'Pacific Standard Time' FROM i", "t AT", "IANA name"},
	{"SELECT t AT TIME ZONE 'Asia/Tokyo' AT TIME ZONE 'UTC' FROM i", "t AT", "a local time already"},
	{"SELECT REGEXP_EXTRACT(a, '(x)', 2) FROM i", "REGEXP", "no group 2"},
	{"SELECT DATE_FORMAT(t, 'YYYY') FROM i", "DATE_FORMAT", "the fields are yyyy"},
	{"SELECT a FROM kyed", "kyed", "did you mean keyed?"},
	{"WITH s AS (SELECT speed FROM i) SELECT sped FROM s", "sped", "did you mean speed?"},
	{"SELECT DATEADD(minit, 1, a) FROM i", "minit", "did you mean minute?"},
	{"SELECT len(a, b) FROM i", "len", "len takes 1 argument"},
	{"SELECT GetArrayElements(a) FROM i", "Get", "only after CROSS APPLY"},
	{"SELECT top 5 a FROM i", "top", "top is not part"},
	{"SELECT a FROM i Order BY a", "Order", "Order BY is allowed only inside OVER"},
	{"SELECT a FROM i WHERE a IN (SELECT a FROM j)", "SELECT a FROM j", "only in FROM"},
	{"SELECT a FROM i WHERE EXISTS (SELECT a FROM j)", "EXISTS", "only in FROM"},
	{"SELECT end FROM i", "end", "[end]"},
	{"SELECT a FORM i", "i", "meant to be FROM"},
	{"SELECT a FROM my-hub", "-", "brackets"},
	{"SELECT 'a FROM i", "'", "never closed"},
	{"SELECT a.k FROM i a FULL OUTER JOIN j b ON 1 = 1", "FULL", "FULL OUTER JOIN is not part"},

	{"SELECT 1 FROM i GROUP BY SessionWindow(s, 1)", "Session", "(unit, timeout, maximum)"},
	{"SELECT 1 FROM i GROUP BY Tumbling(s, 1), Sliding(s, 1)", "Sliding", "takes one window"},
	{"SELECT 1 FROM i GROUP BY Tumbling(day, 401)", "401", "at most 400 days"},
	{"SELECT 1 FROM i GROUP BY Tumbling(month, 14)", "14", "at most 400 days"},
	{"SELECT 1 FROM i GROUP BY Tumbling(month, 1.5)", "1.5", "whole number of months"},
	{"SELECT 1 FROM i GROUP BY Tumbling(month, -1)", "Tumbling", "above zero"},
	{"SELECT 1 FROM i GROUP BY Tumbling(mm, 5)", "mm", "month or minute"},
	{"SELECT 1 FROM i GROUP BY Sliding(month, 1)", "Sliding", "write it in days"},
	{"SELECT 1 FROM i GROUP BY Hopping(Duration(month, 1), Hop(hour, 1))", "Hopping", "both be whole days"},
	{"SELECT 1 FROM i GROUP BY Tumbling(Duration(day, 1), Offset(month, 1))", "Tumbling", "moves by months"},
	{"SELECT 1 FROM i GROUP BY Hopping(s, 5, 0)", "Hopping", "above zero"},
	{"SELECT 1 FROM i GROUP BY Tumbling(s, n)", "n)", "constant"},
	{"SELECT 1 FROM i GROUP BY Tumbling(quarter, 1)", "quarter", "unknown time unit quarter"},
	{"SELECT 1 FROM i GROUP BY Windows(Window('a', Tumbling(s, 1)), Tumbling(s, 2))", "Tumbling(s, 2", "or none has"},
	{"SELECT 1 FROM i GROUP BY Windows(Window('a', Tumbling(s, 1)), Window('A', Tumbling(s, 2)))", "Window('A", "the id A"},
	{"SELECT 1 FROM i GROUP BY Windows(Windows(Tumbling(s, 1)))", "Windows(T", "expected a tumbling"},

	{joinedOn + "a.k > b.k", "a.k > ", "DATEDIFF(minute, a, b)"},
	{joinedOn + "DATEDIFF(s, a, b) < 5", "DATEDIFF", "on both sides"},
	{joinedOn + "DATEDIFF(s, a, b) = 0 OR a.k = 1", "DATEDIFF", "on both sides"},
	{joinedOn + "DATEDIFF(day, a, b) BETWEEN 0 AND 8", "DATEDIFF", "at most 7 days"},
	{joinedOn + "DATEDIFF(s, a, b) BETWEEN 5 AND 1", "DATEDIFF", "no two events"},
	{joinedOn + "DATEDIFF(s, a, b) = 0 JOIN keyed c ON c.k > a.k", "c.k", "must bound"},
	{"SELECT * FROM i JOIN j ON DATEDIFF(s, i, j) = 0", "*", "SELECT * is not allowed"},
	{"SELECT k FROM i JOIN I ON 1 = 1", "I ON", "two sources"},
	{"SELECT k FROM ref JOIN i ON 1 = 1", "ref", "reference data"},
	{"SELECT k FROM i RIGHT JOIN ref ON 1 = 1", "ref", "RIGHT JOIN needs reference data on its left"},

	{"SELECT a FROM i TIMESTAMP BY System.Timestamp", "System", "cannot use System.Timestamp()"},
	{"SELECT a FROM i TIMESTAMP BY t SELECT a FROM i TIMESTAMP BY u", "u", "another TIMESTAMP BY"},
	{"SELECT a FROM (SELECT a FROM i) s TIMESTAMP BY t", "t", "only on an input"},
	{"SELECT 1 FROM i TIMESTAMP BY t OVER dev" + byMinute, "Tumbling", "each dev has its own clock"},
	{"SELECT 1 FROM i TIMESTAMP BY t OVER k, PartitionId" + byMinute + ", k", "Tumbling", "each PartitionId has"},
	{"SELECT 1 FROM i TIMESTAMP BY t OVER k GROUP BY k, Session(s, 1, 9)", "Session", "session window"},
	{"SELECT LAG(a) OVER (LIMIT DURATION(s, 1)) FROM i TIMESTAMP BY t OVER k", "i TIME", "must be keyed by it"},
	{"SELECT a FROM i TIMESTAMP BY t OVER k UNION SELECT a FROM j", "k", "j has 0"},

	{"SELECT " + numbered + " FROM i", "ROW_NUMBER", "must be kept to its first rows"},
	{"SELECT a FROM (SELECT a, " + numbered + " FROM i) WHERE n <= 3 OR a = 1", "ROW_NUMBER", "must be kept"},
	{"SELECT a FROM (SELECT a, " + numbered + " FROM i) WHERE n <= 10001", "ROW_NUMBER", "at most 10000"},
	{"WITH s AS (SELECT a, " + numbered + " FROM i) SELECT a FROM s WHERE n = 1 UNION SELECT a FROM s", "ROW_NUMBER", "each step that reads it"},
	{"SELECT a FROM i WHERE ROW_NUMBER() OVER (ORDER BY a) = 1", "ROW_NUMBER", "not allowed in WHERE"},
	{"SELECT ROW_NUMBER() OVER (PARTITION BY a) FROM i", "ROW_NUMBER", "ORDER BY"},
	{"SELECT " + numbered + ", row_number() OVER (ORDER BY b) FROM i", "row_number", "can have one"},
	{"SELECT a, " + numbered + " FROM i GROUP BY a HAVING n < 3", "n < 3", "HAVING comes before"},
	{"SELECT MAX(n) FROM " + totals + byMinute, "Tumbling", "cannot read rows that change"},
	{"SELECT DISTINCT n FROM " + totals, "SELECT DISTINCT", "cannot read rows that change"},
	{"SELECT COUNT(DISTINCT a) FROM " + totals + " group by n", "group", "COUNT DISTINCT cannot read rows that change"},
	{joinedOn + "a.k = b.k AND DATEDIFF(s, a.t, b.t) BETWEEN 0 AND 5", "a.k = ", "must bound"},
	{"SELECT a.k FROM i a LEFT SEMI JOIN j b ON a.k = b.k", "a.k = ", "must bound"},
	{joinedOn + "a.k = b.k AND DATEDIFF(s, a, b) > 0", "a.k = ", "on both sides"},

	{"SELECT LAG(a) FROM i", "LAG", "needs OVER (LIMIT DURATION"},
	{"SELECT LAG(a, 0) OVER (LIMIT DURATION(s, 1)) FROM i", "0", "offset"},
	{"SELECT LAG(a + 1.0, 1, 'x') OVER (LIMIT DURATION(s, 1)) FROM i", "'x'", "default"},
	{"SELECT LAG(ISFIRST(s, 1)) OVER (LIMIT DURATION(s, 1)) FROM i", "ISFIRST", "earlier step"},
	{"SELECT AnomalyDetection_ChangePoint(udf.f(a), 90, 50) OVER (LIMIT DURATION(s, 1)) FROM i", "udf", "user function"},

	{recognize + "1 AS x PATTERN (a later) DEFINE a AS a.x > Later.x, later AS 1 = 1)", "Later", "Later is defined further down"},
	{recognize + "max(a.x + 1) AS x PATTERN (a))", "max", "max takes one field"},
	{recognize + "1 AS x PATTERN (alpha) DEFINE alpa AS 1 = 1)", "alpa", "did you mean alpha?"},
	{recognize + "1 AS x PATTERN (a{9999}))", "MATCH", "written out"},
}

func TestRefusals(t *testing.T) {
	for _, refusal := range refusals {
		query, at, message := refusal[0], refusal[1], refusal[2]
		_, err := plan.Build(query, jobOptions())
		var got *sql.Error
		if !errors.As(err, &got) || !strings.Contains(got.Message, message) || !strings.HasPrefix(query[got.Column-1:], at) {
			t.Errorf("%s\ngot %v\nwant %q at %q", query, err, message, at)
		}
	}
}

func TestOutputsAreChecked(t *testing.T) {
	options := jobOptions()
	options.Outputs = []string{"Stats", "alerts"}
	for query, want := range map[string]string{"SELECT a INTO stat FROM i": "did you mean Stats?", "SELECT a FROM i": "without INTO"} {
		if _, err := plan.Build(query, options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", query, err)
		}
	}
	if p := build(t, "SELECT a INTO STATS FROM i SELECT a INTO stats FROM j", options); len(p.Outputs) != 1 || p.Outputs[0].Alias != "Stats" {
		t.Error(explain.Plan(p))
	}
}

// chain is n steps, each written in terms of the one before.
func chain(n int, step string) string {
	steps := []string{"s0 AS (SELECT * FROM i)"}
	for i := range n {
		steps = append(steps, fmt.Sprintf("s%d AS (%s)", i+1, strings.ReplaceAll(step, "$", fmt.Sprint("s", i))))
	}
	return fmt.Sprintf("WITH %s SELECT a FROM s%d", strings.Join(steps, ", "), n)
}

func TestBlowUpIsRefused(t *testing.T) {
	for query, want := range map[string]string{
		chain(60, "SELECT a FROM $ UNION SELECT a FROM $"):                                              "routes",
		chain(60, "SELECT x.*, y.* FROM $ x JOIN $ y ON DATEDIFF(s, x, y) = 0"):                         "routes",
		chain(1001, "SELECT a FROM $"):                                                                  "SELECTs",
		"SELECT " + strings.Repeat("(", 60) + "a" + strings.Repeat(" BETWEEN 0 AND 1)", 60) + " FROM i": "too large",
		"SELECT 1" + strings.Repeat(", 1", 3000) + " FROM i":                                            "columns",
	} {
		if _, err := plan.Build(query, jobOptions()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: %.200v", query, err)
		}
	}
}

func TestLongChainsStaySmall(t *testing.T) {
	for _, step := range []string{"SELECT a + a + b + c + d AS a, b, c, d FROM $", "SELECT *, * FROM $", "SELECT a + a AS a FROM $ GROUP BY a, Tumbling(s, 1)"} {
		if p := build(t, chain(80, step), jobOptions()); len(explain.Plan(p)) > 100_000 {
			t.Errorf("%s: a description of %d bytes", step, len(explain.Plan(p)))
		}
	}
}
