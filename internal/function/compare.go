package function

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tidemark/internal/value"
)

// Truth says whether v holds as a condition: a bit or bigint that is not zero. NULL does not hold.
func Truth(v value.Value) (bool, error) {
	switch v.Kind() {
	case value.KindNull, value.KindBit, value.KindBigint:
		return v.Bigint() != 0, nil
	default:
		return false, needed("a condition, a bit or a bigint", v)
	}
}

// Equal is a = b. Like every comparison it is false if either side is NULL.
func Equal(a, b value.Value) (bool, error) {
	if a.Kind() == value.KindBigint && b.Kind() == value.KindBigint {
		return a.Bigint() == b.Bigint(), nil
	}
	if a.Kind() == b.Kind() && !a.IsNull() {
		return sameContent(a, b), nil
	}
	return holds(a, b, 0, 0)
}

// NotEqual is a <> b.
func NotEqual(a, b value.Value) (bool, error) {
	same, err := Equal(a, b)
	return !same && err == nil && !EitherMissing(a, b), err
}

// Less is a < b.
func Less(a, b value.Value) (bool, error) { return holds(a, b, -1, -1) }

// LessOrEqual is a <= b.
func LessOrEqual(a, b value.Value) (bool, error) { return holds(a, b, -1, 0) }

// Greater is a > b.
func Greater(a, b value.Value) (bool, error) { return holds(a, b, 1, 1) }

// GreaterOrEqual is a >= b.
func GreaterOrEqual(a, b value.Value) (bool, error) { return holds(a, b, 0, 1) }

// EitherMissing reports whether a comparison has a side that is NULL, or is blank text beside a number.
func EitherMissing(a, b value.Value) bool {
	return a.IsNull() || b.IsNull() || isNumber(a.Kind()) && isBlank(b) || isNumber(b.Kind()) && isBlank(a)
}

func isBlank(v value.Value) bool {
	return v.Kind() == value.KindText && strings.TrimSpace(v.Text()) == ""
}

func holds(a, b value.Value, lowest, highest int) (bool, error) {
	// Numbers that differ as floats differ the same way exactly. The outcome takes no branch, which could not be predicted.
	if isNumber(a.Kind()) && isNumber(b.Kind()) {
		if x, y := floatOf(a), floatOf(b); x != y {
			order := int(value.Bit(x > y).Bigint())*2 - 1
			return uint(order-lowest) <= uint(highest-lowest), nil
		}
	}
	if a.IsNull() || a.Kind() != b.Kind() && EitherMissing(a, b) {
		return false, nil
	}
	order, err := Compare(a, b)
	return err == nil && order >= lowest && order <= highest, err
}

// Compare gives -1, 0 or 1 for two values that are not NULL. A text beside a number, bit or datetime is
// converted to that type. Other mixtures, records and arrays have no order and give an error.
// Numbers that are text because no type holds all their digits compare as numbers.
func Compare(a, b value.Value) (int, error) {
	if isNumber(a.Kind()) && isNumber(b.Kind()) {
		return sortOrder(a, b), nil
	}
	x, y := a, b
	if wideA, wideB := isWide(a), isWide(b); wideA && (wideB || isNumber(b.Kind())) || wideB && isNumber(a.Kind()) {
		return compareDecimals(a, b), nil
	}
	if sortGroups[a.Kind()] != sortGroups[b.Kind()] {
		x, y = textAs(a, b.Kind()), textAs(b, a.Kind())
	}
	if sortGroups[x.Kind()] != sortGroups[y.Kind()] || isNested(x) {
		return 0, fmt.Errorf("cannot compare %s with %s", Describe(a), Describe(b))
	}
	return sortOrder(x, y), nil
}

// textAs converts a text for comparison with another kind, giving NULL if it cannot.
func textAs(v value.Value, kind value.Kind) value.Value {
	switch {
	case v.Kind() != value.KindText:
	case isNumber(kind):
		v, _ = asNumber(v)
	default:
		v, _ = TryCast(v, kind)
	}
	return v
}

// sortGroups numbers the sets of kinds that compare with each other.
var sortGroups = [...]int{
	value.KindNull: 0, value.KindBit: 1, value.KindBigint: 1, value.KindFloat: 1,
	value.KindDatetime: 2, value.KindText: 3, value.KindRecord: 4, value.KindArray: 5,
}

// sortOrder orders any two scalars without converting them: NULL, then numbers, datetimes and texts.
func sortOrder(a, b value.Value) int {
	switch x, y := a.Kind(), b.Kind(); {
	case x == value.KindFloat && y == value.KindFloat:
		return cmp.Compare(a.Float(), b.Float())
	case sortGroups[x] != sortGroups[y]:
		return cmp.Compare(sortGroups[x], sortGroups[y])
	case x == value.KindText:
		return strings.Compare(a.Text(), b.Text())
	case x == value.KindFloat:
		return compareFloatToBigint(a.Float(), b.Bigint())
	case y == value.KindFloat:
		return -compareFloatToBigint(b.Float(), a.Bigint())
	default:
		return cmp.Compare(a.Bigint(), b.Bigint())
	}
}

// compareFloatToBigint is exact beyond 2^53, where converting n alone would round it.
func compareFloatToBigint(f float64, n int64) int {
	switch {
	case f != float64(n):
		return cmp.Compare(f, float64(n))
	case f == 0x1p63:
		return 1
	default:
		return cmp.Compare(int64(f), n)
	}
}

// sameContent converts nothing. Inside a record or array, NULL equals NULL.
func sameContent(a, b value.Value) bool {
	switch {
	case sortGroups[a.Kind()] != sortGroups[b.Kind()]:
		return false
	case a.Kind() == value.KindText:
		return a.Text() == b.Text()
	case a.Kind() == value.KindArray:
		return slices.EqualFunc(a.Elements(), b.Elements(), sameContent)
	case a.Kind() == value.KindRecord:
		return sameFields(a, b)
	default:
		return sortOrder(a, b) == 0
	}
}

func sameFields(a, b value.Value) bool {
	if len(a.Fields()) != len(b.Fields()) {
		return false
	}
	for i, field := range a.Fields() {
		other, found := b.Fields()[i].Value, true
		if b.Fields()[i].Name != field.Name {
			other, found = b.Lookup(field.Name)
		}
		if !found || !sameContent(field.Value, other) {
			return false
		}
	}
	return true
}
