package format

import "testing"

const (
	updateEvent = `{"before":{"id":1,"v":"a"},"after":{"id":1,"v":"b"},"source":{"table":"t","ts_ms":1000},"op":"u","ts_ms":2000}`
	deleteEvent = `{"schema":{"type":"struct"},"payload":{"before":{"id":2,"v":"c"},"after":null,"op":"d","ts_ms":2000}}`
	changePaths = "ID v _OP _before.v _source.table _ts"
)

func TestDebezium(t *testing.T) {
	options := Options{Name: "debezium"}
	const want = `[1,"b","update","a","t","1970-01-01T00:00:01.0000000Z"][2,"c","delete","c",null,"1970-01-01T00:00:02.0000000Z"]`
	d := newTestDecoder(t, options, changePaths)
	d.check(updateEvent+deleteEvent, want, "")
	d.check(`{"id":1}`, "", "not a Debezium change event")
	d.check(`{"op":"t"}`, "", "holds no changed row")
	newTestDecoder(t, options, "*").check(`{"op":"c","after":{"id":1,"_op":0}}`,
		`[{"id":1,"_op":"create","_before":null,"_source":null,"_ts":null}]`, "")
	if got := readInPieces(t, options, changePaths, updateEvent+"\n"+deleteEvent+"\n{}", 50); got != want+"!" {
		t.Error(got)
	}
}

func FuzzDebezium(f *testing.F) {
	f.Add(updateEvent + deleteEvent)
	f.Add(withAttachedSchema(updateEvent))
	f.Add(`{"op":"u","before":"{}","after":"{\"id\":{\"$numberDecimal\":\"1.5E+3\"}}"}`)
	options := Options{Name: "debezium"}
	some, all := newTestDecoder(f, options, changePaths), newTestDecoder(f, options, "* "+changePaths)
	f.Fuzz(func(t *testing.T, payload string) { checkSomeAgreesWithAll(t, some, all, payload) })
}
