package value

import (
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

func TestFloatsPrintAsStrconvDoes(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	check := func(f float64) {
		want := strconv.FormatFloat(f, 'f', -1, 64)
		if size := math.Abs(f); size != 0 && size < 1e-6 {
			want = strconv.FormatFloat(f, 'e', -1, 64)
		} else if !strings.Contains(want, ".") {
			want += ".0"
		}
		if got := string(AppendJSON([]byte("x"), Float(f))); got != "x"+want {
			t.Fatalf("got %s, want x%s", got, want)
		}
	}
	for _, f := range []float64{0, math.Copysign(0, -1), 1e-6, 1e8, 99999999.999999, 1e7, 0.1 + 0.2, 1e20} {
		check(f)
	}
	for range 100_000 {
		f := float64(r.Int64N(int64(math.Pow10(1+r.IntN(16))))) / math.Pow10(r.IntN(9))
		check(f)
		check(-f)
		check(math.Nextafter(f, 1))
	}
}

func TestDatetimesPrintAsTheTimePackageDoes(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for i := range 50_000 {
		at := []Time{0, MaxTime, Time(r.Int64N(int64(MaxTime)))}[min(i, 2)]
		if got, want := at.String(), at.Go().Format("2006-01-02T15:04:05.0000000Z"); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
}

func TestEveryByteIsEscapedAtEveryPlace(t *testing.T) {
	for size := range 20 {
		for place := range size {
			for c := range 256 {
				text := []byte(strings.Repeat("a", size))
				text[place] = byte(c)
				if got, want := AppendQuoted([]byte("x"), string(text)), appendEscaped([]byte("x"), string(text)); string(got) != string(want) {
					t.Fatalf("got %s, want %s", got, want)
				}
			}
		}
	}
}
