package format

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"tidemark/internal/value"
)

// twosComplement encodes an integer with a byte to spare.
func twosComplement(digits string) []byte {
	n, _ := new(big.Int).SetString(digits, 10)
	size := n.BitLen()/8 + 2
	return n.Mod(n, new(big.Int).Lsh(big.NewInt(1), 8*uint(size))).FillBytes(make([]byte, size))
}

func avroLongOf(n int64) string { return string(binary.AppendVarint(nil, n)) }

func avroBytesOf[T string | []byte](b T) string { return avroLongOf(int64(len(b))) + string(b) }

// avroRecordOf makes a schema from names and types in turn.
func avroRecordOf(name string, fields ...string) string {
	var list []string
	for i := 0; i < len(fields); i += 2 {
		list = append(list, fmt.Sprintf(`{"name":%q,"type":%s}`, fields[i], fields[i+1]))
	}
	return fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, name, strings.Join(list, ","))
}

func bareAvro(t testing.TB, fields ...string) Options {
	return Options{Name: "avro", SchemaFile: schemaFile(t, "e.avsc", avroRecordOf("E", fields...))}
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
		options := bareAvro(t, "d", fmt.Sprintf(`{"type":"bytes","logicalType":"decimal","precision":38,"scale":%d}`, c.scale))
		newTestDecoder(t, options, "d").check(avroBytesOf(twosComplement(c.unscaled)), "["+c.want+"]", "")
	}
	newTestDecoder(t, bareAvro(t, "d", `{"type":"bytes","logicalType":"decimal","precision":9}`), "d").
		check(avroBytesOf(strings.Repeat("a", 500)), "", "limit of 1000 digits")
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
		v := must(new(Memory).decimal(twosComplement(digits), int64(scale)))
		if got, _ := new(big.Rat).SetString(string(value.AppendKey(nil, v))); got.Cmp(want) != 0 {
			t.Fatalf("%s with scale %d is %s", digits, scale, v)
		}
	}
}

func TestNarrowFloatsAndUnsignedIntegers(t *testing.T) {
	d := newTestDecoder(t, bareAvro(t, "f", `"float"`), "f")
	for f, want := range map[float32]string{0.1: "[0.1]", -73.26: "[-73.26]", math.MaxFloat32: "[3.4028235e+38]", float32(math.Inf(1)): "[null]"} {
		d.check(string(binary.LittleEndian.AppendUint32(nil, math.Float32bits(f))), want, "")
	}
	options := protoOptions(t, "")
	d = newTestDecoder(t, options, "u f")
	d.check(protoOf(t, options, `{"u":"18446744073709551615","f":0.3}`), `["18446744073709551615",0.3]`, "")
	d.check(protoOf(t, options, `{"u":"9223372036854775807"}`), `[9223372036854775807,0.0]`, "")
	options = Options{Name: "protobuf", SchemaFile: schemaFile(t, "d.proto", `syntax = "proto2";
		message M { optional uint64 u = 1 [default = 18446744073709551614]; optional float f = 2 [default = 0.7]; }`)}
	newTestDecoder(t, options, "u f").check("", `["18446744073709551614",0.7]`, "")
	if n := testing.AllocsPerRun(10, func() { widened(20.49) }); n > 0 {
		t.Errorf("%v allocations", n)
	}
}
