package json

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"tidemark/internal/format"
	"tidemark/internal/value"
)

var (
	errLeadingZero = errors.New("a number with a leading zero")
	errFloatRange  = errors.New("a number too large for a float")
)

// notFinite is what Python, C and others print for a float that JSON has no form for. A longer one comes first.
var notFinite = [...]string{"NaN", "nan", "Infinity", "Inf", "inf"}

// nanStart tells "nan" from "null".
const nanStart = 'n' | 'a'<<8

// skipDigits gives the position of the first byte at or after i that is not a digit.
func (w view) skipDigits(i int) int {
	for {
		n := leadingDigits(w.word(i))
		if i += n; n < 8 {
			return i
		}
	}
}

// skipNumber passes over a number. It leaves all but short, plain ones to numberEnd.
func (s *scanner) skipNumber(start int) int {
	w, i := s.view, start
	word := w.word(i)
	if byte(word) == '-' {
		i++
		word = w.word(i)
	}
	n := leadingDigits(word)
	if n == 8 {
		n += leadingDigits(w.word(i + 8))
	}
	plain := n > 0 && n < 16 && (byte(word) != '0' || n == 1)
	if i += n; w.at(i) == '.' {
		n = leadingDigits(w.word(i + 1))
		if i += n + 1; n == 8 {
			i = w.skipDigits(i)
		}
		plain = plain && n > 0
	}
	if !plain || w.at(i)|0x20 == 'e' {
		i = s.numberEnd(start)
	}
	return i
}

// joinDigits is the number in a word of digits, which may start with zero bytes.
// Each multiplication joins neighbouring groups of digits.
func joinDigits(word uint64) uint64 {
	word = word & (0x0F * eachByte) * (10<<8 + 1) >> 8 & 0x00FF00FF00FF00FF
	word = word * (100<<16 + 1) >> 16 & 0x0000FFFF0000FFFF
	return word * (10000<<32 + 1) >> 32
}

// shortNumber converts the first bytes of a word, which are known to be a valid number with no exponent.
func shortNumber(word uint64, size int) value.Value {
	// Of the bytes of such a number, only the sign and the point lack bit 4.
	negative, unused := ^word>>4&1, uint(8-size)*8&63
	word = word &^ (negative * 0xFF) << unused
	point := word >> 1 &^ word & (0x10 * eachByte)
	if point == 0 {
		return value.Bigint(int64(joinDigits(word) ^ -negative + negative))
	}
	whole := point>>4 - 1
	digits := joinDigits(word&whole<<8 | word&^(whole<<8|0xFF))
	f := float64(int64(digits)) / float64(int64(format.PowersOfTen[7-firstMark(point)&7]))
	return value.Float(math.Float64frombits(math.Float64bits(f) | negative<<63))
}

// appendDigits extends a number by the digits at i. Past SafeDigits in all, the number is meaningless.
func (w view) appendDigits(number uint64, i int) (uint64, int) {
	for {
		word := w.word(i)
		n := leadingDigits(word)
		number = number*format.PowersOfTen[n] + joinDigits(word<<(uint(8-n)*8))
		if i += n; n < 8 {
			return number, i
		}
	}
}

// number reads a number. Digits below 2^53 and a power of ten are both exact floats, so their quotient is
// correctly rounded. It leaves other numbers to anyNumber.
func (s *scanner) number(start int) (value.Value, int) {
	w, first, negative := s.view, start, s.at(start) == '-'
	if negative {
		first++
	}
	digits, point := w.appendDigits(0, first)
	if point == first || point-first > format.SafeDigits || w.at(first) == '0' && point-first > 1 {
		return s.anyNumber(start)
	}
	if c := w.at(point); c != '.' && c|0x20 != 'e' {
		if negative {
			digits = -digits
		}
		return value.Bigint(int64(digits)), point
	} else if c != '.' {
		return s.anyNumber(start)
	}
	digits, end := w.appendDigits(digits, point+1)
	if end == point+1 || end-first-1 > format.SafeDigits || digits >= 1<<53 || w.at(end)|0x20 == 'e' {
		return s.anyNumber(start)
	}
	f := float64(int64(digits)) / float64(int64(format.PowersOfTen[end-point-1]))
	if negative {
		f = -f
	}
	return value.Float(f), end
}

// anyNumber reads a number of any form, or says what is wrong with it.
func (s *scanner) anyNumber(start int) (value.Value, int) {
	end := s.numberEnd(start)
	if end == failed {
		return value.Null, failed
	}
	text := s.text(start, end)
	if s.at(end-1) > '9' {
		s.reject(start, fmt.Errorf("%s is not a number that JSON or a query can hold: write null", text))
		return value.Null, end
	}
	if !strings.ContainsAny(text, ".eE") {
		return bigintOrDigits(text), end
	}
	f, err := strconv.ParseFloat(text, 64)
	if err != nil {
		s.reject(start, errFloatRange)
		return value.Null, end
	}
	// An id that went through a decimal type ends in ".0", and must not be rounded into its neighbour.
	if math.Abs(f) >= 1<<53 {
		digits, fraction, pointed := strings.Cut(text, ".")
		if pointed && strings.Trim(fraction, "0") == "" && strconv.FormatFloat(f, 'f', 0, 64) != digits {
			return bigintOrDigits(digits), end
		}
	}
	return value.Float(f), end
}

// bigintOrDigits is a bigint if the digits fit one, and otherwise the digits as text, which keeps every one.
func bigintOrDigits(digits string) value.Value {
	if n, err := strconv.ParseInt(digits, 10, 64); err == nil {
		return value.Bigint(n)
	}
	return value.Text(digits)
}

func (s *scanner) numberEnd(start int) (end int) {
	first := start
	if s.at(first) == '-' {
		first++
	}
	if s.at(first)-'0' > 9 {
		for _, word := range notFinite {
			if end = first + len(word); end <= s.size && s.text(first, end) == word {
				return end
			}
		}
		if first == start {
			return s.expected(first, "a value")
		}
	}
	point := s.someDigits(first)
	if point > first+1 && s.at(first) == '0' {
		return s.fail(start, errLeadingZero)
	}
	if end = point; end != failed && s.at(end) == '.' {
		end = s.someDigits(end + 1)
	}
	if end != failed && s.at(end)|0x20 == 'e' {
		if end++; s.at(end) == '+' || s.at(end) == '-' {
			end++
		}
		end = s.someDigits(end)
	}
	return end
}

func (s *scanner) someDigits(i int) int {
	if end := s.skipDigits(i); end > i {
		return end
	}
	return s.expected(i, "a digit")
}
