package redis

import (
	"testing"

	"tidemark/internal/redisconn/redistest"
	"tidemark/internal/value"
)

func placeholders() []any {
	perByte := func(element func(int64) value.Value) value.Value {
		var elements []value.Value
		for _, b := range []byte("__debezium_unavailable_value") {
			elements = append(elements, element(int64(b)))
		}
		return value.Array(elements)
	}
	one := func(text string) value.Value { return value.Array([]value.Value{value.Text(text)}) }
	return []any{
		"__debezium_unavailable_value", "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==", "5f5f646562657a69756d5f756e617661696c61626c655f76616c7565",
		`{"__debezium_unavailable_value":"__debezium_unavailable_value"}`, rowOf(unavailable, unavailable),
		one(unavailable), one("b68a35a7-17ad-35b3-af2a-ae46edb4545a"), perByte(value.Bigint),
		perByte(func(n int64) value.Value { return value.Float(float64(n)) }),
		perByte(func(n int64) value.Value { return value.Datetime(value.UnixEpoch + value.Time(n)*value.Day) }),
	}
}

func TestAMergedHashKeepsAFieldThatIsUnavailable(t *testing.T) {
	r := redistest.Start(t)
	cfg := hashes
	cfg.Merge = true
	s := New(r.Conn, "out", cfg, live, whenNegative)
	write(t, s, "id n bio", at(1, "a", 1, "first"), at(2, "a", 2, "second"), at(3, "a", 3, unavailable))
	expect(t, hashAt(t, r.Conn, "stats:a"), fields{"id": "a", "n": "3", "bio": "second"})
	for i, placeholder := range placeholders() {
		write(t, s, "id n bio", at(10+i, "a", 4, placeholder))
		write(t, s, "", at(10+i, rowOf("id", "b", "bio", placeholder)))
		expect(t, hashAt(t, r.Conn, "stats:a"), fields{"id": "a", "n": "4", "bio": "second"})
		expect(t, hashAt(t, r.Conn, "stats:b"), fields{"id": "b"})
	}
	rows, _ := rejectedRows(t, s, resultsOf("id bio", at(50, "a", rowOf("text", unavailable)), at(50, unavailable, "x")), false)
	expect(t, rows, []int{0, 1})
	write(t, s, "id n bio", at(60, "a", -1, unavailable))
	expect(t, hashAt(t, r.Conn, "stats:a"), fields{})
}

func TestAWholeDocumentRefusesAnUnavailableValue(t *testing.T) {
	r := redistest.Start(t)
	for _, kind := range []string{"hash", "json"} {
		s := New(r.Conn, kind, Options{Type: kind, Prefix: kind, ID: []string{"id"}}, live, whenNegative)
		for _, placeholder := range placeholders() {
			rows, reasons := rejectedRows(t, s, resultsOf("id bio", at(1, "a", "about "+unavailable), at(2, "a", placeholder)), false)
			expect(t, rows, []int{1})
			expectMention(t, reasons, "column bio", "merge: true", "REPLICA IDENTITY FULL")
		}
		expect(t, r.Conn.Client.Exists(t.Context(), kind+":a").Val(), 1)
		write(t, s, "id n bio", at(3, "a", -1, unavailable))
		expect(t, r.Conn.Client.Exists(t.Context(), kind+":a").Val(), 0)
	}
}
