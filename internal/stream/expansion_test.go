package stream

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/value"
)

func TestMessageThatExpandsTooFarIsOneDeadLetterAndGivesNoRow(t *testing.T) {
	const each = " CROSS APPLY GetArrayElements(a.v) AS "
	wide := func(elements int) string {
		return fmt.Sprintf(`{"v":%s,"s":%q}`, arrayOf(elements, "1"), strings.Repeat("x", 100_000))
	}
	for name, c := range map[string]struct{ query, payload string }{
		"nested":            {"SELECT COUNT(*) AS n INTO o FROM a" + each + "x" + each + "y" + each + "z GROUP BY Tumbling(second, 10)", `{"v":` + arrayOf(170, "1") + "}"},
		"repeated text":     {"SELECT s, x.ArrayValue INTO o FROM a" + each + "x", wide(1000)},
		"many events":       {"SELECT s, x.ArrayValue INTO o FROM a" + each + "x", arrayOf(20, wide(50))},
		"collected":         {"SELECT GetArrayLength(Collect(s)) AS n INTO o FROM a" + each + "x GROUP BY Tumbling(second, 10)", wide(1000)},
		"after a sorter":    {"WITH l AS (SELECT v, s, LAG(1) OVER (LIMIT DURATION(hour, 1)) AS p FROM a) SELECT s, p INTO o FROM l a" + each + "x", wide(1000)},
		"reference matches": {"SELECT a.s, r.n INTO o FROM a JOIN r ON GetArrayLength(a.v) = r.n", wide(2)},
	} {
		t.Run(name, func(t *testing.T) {
			options := plan.Options{Broker: true, Inputs: []plan.InputOptions{{Name: "a"}}, References: []string{"r"}}
			d := newDriver(t, c.query, options, func(c *Config) { c.Outputs[0].Ordered = true })
			d.setReferences(map[string][]value.Value{"r": append(slices.Repeat([]value.Value{parse(t, []byte(`{"n":2}`))}, 1000), parse(t, []byte(`{"n":1}`)))})
			d.engine.Open(first, false)
			d.feed(first, record.Message{Stamp: at(1), Payload: []byte(c.payload)}, record.Message{Offset: 1, Stamp: at(2), Payload: []byte(`{"v":[1],"s":"y"}`)})
			d.finish()
			rows := d.results["o"]
			if len(rows) != 1 || rows[0].row[0].String() != "1" && rows[0].row[0].Text() != "y" {
				t.Errorf("%d rows, where the good message gives one", len(rows))
			}
			if len(d.letters) != 1 || d.letters[0].Offset != 0 || !strings.Contains(d.letters[0].Detail, "the limit") {
				t.Errorf("%d dead letters", len(d.letters))
			}
		})
	}
}

func TestLargeArrayWhoseRowsAreSmallIsExpandedWholeAndCountedOnce(t *testing.T) {
	d := start(t, "SELECT SUM(GetArrayLength(a.v) / x.ArrayValue) AS n INTO o FROM a CROSS APPLY GetArrayElements(a.v) AS x GROUP BY Tumbling(second, 10)", Rules{}, first)
	d.feed(first, record.Message{Stamp: at(1), Payload: []byte(`{"v":[0,` + arrayOf(99_999, "100000")[1:] + "}")}, event(1, 11))
	d.expect("o", "10:99999")
	applied := slices.IndexFunc(d.config.Plan.Operators, func(op plan.Operator) bool { _, is := op.(*plan.Apply); return is })
	if rows := d.engine.Stats().Operators[applied].Rows; len(d.letters) != 1 || rows != 100_000 {
		t.Errorf("%d dead letters, and %d rows counted", len(d.letters), rows)
	}
}

func TestLargeValuesLeaveBeforeABatchIsFull(t *testing.T) {
	const events = 100
	d, before, most := start(t, "SELECT SPACE(n) AS s INTO o FROM a", Rules{}), liveHeap(), 0
	rows := 0
	d.config.Outputs[0].Ordered, d.config.EmitRows = false, func() int { return 1000 }
	d.config.Emit = func(_ int, results *record.Results) {
		rows, most = rows+results.Rows.Len(), max(most, liveHeap()-before)
	}
	d.engine = New(d.config)
	d.engine.Open(first, false)
	var messages []record.Message
	for offset := range int64(events) {
		messages = append(messages, record.Message{Offset: offset, Stamp: at(0), Payload: []byte(`{"n":500000}`)})
	}
	d.feed(first, messages...)
	if d.flush(); rows != events || most > 16<<20 {
		t.Errorf("%d rows left, with up to %d bytes held", rows, most)
	}
}

func TestFunctionsMakeOnlySoMuchOfOneMessage(t *testing.T) {
	d := start(t, "SELECT SPACE(n) AS s INTO o FROM a", Rules{}, first)
	d.feed(first, record.Message{Stamp: at(0), Payload: []byte(arrayOf(20, `{"n":10000000}`))}, record.Message{Offset: 1, Stamp: at(0), Payload: []byte(`{"n":1}`)})
	if d.finish(); len(d.results["o"]) != 8 || len(d.letters) != 13 {
		t.Errorf("%d rows and %d dead letters", len(d.results["o"]), len(d.letters))
	}
}

func TestStreamJoinHoldsFewOfItsRowsAtOnce(t *testing.T) {
	const query = "SELECT a.s INTO o FROM a TIMESTAMP BY ts JOIN a b TIMESTAMP BY ts ON a.k = b.k AND DATEDIFF(minute, a, b) BETWEEN 0 AND 60"
	var spread, together []string
	for n := range 800 {
		spread, together = append(spread, fmt.Sprintf(`{"k":1,"ts":%q}`, at(n))), append(together, fmt.Sprintf(`{"k":1,"ts":%q}`, at(0)))
	}
	long := fmt.Sprintf(`{"k":1,"ts":%q,"s":%q}`, at(0), strings.Repeat("x", 50_000))
	for name, c := range map[string]struct {
		events   []string
		bytes    int
		setAside bool
	}{"over time": {spread, 12 << 20, false}, "one large event": {slices.Concat([]string{long}, spread[1:], []string{strings.Replace(long, at(0).String(), at(1200).String(), 1)}), 16 << 20, false}, "at one instant": {slices.Repeat(together, 3), 96 << 20, true}} {
		d, before, most, emits := start(t, query, Rules{LateArrival: value.Never}), liveHeap(), 0, 0
		d.config.EmitRows = func() int { return 1000 }
		d.config.Emit = func(int, *record.Results) {
			if emits++; emits%256 == 1 {
				most = max(most, liveHeap()-before)
			}
		}
		d.engine = New(d.config)
		d.engine.Open(first, false)
		d.feed(first, record.Message{Stamp: at(1200), Payload: []byte("[" + strings.Join(c.events, ",") + "]")})
		if d.finish(); most > c.bytes || len(d.letters) > 0 != c.setAside {
			t.Errorf("%s: held %d bytes, and gave %d dead letters", name, most, len(d.letters))
		}
	}
}
