package format_test

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"tidemark/internal/format"
	"tidemark/internal/format/formattest"
	"tidemark/internal/value"
)

// twosComplement encodes an integer with a byte to spare.
func twosComplement(digits string) []byte {
	n, _ := new(big.Int).SetString(digits, 10)
	size := n.BitLen()/8 + 2
	return n.Mod(n, new(big.Int).Lsh(big.NewInt(1), 8*uint(size))).FillBytes(make([]byte, size))
}

func TestAvroDecimalsKeepEveryDigit(t *testing.T) {
	for _, c := range []struct {
		unscaled string
		scale    int
		want     string
	}{
		{"7", 0, "7"},
		{"9223372036854775807", 0, "9223372036854775807"},
		{"-9223372036854775808", 0, "-9223372036854775808"},
		{"9223372036854775808", 0, `"9223372036854775808"`},
		{"-99999999999999999999999999999999999999", 0, `"-99999999999999999999999999999999999999"`},
		{"500", 2, "5.0"},
		{"-1", 20, "-1e-20"},
		{"1250000000000000000000", 18, "1250.0"},
		{"900719925474099300", 2, "9007199254740993"},
		{"115292150460684700000", 2, "1152921504606847000"},
		{"1000000000000000000010", 21, `"1.00000000000000000001"`},
	} {
		options := formattest.BareAvro(t, "d", fmt.Sprintf(`{"type":"bytes","logicalType":"decimal","precision":38,"scale":%d}`, c.scale))
		formattest.NewDecoder(t, options, "d").Check(formattest.AvroBytesOf(twosComplement(c.unscaled)), "["+c.want+"]", "")
	}
	formattest.NewDecoder(t, formattest.BareAvro(t, "d", `{"type":"bytes","logicalType":"decimal","precision":9}`), "d").
		Check(formattest.AvroBytesOf(strings.Repeat("a", 500)), "", "limit of 1000 digits")
}

func TestADecimalIsSpelledAsTheSameNumber(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 20_000 {
		spelled := []byte("-")[:random.IntN(2)]
		for range 1 + random.IntN(25) {
			spelled = append(spelled, "0000123456789"[random.IntN(13)])
		}
		digits, scale := string(spelled), random.IntN(30)-3
		want, _ := new(big.Rat).SetString(fmt.Sprintf("%se%d", digits, -scale))
		v := formattest.Must(new(format.Memory).Decimal(twosComplement(digits), int64(scale)))
		if got, _ := new(big.Rat).SetString(string(value.AppendKey(nil, v))); got.Cmp(want) != 0 {
			t.Fatalf("%s with scale %d is %s", digits, scale, v)
		}
	}
}

func TestNarrowFloatsAndUnsignedIntegers(t *testing.T) {
	d := formattest.NewDecoder(t, formattest.BareAvro(t, "f", `"float"`), "f")
	for f, want := range map[float32]string{0.1: "[0.1]", -73.26: "[-73.26]", math.MaxFloat32: "[3.4028235e+38]", float32(math.Inf(1)): "[null]"} {
		d.Check(string(binary.LittleEndian.AppendUint32(nil, math.Float32bits(f))), want, "")
	}
	options := formattest.ProtoOptions(t, "")
	d = formattest.NewDecoder(t, options, "u f")
	d.Check(formattest.ProtoOf(t, options, `{"u":"18446744073709551615","f":0.3}`), `["18446744073709551615",0.3]`, "")
	d.Check(formattest.ProtoOf(t, options, `{"u":"9223372036854775807"}`), `[9223372036854775807,0.0]`, "")
	options = format.Options{Name: "protobuf", SchemaFile: formattest.SchemaFile(t, "d.proto", `syntax = "proto2";
		message M { optional uint64 u = 1 [default = 18446744073709551614]; optional float f = 2 [default = 0.7]; }`)}
	formattest.NewDecoder(t, options, "u f").Check("", `["18446744073709551614",0.7]`, "")
	if n := testing.AllocsPerRun(10, func() { format.Widened(20.49) }); n > 0 {
		t.Errorf("%v allocations", n)
	}
}
