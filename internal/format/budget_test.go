package format_test

import (
	"encoding/binary"
	"runtime"
	"strings"
	"testing"

	"tidemark/internal/format"
	"tidemark/internal/format/formattest"
	jsonformat "tidemark/internal/format/json"
	"tidemark/internal/record"
	"tidemark/internal/value"
)

func zeros(n int) string { return `{"a":[0` + strings.Repeat(",0", n-1) + `]}` }

func TestAMessageThatWouldFillMemoryIsRefused(t *testing.T) {
	const count = 3_000_000
	gzipped := func(text string) string { return formattest.Compressed(formattest.Compressors[0].Open, text) }
	avroSchema := formattest.SchemaFile(t, "a.avsc", `{"type":"record","name":"A","fields":[{"name":"a","type":{"type":"array","items":"long"}}]}`)
	protoSchema := formattest.SchemaFile(t, "a.proto", `syntax="proto3"; message A { repeated int64 a=1; }`)
	for name, c := range map[string]struct {
		options format.Options
		payload string
	}{
		"array":          {format.Options{}, zeros(count)},
		"gzip":           {format.Options{Compression: "gzip"}, gzipped(zeros(count))},
		"small arrays":   {format.Options{}, `{"a":[[]` + strings.Repeat(",[0,0,0,0,0,0,0,0,0]", count/10) + `]}`},
		"events":         {format.Options{}, strings.Repeat("{}", count)},
		"rows":           {format.Options{Name: "csv"}, "a\n" + strings.Repeat("x\n", count)},
		"avro array":     {format.Options{Name: "avro", SchemaFile: avroSchema}, string(binary.AppendVarint(nil, count)) + strings.Repeat("\x00", count+1)},
		"protobuf array": {format.Options{Name: "protobuf", SchemaFile: protoSchema}, string(binary.AppendUvarint([]byte{0x0A}, count)) + strings.Repeat("\x00", count)},
	} {
		d := formattest.NewDecoder(t, c.options, "a")
		if got, err := d.Rows(t, c.payload); got != "" || err == nil || !strings.Contains(err.Error(), "limit of 48 MiB") {
			t.Errorf("%s: got %.40s, %v", name, got, err)
		}
		var memory runtime.MemStats
		runtime.GC()
		if runtime.ReadMemStats(&memory); memory.HeapAlloc > 3*format.MaxDecodedBytes {
			t.Errorf("%s: %d MiB are held", name, memory.HeapAlloc>>20)
		}
		runtime.KeepAlive(d)
	}
	formattest.NewDecoder(t, format.Options{}, "b").Check(zeros(count), "[null]", "")
	if got := formattest.ReadInPieces(t, format.Options{}, "a", zeros(count)+zeros(1), 1<<30); got != "![[0]]" {
		t.Errorf("a file gave %.40s", got)
	}
	if _, err := jsonformat.Parse([]byte(zeros(count))); err == nil {
		t.Error("ParseJSON has no limit")
	}
}

func TestTheLimitDoesNotDependOnOtherMessages(t *testing.T) {
	events := record.Events{Width: 1}
	for _, count := range []int{1, 900_000, 1_100_000, 900_000, 900_000, 1} {
		events.Messages = append(events.Messages, record.Message{Payload: []byte(zeros(count))})
	}
	formattest.Must(0, formattest.NewDecoder(t, format.Options{}, "a").Decode(t.Context(), &events))
	for i, message := range events.Messages {
		if (message.Err != nil) != (i == 2) {
			t.Errorf("message %d: %v", i, message.Err)
		}
	}
	if len(events.Values) != 5 || len(events.Values[3].Elements()) != 900_000 {
		t.Errorf("%d rows", len(events.Values))
	}
}

func TestAnAllowanceCutsABatchShort(t *testing.T) {
	for _, last := range []string{zeros(5000), `{"b":"` + strings.Repeat("x", 200_000) + `"}`} {
		events := record.Events{Width: 1, Allowance: 100_000}
		for _, text := range []string{zeros(2), zeros(1), last, zeros(3)} {
			events.Messages = append(events.Messages, record.Message{Payload: []byte(formattest.Compressed(formattest.Compressors[0].Open, text))})
		}
		formattest.Must(0, formattest.NewDecoder(t, format.Options{Compression: "gzip"}, "a").Decode(t.Context(), &events))
		if got := value.Array(events.Values).String(); len(events.Messages) != 2 || got != "[[0,0],[0]]" {
			t.Errorf("%d messages gave %.40s", len(events.Messages), got)
		}
	}
}

func TestTwoSpellingsInTheQueryCannotChoose(t *testing.T) {
	for paths, want := range map[string]string{"t": "[1]", "*": `[{"T":1}]`} {
		formattest.NewDecoder(t, format.Options{Respelled: []string{"t"}}, paths).Check(`{"T":1}{"t":2,"T":3}`, want, "spells that name in more than one way")
	}
}
