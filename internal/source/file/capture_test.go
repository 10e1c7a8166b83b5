package file

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"tidemark/internal/format"
	"tidemark/internal/record"
	"tidemark/internal/value"
)

func captureOf(t *testing.T, body string) string {
	t.Helper()
	var file bytes.Buffer
	w, err := ocf.NewWriter(&file, avro.MustParse(`{"type":"record","name":"EventData","fields":[
		{"name":"SequenceNumber","type":"long"},{"name":"EnqueuedTimeUtc","type":"string"},{"name":"Body","type":["null","bytes"]}]}`))
	if err == nil {
		err = w.Encode(map[string]any{"SequenceNumber": 1, "EnqueuedTimeUtc": "1/2/1970 12:00:00 AM", "Body": []byte(body)})
	}
	if err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	return file.String()
}

func TestACaptureFileIsReadByItsInputsFormat(t *testing.T) {
	for body, settings := range map[string]format.Options{
		`{"n":"5"}`: {}, `[{"n":"5"}]`: {Name: "json"}, gzipped(t, "n\n5\n"): {Name: "csv", Compression: "gzip"},
	} {
		files, err := OpenFiles([]File{{Path: writeFile(t, "45.avro", captureOf(t, body)), Format: settings, Paths: [][]string{{"n"}}, Width: 1}})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(files.Close)
		chunk, err := files.Next(t.Context(), []record.InputPartition{{}}, time.Minute)
		if err != nil {
			t.Fatal(err)
		}
		if got := chunk.Events; value.Array(got.Values).String() != `["5"]` || got.Messages[0].Stamp != value.UnixEpoch+value.Day {
			t.Errorf("%+v gave %+v", settings, got)
		}
	}
}

func TestAFileWithAnotherFormatsNameSaysSo(t *testing.T) {
	for contents, remedy := range map[string]string{
		gzipped(t, `{"n":1}`): "end its name in .gz", captureOf(t, "{}"): "end its name in .avro", "\x00\x00\x00\x00\x07{}": "schema_registry",
	} {
		for _, name := range []string{"e.json", "e.csv"} {
			if _, err := readAll(t, writeFile(t, name, contents)); err == nil || !strings.Contains(err.Error(), remedy) {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}
