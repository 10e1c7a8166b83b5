package avro_test

import (
	"testing"

	"tidemark/internal/format"
	"tidemark/internal/format/formattest"
)

func captureFile(timesAndBodies ...string) string {
	const properties = `{"type":"map","values":["long","double","string","bytes"]}`
	schema := formattest.AvroRecordOf("Microsoft.ServiceBus.Messaging.EventData", "SequenceNumber", `"long"`, "Offset", `"string"`,
		"EnqueuedTimeUtc", `"string"`, "SystemProperties", properties, "Properties", properties, "Body", `["null","bytes"]`)
	var records []string
	for i := 0; i < len(timesAndBodies); i += 2 {
		records = append(records, formattest.AvroLongOf(int64(i/2))+formattest.AvroBytesOf("0")+formattest.AvroBytesOf(timesAndBodies[i])+"\x00"+
			"\x02"+formattest.AvroBytesOf("site")+"\x04"+formattest.AvroBytesOf("north")+"\x00"+"\x02"+formattest.AvroBytesOf(timesAndBodies[i+1]))
	}
	return formattest.ContainerOf(schema, int64(len(records)), records...)
}

func TestCaptureFiles(t *testing.T) {
	const noon, night = "2/1/2026 12:00:05 PM", "12/31/2026 23:59:00"
	const atNoon, atNight = `"2026-02-01T12:00:05.0000000Z"`, `"2026-12-31T23:59:00.0000000Z"`
	zipped := formattest.Compressed(formattest.Compressors[0].Open, "k\nz\n")
	for _, c := range []struct {
		bodies            *format.Options
		paths, file, want string
	}{
		{nil, "k EventEnqueuedUtcTime", captureFile(noon, `[{"k":"a\n"},{"k":"b\n"}]`, noon, "", night, `{"k":"c\n"}`),
			`["a\n",` + atNoon + `]["b\n",` + atNoon + `]["c\n",` + atNight + "]"},
		{nil, "*", captureFile(noon, "{", "soon", "{}", "2026-02-01T12:00:05Z", `{"k":[1]}`), `!![{"k":[1]}]`},
		{nil, "sequencenumber Offset Properties.site EnqueuedTimeUtc Body", captureFile(noon, `{"offset":9}`),
			`[0,9,"north",` + atNoon + `,"{\"offset\":9}"]`},
		{nil, "s", captureFile(noon, formattest.AvroContainerOf(t, 2)), `["a"]["b"]`},
		{&format.Options{Name: "csv", Compression: "gzip"}, "k", captureFile(noon, zipped), `["z"]`},
		{nil, "k", captureFile(), ""},
		{nil, "Body k", formattest.ContainerOf(formattest.AvroRecordOf("Mine", "EnqueuedTimeUtc", `"string"`, "Body", `"bytes"`, "k", `"int"`), 1,
			formattest.AvroBytesOf(noon)+formattest.AvroBytesOf("{}")+"\x02"), `["e30=",1]`},
	} {
		if got := formattest.ReadInPieces(t, format.Options{Name: "avro", Bodies: c.bodies}, c.paths, c.file, 50); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.paths, got, c.want)
		}
	}
}
