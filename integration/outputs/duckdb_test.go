package outputs

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark/integration/fleet"
	"tidemark/integration/testbed"
)

func TestDuckDBReadsEachFormatBack(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("duckdb"); err != nil && os.Getenv("TIDEMARK_REQUIRE_DOCKER") != "1" {
		t.Skip("duckdb is not installed; .ci/install installs it")
	}
	dir := t.TempDir()
	files := func(format string) string {
		return fmt.Sprintf(`{files: {url: %q, format: %s, path: "%[2]s/day={date}"}}`, dir, format)
	}
	j, _ := fleet.New(t, fleet.Settings{
		Query: `WITH typed AS (SELECT CAST(id AS bigint) AS id, CAST(name AS nvarchar(max)) AS name, CAST(x AS float) AS x, CAST(ok AS bit) AS ok,
  System.Timestamp() AS seen FROM telemetry TIMESTAMP BY ts)
SELECT * INTO stats FROM typed
SELECT * INTO sheets FROM typed
SELECT * INTO lake FROM typed`,
		Output: fmt.Sprintf("%s\n  sheets: %s\n  lake: %s", files("jsonl"), files("csv"), files("parquet")),
	})
	for _, event := range []string{
		`{"id": 9007199254740993, "name": "Zoë, \"Z\"\nsecond line", "x": 0.1, "ok": true, "ts": "2024-02-29T23:59:59.123456Z"}`,
		`{"id": -1, "name": "007", "x": -1.5e300, "ok": false, "ts": "2024-03-01T00:00:00Z"}`,
		`{"id": 3, "ts": "2024-03-01T00:00:01Z"}`,
	} {
		j.Produce(&kgo.Record{Topic: j.Name, Value: []byte(event)})
	}
	if printed, code := j.Command("run", "--until-end"); code != 0 {
		t.Fatal(printed)
	}
	want := []string{
		`-1|"007"|-1.5e+300|false|1709251200000000|2024-03-01`,
		`3|NULL|NULL|NULL|1709251201000000|2024-03-01`,
		`9007199254740993|"Zoë, \"Z\"\nsecond line"|0.1|true|1709251199123456|2024-02-29`,
	}
	for format, reader := range map[string]string{
		"jsonl":   "read_json('%s', hive_partitioning = true)",
		"csv":     "read_csv('%s', hive_partitioning = true, union_by_name = true)",
		"parquet": "read_parquet('%s', hive_partitioning = true)",
	} {
		query := "SELECT id, to_json(name), x, ok::boolean, epoch_us(seen::timestamp), day FROM " + fmt.Sprintf(reader, dir+"/"+format+"/*/*."+format) + " ORDER BY id"
		printed, err := exec.CommandContext(t.Context(), "duckdb", "-list", "-noheader", "-c", query).CombinedOutput()
		if got := strings.Split(strings.TrimSpace(string(printed)), "\n"); !slices.Equal(got, want) {
			t.Errorf("%s: got\n%s", format, printed)
		}
		testbed.Check(t, err)
	}
}
