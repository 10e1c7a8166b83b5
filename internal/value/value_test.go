package value

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
)

func randomValue(random *rand.Rand, depth int) Value {
	text := func() string { return string([]rune("a\"\\\n\x01é茶😀")[random.IntN(9):]) }
	switch kind := Kind(random.IntN(int(KindArray) + 1)); {
	case kind == KindBigint:
		return Bigint(int64(random.Uint64()) >> random.IntN(64))
	case kind == KindFloat:
		return Float(math.Ldexp(random.NormFloat64(), random.IntN(200)-100))
	case kind == KindText:
		return Text(text())
	case kind == KindDatetime:
		return Datetime(Time(random.Int64N(int64(MaxTime))))
	case kind == KindBit:
		return Bit(random.IntN(2) == 1)
	case kind == KindRecord && depth > 0:
		return Record([]Field{{"id", randomValue(random, depth-1)}, {text(), randomValue(random, depth-1)}}[:random.IntN(3)])
	case kind == KindArray && depth > 0:
		return Array([]Value{randomValue(random, depth-1), randomValue(random, depth-1)}[:random.IntN(3)])
	default:
		return Null
	}
}

func TestValuesSurviveEncodingCloningAndPrinting(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for range 3000 {
		v := randomValue(random, 3)
		var e Encoder
		e.Value(v)
		for cut := range e.Bytes {
			short := Decoder{Bytes: e.Bytes[:cut]}
			if short.Value(); !errors.Is(short.Err(), ErrCorrupt) {
				t.Fatalf("%s cut to %d bytes is accepted", v, cut)
			}
		}
		d := Decoder{Bytes: e.Bytes}
		got := d.Value().Clone()
		if got.Kind() != v.Kind() || got.String() != v.String() || d.Err() != nil || len(d.Bytes) > 0 {
			t.Fatalf("%s came back as %s: %v", v, got, d.Err())
		}
		var read any
		err := json.Unmarshal([]byte(v.String()), &read)
		if err != nil || v.Kind() == KindFloat && read != v.Float() || v.Kind() == KindText && read != v.Text() {
			t.Fatalf("%s reads as %v: %v", v, read, err)
		}
	}
}

func TestCopiesShareNothing(t *testing.T) {
	buffer := []byte("abc")
	elements := []Value{UnsafeText(buffer)}
	v := Record([]Field{{UnsafeText(buffer).Text(), Array(elements)}})
	var e Encoder
	e.Value(v)
	cloned, decoded := v.Clone(), (&Decoder{Bytes: e.Bytes}).Value()
	clear(buffer)
	clear(elements)
	clear(e.Bytes)
	if want := `{"abc":["abc"]}`; cloned.String() != want || decoded.String() != want {
		t.Errorf("cloned %s, decoded %s", cloned, decoded)
	}
}

func TestPrinting(t *testing.T) {
	for want, v := range map[string]Value{
		"6.0": Float(6), "0.1": Float(0.1), "1e+21": Float(1e21), "-7": Bigint(-7), "true": Bit(true), `a"b`: Text(`a"b`),
		"1970-01-01T00:00:10.0000001Z": Datetime(UnixEpoch + 10*Second + Tick), `[null,"a"]`: Array([]Value{Null, Text("a")}),
	} {
		if got := string(AppendPlain(nil, v)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestKeys(t *testing.T) {
	key := func(v Value) []byte {
		var e Encoder
		e.Key(v)
		return e.Bytes
	}
	a, b := Field{"a", Bigint(1)}, Field{"b", Null}
	for _, c := range []struct {
		x, y Value
		same bool
	}{
		{Bigint(1), Float(1), true},
		{Float(0), Float(math.Copysign(0, -1)), true},
		{Array([]Value{Float(2)}), Array([]Value{Bigint(2)}), true},
		{Record([]Field{a, b}), Record([]Field{b, a}), true},
		{Bigint(7), Text("7"), false},
		{Null, Text(""), false},
		{Bigint(math.MaxInt64), Float(0x1p63), false},
	} {
		if bytes.Equal(key(c.x), key(c.y)) != c.same {
			t.Errorf("%s and %s: want the same key to be %t", c.x, c.y, c.same)
		}
	}
}

func TestPathsIgnoreCaseAndLeadToNull(t *testing.T) {
	v := Record([]Field{{"Outer", Record([]Field{{"inner", Bigint(5)}})}})
	for path, want := range map[string]string{"outer.INNER": "5", "outer.inner.deeper": "null", "absent.inner": "null"} {
		if got := v.At(strings.Split(path, ".")...).String(); got != want {
			t.Errorf("%s is %s, want %s", path, got, want)
		}
	}
}

func FuzzDecoder(f *testing.F) {
	f.Add([]byte{byte(KindRecord), 1, 1, 'a', byte(KindArray), 1, byte(KindBigint), 2})
	f.Fuzz(func(t *testing.T, data []byte) {
		d := Decoder{Bytes: data}
		var first, second Encoder
		first.Value(d.Value())
		if second.Value((&Decoder{Bytes: first.Bytes}).Value()); !bytes.Equal(first.Bytes, second.Bytes) {
			t.Errorf("%x became %x", first.Bytes, second.Bytes)
		}
	})
}
