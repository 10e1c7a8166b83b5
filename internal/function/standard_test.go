package function

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"tidemark/internal/value"
)

func TestGreatestAndLeast(t *testing.T) {
	scalarExamples(t, `
		GREATEST(1, null, 3, 2) => 3
		GREATEST(null, null) => null
		GREATEST(3, 2.5) => 3.0
		GREATEST("9", "10") => "9"
		GREATEST("9", "10", 5) => 10
		GREATEST(1, "18446744073709551615") => "18446744073709551615"
		LEAST("", 4) => 4
		LEAST("2024-01-01", "@2024-02-01") => "2024-01-01T00:00:00.0000000Z"
		LEAST("x", 4) => !cannot compare`)
}

func TestLogarithmsAndAngles(t *testing.T) {
	scalarExamples(t, `
		LOG(1) => 0.0
		LOG(125, 5) => 3.0
		LOG(8, 1) => !a base above 0
		LOG(8, 0) => !a base above 0
		LOG10(1000) => 3.0
		LOG10(0.001) => -3.0
		LOG2(0.25) => -2.0
		LN(0) => !not a finite float
		ASIN(2) => !not a finite float
		COT(0) => !not a finite float
		ATN2(0, -1) => 3.141592653589793
		DEGREES(3.141592653589793) => 180.0`)
}

func TestRegexpsAndSplitting(t *testing.T) {
	scalarExamples(t, `
		REGEXP_EXTRACT("a=1&id=é7", "(&|^)id=([^&]*)", 2) => "é7"
		REGEXP_EXTRACT("ab12", "\\d+") => "12"
		REGEXP_EXTRACT("AB", "ab") => null
		REGEXP_EXTRACT("b", "(a)?b", 1) => null
		REGEXP_EXTRACT("b", "b", -1) => !no group -1
		REGEXP_EXTRACT("b", "(") => !missing closing
		REGEXP_EXTRACT("b", "a{999}b{999}c{999}d{999}e{999}f{999}") => !the limit is 5000
		REGEXP_REPLACE("a-b c-d", "(\\w)-(\\w)", "$2\\1") => "ba dc"
		REGEXP_REPLACE("a", "(a)", "\\$1 $5 \\\\1") => "$1 $5 \\1"
		REGEXP_REPLACE("a.", "\\Q.", "!") => "a!"
		SPLIT_INDEX("a//b//", "//", 1) => "b"
		SPLIT_INDEX("a//b//", "//", 2) => ""
		SPLIT_INDEX("a//b//", "//", 3) => null
		SPLIT_INDEX("a", "/", -1) => null
		SPLIT_INDEX("", "/", 0) => null
		SPLIT_INDEX("ab", "", 0) => "ab"
		SPLIT_INDEX("ab", "", 9223372036854775807) => null`)
}

func replaceAll(t *testing.T) func(s, pattern, replacement string) string {
	scalar, err := builtin(t, "REGEXP_REPLACE").BindScalar(Call{Args: make([]Arg, 3)})
	must(t, err)
	return func(s, pattern, replacement string) string {
		return outcome(scalar([]value.Value{value.Text(s), value.Text(pattern), value.Text(replacement)}))
	}
}

func TestReplacingAgreesWithTheLibrary(t *testing.T) {
	random, replace := rand.New(rand.NewPCG(1, 0)), replaceAll(t)
	for _, pattern := range []string{"", "a*", "^a", "(?m)^|b$", `\b`, `\Ba+`, "(a)|é*", "a*?", "(?i)A.", "$"} {
		for range 100 {
			var s strings.Builder
			for range random.IntN(1 << random.IntN(10)) {
				s.WriteRune([]rune("aab é\n")[random.IntN(6)])
			}
			expect(t, pattern, replace(s.String(), pattern, "<$0>"), value.Text(regexp.MustCompile(pattern).ReplaceAllString(s.String(), "<$0>")).String())
		}
	}
}

func TestReplacingIsBounded(t *testing.T) {
	replace, run := replaceAll(t), strings.Repeat("a", 20_000)
	expect(t, "a search that starts over", replace(run, "a*b{900}|a", ""), "!would take too long")
	expect(t, "a long result", replace(run, ".+", strings.Repeat("$0", 1000)), "!16 MiB")
	expect(t, "many matches", replace(run, "a", ""), `""`)
}

func TestDatesInOtherForms(t *testing.T) {
	scalarExamples(t, `
		DATE_TRUNC("week", "2025-03-02T23:00:00Z") => "2025-02-24T00:00:00.0000000Z"
		DATE_TRUNC("quarter", "2025-06-30T23:00:00Z") => "2025-04-01T00:00:00.0000000Z"
		DATE_TRUNC("minute", "1969-12-31T23:59:59Z") => "1969-12-31T23:59:00.0000000Z"
		DATE_FORMAT("2025-03-04T09:05:06.0789Z", "yyyy-MM-dd'T'HH:mm:ss.SSS") => "2025-03-04T09:05:06.078"
		DATE_FORMAT("2025-03-04T00:05:06Z", "EEE d MMMM yy, h a 'o''clock' H é 2006") => "Tue 4 March 25, 12 AM o'clock 0 é 2006"
		DATE_FORMAT("2025-03-04", "%d") => !no % codes
		DATE_FORMAT("2025-03-04", "yyyy-MM-DD") => !has DD
		DATE_FORMAT("2025-03-04", "'T") => !not closed
		UNIX_TIMESTAMP("1969-12-31T23:59:59.5Z") => -1
		UNIX_MILLIS("2025-03-04T09:00:00.1239Z") => 1741078800123
		TO_TIMESTAMP(1741078800.123) => "2025-03-04T09:00:00.1230000Z"
		TO_TIMESTAMP("2025-03-04 09:00:00") => "2025-03-04T09:00:00.0000000Z"
		TO_TIMESTAMP(1741078800123) => !use TO_TIMESTAMP_LTZ
		TO_TIMESTAMP_LTZ(1741078800123) => "2025-03-04T09:00:00.1230000Z"
		TO_TIMESTAMP_LTZ(-1, 6) => "1969-12-31T23:59:59.9999990Z"
		TO_TIMESTAMP_LTZ(9223372036854775807, 6) => !outside the years
		TO_TIMESTAMP_LTZ(1, 2) => !0, 3 or 6
		FROM_UNIXTIME(86399) => "1970-01-01 23:59:59"
		AT TIME ZONE("2025-03-30T00:59:59Z", "Europe/Berlin") => "2025-03-30T01:59:59.0000000Z"
		AT TIME ZONE("2025-03-30T01:00:00Z", "Europe/Berlin") => "2025-03-30T03:00:00.0000000Z"
		AT TIME ZONE("2025-04-05T16:00:00Z", "Australia/Sydney") => "2025-04-06T02:00:00.0000000Z"
		AT TIME ZONE("9999-12-31T23:00:00Z", "Asia/Tokyo") => !outside the years
		AT TIME ZONE("2025-01-01", "Local") => !IANA`)
}

func TestHashesAndBase64(t *testing.T) {
	scalarExamples(t, `
		MD5("abc") => "900150983cd24fb0d6963f7d28e17f72"
		SHA1("abc") => "a9993e364706816aba3e25717850c26c9cd0d89d"
		SHA256("abc") => "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
		TO_BASE64("é") => "w6k="
		TO_BASE64("\\xfbff") => "+/8="
		FROM_BASE64("w6k") => "é"
		FROM_BASE64("-_8=") => "\\xfbff"
		FROM_BASE64("a b") => !expected Base64`)
}

func TestFunctionsOnTheHotPathDoNotAllocate(t *testing.T) {
	for name, list := range map[string]string{
		"GREATEST": `1, "2", 2.5`, "LOG": `8, 2`, "SPLIT_INDEX": `"a/b", "/", 1`, "SHA256": `"a"`, "TO_BASE64": `"a"`, "FROM_BASE64": `"YQ=="`,
		"DATE_TRUNC": `"month", "2025-03-04"`, "DATE_FORMAT": `"2025-03-04", "yyyy H SSS"`, "FROM_UNIXTIME": `1`, "AT TIME ZONE": `"2025-03-04", "Europe/Berlin"`,
	} {
		given := values(t, list)
		scalar, err := builtin(t, name).BindScalar(constants(given))
		must(t, err)
		args := make([]value.Value, len(given))
		if n := testing.AllocsPerRun(1000, func() {
			copy(args, given)
			_, err = scalar(args)
		}); n != 0 || err != nil {
			t.Errorf("%s allocates %v times a call: %v", name, n, err)
		}
	}
}
