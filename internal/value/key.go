package value

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
)

// Key writes v so that values which group together give the same bytes: 1 and 1.0, and records with
// the same fields in another order. It converts no text: see KeyOfText. Decoder.Value reads it back.
func (e *Encoder) Key(v Value) {
	switch v.kind {
	case KindFloat:
		e.Value(narrowed(v.Float()))
	case KindArray:
		e.Bytes = append(e.Bytes, byte(KindArray))
		e.Len(len(v.Elements()))
		for _, element := range v.Elements() {
			e.Key(element)
		}
	case KindRecord:
		e.recordKey(v.Fields())
	default:
		e.Value(v)
	}
}

func (e *Encoder) recordKey(fields []Field) {
	byName := func(a, b Field) int { return strings.Compare(a.Name, b.Name) }
	e.Bytes = append(e.Bytes, byte(KindRecord))
	e.Len(len(fields))
	for _, field := range slices.SortedFunc(slices.Values(fields), byName) {
		e.Text(field.Name)
		e.Key(field.Value)
	}
}

// narrowed is f as a bigint if it is one, and otherwise as a float.
func narrowed(f float64) Value {
	if f >= -0x1p63 && f < 0x1p63 && f == float64(int64(f)) {
		return Bigint(int64(f))
	}
	return Float(f)
}

// AppendKey adds a scalar's plain spelling, which names it in a Redis or Kafka key. It is AppendPlain, except
// that a whole float has no fraction: 8.0 and 8 are one value, and so one key.
func AppendKey(dst []byte, v Value) []byte {
	if v.kind != KindFloat {
		return AppendPlain(dst, v)
	}
	return bytes.TrimSuffix(AppendJSON(dst, narrowed(v.Float())), []byte(".0"))
}

// KeyOfText gives the number, bit or datetime whose plain spelling is exactly s, if there is one. The two
// name the same document, so they must be one group and one join key too. '007' and '7.0' are not 7.
func KeyOfText(s string) (Value, bool) {
	const (
		datetimeLength = len("2006-01-02T15:04:05.0000000Z")
		longestNumber  = len("-0.0000012345678901234567")
		alwaysFits     = 18 // digits, in a bigint
	)
	if s == "" || !MaySpellKey(s) {
		return Null, false
	}
	unsigned := strings.TrimPrefix(s, "-")
	whole := countDigits(unsigned)
	var v Value
	switch {
	case s[0] > '9':
		return Bit(s == "true"), true
	case len(s) == datetimeLength && s[datetimeLength-1] == 'Z':
		t, ok := ParseTime(s)
		if !ok {
			return Null, false
		}
		v = Datetime(t)
	case whole == 0 || len(s) > longestNumber:
		return Null, false
	case whole == len(unsigned) && (whole <= alwaysFits || fitsBigint(s, unsigned)):
		n, _ := strconv.ParseInt(s, 10, 64) // it is digits that fit
		return Bigint(n), unsigned[0] != '0' || s == "0"
	case endsAsFloat(unsigned[whole:]):
		f, err := strconv.ParseFloat(s, 64)
		if err != nil {
			return Null, false
		}
		v = Float(f)
	default:
		return Null, false
	}
	var spelling [2 * datetimeLength]byte
	if v.kind == KindDatetime {
		return v, string(v.Datetime().Append(spelling[:0])) == s
	}
	// A float that is a bigint is spelled as one, and was found above.
	return v, narrowed(v.Float()).kind == KindFloat && string(bytes.TrimSuffix(appendFloat(spelling[:0], v.Float()), []byte(".0"))) == s
}

// MaySpellKey is a quick test of text that is not empty. If it fails, so does KeyOfText.
func MaySpellKey(s string) bool { return s[0] <= '9' || s == "true" || s == "false" }

func countDigits(s string) (n int) {
	for n < len(s) && s[n]-'0' <= 9 {
		n++
	}
	return n
}

// fitsBigint asks of 19 or more digits what strconv would answer with an allocated error.
func fitsBigint(s, digits string) bool {
	const highest = "9223372036854775807"
	return len(digits) == len(highest) && digits <= highest || s == "-9223372036854775808"
}

// endsAsFloat reports whether what follows a number's whole digits is an optional fraction and signed exponent.
func endsAsFloat(s string) bool {
	if fraction, found := strings.CutPrefix(s, "."); found {
		s = fraction[countDigits(fraction):]
	}
	return s == "" || len(s) > 2 && (s[:2] == "e+" || s[:2] == "e-") && countDigits(s[2:]) == len(s)-2
}
