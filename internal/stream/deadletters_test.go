package stream

import (
	"runtime"
	"strings"
	"testing"

	"tidemark/internal/record"
)

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// arrayOf is a JSON array of n copies of an element.
func arrayOf(n int, element string) string {
	return "[" + strings.Repeat(element+",", n-1) + element + "]"
}

func TestDeadLettersOfOneMessageDoNotEachCopyIt(t *testing.T) {
	const events = 4000
	numbers := `{"v":` + arrayOf(events, `"text"`) + `}`
	for query, payload := range map[string]string{
		counting:                          arrayOf(events, `{"v":1}`),
		"SELECT 1 / v AS n INTO o FROM a": arrayOf(events, `{"v":0}`),
		"SELECT 1 / e.ArrayValue AS n INTO o FROM a CROSS APPLY GetArrayElements(v) AS e": numbers,
		"WITH s AS (SELECT v, LAG(v) OVER (LIMIT DURATION(hour, 1)) AS l FROM a) " +
			"SELECT 1 / e.ArrayValue AS n, l INTO o FROM s CROSS APPLY GetArrayElements(v) AS e": numbers,
	} {
		d := start(t, query, Rules{}, first)
		before := liveHeap()
		d.feed(first, record.Message{Stamp: at(0), Payload: []byte(payload)})
		d.finish()
		held, stored, longest := liveHeap()-before, 0, 0
		for _, letter := range d.letters {
			stored, longest = stored+len(letter.Payload), max(longest, len(letter.Payload))
		}
		if len(d.letters) != events || held > 8<<20 || stored > 8<<20 || longest != record.MaxPayloadBytes {
			t.Errorf("%s\ngave %d letters that hold %d bytes and store %d", query, len(d.letters), held, stored)
		}
	}
}

func TestReplayOfAFloodKeepsOnlyTheLatestLetters(t *testing.T) {
	const operators = 5
	d := start(t, counting, Rules{}, first)
	for offset := range int64(operators) {
		d.feed(first, record.Message{Offset: offset, Stamp: at(0), Payload: []byte(arrayOf(maxLettersPerAdvance, "{}"))})
	}
	position, letters := d.engine.TakeDeadLetters()
	if len(letters) > 2*maxLettersPerAdvance || int(position)+len(letters) != operators*maxLettersPerAdvance || letters[len(letters)-1].Offset != operators-1 {
		t.Errorf("%d letters from position %d", len(letters), position)
	}
}
