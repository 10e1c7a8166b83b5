package function

import (
	"cmp"
	"strconv"
	"strings"

	"tidemark/internal/value"
)

// A wide number is text in plain decimal spelling with more digits than a bigint or a float holds, such as an
// unsigned 64-bit id or a 38-digit decimal. It stays text so that no digit is lost, and is ordered as a number.

const (
	floatDigits = 17  // the most that the shortest spelling of a float has
	maxDigits   = 300 // so that every wide number is within the range of a float
)

func isWide(v value.Value) bool { return len(v.Text()) > floatDigits && spellsWide(v.Text()) }

func spellsWide(s string) bool {
	whole, fraction, hasPoint := strings.Cut(strings.TrimPrefix(s, "-"), ".")
	if !allDigits(whole) || hasPoint && !allDigits(fraction) || len(whole) > maxDigits || len(whole) > 1 && whole[0] == '0' {
		return false
	}
	if fraction = strings.TrimRight(fraction, "0"); fraction == "" {
		limit := "9223372036854775807"
		if s[0] == '-' {
			limit = "9223372036854775808"
		}
		return compareWholes(whole, limit) > 0
	}
	if whole == "0" {
		whole, fraction = "", strings.TrimLeft(fraction, "0")
	}
	return len(whole)+len(fraction) > floatDigits
}

func allDigits(s string) bool {
	for i := range len(s) {
		if s[i]-'0' > 9 {
			return false
		}
	}
	return s != ""
}

// rankOrder is sortOrder for the results of asRankable, among which text is a wide number.
func rankOrder(a, b value.Value) int {
	group := func(v value.Value) int {
		if v.Kind() == value.KindText {
			return sortGroups[value.KindFloat]
		}
		return sortGroups[v.Kind()]
	}
	if group(a) != group(b) {
		return cmp.Compare(group(a), group(b))
	}
	return compareDecimals(a, b)
}

// compareDecimals orders numbers, bits and wide numbers digit by digit.
func compareDecimals(a, b value.Value) int {
	var spellings [2][64]byte
	x, negativeX := strings.CutPrefix(decimalOf(a, spellings[0][:0]), "-")
	y, negativeY := strings.CutPrefix(decimalOf(b, spellings[1][:0]), "-")
	wholeX, fractionX, _ := strings.Cut(x, ".")
	wholeY, fractionY, _ := strings.Cut(y, ".")
	order := cmp.Or(compareWholes(wholeX, wholeY), cmp.Compare(strings.TrimRight(fractionX, "0"), strings.TrimRight(fractionY, "0")))
	switch {
	case negativeX && negativeY:
		return -order
	case negativeX:
		return -1
	case negativeY:
		return 1
	default:
		return order
	}
}

// decimalOf spells v with no exponent, in spare if it is not text.
func decimalOf(v value.Value, spare []byte) string {
	switch v.Kind() {
	case value.KindText:
		return v.Text()
	case value.KindFloat:
		// From 2^53 to 2^63 the shortest spelling ends in zeros, and would not order a float among bigints.
		whole, fits := truncate(v.Float())
		if !fits || float64(whole.Bigint()) != v.Float() {
			return value.UnsafeText(strconv.AppendFloat(spare, v.Float(), 'f', -1, 64)).Text()
		}
		v = whole
	}
	return value.UnsafeText(strconv.AppendInt(spare, v.Bigint(), 10)).Text()
}

// compareWholes orders two runs of digits with no leading zeros.
func compareWholes(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) }

// NumbersInText reports whether two values are text that spells numbers, and yet would be compared as text.
func NumbersInText(a, b value.Value) bool {
	spellsNumber := func(v value.Value) bool {
		return spelledAsNumber(v.Text(), true) && strings.ContainsAny(v.Text(), "0123456789")
	}
	return spellsNumber(a) && spellsNumber(b) && (!isWide(a) || !isWide(b))
}
