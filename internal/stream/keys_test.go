package stream

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/shuffle"
	"tidemark/internal/value"
)

func TestHowAKeyIsSpelledChangesNoResult(t *testing.T) {
	for name := range keyedQueries {
		plain := keyedDriver(t, name)
		plain.feed(first, keyedEvents(strconv.Itoa)...)
		want := plain.rowsAfter(value.Beginning)
		for seed := range uint64(3) {
			mixed := keyedDriver(t, name)
			for events := range slices.Chunk(keyedEvents(mixedSpelling(seed)), 11) {
				mixed.feed(first, events...)
				mixed.restart()
			}
			if got := mixed.rowsAfter(value.Beginning); len(want) == 0 || !slices.Equal(got, want) {
				t.Errorf("%s gives %q\nwant %q", name, got, want)
			}
		}
	}
}

// keyedAt makes an event for each key, a second apart from second 1 on.
func keyedAt(keys ...string) (events []record.Message) {
	for i, k := range keys {
		events = append(events, record.Message{Offset: int64(i), Stamp: at(i + 1), Payload: fmt.Appendf(nil, `{"k":%s,"ts":%q}`, k, at(i+1))})
	}
	return events
}

func (d *driver) printed() (rows []string) {
	d.finish()
	for _, r := range d.results[d.config.Plan.Outputs[0].Alias] {
		rows = append(rows, value.Array(r.row).String())
	}
	return rows
}

func TestGroupShowsTheNumberIfAnyOfItsEventsHasIt(t *testing.T) {
	for _, c := range []struct{ window, keys, want string }{
		{"Tumbling(second, 10)", `"7" 7`, `[7,2]`},
		{"Tumbling(second, 10)", `7 "7" 7.0`, `[7,3]`},
		{"Tumbling(second, 10)", `"7" 7.0`, `[7.0,2]`},
		{"Tumbling(second, 10)", `"1.5" "1.5"`, `["1.5",2]`},
		{"Tumbling(second, 10)", `"true" true`, `[true,2]`},
		{"Tumbling(second, 1)", `"007" 7 "7.0" "" "-0"`, `["007",1] [7,1] ["7.0",1] ["",1] ["-0",1]`},
		{"Session(second, 5, 60)", `7 "7"`, `[7,2]`},
		{"Hopping(second, 2, 1)", `7 "7" "7" 7`, `[7,1] [7,2] ["7",2] [7,2] [7,1]`},
		{"Sliding(second, 2)", `7 "7" "7" 7`, `[7,1] [7,2] ["7",2] [7,2] [7,1]`},
	} {
		d := start(t, "SELECT k, COUNT(*) AS n"+keyedFrom+"GROUP BY k, "+c.window, Rules{}, first)
		for _, event := range keyedAt(strings.Fields(c.keys)...) {
			d.feed(first, event)
			d.restart()
		}
		if got := strings.Join(d.printed(), " "); got != c.want {
			t.Errorf("%s of %s gives %s, want %s", c.window, c.keys, got, c.want)
		}
	}
}

func TestEverySpellingOfAKeyReachesOneReceiver(t *testing.T) {
	for _, window := range []string{"Tumbling(minute, 1)", "Sliding(minute, 1)"} { // partial aggregates, and rows
		for n := range 20 {
			sizes := map[int][]int{}
			for _, k := range []string{"%d", `"%d"`, "%d.0"} {
				options := plan.Options{Broker: true, Repartition: 8, Inputs: []plan.InputOptions{{Name: "a"}}}
				sender := newDriver(t, "SELECT k, COUNT(*) AS n"+keyedFrom+"GROUP BY k, "+window, options, func(c *Config) { c.Role = Sender })
				sender.engine.Open(first, false)
				sender.engine.config.Link.Send = func(receiver int, fragment []byte) {
					d := value.Decoder{Bytes: fragment}
					if shuffle.LoadFragment(&d); len(d.Bytes) > 0 {
						sizes[receiver] = append(sizes[receiver], len(d.Bytes))
					}
				}
				sender.feed(first, keyedAt(fmt.Sprintf(k, n))...)
				sender.engine.Post(1)
			}
			if len(sizes) != 1 {
				t.Errorf("%s sends the spellings of %d to %v", window, n, sizes)
			}
		}
	}
}

func TestNumberJoinsItsTextUnlessTheJobHasACompatibilityLevel(t *testing.T) {
	for _, query := range []string{
		"SELECT r.k" + keyedFrom + "JOIN r ON a.k = r.k",
		"SELECT r.k" + keyedFrom + "JOIN a r TIMESTAMP BY ts ON a.k = r.k AND DATEDIFF(second, a, r) BETWEEN 1 AND 1",
	} {
		for level, want := range map[plan.CompatibilityLevel]int{"": 1, "1.2": 0} {
			options := plan.Options{Broker: true, Inputs: []plan.InputOptions{{Name: "a"}}, References: []string{"r"}, CompatibilityLevel: level}
			d := newDriver(t, query, options, func(*Config) {})
			d.setReferences(map[string][]value.Value{"r": {parse(t, []byte(`{"k":"41"}`)), parse(t, []byte(`{"k":"041"}`))}})
			d.engine.Open(first, false)
			events := keyedAt(`41`, `"41"`)
			if len(d.config.Plan.References) > 0 {
				events = events[:1]
			}
			d.feed(first, events...)
			rows, notices := d.printed(), strings.Join(d.engine.Notices(), "\n")
			if len(rows) != want || strings.Count(notices, "a.k = r.k has both bigint and nvarchar(max)") != 1-want {
				t.Errorf("%s at level %q gives %q and says %q", query, level, rows, notices)
			}
		}
	}
}

func TestNumbersInTextGetOneNotice(t *testing.T) {
	for query, want := range map[string]int{
		"SELECT x + y AS s FROM a WHERE x > y":                                       1,
		"SELECT x + y AS s FROM a WHERE CAST(x AS float) < CAST(y AS float)":         1,
		"SELECT CAST(x AS nvarchar(max)) + y AS s, x + 1 AS n FROM a":                0,
		"SELECT x + word AS s FROM a WHERE x <> y AND x > '1' AND day <= day + word": 0,
	} {
		d := start(t, query, Rules{}, first)
		for offset := range int64(2) {
			d.feed(first, record.Message{Offset: offset, Stamp: at(1), Payload: []byte(`{"x":"8","y":"12","word":"e","day":"2026-01-01"}`)})
		}
		notices := strings.Join(d.engine.Notices(), "\n")
		if len(d.engine.Notices()) != want || strings.Count(notices, "CAST(x AS float) and CAST(y AS float)") != want {
			t.Errorf("%s says %q", query, notices)
		}
	}
}

func TestKeysAndHeadersThatAreNotTextStayApart(t *testing.T) {
	for _, property := range []string{"[Kafka].[PartitionKey]", "[User].[trace]"} {
		read := "GetMetadataPropertyValue(a, '" + property + "')"
		d := start(t, "SELECT "+read+" AS k, BytesToBigint("+read+") AS n FROM a GROUP BY "+read+", Tumbling(second, 10)", Rules{}, first)
		for i, raw := range []string{"\x00\x00\x01\xf4", "\x00\x00\x01\xf5", "\x00\x00\x01\xf4", "A"} {
			headers := value.Record([]value.Field{{Name: "trace", Value: value.Text(raw)}})
			d.feed(first, record.Message{Offset: int64(i), Stamp: at(1), Key: []byte(raw), Headers: headers, Payload: []byte("{}")})
		}
		if got, want := slices.Sorted(slices.Values(d.printed())), []string{`["A",65]`, `["\\x000001f4",500]`, `["\\x000001f5",501]`}; !slices.Equal(got, want) {
			t.Errorf("%s gives %q", property, got)
		}
	}
}

func TestBlankCellIsInNoListOfNumbers(t *testing.T) {
	d := start(t, "SELECT k FROM a WHERE k NOT IN (1, 2)", Rules{}, first)
	d.feed(first, keyedAt(`""`, `"2"`, `"3"`)...)
	if got := d.printed(); !slices.Equal(got, []string{`["3"]`}) || len(d.letters) > 0 {
		t.Errorf("got %q and %d dead letters", got, len(d.letters))
	}
}
