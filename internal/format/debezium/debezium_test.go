package debezium_test

import (
	"testing"

	"tidemark/internal/format"
	"tidemark/internal/format/formattest"
)

const (
	updateEvent = `{"before":{"id":1,"v":"a"},"after":{"id":1,"v":"b"},"source":{"table":"t","ts_ms":1000},"op":"u","ts_ms":2000}`
	deleteEvent = `{"schema":{"type":"struct"},"payload":{"before":{"id":2,"v":"c"},"after":null,"op":"d","ts_ms":2000}}`
	changePaths = "ID v _OP _before.v _source.table _ts"
)

func TestDebezium(t *testing.T) {
	options := format.Options{Name: "debezium"}
	const want = `[1,"b","update","a","t","1970-01-01T00:00:01.0000000Z"][2,"c","delete","c",null,"1970-01-01T00:00:02.0000000Z"]`
	d := formattest.NewDecoder(t, options, changePaths)
	d.Check(updateEvent+deleteEvent, want, "")
	d.Check(`{"id":1}`, "", "not a Debezium change event")
	d.Check(`{"op":"t"}`, "", "holds no changed row")
	formattest.NewDecoder(t, options, "*").Check(`{"op":"c","after":{"id":1,"_op":0}}`,
		`[{"id":1,"_op":"create","_before":null,"_source":null,"_ts":null}]`, "")
	if got := formattest.ReadInPieces(t, options, changePaths, updateEvent+"\n"+deleteEvent+"\n{}", 50); got != want+"!" {
		t.Error(got)
	}
}

func FuzzDebezium(f *testing.F) {
	f.Add(updateEvent + deleteEvent)
	f.Add(formattest.WithAttachedSchema(updateEvent))
	f.Add(`{"op":"u","before":"{}","after":"{\"id\":{\"$numberDecimal\":\"1.5E+3\"}}"}`)
	options := format.Options{Name: "debezium"}
	some, all := formattest.NewDecoder(f, options, changePaths), formattest.NewDecoder(f, options, "* "+changePaths)
	f.Fuzz(func(t *testing.T, payload string) { formattest.CheckSomeAgreesWithAll(t, some, all, payload) })
}
