package suite

import (
	"fmt"
	"slices"
	"testing"
)

func rows(t *testing.T, text string) []Row {
	t.Helper()
	parsed, err := ParseRows(text)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestCompare(t *testing.T) {
	for _, test := range []struct {
		want, got string
		agree     bool
	}{
		{`[{"a":1},{"a":2},]`, `{"a":2} {"a":1}`, true},
		{`{"a":1},{"a":1}`, `{"a":1}`, false},
		{`{"a":6}`, `{"a":6.0}`, true},
		{`{"a":[{"b":0.30000000000000004}]}`, `{"a":[{"b":0.3}]}`, true},
		{`{"a":1.23456750000001}`, `{"a":1.23456749999999}`, true},
		{`{"a":1.00000001}`, `{"a":1}`, false},
		{`{"a":9007199254740993}`, `{"a":9007199254740992}`, false},
		{`{"a":1}`, `{"a":"1"}`, false},
		{`{"a":1}`, `{"a":true}`, false},
		{`{"a":1}`, `{"A":1}`, false},
		{`{"a":null}`, `{}`, false},
		{`{"a":null}`, `{"a":{}}`, false},
		{`{"a":[1,2]}`, `{"a":[2,1]}`, false},
		{`{"t":"2026-01-01T02:00:00+02:00"}`, `{"t":"2026-01-01T00:00:00.0000000Z"}`, true},
		{`{"t":"2026-01-01T00:00:00Z"}`, `{"t":"2026-01-01T00:00:00.0000001Z"}`, false},
		{`{"t":"2026-01-01"}`, `{"t":"2026-01-01T00:00:00Z"}`, false},
	} {
		if d := Compare(rows(t, test.want), rows(t, test.got)); (d == nil) != test.agree {
			t.Errorf("%s against %s: %v", test.want, test.got, d)
		}
	}
}

func TestManyRowsInAnotherOrder(t *testing.T) {
	var want []Row
	for i := range 10_000 {
		want = append(want, rows(t, fmt.Sprintf(`{"ms":%d}`, 1_700_000_000_000+i))...)
	}
	got := slices.Clone(want)
	slices.Reverse(got)
	if d := Compare(want, got); d != nil {
		t.Error(d)
	}
}

func TestDifferenceNamesTheColumns(t *testing.T) {
	got := Compare(rows(t, `{"k":"a","n":1} {"k":"b","n":2}`), rows(t, `{"k":"c","n":7} {"k":"a","n":3}`)).String()
	const want = `2 missing, 2 unexpected
~ {"k":"a","n":1}
    n: expected 1, got 3
- {"k":"b","n":2}
+ {"k":"c","n":7}`
	if got != want {
		t.Errorf("got\n%s", got)
	}
}
