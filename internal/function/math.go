package function

import (
	"fmt"
	"math"

	"tidemark/internal/value"
)

var mathFamily = family{
	title:   "Mathematics",
	preface: "A bigint result that overflows, or a float result that is not finite, is a run-time error.",
	functions: []*Function{
		{Name: "ABS", Parameters: "(x)", MinArgs: 1, MaxArgs: 1, KeepsKind: true,
			Help: "x without its sign.", scalar: plain(absolute, asNumber)},
		{Name: "CEILING", Parameters: "(x)", MinArgs: 1, MaxArgs: 1, KeepsKind: true,
			Help: "The smallest whole number not below x.", scalar: toWhole(math.Ceil)},
		{Name: "FLOOR", Parameters: "(x)", MinArgs: 1, MaxArgs: 1, KeepsKind: true,
			Help: "The largest whole number not above x.", scalar: toWhole(math.Floor)},
		{Name: "SIGN", Parameters: "(x)", MinArgs: 1, MaxArgs: 1, KeepsKind: true,
			Help: "-1, 0 or 1.", scalar: plain(sign, asNumber)},
		ofFloat("EXP", "e to the power x.", math.Exp),
		{Name: "LOG", Parameters: "(x [, base])", MinArgs: 1, MaxArgs: 2, Returns: value.KindFloat,
			Help:   "The logarithm, natural by default. The base comes second, as in T-SQL. An x that is not above 0 is a run-time error, here and in the next three.",
			scalar: plain(logarithm, asNumber)},
		ofFloat("LN", "The natural logarithm.", math.Log),
		ofFloat("LOG10", "The logarithm to base 10.", func(x float64) float64 { return logTo(10, x) }),
		ofFloat("LOG2", "The logarithm to base 2.", func(x float64) float64 { return logTo(2, x) }),
		ofFloat("SQRT", "The square root. A negative x is a run-time error.", math.Sqrt),
		ofFloat("SQUARE", "x times x.", func(x float64) float64 { return x * x }),
		{Name: "POWER", Parameters: "(x, y)", MinArgs: 2, MaxArgs: 2, KeepsKind: true,
			Help: "x to the power y. For a bigint x it is cut toward zero.", scalar: plain(power, asNumber)},
		{Name: "ROUND", Parameters: "(x [, n])", MinArgs: 1, MaxArgs: 2, KeepsKind: true,
			Help:   "x to n decimal places (by default 0), halves going away from zero. A negative n rounds left of the point.",
			scalar: plain(round, asNumber, asBigint)},
	},
}

func absolute(args []value.Value) (value.Value, error) {
	if math.Signbit(floatOf(args[0])) {
		return Negate(args[0])
	}
	return args[0], nil
}

// withoutNegativeZero keeps CEILING(-0.5) from printing as -0.0.
func withoutNegativeZero(f float64) float64 {
	if f == 0 {
		return 0
	}
	return f
}

func toWhole(whole func(float64) float64) scalarBinder {
	return plain(func(args []value.Value) (value.Value, error) {
		if args[0].Kind() == value.KindBigint {
			return args[0], nil
		}
		return value.Float(withoutNegativeZero(whole(args[0].Float()))), nil
	}, asNumber)
}

func sign(args []value.Value) (value.Value, error) {
	return Cast(value.Bigint(int64(sortOrder(args[0], value.Bigint(0)))), args[0].Kind())
}

// ofFloat is the entry for a function from one number to a float.
func ofFloat(name, help string, compute func(float64) float64) *Function {
	return &Function{Name: name, Parameters: "(x)", MinArgs: 1, MaxArgs: 1, Returns: value.KindFloat, Help: help,
		scalar: plain(func(args []value.Value) (value.Value, error) {
			result, err := finite(compute(floatOf(args[0])))
			return result, blame(args[0], err)
		}, asNumber)}
}

func logarithm(args []value.Value) (value.Value, error) {
	base := math.E
	if len(args) > 1 {
		if base = floatOf(args[1]); base <= 0 || base == 1 {
			return value.Null, needed("a base above 0 that is not 1", args[1])
		}
	}
	result, err := finite(logTo(base, floatOf(args[0])))
	return result, blame(args[0], err)
}

// logTo is exact for a whole power of the base, so that FLOOR(LOG10(1000)) is 3.
func logTo(base, x float64) float64 {
	log := math.Log(x) / math.Log(base)
	if whole := math.Round(log); math.Abs(log-whole) < 1e-9 && math.Abs(math.Pow(base, whole)-x) <= x*0x1p-53 {
		return withoutNegativeZero(whole)
	}
	return log
}

// blame names the argument that led to err, if there is one.
func blame(arg value.Value, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("for %s, %w", Describe(arg), err)
}

func power(args []value.Value) (result value.Value, err error) {
	base, exponent := args[0], floatOf(args[1])
	if base.Kind() == value.KindBigint && exponent >= 0 && exponent < 64 && exponent == math.Trunc(exponent) {
		// Floats would round a result beyond 2^53.
		result = value.Bigint(1)
		for i := 0; i < int(exponent) && err == nil; i++ {
			result, err = bigintArithmetic('*', result.Bigint(), base.Bigint())
		}
	} else if result, err = finite(math.Pow(floatOf(base), exponent)); err == nil {
		result, err = Cast(result, base.Kind())
	}
	return result, blame(base, err)
}

func round(args []value.Value) (result value.Value, err error) {
	const beyondEveryFloat = 400
	places := 0
	if len(args) > 1 {
		places = int(max(-beyondEveryFloat, min(args[1].Bigint(), beyondEveryFloat)))
	}
	if args[0].Kind() == value.KindBigint {
		result, err = roundBigint(args[0].Bigint(), places)
	} else {
		result, err = finite(withoutNegativeZero(roundFloat(args[0].Float(), places)))
	}
	return result, blame(args[0], err)
}

func roundFloat(x float64, places int) float64 {
	if places < 0 {
		scale := math.Pow10(-places)
		if units := math.Round(x / scale); units != 0 {
			return units * scale
		}
		return 0
	}
	scale := math.Pow10(places)
	if scaled := x * scale; math.Abs(scaled) < 0x1p53 {
		return math.Round(scaled) / scale
	}
	return x // it has no digits that far right
}

func roundBigint(n int64, places int) (value.Value, error) {
	if places >= 0 {
		return value.Bigint(n), nil
	}
	var lastDropped int64
	for range -places {
		n, lastDropped = n/10, n%10
	}
	rounded, err := value.Bigint(n+lastDropped/5), error(nil)
	for i := 0; i < -places && err == nil; i++ {
		rounded, err = bigintArithmetic('*', rounded.Bigint(), 10)
	}
	return rounded, err
}
