package function

import (
	"strings"
	"testing"

	jsonformat "tidemark/internal/format/json"
	"tidemark/internal/value"
)

// values reads a comma-separated list of JSON values, in which a text that starts with @ is a datetime.
func values(t testing.TB, list string) []value.Value {
	t.Helper()
	parsed, err := jsonformat.Parse([]byte("[" + list + "]"))
	must(t, err)
	row := parsed.Elements()
	for i, v := range row {
		if text, marked := strings.CutPrefix(v.Text(), "@"); marked {
			row[i], err = Cast(value.Text(text), value.KindDatetime)
			must(t, err)
		}
	}
	return row
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func builtin(t testing.TB, name string) *Function {
	t.Helper()
	f, ok := Lookup(name)
	if !ok {
		t.Fatalf("no function %s", name)
	}
	return f
}

func constants(args []value.Value) (call Call) {
	for _, arg := range args {
		call.Args = append(call.Args, Arg{Constant: true, Value: arg})
	}
	return call
}

// outcome is a result as JSON, or an error after an exclamation mark.
func outcome(v value.Value, err error) string {
	if err != nil {
		return "!" + err.Error()
	}
	return v.String()
}

// expect compares outcomes. An error need only contain what is wanted.
func expect(t *testing.T, what, got, want string) {
	t.Helper()
	if part, failure := strings.CutPrefix(want, "!"); got != want && (!failure || got[0] != '!' || !strings.Contains(got, part)) {
		t.Errorf("%s gives %s, want %s", what, got, want)
	}
}

// examples runs lines of the form NAME(arguments) => outcome.
func examples(t *testing.T, table string, run func(name string, args []value.Value) (value.Value, error)) {
	t.Helper()
	for line := range strings.Lines(strings.TrimSpace(table)) {
		call, want, _ := strings.Cut(strings.TrimSpace(line), ") => ")
		name, args, _ := strings.Cut(call, "(")
		expect(t, call+")", outcome(run(name, values(t, args))), want)
	}
}

func scalarExamples(t *testing.T, table string) {
	t.Helper()
	examples(t, table, func(name string, args []value.Value) (value.Value, error) {
		scalar, err := builtin(t, name).BindScalar(constants(args))
		if err != nil {
			return value.Null, err
		}
		return scalar(args)
	})
}
