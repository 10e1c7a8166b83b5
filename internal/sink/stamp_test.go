package sink

import (
	"bytes"
	"testing"
)

func TestRoundingKeepsOrder(t *testing.T) {
	previous := appendRounded(nil, 0, 3)
	for bit := range 64 {
		for _, n := range []uint64{1 << bit, 1<<bit | (1<<bit - 1)} {
			next := appendRounded(nil, n, 3)
			if order := bytes.Compare(previous, next); order > 0 || order == 0 && n > 1 {
				t.Fatalf("%d gives %s, after %s", n, next, previous)
			}
			previous = next
		}
	}
}
