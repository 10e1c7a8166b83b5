package function

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"tidemark/internal/value"
)

var textFamily = family{
	title: "Text",
	preface: "Positions start at 1. Positions and lengths count code points, and letter case matters unless stated. " +
		"A result of REPLACE, REPLICATE or SPACE over 16 MiB is a run-time error.",
	functions: []*Function{
		{Name: "CHARINDEX", Parameters: "(find, s [, start])", MinArgs: 2, MaxArgs: 3, Returns: value.KindBigint,
			Help: "The position of find in s, from start on, or 0.", scalar: plain(charIndex, asText, asText, asBigint)},
		{Name: "PATINDEX", Parameters: "(pattern, s)", MinArgs: 2, MaxArgs: 2, Returns: value.KindBigint,
			Help:   "The position of the first match of a LIKE pattern, or 0. Without a leading or trailing `%` it is tied to that end.",
			scalar: bindPatIndex},
		{Name: "REGEXMATCH", Parameters: "(s, pattern)", MinArgs: 2, MaxArgs: 2, Returns: value.KindBigint,
			Help: "The position of the first match of an ECMAScript regular expression, or 0, which an invalid pattern also gives. " +
				"It ignores case, `.` matches a line break, and `^` and `$` mean the ends of s. Time is linear in s, except with " +
				"look-around, back-references or repeat counts over 1000: then a match that takes over a second is a run-time error.",
			scalar: bindRegexMatch},
		{Name: "CONCAT", Parameters: "(a, b, ...)", MinArgs: 1, MaxArgs: Variadic, Returns: value.KindText,
			Help: "The arguments joined. NULL counts as `''`.", scalar: building(concat)},
		{Name: "CONCAT_WS", Parameters: "(separator, a, b, ...)", MinArgs: 2, MaxArgs: Variadic, Returns: value.KindText,
			Help: "The arguments that are not NULL, with the separator between them.", scalar: building(concatWithSeparator)},
		{Name: "LEFT", Parameters: "(s, n)", MinArgs: 2, MaxArgs: 2, Returns: value.KindText,
			Help: "The first n characters. A negative n is a run-time error, here and in the next three.", scalar: plain(left, asText, asLength)},
		{Name: "RIGHT", Parameters: "(s, n)", MinArgs: 2, MaxArgs: 2, Returns: value.KindText,
			Help: "The last n characters.", scalar: plain(right, asText, asLength)},
		{Name: "SUBSTRING", Parameters: "(s, start, n)", MinArgs: 3, MaxArgs: 3, Returns: value.KindText,
			Help: "The characters at those of the n positions from start that exist.", scalar: plain(substring, asText, asBigint, asLength)},
		{Name: "SPLIT_INDEX", Parameters: "(s, separator, i)", MinArgs: 3, MaxArgs: 3, Returns: value.KindText,
			Help:   "Piece i of s, counting from 0, or NULL if there is none. Pieces may be empty, but `''` has none. An empty separator leaves s in one piece.",
			scalar: plain(splitIndex, asText, asText, asBigint)},
		{Name: "STUFF", Parameters: "(s, start, n, new)", MinArgs: 4, MaxArgs: 4, Returns: value.KindText,
			Help: "s with n characters from start replaced by new, for which NULL counts as `''`. A start past the end gives `''`.", scalar: bindStuff},
		{Name: "LEN", Parameters: "(s)", MinArgs: 1, MaxArgs: 1, Returns: value.KindBigint,
			Help: "The number of characters, not counting trailing spaces.", scalar: plain(length, asText)},
		{Name: "LOWER", Parameters: "(s)", MinArgs: 1, MaxArgs: 1, Returns: value.KindText,
			Help: "s in lower case.", scalar: building(mapping(unicode.ToLower), asText)},
		{Name: "UPPER", Parameters: "(s)", MinArgs: 1, MaxArgs: 1, Returns: value.KindText,
			Help: "s in upper case.", scalar: building(mapping(unicode.ToUpper), asText)},
		{Name: "REVERSE", Parameters: "(s)", MinArgs: 1, MaxArgs: 1, Returns: value.KindText,
			Help: "s backwards.", scalar: building(reverse, asText)},
		{Name: "LTRIM", Parameters: "(s)", MinArgs: 1, MaxArgs: 1, Returns: value.KindText,
			Help: "s without leading Unicode white space.", scalar: trimming(strings.TrimLeftFunc)},
		{Name: "RTRIM", Parameters: "(s)", MinArgs: 1, MaxArgs: 1, Returns: value.KindText,
			Help: "s without trailing Unicode white space.", scalar: trimming(strings.TrimRightFunc)},
		{Name: "TRIM", Parameters: "(s)", MinArgs: 1, MaxArgs: 1, Returns: value.KindText,
			Help: "s without either.", scalar: trimming(strings.TrimFunc)},
		{Name: "REPLACE", Parameters: "(s, find, new)", MinArgs: 3, MaxArgs: 3, Returns: value.KindText,
			Help: "s with every find replaced, from left to right. An empty find changes nothing.", scalar: plain(replace, asText)},
		{Name: "TRANSLATE", Parameters: "(s, from, to)", MinArgs: 3, MaxArgs: 3, Returns: value.KindText,
			Help:   "s with each character in from replaced by its partner in to. Lists of unequal length are a run-time error.",
			scalar: building(translate, asText)},
		{Name: "REPLICATE", Parameters: "(s, n)", MinArgs: 2, MaxArgs: 2, Returns: value.KindText,
			Help: "s repeated n times; NULL for a negative n.", scalar: plain(replicate, asText, asBigint)},
		{Name: "SPACE", Parameters: "(n)", MinArgs: 1, MaxArgs: 1, Returns: value.KindText,
			Help: "n spaces; NULL for a negative n.", scalar: plain(space, asBigint)},
		{Name: "NCHAR", Parameters: "(n)", MinArgs: 1, MaxArgs: 1, Returns: value.KindText,
			Help: "The character with code point n, or NULL if there is none.", scalar: plain(character, asBigint)},
		{Name: "UNICODE", Parameters: "(s)", MinArgs: 1, MaxArgs: 1, Returns: value.KindBigint,
			Help: "The code point of the first character; NULL for `''`.", scalar: plain(codePoint, asText)},
		{Name: "BytesToBigint", Parameters: "(s)", MinArgs: 1, MaxArgs: 1, Returns: value.KindBigint,
			Help: "A message key or header of 1 to 8 bytes as a signed big-endian number, which is how Kafka's serializers write " +
				"a Short, Integer or Long. ASA has no such function.", scalar: plain(bytesToBigint, asText)},
	},
}

// maxTextBytes bounds the results that can be far longer than their arguments.
const maxTextBytes = 16 << 20

var errTextTooLong = errors.New("the result would be over 16 MiB")

// textBuilder adds a function's result to dst.
type textBuilder = func(dst []byte, args []value.Value) ([]byte, error)

// building binds a function that makes new text, without allocating for each result.
// It is strict if it has conversions.
func building(build textBuilder, conversions ...conversion) scalarBinder {
	return func(Call) (Scalar, error) {
		var scratch []byte
		var results value.Arena
		body := func(args []value.Value) (_ value.Value, err error) {
			if scratch, err = build(scratch[:0], args); err != nil {
				return value.Null, err
			}
			return results.Clone(value.UnsafeText(scratch)), nil
		}
		if len(conversions) == 0 {
			return body, nil
		}
		return strict(body, conversions...), nil
	}
}

func asLength(v value.Value) (value.Value, error) {
	n, err := asBigint(v)
	if err == nil && n.Bigint() < 0 {
		return value.Null, needed("a length that is not negative", v)
	}
	return n, err
}

// position turns a byte offset in s, or -1, into a position from 1, or 0.
func position(s string, offset int) value.Value {
	if offset < 0 {
		return value.Bigint(0)
	}
	return value.Bigint(int64(utf8.RuneCountInString(s[:offset])) + 1)
}

func charIndex(args []value.Value) (value.Value, error) {
	find, s, from := args[0].Text(), args[1].Text(), 0
	if len(args) > 2 {
		from = byteOffset(s, max(args[2].Bigint(), 1)-1)
	}
	offset := strings.Index(s[from:], find)
	if offset < 0 || find == "" {
		return value.Bigint(0), nil
	}
	return position(s, from+offset), nil
}

func concat(dst []byte, args []value.Value) ([]byte, error) { return join(dst, "", args) }

func concatWithSeparator(dst []byte, args []value.Value) ([]byte, error) {
	separator, err := asText(args[0])
	if err != nil {
		return dst, err
	}
	return join(dst, separator.Text(), args[1:])
}

func join(dst []byte, separator string, parts []value.Value) ([]byte, error) {
	before := ""
	for _, part := range parts {
		if isNested(part) {
			return dst, needed("text", part)
		}
		if !part.IsNull() {
			dst, before = appendText(append(dst, before...), part), separator
		}
	}
	return dst, nil
}

func left(args []value.Value) (value.Value, error) {
	s := args[0].Text()
	return value.Text(s[:byteOffset(s, args[1].Bigint())]), nil
}

func right(args []value.Value) (value.Value, error) {
	s := args[0].Text()
	return value.Text(s[byteOffset(s, int64(utf8.RuneCountInString(s))-args[1].Bigint()):]), nil
}

func substring(args []value.Value) (value.Value, error) {
	s, start, n := args[0].Text(), args[1].Bigint(), args[2].Bigint()
	if start < 1 {
		start, n = 1, max(start+n, 1)-1
	}
	s = s[byteOffset(s, start-1):]
	return value.Text(s[:byteOffset(s, n)]), nil
}

func splitIndex(args []value.Value) (value.Value, error) {
	rest, separator, more := args[0].Text(), args[1].Text(), args[0].Text() != ""
	for i := args[2].Bigint(); more && i >= 0; i-- {
		piece := rest
		if more = separator != ""; more {
			piece, rest, more = strings.Cut(rest, separator)
		}
		if i == 0 {
			return value.Text(piece), nil
		}
	}
	return value.Null, nil
}

func bindStuff(call Call) (Scalar, error) {
	body, err := building(stuff, asText, asBigint, asLength, asText)(call)
	return func(args []value.Value) (value.Value, error) {
		if args[3].IsNull() {
			args[3] = value.Text("")
		}
		return body(args)
	}, err
}

func stuff(dst []byte, args []value.Value) ([]byte, error) {
	s := args[0].Text()
	from := byteOffset(s, max(args[1].Bigint(), 1)-1)
	if from == len(s) {
		return dst, nil
	}
	to := from + byteOffset(s[from:], args[2].Bigint())
	return append(append(append(dst, s[:from]...), args[3].Text()...), s[to:]...), nil
}

func length(args []value.Value) (value.Value, error) {
	return value.Bigint(int64(utf8.RuneCountInString(strings.TrimRight(args[0].Text(), " ")))), nil
}

func mapping(change func(rune) rune) textBuilder {
	var ascii [utf8.RuneSelf]byte
	for c := range ascii {
		ascii[c] = byte(change(rune(c)))
	}
	return func(dst []byte, args []value.Value) ([]byte, error) {
		for _, r := range args[0].Text() {
			if r < utf8.RuneSelf {
				dst = append(dst, ascii[r])
			} else {
				dst = utf8.AppendRune(dst, change(r))
			}
		}
		return dst, nil
	}
}

func reverse(dst []byte, args []value.Value) ([]byte, error) {
	for s := args[0].Text(); s != ""; {
		_, size := utf8.DecodeLastRuneInString(s)
		dst, s = append(dst, s[len(s)-size:]...), s[:len(s)-size]
	}
	return dst, nil
}

func trimming(trim func(string, func(rune) bool) string) scalarBinder {
	return plain(func(args []value.Value) (value.Value, error) {
		return value.Text(trim(args[0].Text(), unicode.IsSpace)), nil
	}, asText)
}

func replace(args []value.Value) (value.Value, error) {
	s, find, replacement := args[0].Text(), args[1].Text(), args[2].Text()
	if find == "" {
		return args[0], nil
	}
	if growth := len(replacement) - len(find); growth > 0 && len(s)+growth*strings.Count(s, find) > maxTextBytes {
		return value.Null, blame(args[0], errTextTooLong)
	}
	return value.Text(strings.ReplaceAll(s, find, replacement)), nil
}

func translate(dst []byte, args []value.Value) ([]byte, error) {
	from, to := []rune(args[1].Text()), []rune(args[2].Text())
	if len(from) != len(to) {
		return dst, fmt.Errorf("%s and %s differ in length", Describe(args[1]), Describe(args[2]))
	}
	for _, r := range args[0].Text() {
		if i := slices.Index(from, r); i >= 0 {
			r = to[i]
		}
		dst = utf8.AppendRune(dst, r)
	}
	return dst, nil
}

func replicate(args []value.Value) (value.Value, error) { return repeat(args[0].Text(), args[1]) }

func space(args []value.Value) (value.Value, error) { return repeat(" ", args[0]) }

func repeat(s string, times value.Value) (value.Value, error) {
	switch n := times.Bigint(); {
	case n < 0:
		return value.Null, nil
	case s != "" && n > int64(maxTextBytes/len(s)):
		return value.Null, blame(times, errTextTooLong)
	default:
		return value.Text(strings.Repeat(s, int(n))), nil
	}
}

func character(args []value.Value) (value.Value, error) {
	if n := args[0].Bigint(); n == int64(rune(n)) && utf8.ValidRune(rune(n)) {
		return value.Text(string(rune(n))), nil
	}
	return value.Null, nil
}

func codePoint(args []value.Value) (value.Value, error) {
	if r, size := utf8.DecodeRuneInString(args[0].Text()); size > 0 {
		return value.Bigint(int64(r)), nil
	}
	return value.Null, nil
}

func bytesToBigint(args []value.Value) (value.Value, error) {
	raw := value.UnspellBytes(args[0].Text())
	if len(raw) < 1 || len(raw) > 8 {
		return value.Null, needed("1 to 8 bytes", args[0])
	}
	n := int64(int8(raw[0]))
	for i := 1; i < len(raw); i++ {
		n = n<<8 | int64(raw[i])
	}
	return value.Bigint(n), nil
}
