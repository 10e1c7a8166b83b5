package plan_test

import (
	"strings"
	"testing"

	"tidemark/internal/plan"
	"tidemark/internal/value"
)

func expectRefusal(t *testing.T, query, want string) {
	t.Helper()
	if _, err := plan.Build(query, jobOptions()); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%s: got %v, want %s", query, err, want)
	}
}

func TestAnEventLiesInAtMostAMillionWindows(t *testing.T) {
	const count = "SELECT COUNT(*) FROM i GROUP BY "
	for _, window := range []string{
		"HoppingWindow(Duration(day, 2), Hop(millisecond, 5))", "Hopping(microsecond, 1000001, 1)",
		"Windows(Tumbling(second, 1), Hopping(Duration(hour, 1), Hop(mcs, 10), Offset(ms, 1)))",
	} {
		expectRefusal(t, count+window, "the limit is 1000000")
	}
	for _, window := range []string{"HoppingWindow(Duration(day, 7), Hop(second, 1))", "Hopping(microsecond, 1000000, 1)"} {
		build(t, count+window, jobOptions())
	}
}

func TestASubscriptIsNotAnAlias(t *testing.T) {
	for _, item := range []string{"tags[2]", "i.a.tags[n]", "[tags][0] AS first", "r['k']", "udf.f(a)[1]", "(a)[0].b", "1 + tags[0]"} {
		expectRefusal(t, "SELECT "+item+" FROM i", "GetArrayElement(")
	}
	expectRefusal(t, "SELECT a FROM i WHERE tags[0] = 1", "GetArrayElement(tags, i)")
	p := build(t, "SELECT a [0], b AS[1], LEN(c)[size], d.[2] FROM i", jobOptions())
	if got := strings.Join(p.Outputs[0].Columns, " "); got != "0 1 size 2" {
		t.Errorf("the columns are %s", got)
	}
}

func TestLevelOneDoesNotMergeFields(t *testing.T) {
	options := jobOptions()
	options.CompatibilityLevel = "1.0"
	lowered := operatorsOf[*plan.Project](build(t, "SELECT a FROM i", options))[0].Columns[0]
	record := value.Record([]value.Field{{Name: "Id", Value: value.Bigint(1)}, {Name: "ID", Value: value.Bigint(2)}})
	if got, err := lowered.Eval(&plan.Row{Values: []value.Value{record}}); err == nil || !strings.Contains(err.Error(), `both named "id"`) {
		t.Errorf("got %s, %v", got, err)
	}
}
