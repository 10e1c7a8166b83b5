package plan

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"tidemark/internal/format/json"
	"tidemark/internal/function"
	"tidemark/internal/value"
)

// timedExpressions has every operator and scalar function, over the fields of timedEvent. BenchmarkAdd in package
// function times the aggregates, and BenchmarkOperators in package stream the functions that take OVER.
var timedExpressions = strings.FieldsFunc(`x + 1; n - 1; x * x; n / 3; n % 7; n & 6; n | 6; n ^ 6; ~n; -x; s + s; digits * 2
x > 50; n = 5; s = 'device-7'; s < 'device-7'; d > '2026-01-01T12:00:00Z'; digits > 50; x BETWEEN 10 AND 20; x IS NULL
n IN (1, 2, 3, 5, 8, 13); s IN ('a', 'b', 'device-7'); s LIKE '%ice-1%'; s LIKE 'd_v%[0-4]'; x > 5 AND NOT n > 5 OR n = 1
CASE WHEN x > 50 THEN 'hot' ELSE 'cold' END; d AT TIME ZONE 'Europe/Berlin'; r.b.c
CAST(x AS bigint); CAST(x AS nvarchar(max)); CAST(digits AS float); CAST(iso AS datetime); TRY_CAST(s AS float); GetType(x)
COALESCE(absent, x); ISNULL(absent, x); IIF(x > 50, 1, 0); GREATEST(x, n, 5); LEAST(x, n, 5); NULLIF(n, 5)
GetArrayLength(a); GetArrayElement(a, 1); GetRecordPropertyValue(r, 'b.c'); JSON_PARSE(doc)
DATEADD(minute, n, d); DATEADD(month, n, d); DATEDIFF(second, d, iso); DATEDIFF(month, d, iso); DATEPART(week, d); DATENAME(month, d)
DAY(d); MONTH(d); YEAR(d); DATETIMEFROMPARTS(2026, 1, 2, 3, 4, 5, n); DATE_TRUNC(hour, d); DATE_TRUNC(month, d); DATE_FORMAT(d, 'yyyy-MM-dd HH:mm')
UNIX_TIMESTAMP(d); UNIX_MILLIS(d); TO_TIMESTAMP(n); TO_TIMESTAMP_LTZ(n, 3); FROM_UNIXTIME(n)
ABS(x); CEILING(x); FLOOR(x); SIGN(x); EXP(x); LOG(x); LN(x); LOG10(x); LOG2(x); SQRT(x); SQUARE(x); POWER(x, 1.5); ROUND(x / 3, 2); PI() * x
SIN(x); COS(x); TAN(x); COT(x); ASIN(u); ACOS(u); ATAN(x); ATAN2(x, u); ATN2(x, u); SINH(u); COSH(u); TANH(u); DEGREES(x); RADIANS(x)
CHARINDEX('-', s); PATINDEX('%[0-9]%', s); REGEXMATCH(s, 'e-[0-4]+7'); CONCAT(s, ':', n); CONCAT_WS(':', s, n); LEFT(s, 3); RIGHT(s, 3)
SUBSTRING(s, 2, 5); SPLIT_INDEX(s, '-', 1); STUFF(s, 2, 3, 'x'); LEN(s); LOWER(iso); UPPER(s); REVERSE(s); LTRIM(s); RTRIM(s); TRIM(s)
REPLACE(s, '-', '_'); TRANSLATE(s, 'dv', 'DV'); REPLICATE(s, 2); SPACE(n % 9); NCHAR(n + 32); UNICODE(s); BytesToBigint(LEFT(s, 4))
REGEXP_EXTRACT(s, '-(\d+)', 1); REGEXP_REPLACE(s, '\d', '#'); MD5(s); SHA1(s); SHA256(s); SHA512(s); TO_BASE64(s); FROM_BASE64(base64)
CreatePoint(u, x); CreateLineString(p, CreatePoint(1, 2)); CreatePolygon(p, CreatePoint(5, 0), CreatePoint(5, 20), p)
ST_DISTANCE(p, CreatePoint(1, 2)); ST_WITHIN(p, fence); ST_INTERSECTS(p, fence); ST_OVERLAPS(fence, fence)`,
	func(c rune) bool { return c == ';' || c == '\n' })

func timedEvent(t testing.TB, r *rand.Rand) value.Value {
	at := value.UnixMilli(1767225600_000 + r.Int64N(1e8))
	event, err := json.Parse(fmt.Appendf(nil, `{"d":0,"x":%.2f,"u":%.3f,"n":%d,"s":"device-%d","digits":"%.1f","iso":"%s","base64":"ZGV2aWNlLTc=",
		"a":[1,2,3],"r":{"a":1,"b":{"c":2}},"doc":"{\"a\":1,\"b\":\"text\"}","p":{"type":"Point","coordinates":[%.3f,0.5]},
		"fence":{"type":"Polygon","coordinates":[[[0,0],[1,0],[1,1],[0,1],[0,0]]]}}`,
		1+99*r.Float64(), r.Float64(), r.IntN(1000), r.IntN(10_000), 100*r.Float64(), at, 2*r.Float64()))
	if err != nil {
		t.Fatal(err)
	}
	event.Fields()[0].Value = value.Datetime(at)
	return event
}

// evaluating gives a function that evaluates an expression on so many events.
func evaluating(t testing.TB, expression string, events int) func() {
	p, err := Build("SELECT "+expression+" AS result FROM events", Options{Inputs: []InputOptions{{Name: "events"}}})
	if err != nil {
		t.Fatal(err)
	}
	r, rows := rand.New(rand.NewPCG(1, 2)), make([]Row, events)
	for i := range rows {
		event := timedEvent(t, r)
		for _, path := range p.Inputs[0].Paths {
			rows[i].Values = append(rows[i].Values, event.At(path...))
		}
	}
	evaluate := slot{}.evaluator() // the decoder does all of a path's work
	for _, op := range p.Operators {
		if project, ok := op.(*Project); ok {
			evaluate = project.Columns[0].Eval
		}
	}
	return func() {
		for i := range rows {
			if _, err := evaluate(&rows[i]); err != nil {
				t.Fatal(expression, err)
			}
		}
	}
}

func TestEveryScalarFunctionIsTimed(t *testing.T) {
	for _, expression := range timedExpressions {
		t.Run(expression, func(t *testing.T) { evaluating(t, expression, 3)() })
	}
	for _, name := range function.Names() {
		f, _ := function.Lookup(name)
		if f.Class() == function.ClassScalar && !slices.ContainsFunc(timedExpressions, func(e string) bool { return strings.Contains(e, name) }) {
			t.Errorf("timedExpressions lacks %s", name)
		}
	}
}

// BenchmarkExpressions reports the cost of one row, in the quickest batch.
func BenchmarkExpressions(b *testing.B) {
	const events = 1000
	for _, expression := range timedExpressions {
		b.Run(strings.TrimSpace(expression), func(b *testing.B) {
			batch, best := evaluating(b, expression, events), time.Hour
			b.ReportAllocs()
			for b.Loop() {
				start := time.Now()
				batch()
				best = min(best, time.Since(start))
			}
			b.ReportMetric(float64(best.Nanoseconds())/events, "best-ns/row")
		})
	}
}
