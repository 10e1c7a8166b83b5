// Package exact converts values to the types of a schema, for the formats that we write. A conversion succeeds only if
// it loses nothing, and so undoes what the readers of those formats do.
package exact

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"tidemark/internal/format"
	"tidemark/internal/value"
)

// Encoder writes rows by one schema. It is safe for concurrent use.
type Encoder struct {
	Fields []string // the names of the row's fields in the schema
	// Append adds a record to dst, or says why it does not fit.
	Append func(dst []byte, row value.Value) ([]byte, error)
}

// Misfit says that a type cannot hold a value.
func Misfit(v value.Value, wanted string) error {
	if v.IsNull() {
		return fmt.Errorf("the schema's %s cannot be null", wanted)
	}
	return fmt.Errorf("the schema's %s cannot hold the %s %.60s exactly", wanted, v.Kind(), v.String())
}

// In adds to an error the field that it arose in.
func In(field string, err error) error { return fmt.Errorf("%s: %w", field, err) }

// Find gives the index of the name that is spelled so, or else of the first in another letter case, or -1.
func Find(names []string, name string) int {
	if at := slices.Index(names, name); at >= 0 {
		return at
	}
	return slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}

// Arrange appends, for each of a schema's names, the field that has it or nil. A field with no place must be null.
func Arrange(dst []*value.Field, fields []value.Field, names []string) ([]*value.Field, error) {
	for range names {
		dst = append(dst, nil)
	}
	for i := range fields {
		field, at := &fields[i], i
		if i >= len(names) || names[i] != field.Name {
			at = Find(names, field.Name)
		}
		switch {
		case at >= 0 && dst[at] == nil:
			dst[at] = field
		case !field.Value.IsNull():
			return nil, In(field.Name, errNoField)
		}
	}
	return dst, nil
}

var errNoField = errors.New("the schema has no field for it")

// Integer takes a bigint, a bit or a whole float, from least to most.
func Integer(v value.Value, least, most int64) (int64, bool) {
	n := v.Bigint()
	if v.Kind() == value.KindFloat {
		f := v.Float()
		if f != math.Trunc(f) || f < -1<<63 || f >= 1<<63 {
			return 0, false
		}
		n = int64(f)
	} else if v.Kind() != value.KindBigint && v.Kind() != value.KindBit {
		return 0, false
	}
	return n, least <= n && n <= most
}

// Double takes a float, or a bigint that equals one.
func Double(v value.Value) (float64, bool) {
	if v.Kind() == value.KindFloat {
		return v.Float(), true
	}
	n, ok := Integer(v, math.MinInt64, math.MaxInt64)
	f := float64(n)
	return f, ok && f < 1<<63 && int64(f) == n
}

// Single takes a number that equals a 32-bit float, or that is the shortest spelling of one, as 20.49 is.
func Single(v value.Value) (float32, bool) {
	wide, ok := Double(v)
	f := float32(wide)
	return f, ok && (float64(f) == wide || format.Widened(f).Float() == wide)
}

// Text takes text, or a datetime as JSON spells it.
func Text(v value.Value) (string, bool) {
	if v.Kind() == value.KindDatetime {
		return v.Datetime().String(), true
	}
	return v.Text(), v.Kind() == value.KindText
}

// Bytes takes text in Base64.
func Bytes(v value.Value) ([]byte, bool) {
	b, err := base64.StdEncoding.Strict().DecodeString(v.Text())
	return b, err == nil && v.Kind() == value.KindText
}

// Instant takes a datetime, or text that spells one with no digit past the seventh of a second.
func Instant(v value.Value) (value.Time, bool) {
	if v.Kind() == value.KindText {
		at, ok := value.ParseTime(v.Text())
		return at, ok && !finerThanTick.MatchString(v.Text())
	}
	return v.Datetime(), v.Kind() == value.KindDatetime
}

var (
	finerThanTick = regexp.MustCompile(`[.,]\d{7}0*[1-9]`)
	plainDecimal  = regexp.MustCompile(`^-?\d+(\.\d+)?$`)
)

// Decimal takes a number, or the text that a decimal too long for one is read as. The result is unscaled / 10^scale,
// with the least scale that is not negative.
func Decimal(v value.Value) (unscaled *big.Int, scale int, ok bool) {
	text := v.Text()
	switch v.Kind() {
	case value.KindBigint:
		text = strconv.FormatInt(v.Bigint(), 10)
	case value.KindFloat:
		text = strconv.FormatFloat(v.Float(), 'f', -1, 64)
	}
	if len(text) > format.MaxDecimalDigits+len("-0.") || !plainDecimal.MatchString(text) {
		return nil, 0, false
	}
	whole, fraction, _ := strings.Cut(text, ".")
	fraction = strings.TrimRight(fraction, "0")
	unscaled, ok = new(big.Int).SetString(whole+fraction, 10)
	return unscaled, len(fraction), ok
}

// TwosComplement spells a number big-endian, in the given number of bytes or as many more as it needs.
func TwosComplement(n *big.Int, size int) []byte {
	negative := n.Sign() < 0
	if negative {
		n = new(big.Int).Not(n)
	}
	b := n.FillBytes(make([]byte, max(size, n.BitLen()/8+1)))
	for i := 0; negative && i < len(b); i++ {
		b[i] = ^b[i]
	}
	return b
}
