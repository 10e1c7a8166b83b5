package function

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"strings"

	"tidemark/internal/value"
)

// TypeNames lists the types as a query spells them.
func TypeNames() []string {
	var names []string
	for kind := value.KindBigint; kind <= value.KindArray; kind++ {
		names = append(names, kind.String())
	}
	return names
}

// TypeNamed finds one of TypeNames in any letter case. Text is "nvarchar(max)", without spaces.
func TypeNamed(name string) (value.Kind, bool) {
	for kind := value.KindBigint; kind <= value.KindArray; kind++ {
		if strings.EqualFold(kind.String(), name) {
			return kind, true
		}
	}
	return value.KindNull, false
}

// Describe gives a value's type and its shortened text, for messages.
func Describe(v value.Value) string {
	const maxCharacters = 40
	if v.IsNull() {
		return "NULL"
	}
	text := v.String()
	if cut := byteOffset(text, maxCharacters); cut < len(text) {
		text = text[:cut] + "..."
	}
	return v.Kind().String() + " " + text
}

// byteOffset is where the first n characters of s end, or len(s).
func byteOffset(s string, n int64) int {
	if n >= int64(len(s)) {
		return len(s)
	}
	for i := range s {
		if n <= 0 {
			return i
		}
		n--
	}
	return len(s)
}

func needed(what string, got value.Value) error {
	return fmt.Errorf("expected %s, got %s", what, Describe(got))
}

// Cast is CAST(v AS to). NULL converts to NULL, and so does blank text where a number is needed.
func Cast(v value.Value, to value.Kind) (value.Value, error) {
	if converted, ok := TryCast(v, to); ok {
		return converted, nil
	}
	return value.Null, fmt.Errorf("cannot convert %s to %s", Describe(v), to)
}

// TryCast is TRY_CAST(v AS to): where Cast fails it gives NULL and false, and builds no message.
func TryCast(v value.Value, to value.Kind) (value.Value, bool) {
	switch from := v.Kind(); {
	case from == to || from == value.KindNull:
		return v, true
	case to == value.KindText:
		return value.UnsafeText(appendText(nil, v)), true
	case from == value.KindText:
		return parseAs(strings.TrimSpace(v.Text()), to)
	case from == value.KindFloat && to == value.KindBigint:
		return truncate(v.Float())
	case !isNumber(from) && from != value.KindBit:
		return value.Null, false
	case to == value.KindBigint:
		return value.Bigint(v.Bigint()), true
	case to == value.KindFloat:
		return value.Float(floatOf(v)), true
	case to == value.KindBit:
		return value.Bit(floatOf(v) != 0), true
	default:
		return value.Null, false
	}
}

// appendText adds v as a cast to text spells it, which for a whole float is 3 and not 3.0.
func appendText(dst []byte, v value.Value) []byte {
	dst = value.AppendPlain(dst, v)
	if v.Kind() == value.KindFloat {
		return bytes.TrimSuffix(dst, []byte(".0"))
	}
	return dst
}

func parseAs(s string, to value.Kind) (value.Value, bool) {
	if s == "" {
		return value.Null, isNumber(to)
	}
	switch to {
	case value.KindBigint:
		// Spreadsheets and data frames save the id 1 as 1.0.
		if whole, fraction, _ := strings.Cut(s, "."); strings.Trim(fraction, "0") == "" {
			return parseBigint(whole)
		}
	case value.KindFloat:
		return parseFloat(s)
	case value.KindDatetime:
		if t, ok := value.ParseTime(s); ok {
			return value.Datetime(t), true
		}
	case value.KindBit:
		if set := strings.EqualFold(s, "true"); set || strings.EqualFold(s, "false") {
			return value.Bit(set), true
		}
		if n, ok := parseBigint(s); ok {
			return value.Bit(n.Bigint() != 0), true
		}
	}
	return value.Null, false
}

// spelledAsNumber keeps from strconv both what only Go takes for a number (0x1p2, Inf) and the commonest
// failures, each of which would allocate an error.
func spelledAsNumber(s string, fraction bool) bool {
	for i := range len(s) {
		switch c := s[i]; {
		case c >= '0' && c <= '9':
		case (c == '-' || c == '+') && (i == 0 || s[i-1] == 'e' || s[i-1] == 'E'):
		case fraction && (c == '.' || c == 'e' || c == 'E'):
		default:
			return false
		}
	}
	return s != ""
}

func parseBigint(s string) (value.Value, bool) {
	if spelledAsNumber(s, false) {
		if n, err := strconv.ParseInt(s, 10, 64); err == nil {
			return value.Bigint(n), true
		}
	}
	return value.Null, false
}

// parseShort reads up to 15 digits, with perhaps a minus sign and a point, as nearly every number in a CSV file is.
// The digits and their power of ten are both exact floats, so the quotient is rounded as strconv would round it.
func parseShort(s string) (value.Value, bool) {
	unsigned, negative := strings.CutPrefix(s, "-")
	if unsigned == "" || len(unsigned) > 15 || unsigned == "." {
		return value.Null, false
	}
	digits, point := int64(0), -1
	for i := range len(unsigned) {
		if digit := unsigned[i] - '0'; digit <= 9 {
			digits = 10*digits + int64(digit)
		} else if unsigned[i] == '.' && point < 0 {
			point = i
		} else {
			return value.Null, false
		}
	}
	sign := int64(1)
	if negative {
		sign = -1
	}
	if point < 0 {
		return value.Bigint(sign * digits), true
	}
	return value.Float(float64(sign) * float64(digits) / math.Pow10(len(unsigned)-point-1)), true
}

func parseFloat(s string) (value.Value, bool) {
	if v, ok := parseShort(s); ok && v.Kind() == value.KindFloat {
		return v, true
	}
	if spelledAsNumber(s, true) {
		if f, err := strconv.ParseFloat(s, 64); err == nil {
			return value.Float(f), true
		}
	}
	return value.Null, false
}

func truncate(f float64) (value.Value, bool) {
	if f >= -0x1p63 && f < 0x1p63 {
		return value.Bigint(int64(f)), true
	}
	return value.Null, false
}

func isNumber(kind value.Kind) bool { return kind == value.KindBigint || kind == value.KindFloat }

// floatOf reads a bigint, bit or float.
func floatOf(v value.Value) float64 {
	if v.Kind() == value.KindFloat {
		return v.Float()
	}
	return float64(v.Bigint())
}

func finite(f float64) (value.Value, error) {
	if math.IsInf(f, 0) || math.IsNaN(f) {
		return value.Null, errNotFinite
	}
	return value.Float(f), nil
}

// asNumber gives a bigint if it can, otherwise a float. Blank text is NULL, since that is how CSV says
// that a number is missing. NULL stays NULL, here and in the conversions below.
func asNumber(v value.Value) (value.Value, error) {
	switch v.Kind() {
	case value.KindNull, value.KindBigint, value.KindFloat:
		return v, nil
	case value.KindBit:
		return value.Bigint(v.Bigint()), nil
	case value.KindText:
		if number, ok := parseShort(v.Text()); ok {
			return number, nil
		}
		s := strings.TrimSpace(v.Text())
		if n, ok := parseBigint(s); ok || s == "" {
			return n, nil
		}
		if f, ok := parseFloat(s); ok {
			return f, nil
		}
	}
	return value.Null, needed("a number", v)
}

// AsFloat converts an argument where a float is needed. NULL stays NULL.
func AsFloat(v value.Value) (value.Value, error) { return Cast(v, value.KindFloat) }

func asBigint(v value.Value) (value.Value, error) {
	number, err := asNumber(v)
	if err != nil {
		return value.Null, err
	}
	return Cast(number, value.KindBigint)
}

func asDatetime(v value.Value) (value.Value, error) { return Cast(v, value.KindDatetime) }

func asText(v value.Value) (value.Value, error) {
	if isNested(v) {
		return value.Null, needed("text", v)
	}
	return Cast(v, value.KindText)
}

func isNested(v value.Value) bool { return v.Kind() == value.KindRecord || v.Kind() == value.KindArray }
