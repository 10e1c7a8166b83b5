package format

import (
	"fmt"
	"math/big"
	"strconv"
	"strings"

	"tidemark/internal/value"
)

// maxDecimalDigits bounds a decimal's digits and its scale. It is the most that a PostgreSQL column can declare.
const maxDecimalDigits = 1000

var errDecimalSize = fmt.Errorf("a decimal past the limit of %d digits", maxDecimalDigits)

// floatDigits is how many significant digits always come back unchanged from a float.
const floatDigits = 15

// decimal reads a big-endian two's-complement integer, divided by ten to the power of scale.
func (m *Memory) decimal(unscaled []byte, scale int64) (value.Value, error) {
	const maxBytes = maxDecimalDigits*10/24 + 1 // a byte holds 2.4 digits
	for len(unscaled) > 8 && unscaled[0] == byte(int8(unscaled[1])>>7) {
		unscaled = unscaled[1:] // a fixed is padded with its sign
	}
	if len(unscaled) > maxBytes || scale > maxDecimalDigits || scale < -maxDecimalDigits {
		return value.Null, errDecimalSize
	}
	if len(unscaled) <= 8 {
		n := signExtended(unscaled)
		if limit := int64(powersOfTen[floatDigits]); scale > 0 && scale <= safeDigits && -limit < n && n < limit {
			return value.Float(float64(n) / float64(powersOfTen[scale])), nil
		} else if scale == 0 {
			return value.Bigint(n), nil
		}
	}
	n := new(big.Int).SetBytes(unscaled)
	if len(unscaled) > 0 && unscaled[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), 8*uint(len(unscaled))))
	}
	return m.scaledInteger(n, int(scale)), nil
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

// scaledInteger gives the number that holds a decimal's digits or, if none does, its plain spelling as text.
// With a scale above 0 a float comes first, so that a price of 5.00 divides as one of 5.01 does.
func (m *Memory) scaledInteger(n *big.Int, scale int) value.Value {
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
	m.budget.spend(len(plain))
	return value.Text(plain)
}

// unsigned gives a bigint, or the digits of a number that is too large for one.
func (m *Memory) unsigned(n uint64) value.Value {
	if int64(n) >= 0 {
		return value.Bigint(int64(n))
	}
	return value.UnsafeText(strconv.AppendUint(m.bytes.take(len("18446744073709551615"))[:0], n, 10))
}

// widened reads a 32-bit float as its shortest spelling: 20.49, where its bits alone say 20.489999771118164.
func widened(f float32) value.Value {
	var buffer [24]byte
	wide, _ := strconv.ParseFloat(string(strconv.AppendFloat(buffer[:0], float64(f), 'e', -1, 32)), 64)
	return finite(wide)
}
