package value

import (
	"bytes"
	"math"
	"strconv"
	"strings"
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
		for i, field := range v.Fields() {
			dst = append(AppendQuoted(appendComma(dst, i), field.Name), ':')
			dst = AppendJSON(dst, field.Value)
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
	if size := math.Abs(f); size != 0 && (size < 1e-6 || size >= 1e21) {
		return strconv.AppendFloat(dst, f, 'e', -1, 64)
	}
	start := len(dst)
	dst = strconv.AppendFloat(dst, f, 'f', -1, 64)
	if bytes.IndexByte(dst[start:], '.') < 0 {
		dst = append(dst, ".0"...)
	}
	return dst
}

// AppendQuoted adds s as a JSON string. The standard library offers this only through reflection.
// JSON cannot hold bytes that are not UTF-8, so such text is written as SpellBytes spells it.
func AppendQuoted(dst []byte, s string) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	start := len(dst)
	for i, r := range s {
		switch {
		case r == '"' || r == '\\':
			dst = append(dst, '\\', byte(r))
		case r == '\n':
			dst = append(dst, '\\', 'n')
		case r < ' ':
			dst = append(dst, '\\', 'u', '0', '0', hex[r>>4], hex[r&15])
		case r < utf8.RuneSelf:
			dst = append(dst, byte(r))
		case r == utf8.RuneError && !strings.HasPrefix(s[i:], string(utf8.RuneError)):
			return append(append(append(dst[:start], '\\'), SpellBytes(s)...), '"')
		default:
			dst = utf8.AppendRune(dst, r)
		}
	}
	return append(dst, '"')
}
