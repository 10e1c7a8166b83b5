package value

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func keyBytes(v Value) string {
	if spelled, ok := KeyOfText(v.Text()); ok {
		v = spelled
	}
	var e Encoder
	e.Key(v)
	return string(e.Bytes)
}

func TestValuesGroupTogetherExactlyWhenTheyNameOneDocument(t *testing.T) {
	values := []Value{
		Bit(true), Bit(false), Datetime(UnixEpoch), Datetime(0), Datetime(MaxTime), Float(math.Copysign(0, -1)), Float(math.MaxFloat64),
		Float(math.SmallestNonzeroFloat64), Float(0x1p63), Float(-0x1p63), Float(0x1p64), Float(1e21), Float(1e-7), Float(-1.2345678901234567e-6),
	}
	for _, n := range []int64{0, 1, 7, -7, 1 << 53, 1<<53 + 1, 1<<60 + 256, math.MaxInt64, math.MinInt64} {
		values = append(values, Bigint(n), Float(float64(n)), Float(float64(n)+0.5))
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		values = append(values, Float(random.NormFloat64()*math.Pow10(random.IntN(60)-30)), Bigint(random.Int64()>>random.IntN(64)))
	}
	for _, v := range slices.Clone(values) {
		s := string(AppendKey(nil, v))
		for _, text := range []string{s, "0" + s, "+" + s, "-" + s, s + " ", s + "0", s + ".0", s + ".", s + "e+00", strings.ToUpper(s), s[1:]} {
			values = append(values, Text(text))
		}
	}
	values = append(values, Text("9223372036854775808"), Text("-9223372036854775809"), Text("1e+999"), Text("1970-01-01T00:00:00Z"))
	byDocument, byGroup := map[string]Value{}, map[string]Value{}
	for _, v := range values {
		document, group := string(AppendKey(nil, v)), keyBytes(v)
		if other, seen := byDocument[document]; seen && keyBytes(other) != group {
			t.Errorf("%s and %s are two groups and one document", other, v)
		}
		if other, seen := byGroup[group]; seen && string(AppendKey(nil, other)) != document {
			t.Errorf("%s and %s are one group and two documents", other, v)
		}
		byDocument[document], byGroup[group] = v, v
	}
	if keyBytes(Text("7")) != keyBytes(Float(7)) || keyBytes(Text("007")) == keyBytes(Bigint(7)) {
		t.Error("'7' is 7.0, and '007' is not")
	}
}

func TestReadingTextAsAKeyAllocatesNothing(t *testing.T) {
	for _, s := range []string{"pump", "12345", "1.5", "10.0.0.1", "1e4f09", "18446744073709551615", "2026-01-01T00:00:10.0000000Z"} {
		if n := testing.AllocsPerRun(10, func() { KeyOfText(s) }); n > 0 {
			t.Errorf("%q takes %v allocations", s, n)
		}
	}
}

func FuzzSpellBytes(f *testing.F) {
	for _, raw := range []string{"", "pump", "\x00\xc8", "\uFFFD", "\uFFFD\xff", `\xc8`, `\xC8`, `\x5c786338`, `\x41`, `\x`, `\xc`} {
		f.Add(raw)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		text := SpellBytes(raw)
		if !utf8.ValidString(text) || UnspellBytes(text) != raw {
			t.Fatalf("%q is spelled %q, which reads back as %q", raw, text, UnspellBytes(text))
		}
		want, printed := raw, ""
		if !utf8.ValidString(raw) {
			want = text
		} else if text != raw && !strings.HasPrefix(raw, hexPrefix) {
			t.Fatalf("the text %q became %q", raw, text)
		}
		if err := json.Unmarshal(AppendQuoted(nil, raw), &printed); err != nil || printed != want {
			t.Fatalf("%q is %q in JSON: %v", raw, printed, err)
		}
	})
}
