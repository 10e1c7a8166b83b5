package function

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestTallyCountsAsAMapDoes(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		var counts tally
		want, keys, size := map[string]int64{}, 1+r.IntN(300), 0
		for range 1000 {
			n, change := r.IntN(keys), r.Int64N(6)-3
			key := fmt.Sprint(strings.Repeat("\x00", n%19), n/19)
			size += counts.add(key, change)
			if want[key] += change; want[key] <= 0 {
				delete(want, key)
			}
		}
		got := map[string]int64{}
		for i, entry := range counts.entries {
			got[counts.key(i)] = entry.count
		}
		if !maps.Equal(got, want) || len(counts.entries) != len(want) || size != counts.size() {
			t.Fatalf("got %v in %d bytes, counted as %d; want %v", got, counts.size(), size, want)
		}
	}
}
