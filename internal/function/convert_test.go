package function

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"

	"tidemark/internal/value"
)

func TestShortNumbersAreReadAsStrconvReadsThem(t *testing.T) {
	r, read := rand.New(rand.NewPCG(1, 2)), 0
	for range 100_000 {
		text := make([]byte, r.IntN(1+r.IntN(19)))
		for i := range text {
			text[i] = "-.00123456789123456789"[r.IntN(22)]
		}
		got, ok := parseShort(string(text))
		if !ok {
			continue
		}
		read++
		n, notWhole := strconv.ParseInt(string(text), 10, 64)
		f, err := strconv.ParseFloat(string(text), 64)
		want := value.Bigint(n)
		if notWhole != nil {
			want = value.Float(f)
		}
		if err != nil || got.Kind() != want.Kind() || math.Float64bits(got.Float()) != math.Float64bits(want.Float()) {
			t.Fatalf("%s gave %v; want %v, %v", text, got, want, err)
		}
	}
	if read < 10_000 {
		t.Fatalf("only %d were read", read)
	}
}
