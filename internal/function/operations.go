package function

import (
	"errors"
	"fmt"
	"math"

	"tidemark/internal/value"
)

var (
	errOverflow  = errors.New("the result overflows bigint")
	errNotFinite = errors.New("the result is not a finite float")
	errByZero    = errors.New("division by zero")
)

// Add is a + b, which joins two texts. Like every operation it gives NULL for a NULL operand.
func Add(a, b value.Value) (value.Value, error) {
	if a.Kind() == value.KindText && b.Kind() == value.KindText {
		return value.Text(a.Text() + b.Text()), nil
	}
	return arithmetic('+', a, b)
}

// Subtract is a - b.
func Subtract(a, b value.Value) (value.Value, error) { return arithmetic('-', a, b) }

// Multiply is a * b.
func Multiply(a, b value.Value) (value.Value, error) { return arithmetic('*', a, b) }

// Divide is a / b. Two bigints give a bigint, cut toward zero.
func Divide(a, b value.Value) (value.Value, error) { return arithmetic('/', a, b) }

// Modulo is a % b, with the sign of a.
func Modulo(a, b value.Value) (value.Value, error) { return arithmetic('%', a, b) }

// Plus is +a.
func Plus(a value.Value) (value.Value, error) { return asNumber(a) }

// Negate is -a.
func Negate(a value.Value) (value.Value, error) { return arithmetic('-', value.Bigint(0), a) }

func arithmetic(symbol byte, a, b value.Value) (result value.Value, err error) {
	if !isNumber(a.Kind()) || !isNumber(b.Kind()) {
		if a.IsNull() || b.IsNull() {
			return value.Null, nil
		}
		if a, b, err = convertBoth(a, b, asNumber); err != nil || a.IsNull() || b.IsNull() {
			return value.Null, err
		}
	}
	switch {
	case (symbol == '/' || symbol == '%') && floatOf(b) == 0:
		err = errByZero
	case a.Kind() == value.KindBigint && b.Kind() == value.KindBigint:
		result, err = bigintArithmetic(symbol, a.Bigint(), b.Bigint())
	default:
		result, err = finite(floatArithmetic(symbol, floatOf(a), floatOf(b)))
	}
	if err != nil {
		return value.Null, fmt.Errorf("%s %c %s: %w", Describe(a), symbol, Describe(b), err)
	}
	return result, nil
}

func convertBoth(a, b value.Value, convert conversion) (x, y value.Value, err error) {
	if x, err = convert(a); err == nil {
		y, err = convert(b)
	}
	return x, y, err
}

func bigintArithmetic(symbol byte, a, b int64) (value.Value, error) {
	var n int64
	var overflow bool
	switch symbol {
	case '+':
		n = a + b
		overflow = (n > a) != (b > 0)
	case '-':
		n = a - b
		overflow = (n < a) != (b > 0)
	case '*':
		n = a * b
		overflow = a != 0 && (n/a != b || a == -1 && b == math.MinInt64)
	case '/':
		n = a / b
		overflow = a == math.MinInt64 && b == -1
	default:
		n = a % b
	}
	if overflow {
		return value.Null, errOverflow
	}
	return value.Bigint(n), nil
}

func floatArithmetic(symbol byte, a, b float64) float64 {
	switch symbol {
	case '+':
		return a + b
	case '-':
		return a - b
	case '*':
		return a * b
	case '/':
		return a / b
	default:
		return math.Mod(a, b)
	}
}

// BitAnd is a & b. The bitwise operations give a bit if every operand is one, otherwise a bigint.
func BitAnd(a, b value.Value) (value.Value, error) {
	return bitwise(a, b, func(x, y int64) int64 { return x & y })
}

// BitOr is a | b.
func BitOr(a, b value.Value) (value.Value, error) {
	return bitwise(a, b, func(x, y int64) int64 { return x | y })
}

// BitXor is a ^ b.
func BitXor(a, b value.Value) (value.Value, error) {
	return bitwise(a, b, func(x, y int64) int64 { return x ^ y })
}

// BitNot is ~a.
func BitNot(a value.Value) (value.Value, error) {
	return bitwise(a, a, func(x, _ int64) int64 { return ^x })
}

func bitwise(a, b value.Value, combine func(x, y int64) int64) (value.Value, error) {
	if a.IsNull() || b.IsNull() {
		return value.Null, nil
	}
	if a.Kind() == value.KindBit && b.Kind() == value.KindBit {
		return value.Bit(combine(a.Bigint(), b.Bigint())&1 == 1), nil
	}
	a, b, err := convertBoth(a, b, asBits)
	if err != nil || a.IsNull() || b.IsNull() {
		return value.Null, err
	}
	return value.Bigint(combine(a.Bigint(), b.Bigint())), nil
}

func asBits(v value.Value) (value.Value, error) {
	if v.Kind() == value.KindFloat {
		return value.Null, needed("a bigint or bit", v)
	}
	return Cast(v, value.KindBigint)
}
