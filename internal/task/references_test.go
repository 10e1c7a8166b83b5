package task

import (
	"slices"
	"testing"

	"tidemark/internal/value"
)

func TestSnapshotsInForce(t *testing.T) {
	a, b, c := Version{From: 10, Digest: "a"}, Version{From: 20, Digest: "b"}, Version{From: 30, Digest: "c"}
	plain := Version{From: value.Beginning, Digest: "plain"}
	type versions = []Version
	for name, test := range map[string]struct {
		held, offered, want versions
		watermark           value.Time
	}{
		"all, at first":                  {nil, versions{a, b, c}, versions{a, b, c}, value.Beginning},
		"one goes when the next begins":  {versions{a, b}, versions{a, b, c}, versions{b, c}, 20},
		"cleared away but still needed":  {versions{a, b}, versions{c}, versions{a, b, c}, 19},
		"the newest was withdrawn":       {versions{a, b}, versions{a}, versions{a}, 15},
		"nothing readable since a crash": {versions{plain}, nil, versions{plain}, 15},
		"a plain file replaces a series": {versions{a, b}, versions{plain}, versions{plain}, 15},
	} {
		if got := inForce(test.held, test.offered, test.watermark); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}
