package file

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"tidemark/internal/record"
	"tidemark/internal/source"
	"tidemark/internal/value"
)

func writeFile(t testing.TB, name, contents string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(contents), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func gzipped(t testing.TB, contents string) string {
	t.Helper()
	var compressed bytes.Buffer
	w := gzip.NewWriter(&compressed)
	if _, err := w.Write([]byte(contents)); err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	return compressed.String()
}

func openFiles(t testing.TB, paths ...string) *Files {
	t.Helper()
	var list []File
	for i, path := range paths {
		list = append(list, File{Path: path, Input: i, Paths: [][]string{{"n"}}, Width: 2})
	}
	files, err := OpenFiles(list)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(files.Close)
	return files
}

// readAll gives, for each partition, every event's field n, or "!" and its position if the event is bad.
func readAll(t *testing.T, path string) (map[int32][]string, error) {
	t.Helper()
	files := openFiles(t, path)
	partitions, err := files.Partitions(t.Context())
	events, next := map[int32][]string{}, map[int32]int64{}
	for open := len(partitions); err == nil && open > 0; {
		var chunk *source.Chunk
		if chunk, err = files.Next(t.Context(), partitions, time.Minute); err != nil {
			break
		}
		partition, values := chunk.Partition.Partition, chunk.Events.Values
		if !slices.Contains(partitions, chunk.Partition) {
			t.Fatalf("lane %v is not among %v", chunk.Partition, partitions)
		}
		for _, message := range chunk.Events.Messages {
			if message.Offset < next[partition] || message.Offset >= chunk.Next {
				t.Fatalf("offset %d is out of order", message.Offset)
			}
			next[partition] = message.Offset + 1
			text := "!" + strings.TrimPrefix(files.Position(0, message.Offset), path)
			if message.Err == nil {
				text, values = string(value.AppendPlain(nil, values[0])), values[2:]
			}
			if message.BrokerStamped {
				text += "@" + message.Stamp.String()
			}
			events[partition] = append(events[partition], text)
		}
		if chunk.Last {
			open--
		} else {
			chunk.Release()
		}
	}
	return events, err
}

func TestFramingsGiveTheSameEvents(t *testing.T) {
	var want, compact, pretty, table []string
	for n := range 20_000 {
		want = append(want, fmt.Sprint(n))
		compact = append(compact, fmt.Sprintf(`{"s":"}\n{ \u00e9","a":[{"n":true},{"n":null}],"n":%d}`, n))
		pretty = append(pretty, fmt.Sprintf("{\n\"a\": [\n{\n},\n{}\n],\n\"n\": %d\n}", n))
		table = append(table, fmt.Sprintf("some text to fill the block,%d", n))
	}
	table[15_000] = "\"two\nlines\",15000"
	lines := strings.Join(compact, "\n")
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(lines)
	if err != nil {
		t.Fatal(err)
	}
	for name, contents := range map[string]string{
		"lines.jsonl":   lines,
		"windows.json":  "\uFEFF" + strings.Join(compact, "\r\n") + "\r\n",
		"utf16.json":    wide,
		"packed.json":   strings.Join(compact, ""),
		"joined.json":   strings.Join(compact, ",\n"),
		"array.json":    "[" + strings.Join(compact, ",") + "]",
		"pretty.json":   strings.Join(pretty, "\n"),
		"comma.json":    "[\n" + strings.Join(pretty, ",\n") + ",\n]\n",
		"lines.JSON.GZ": gzipped(t, lines),
		"table.csv":     "s,N\r\n" + strings.Join(table, "\r\n"),
	} {
		got, err := readAll(t, writeFile(t, name, contents))
		if err != nil || !slices.Equal(got[0], want) {
			t.Errorf("%s: %d events, %v", name, len(got[0]), err)
		}
	}
}

func TestBadEventsAreReportedAndPassed(t *testing.T) {
	for contents, want := range map[string]string{
		"": "",
		"{\"n\":1}\njunk\n{\"n\":\n{\"n\":2}\n7\n{\"n\":\"x\n{\"n\":3}\n{\"n\"": "1 !:2 !:3 2 !:5 !:6 3 !:8",
		"[{\"n\":1},\n5,\n{\"n\":2}]":                                           "1 !:2 2",
		"[\n {\n  \"n\": x,\n  \"m\": {\n  }\n },\n {\n  \"n\": 2\n }\n]":       "!:2 2",
		"[{\n  \"n\": 01\n}, {\n  \"n\": 2\n}]":                                 "!:1 2",
		"[{\"n\":1},\n{\"n\":2}":                                                "1 2 !:2",
		"[{\"n\":1}\n{\"n\":2}\n":                                               "1 !:1 2",
		"[{\"n\":1},{\"n\":},{\"n\":2}]":                                        "1 !:1",
		`{"n":1,"EventEnqueuedUtcTime":"soon"}`:                                 "!:1",
		"{\"n\":\"" + strings.Repeat("x", 33<<20) + "\"}\n{\"n\":2}":            "!:1 2",
		"{\"n\":\"" + strings.Repeat("x", 1<<20) + "\",\"n\":1}\n{\"n\":2}":     "1 2",
		strings.Repeat("\n", 600_000) + "junk":                                  "!:600001",
	} {
		got, err := readAll(t, writeFile(t, "events.json", contents))
		if err != nil || strings.Join(got[0], " ") != want {
			t.Errorf("%.80q gave %v, %v; want %s", contents, got, err, want)
		}
	}
}

func TestCompressedFileCutShortIsAnError(t *testing.T) {
	whole := gzipped(t, strings.Repeat("{\"n\":1}\n", 100))
	got, err := readAll(t, writeFile(t, "events.json.gz", whole[:len(whole)-4]))
	if len(got[0]) != 100 || err == nil || !strings.Contains(err.Error(), "events.json.gz: unexpected EOF") {
		t.Fatal(len(got[0]), err)
	}
}

func TestPartitionsAreListedUpFront(t *testing.T) {
	contents := "junk\n" + strings.Repeat(`{"n":1,"PartitionId":3}`+"\n", 30_000) +
		`{"n":2,"partitionid":"5","EventEnqueuedUtcTime":"2026-01-01T00:00:00Z"}`
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer func(original *os.File) { os.Stdin = original }(os.Stdin)
	os.Stdin = reader
	go func() {
		defer writer.Close()
		fmt.Fprint(writer, contents)
	}()
	for _, path := range []string{writeFile(t, "events.json", contents), "-"} {
		got, err := readAll(t, path)
		if err != nil || len(got) != 2 || len(got[3]) != 30_001 || fmt.Sprint(got[5]) != "[2@2026-01-01T00:00:00.0000000Z]" {
			t.Fatal(path, len(got), len(got[3]), got[5], err)
		}
	}
}

func TestNextPrefersTheWantedFile(t *testing.T) {
	contents := strings.Repeat("{\"n\":1}\n", 100_000)
	first := writeFile(t, "a.json", contents)
	files := openFiles(t, first, writeFile(t, "b.json", contents))
	for _, input := range []int{1, 0, 0, 1} {
		chunk, err := files.Next(t.Context(), []record.InputPartition{{Input: input}, {Input: 1 - input}}, time.Minute)
		if err != nil || chunk.Partition.Input != input {
			t.Fatal(chunk, err)
		}
		chunk.Release()
	}
	if got := files.Position(0, 8*40_000); got != first+":40001" {
		t.Error(got)
	}
	if read, total := files.Progress(); read < 4*blockBytes-100 || total != 2*int64(len(contents)) {
		t.Error(read, total)
	}
}
