package value

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"unicode/utf8"
)

// AppendJSON adds v to dst as ASA writes it in JSON.
func AppendJSON(dst []byte, v Value) []byte {
	switch v.kind {
	case KindNull:
		return append(dst, "null"...)
	case KindBigint:
		return strconv.AppendInt(dst, v.Bigint(), 10)
	case KindFloat:
		return appendFloat(dst, v.Float())
	case KindBit:
		return strconv.AppendBool(dst, v.Bit())
	case KindText:
		return AppendQuoted(dst, v.Text())
	case KindDatetime:
		return append(v.Datetime().Append(append(dst, '"')), '"')
	case KindRecord:
		dst = append(dst, '{')
		fields := v.Fields()
		for i := range fields {
			dst = append(AppendQuoted(appendComma(dst, i), fields[i].Name), ':')
			dst = AppendJSON(dst, fields[i].Value)
		}
		return append(dst, '}')
	default:
		dst = append(dst, '[')
		for i, element := range v.Elements() {
			dst = AppendJSON(appendComma(dst, i), element)
		}
		return append(dst, ']')
	}
}

// AppendPlain adds v to dst as a hash field: like AppendJSON, but text and datetimes go unquoted.
func AppendPlain(dst []byte, v Value) []byte {
	switch v.kind {
	case KindText:
		return append(dst, v.Text()...)
	case KindDatetime:
		return v.Datetime().Append(dst)
	default:
		return AppendJSON(dst, v)
	}
}

func appendComma(dst []byte, position int) []byte {
	if position > 0 {
		return append(dst, ',')
	}
	return dst
}

// appendFloat writes the shortest text that reads back exactly, and as a float: 6.0, not 6.
func appendFloat(dst []byte, f float64) []byte {
	size := math.Abs(f)
	if size != 0 && (size < 1e-6 || size >= 1e21) {
		return strconv.AppendFloat(dst, f, 'e', -1, 64)
	}
	// Most readings have few decimals. No two numbers of 15 digits or fewer give the same float, so one that
	// gives f is the shortest.
	if millionths := int64(size*1e6 + 0.5); size < 1e8 && float64(millionths)/1e6 == size {
		if math.Signbit(f) {
			dst = append(dst, '-')
		}
		return appendMillionths(dst, uint64(millionths))
	}
	start := len(dst)
	dst = strconv.AppendFloat(dst, f, 'f', -1, 64)
	if bytes.IndexByte(dst[start:], '.') < 0 {
		dst = append(dst, ".0"...)
	}
	return dst
}

// appendMillionths writes a number below 10^8, with no zeros at either end but those next to the point.
func appendMillionths(dst []byte, n uint64) []byte {
	whole, fraction := spreadDigits(n/1e6), spreadDigits(n%1e6)>>16
	zeros := bits.TrailingZeros64(whole|1<<56) / 8
	dst = binary.LittleEndian.AppendUint64(dst, (whole|eachByte*'0')>>(8*zeros))
	dst = binary.LittleEndian.AppendUint64(dst[:len(dst)-zeros], (fraction|eachByte*'0')<<8|'.')
	return dst[:len(dst)-bits.LeadingZeros64((fraction|1)<<8)/8]
}

const eachByte = 0x0101010101010101

// spreadDigits gives the eight decimal digits of n, one in each byte, with the first in the lowest.
// Each step halves the groups of digits. Its multiplication and shift divide all the groups at once.
func spreadDigits(n uint64) uint64 {
	fours := n/1e4 | n%1e4<<32
	hundreds := fours * 10486 >> 20 & 0x7F_0000007F
	twos := hundreds | (fours-100*hundreds)<<16
	tens := twos * 103 >> 10 & 0x000F_000F_000F_000F
	return tens | (twos-10*tens)<<8
}

// AppendQuoted adds s as a JSON string. The standard library offers this only through reflection.
// JSON cannot hold bytes that are not UTF-8, so such text is written as SpellBytes spells it.
func AppendQuoted(dst []byte, s string) []byte {
	start, size := len(dst), len(s)
	dst = slices.Grow(dst, size+2)[:start+size+2]
	from, to := UnsafeBytes(s), dst[start+1:]
	// The text is copied and checked a word at a time. The last word overlaps the one before it.
	var special uint64
	switch {
	case size >= 8:
		for i := 0; i < size; i += 8 {
			at := min(i, size-8)
			word := binary.LittleEndian.Uint64(from[at:])
			binary.LittleEndian.PutUint64(to[at:], word)
			special |= SpecialInJSON(word)
		}
	case size >= 4:
		first, last := binary.LittleEndian.Uint32(from), binary.LittleEndian.Uint32(from[size-4:])
		binary.LittleEndian.PutUint32(to, first)
		binary.LittleEndian.PutUint32(to[size-4:], last)
		special = SpecialInJSON(uint64(first)<<32 | uint64(last))
	default:
		for i, c := range from {
			to[i], special = c, special|SpecialInJSON(uint64(c)*eachByte)
		}
	}
	if special != 0 {
		return appendEscaped(dst[:start], s)
	}
	dst[start], to[size] = '"', '"'
	return dst
}

// SpecialInJSON sets the top bit of each byte of a word that is a quote, a backslash, a control character or not ASCII.
// Only the lowest such mark is exact. Flipping bit 1 moves the quote next to the control characters, so that one
// subtraction finds both.
func SpecialInJSON(word uint64) uint64 {
	return ((word ^ 0x02*eachByte - 0x21*eachByte) | (word ^ '\\'*eachByte - eachByte)) & (0x80 * eachByte)
}

func appendEscaped(dst []byte, s string) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	start := len(dst)
	for i := 0; i < len(s); {
		if len(s)-i >= 8 { // the bytes before the next special one are copied as a word
			word := binary.LittleEndian.Uint64(UnsafeBytes(s)[i:])
			plain := bits.TrailingZeros64(SpecialInJSON(word)) / 8
			if dst, i = binary.LittleEndian.AppendUint64(dst, word)[:len(dst)+plain], i+plain; plain == 8 {
				continue
			}
		}
		r, size := utf8.DecodeRuneInString(s[i:])
		switch i += size; {
		case r == '"' || r == '\\':
			dst = append(dst, '\\', byte(r))
		case r == '\n':
			dst = append(dst, '\\', 'n')
		case r < ' ':
			dst = append(dst, '\\', 'u', '0', '0', hex[r>>4], hex[r&15])
		case r < utf8.RuneSelf:
			dst = append(dst, byte(r))
		case size == 1:
			return append(append(append(dst[:start], '\\'), SpellBytes(s)...), '"')
		default:
			dst = utf8.AppendRune(dst, r)
		}
	}
	return append(dst, '"')
}
