package format_test

import (
	"strings"
	"testing"

	"tidemark/internal/format"
	"tidemark/internal/format/formattest"
)

// FuzzFileBlocks checks that where blocks end changes nothing for a good file, and hides no fault in a bad one.
func FuzzFileBlocks(f *testing.F) {
	for _, c := range formattest.JsonCases {
		f.Add(c.Payload, false, uint8(1))
	}
	for _, c := range formattest.CsvCases {
		f.Add(c.Payload, true, uint8(1))
	}
	f.Fuzz(func(t *testing.T, file string, csv bool, size uint8) {
		options := format.Options{Name: map[bool]string{true: "csv"}[csv]}
		whole, pieces := formattest.ReadInPieces(t, options, "a", file, len(file)), formattest.ReadInPieces(t, options, "a", file, int(size)+1)
		if good := !strings.Contains(whole, "!"); good && pieces != whole || !good && !strings.Contains(pieces, "!") {
			t.Fatalf("whole: %s\nin pieces: %s", whole, pieces)
		}
	})
}
