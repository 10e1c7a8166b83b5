package function

import (
	"testing"

	"tidemark/internal/value"
)

func TestDates(t *testing.T) {
	scalarExamples(t, `
		dateadd("month", 1, "2024-01-31T05:00:00Z") => "2024-02-29T05:00:00.0000000Z"
		DATEADD("yy", -1, "2024-02-29") => "2023-02-28T00:00:00.0000000Z"
		DATEADD("Hours", 2.9, "2024-02-29") => "2024-02-29T02:00:00.0000000Z"
		DATEADD("ms", 1700000000123, "1970-01-01T00:00:00Z") => "2023-11-14T22:13:20.1230000Z"
		DATEADD("day", 9223372036854775807, "2024-02-29") => !outside the years
		DATEADD("year", 8000, "2024-02-29") => !outside the years
		DATEADD("fortnight", 1, "2024-02-29") => !DATEADD: unknown date part "fortnight"
		DATEADD("day", null, "junk") => null
		DATEDIFF("s", "2024-01-01T08:00:00.950", "2024-01-01T08:00:01.050") => 1
		DATEDIFF("week", "2024-06-01", "2024-06-02") => 1
		DATEDIFF("week", "2024-06-02", "2024-06-08") => 0
		DATEDIFF("quarter", "2024-04-01", "2023-12-31") => -2
		DATEPART("week", "2022-01-01") => 1
		DATEPART("week", "2022-01-02") => 2
		DATEPART("week", "2023-01-07") => 1
		DATEPART("dw", "2024-06-02") => 1
		DATEPART("mcs", "2024-06-02T00:00:00.1234567") => 123456
		DATENAME("month", "2024-06-02") => "June"
		DATENAME("weekday", "2024-06-02") => "Sunday"
		DATENAME("day", "2024-06-02") => "2"
		YEAR(5) => !bigint 5
		DATETIMEFROMPARTS(2024, 2, 29, 6, 30, 0, 250) => "2024-02-29T06:30:00.2500000Z"
		DATETIMEFROMPARTS(2023, 2, 29, 0, 0, 0, 0) => !the day, bigint 29,
		DATETIMEFROMPARTS(0, 1, 1, 0, 0, 0, 0) => !the year`)
}

func TestMath(t *testing.T) {
	scalarExamples(t, `
		ABS("-3") => 3
		ABS(-9223372036854775808) => !overflows
		ABS(1, 2) => !ABS takes 1 argument, not 2
		CEILING(-0.5) => 0.0
		FLOOR(-2.5) => -3.0
		SIGN(-2.5) => -1.0
		SQRT(-1) => !bigint -1
		SQUARE(4) => 16.0
		EXP(1000) => !not a finite float
		POWER(3, 39) => 4052555153018976267
		POWER(3, 40) => !overflows
		POWER(2, -1) => 0
		POWER(10, 0.5) => 3
		POWER(-2.5, 3) => -15.625
		ROUND(123.9995, 3) => 124.0
		ROUND(-0.5) => -1.0
		ROUND(1.5, 999) => 1.5
		ROUND(123.4, -999) => 0.0
		ROUND(-150, -2) => -200
		ROUND(149, -2) => 100
		ROUND(9223372036854775807, -1) => !overflows`)
}

func TestText(t *testing.T) {
	scalarExamples(t, `
		CHARINDEX("b", "éb-b", 3) => 4
		CHARINDEX("", "a") => 0
		PATINDEX("%[0-9]%", "éé7") => 3
		PATINDEX("%b", "abab") => 4
		PATINDEX("b%", "ab") => 0
		REGEXMATCH("é-ab-77", "AB-\\d+") => 3
		REGEXMATCH("é-ab", "(?<=-)a") => 3
		REGEXMATCH("(ab", "(ab") => 0
		CONCAT("a", null, 3.0, "@2024-01-01") => "a32024-01-01T00:00:00.0000000Z"
		CONCAT("a", []) => !array []
		CONCAT_WS("-", null, "", null, "b") => "-b"
		LEFT("éab", 2) => "éa"
		LEFT("a", -1) => !not negative
		RIGHT("abé", 2) => "bé"
		RIGHT(12345, 9) => "12345"
		SUBSTRING("abcdef", -1, 4) => "ab"
		SUBSTRING("abc", 2, 9223372036854775807) => "bc"
		SUBSTRING("abc", -9223372036854775808, 0) => ""
		STUFF("abcdef", 2, 3, null) => "aef"
		STUFF("abc", 0, 0, "x") => "xabc"
		STUFF("abc", 4, 0, "x") => ""
		LEN(" é\t  ") => 3
		UPPER("éß") => "Éß"
		LOWER("É") => "é"
		REVERSE("a茶b") => "b茶a"
		TRIM("\u00a0\u2028a\u0085\u3000") => "a"
		LTRIM(" a ") => "a "
		RTRIM(" a ") => " a"
		REPLACE("aaa", "aa", "b") => "ba"
		REPLACE("a", "", "b") => "a"
		TRANSLATE("abc", "aba", "bcx") => "bcc"
		TRANSLATE("abc", "ab", "c") => !differ in length
		REPLICATE("ab", -1) => null
		REPLICATE("ab", 9223372036854775807) => !16 MiB
		SPACE(2) => "  "
		NCHAR(55296) => null
		NCHAR(4294967361) => null
		NCHAR(33590) => "茶"
		UNICODE("") => null`)
}

func TestNestedValues(t *testing.T) {
	scalarExamples(t, `
		GetArrayLength({}) => !record {}
		GetArrayLength([1,2]) => 2
		GetArrayElement([1,2], 2) => null
		GetArrayElement([1,2], "1") => 2
		GetRecordPropertyValue({"a.b":1,"a":{"b":2}}, "A.B") => 1
		GetRecordPropertyValue({"a":{"b":2}}, "a.b") => 2
		JSON_PARSE("{\"a\":1}") => {"a":1}
		JSON_PARSE("[1]") => [1]
		JSON_PARSE(5) => null
		GetType("a") => "nvarchar(max)"
		GetType(null) => null
		NULLIF(1, 1.0) => null
		NULLIF(1, null) => 1`)
}

func TestResultsOutliveLaterCalls(t *testing.T) {
	for name, lists := range map[string][2]string{"CONCAT": {`"a", "b"`, `"c", "d"`}, "CreatePoint": {`1, 2`, `3, 4`}} {
		scalar, err := builtin(t, name).BindScalar(Call{Args: make([]Arg, 2)})
		must(t, err)
		first, err := scalar(values(t, lists[0]))
		before := outcome(first, err)
		for range 10_000 {
			_, err = scalar(values(t, lists[1]))
		}
		expect(t, name, outcome(first, err), before)
	}
}

func TestUnits(t *testing.T) {
	for name, want := range map[string]value.Time{"HH": value.Hour, "n": value.Minute, "days": value.Day, "week": 0, "m": 0} {
		if got, ok := Unit(name); got != want || ok != (want != 0) {
			t.Errorf("Unit(%s) = %d, %t", name, got, ok)
		}
	}
}
