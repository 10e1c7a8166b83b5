package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func runCommand(t *testing.T, args ...string) (printed string, err error) {
	var out strings.Builder
	root := newRootCommand()
	root.SetArgs(args)
	root.SetOut(&out)
	root.SetErr(&out)
	err = root.ExecuteContext(t.Context())
	return out.String(), err
}

func TestQueryTakesAJobFile(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"job/job.yaml": `name: sales
kafka: ${UNSET_BROKERS}
redis: redis://localhost
inputs:
  sales: {topic: sales, format: csv, delimiter: pipe, deduplicate: {by: id}}
  unused: unused
  shops: {reference: shops.json}
  limits: {reference: {redis: limit}}
functions: {twice: {source: "function main(n) { return 2 * n }"}}
event_ordering: {out_of_order: 1s, late_arrival: none, action: drop}
outputs: {totals: {redis: {id: city, when_empty: delete}}}
query: |
  SELECT city, udf.twice(COUNT(*)) AS n INTO totals FROM sales TIMESTAMP BY ts JOIN shops ON sales.shop = shops.shop
  GROUP BY city, TumblingWindow(minute, 1)
`,
		"job/shops.json": `[{"shop": "a", "city": "Oslo"}]`,
		"moved.csv":      "shop,city\na,Bern\n",
		"thrice.js":      "function main(n) { return 3 * n }",
		"sales.txt":      "id|shop|ts\n1|a|2026-01-01T00:00:30Z\n1|a|2026-01-01T00:00:31Z\n2|a|2026-01-01T00:00:10Z\n",
		"sales.jsonl":    `{"id": 1, "shop": "a", "ts": "2026-01-01T00:00:30Z"}`,
	} {
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct{ flags, rows, refusal string }{
		{"--input SALES=sales.txt", `{"city":"Oslo","n":2}`, ""},
		{"--input sales=sales.jsonl", `{"city":"Oslo","n":2}`, ""},
		{"--input sales=sales.txt --out-of-order 1m --late-arrival none", `{"city":"Oslo","n":4}`, ""},
		{"--input sales=sales.txt --reference shops=moved.csv --udf twice=thrice.js", `{"city":"Bern","n":3}`, ""},
		{"", "", "give its events with --input sales=FILE"},
		{"--input sale=sales.txt", "", `did you mean`},
	} {
		printed, err := runCommand(t, append([]string{"query", "job/job.yaml"}, strings.Fields(c.flags)...)...)
		var rows []string
		for line := range strings.Lines(printed) {
			if strings.HasPrefix(line, "{") {
				rows = append(rows, strings.TrimSpace(line))
			}
		}
		if strings.Join(rows, "") != c.rows || (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("with %q: %v\n%s", c.flags, err, printed)
		}
	}
}
