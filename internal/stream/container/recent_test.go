package container

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"tidemark/internal/value"
)

func TestRecentFindsWhatAMapWould(t *testing.T) {
	for _, keys := range []int{3, 40, 3000} {
		rng, r, want := rand.New(rand.NewPCG(uint64(keys), 1)), NewRecent[int](value.Never), map[string]int{}
		for step := range 50_000 {
			n := rng.IntN(keys)
			key := fmt.Sprintf("%.*d", n%40, n) // from empty to longer than an entry holds
			entry, added := r.Enter(key, 0)
			if state, found := want[key]; added == found || entry.Key != key || entry.State != state {
				t.Fatalf("step %d: %q gave %q with %d, added %t; want %d, found %t", step, key, entry.Key, entry.State, added, state, found)
			}
			if entry.State, want[key] = step, step; rng.IntN(3) == 0 {
				r.Remove(entry)
				delete(want, key)
			}
			if r.Len() != len(want) {
				t.Fatalf("step %d: %d keys, want %d", step, r.Len(), len(want))
			}
		}
	}
}
