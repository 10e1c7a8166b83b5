package sinktest

import (
	"encoding/json"
	"testing"
)

// NumberIn gives the n of one of the suite's rows, from its JSON.
func NumberIn(t *testing.T, document []byte) int64 {
	t.Helper()
	var row struct{ N int64 }
	if err := json.Unmarshal(document, &row); err != nil {
		t.Fatalf("%v in %q", err, document)
	}
	return row.N
}
