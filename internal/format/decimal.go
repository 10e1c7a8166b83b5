package format

import (
	"fmt"
	"math/big"
	"strconv"
	"strings"

	"tidemark/internal/value"
)

// MaxDecimalDigits bounds a decimal's digits and its scale. It is the most that a PostgreSQL column can declare.
const MaxDecimalDigits = 1000

var errDecimalSize = fmt.Errorf("a decimal past the limit of %d digits", MaxDecimalDigits)

// floatDigits is how many significant digits always come back unchanged from a float.
const floatDigits = 15

// Decimal reads a big-endian two's-complement integer, divided by ten to the power of scale.
func (m *Memory) Decimal(unscaled []byte, scale int64) (value.Value, error) {
	const maxBytes = MaxDecimalDigits*10/24 + 1 // a byte holds 2.4 digits
	for len(unscaled) > 8 && unscaled[0] == byte(int8(unscaled[1])>>7) {
		unscaled = unscaled[1:] // a fixed is padded with its sign
	}
	if len(unscaled) > maxBytes || scale > MaxDecimalDigits || scale < -MaxDecimalDigits {
		return value.Null, errDecimalSize
	}
	if len(unscaled) <= 8 {
		n := signExtended(unscaled)
		if limit := int64(PowersOfTen[floatDigits]); scale > 0 && scale <= SafeDigits && -limit < n && n < limit {
			return value.Float(float64(n) / float64(PowersOfTen[scale])), nil
		} else if scale == 0 {
			return value.Bigint(n), nil
		}
	}
	n := new(big.Int).SetBytes(unscaled)
	if len(unscaled) > 0 && unscaled[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), 8*uint(len(unscaled))))
	}
	return m.ScaledInteger(n, int(scale)), nil
}

func signExtended(b []byte) (n int64) {
	if len(b) > 0 {
		n = int64(int8(b[0])) >> 7
	}
	for _, digit := range b {
		n = n<<8 | int64(digit)
	}
	return n
}

// ScaledInteger gives the number that holds a decimal's digits or, if none does, its plain spelling as text.
// With a scale above 0 a float comes first, so that a price of 5.00 divides as one of 5.01 does.
func (m *Memory) ScaledInteger(n *big.Int, scale int) value.Value {
	power := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(max(scale, -scale))), nil)
	var plain string
	if scale <= 0 {
		plain = power.Mul(power, n).String()
	} else {
		plain = strings.TrimSuffix(strings.TrimRight(new(big.Rat).SetFrac(n, power).FloatString(scale), "0"), ".")
		// Past 2^53 a float may be spelled like a whole number and yet not equal it.
		if f, _ := strconv.ParseFloat(plain, 64); -1<<53 <= f && f <= 1<<53 && strconv.FormatFloat(f, 'f', -1, 64) == plain {
			return value.Float(f)
		}
	}
	if whole, err := strconv.ParseInt(plain, 10, 64); err == nil {
		return value.Bigint(whole)
	}
	m.Budget.Spend(len(plain))
	return value.Text(plain)
}

// Unsigned gives a bigint, or the digits of a number that is too large for one.
func (m *Memory) Unsigned(n uint64) value.Value {
	if int64(n) >= 0 {
		return value.Bigint(int64(n))
	}
	return value.UnsafeText(strconv.AppendUint(m.Bytes(len("18446744073709551615"))[:0], n, 10))
}

// Widened reads a 32-bit float as its shortest spelling: 20.49, where its bits alone say 20.489999771118164.
func Widened(f float32) value.Value {
	var buffer [24]byte
	wide, _ := strconv.ParseFloat(string(strconv.AppendFloat(buffer[:0], float64(f), 'e', -1, 32)), 64)
	return Finite(wide)
}

// SafeDigits is how many decimal digits always fit in an int64.
const SafeDigits = 18

// PowersOfTen holds those that fit in an int64.
var PowersOfTen = [SafeDigits + 1]uint64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18,
}
