package local

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tidemark/internal/record"
)

// report runs a query on the input e and perhaps the reference data r, each given as an extension, a space and
// the contents. It gives all that the run said, a line each.
func report(t *testing.T, query, events, reference string) string {
	t.Helper()
	files := func(name, file string) map[string]File {
		extension, contents, given := strings.Cut(file, " ")
		if !given {
			return nil
		}
		path := filepath.Join(t.TempDir(), name+extension)
		if err := os.WriteFile(path, []byte(contents), 0o600); err != nil {
			t.Fatal(err)
		}
		return map[string]File{name: {Path: path}}
	}
	var said bytes.Buffer
	q := Query{Text: query, Inputs: files("e", events), References: files("r", reference), Output: (&Outputs{Stdout: &said}).Open}
	q.DeadLetter = func(letter record.DeadLetter, _ string) { said.WriteString(letter.Detail + "\n") }
	summary, err := Run(t.Context(), q)
	if err != nil {
		return filepath.Base(err.Error())
	}
	return strings.TrimSpace(said.String() + strings.Join(summary.Notices, "\n"))
}

func TestWhatIsSaidOfTheInput(t *testing.T) {
	const join = "SELECT r.site FROM e JOIN r ON e.id = r.sensor_id"
	for name, c := range map[string]struct{ query, events, reference, want string }{
		"a misspelt field": {"SELECT 1 AS n FROM e WHERE presure > 1", `.json {"pressure":2}`, "",
			`no event of input e has had the field "presure", so the query reads it as NULL; the nearest field seen is "pressure"`},
		"a field at another level": {"SELECT 1 AS n FROM e WHERE e.level > 1", `.json {"tank":{"level":2}}`, "",
			`no event of input e has had the field "level", so the query reads it as NULL; the nearest field seen is "tank.level"`},
		"a column with no likeness": {"SELECT 1 AS n FROM e WHERE speed = 'x'", ".csv id,kind\n1,speed", "",
			`no event of input e has had the field "speed", so the query reads it as NULL; the fields seen include ["id" "kind"]`},
		"fields that are rare or null": {"SELECT 1 AS n FROM e WHERE a = 0 AND b.c = 0 AND PartitionId = 9",
			".json " + strings.Repeat(`{"b":null}`+"\n", 50_000) + `{"a":1}`, "", ""},
		"the exact spelling": {"SELECT V AS big FROM e WHERE V > 0", `.json {"v":1,"V":2}`, "", `{"big":2}`},
		"both spellings": {"SELECT v AS small, V AS big FROM e", `.json {"v":1,"V":2}`, "",
			`JSON: the fields "v" and "V" differ only in case, and the query spells that name in more than one way: ` +
				"spell it in one, and read the other field with GetRecordPropertyValue, at byte 12"},
		"that remedy followed": {"SELECT v AS small, GetRecordPropertyValue(e, 'V') AS big FROM e", `.json {"v":1,"V":2}`, "", `{"small":1,"big":2}`},
		"no events":            {"SELECT a FROM e", ".json []", "", ""},
		"a missing reference column": {join, `.json {"id":"a"}`, ".csv id,site\na,north",
			`no row of reference data r has the field "sensor_id", so the query reads it as NULL; the nearest field seen is "id"`},
		"a bad value in reference data": {join, `.json {"id":"a"}`, ".json [\n{\"sensor_id\":\"a\",\n\n\"gain\":Infinity}]",
			"r.json:4: JSON: Infinity is not a number that JSON or a query can hold: write null"},
		"bad syntax in reference data": {join, `.json {"id":"a"}`, ".json [\n{\"sensor_id\":\"a\",\n\"gain\":}]",
			`r.json:3: JSON: expected a value but found "}"`},
		"an epoch in text": {"SELECT at FROM e TIMESTAMP BY at", `.json {"at":"1749283750000"}`, "",
			`TIMESTAMP BY is the text "1749283750000"; for epoch times write DATEADD(millisecond, CAST(field AS bigint), '1970-01-01T00:00:00Z')`},
		"that hint followed": {"SELECT System.Timestamp() AS t FROM e TIMESTAMP BY DATEADD(millisecond, CAST(at AS bigint), '1970-01-01T00:00:00Z')",
			`.json {"at":"1749283750000"}`, "", `{"t":"2025-06-07T08:09:10.0000000Z"}`},
	} {
		if got := report(t, c.query, c.events, c.reference); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}
