package function

import (
	"fmt"
	"math"

	"tidemark/internal/value"
)

// sinceEpoch binds a function that gives the whole units from 1970 to a datetime, rounded down.
func sinceEpoch(unit value.Time) scalarBinder {
	return plain(func(args []value.Value) (value.Value, error) {
		return value.Bigint(int64(args[0].Datetime()/unit - value.UnixEpoch/unit)), nil
	}, asDatetime)
}

// afterEpoch is the datetime that lies n units after the start of 1970. A fraction is kept to the microsecond,
// which is all that a float holds of today's epoch seconds.
func afterEpoch(n value.Value, unit value.Time) (value.Value, error) {
	t := value.Never
	if whole, fraction := math.Modf(floatOf(n)); math.Abs(whole) <= float64(value.MaxTime/unit) {
		units := value.Time(whole)
		if n.Kind() == value.KindBigint {
			units = value.Time(n.Bigint())
		}
		t = value.UnixEpoch + units*unit + value.Time(math.Round(fraction*float64(unit/value.Microsecond)))*value.Microsecond
	}
	if !t.Valid() {
		return value.Null, fmt.Errorf("%s is outside the years 1 to 9999; for milliseconds since 1970, use TO_TIMESTAMP_LTZ(n, 3)", Describe(n))
	}
	return value.Datetime(t), nil
}

func asEpochSeconds(v value.Value) (value.Value, error) {
	n, err := asNumber(v)
	if err != nil || n.IsNull() {
		return value.Null, err
	}
	return afterEpoch(n, value.Second)
}

func toTimestamp(args []value.Value) (value.Value, error) {
	if instant, ok := TryCast(args[0], value.KindDatetime); ok {
		return instant, nil
	}
	return asEpochSeconds(args[0])
}

func bindFromEpoch(call Call) (Scalar, error) {
	unit := value.Millisecond
	if len(call.Args) > 1 {
		precision, err := constant(call.Args[1], "the precision", asBigint)
		if err != nil {
			return nil, err
		}
		if unit = map[int64]value.Time{0: value.Second, 3: value.Millisecond, 6: value.Microsecond}[precision.Bigint()]; unit == 0 {
			return nil, fmt.Errorf("the precision must be 0, 3 or 6, not %s", precision)
		}
	}
	return strict(func(args []value.Value) (value.Value, error) { return afterEpoch(args[0], unit) }, asNumber), nil
}
