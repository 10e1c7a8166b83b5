package format

import (
	"strings"
	"testing"

	"tidemark/internal/value"
)

// readInPieces feeds a file to a reader a few bytes at a time, and prints its rows, and "!" for a bad event.
func readInPieces(t testing.TB, options Options, paths, file string, size int) string {
	t.Helper()
	reader := must(NewFileReaders(options, pathsOf(paths)))()
	var printed strings.Builder
	block := Block{Memory: new(Memory), Emit: func(_ int64, _ []byte, row []value.Value, err error) {
		if err != nil {
			printed.WriteString("!")
		} else {
			printed.WriteString(value.Array(row).String())
		}
	}}
	for end := 0; !block.Last; {
		end = min(end+size, len(file))
		block.Data, block.Last = []byte(file[block.Offset:end]), end == len(file)
		used, err := reader.Read(t.Context(), &block)
		if err != nil {
			return printed.String() + "!"
		}
		block.Offset += int64(used)
	}
	return printed.String()
}

// FuzzFileBlocks checks that where blocks end changes nothing for a good file, and hides no fault in a bad one.
func FuzzFileBlocks(f *testing.F) {
	for _, c := range jsonCases {
		f.Add(c.payload, false, uint8(1))
	}
	for _, c := range csvCases {
		f.Add(c.payload, true, uint8(1))
	}
	f.Fuzz(func(t *testing.T, file string, csv bool, size uint8) {
		options := Options{Name: map[bool]string{true: "csv"}[csv]}
		whole, pieces := readInPieces(t, options, "a", file, len(file)), readInPieces(t, options, "a", file, int(size)+1)
		if good := !strings.Contains(whole, "!"); good && pieces != whole || !good && !strings.Contains(pieces, "!") {
			t.Fatalf("whole: %s\nin pieces: %s", whole, pieces)
		}
	})
}
