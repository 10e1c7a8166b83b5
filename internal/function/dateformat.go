package function

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"tidemark/internal/value"
)

const maxDatePatternBytes = 1024

// dateFields gives Go's layout for each run of letters in a Java date pattern. S and H need more than a layout.
var dateFields = map[string]string{
	"yyyy": "2006", "yy": "06", "MMMM": "January", "MMM": "Jan", "MM": "01", "M": "1", "dd": "02", "d": "2", "DDD": "002",
	"EEEE": "Monday", "EEE": "Mon", "E": "Mon", "HH": "15", "hh": "03", "h": "3", "mm": "04", "m": "4", "ss": "05", "s": "5", "a": "PM",
}

const dateFieldList = "yyyy, yy, MMMM, MMM, MM, M, dd, d, DDD, EEEE, EEE, HH, H, hh, h, a, mm, m, ss, s and one to nine S"

// dateWriter adds one piece of a formatted date.
type dateWriter = func(dst []byte, t time.Time) []byte

func compileDatePattern(source string) (writers []dateWriter, err error) {
	if len(source) > maxDatePatternBytes {
		return nil, fmt.Errorf("the format has %d bytes, and the limit is %d", len(source), maxDatePatternBytes)
	}
	quoted := false
	for source != "" {
		c, size := source[0], 1
		literal := source[:1]
		write := func(dst []byte, _ time.Time) []byte { return append(dst, literal...) }
		switch {
		case strings.HasPrefix(source, "''"):
			size = 2
		case c == '\'':
			quoted, literal = !quoted, ""
		case quoted:
		case c == '%':
			return nil, errors.New("the format takes letters, as in yyyy-MM-dd HH:mm:ss, and no % codes")
		case c|0x20 >= 'a' && c|0x20 <= 'z':
			size = len(source) - len(strings.TrimLeft(source, literal))
			if write = dateField(source[:size]); write == nil {
				return nil, fmt.Errorf("the format has %s, and the fields are %s; put other letters between single quotes", source[:size], dateFieldList)
			}
		}
		writers, source = append(writers, write), source[size:]
	}
	if quoted {
		return nil, errors.New("the format has a quote that is not closed")
	}
	return writers, nil
}

func dateField(letters string) dateWriter {
	switch layout := dateFields[letters]; {
	case layout != "":
		return func(dst []byte, t time.Time) []byte { return t.AppendFormat(dst, layout) }
	case letters == "H":
		return func(dst []byte, t time.Time) []byte { return value.AppendPlain(dst, value.Bigint(int64(t.Hour()))) }
	case letters[0] == 'S' && len(letters) <= 9:
		layout = "." + strings.Repeat("0", len(letters))
		return func(dst []byte, t time.Time) []byte {
			point := len(dst)
			dst = t.AppendFormat(dst, layout)
			return append(dst[:point], dst[point+1:]...)
		}
	}
	return nil
}

// formatting binds a function that converts its first argument to a datetime, and formats it by its second.
func formatting(toDatetime conversion) scalarBinder {
	return func(call Call) (Scalar, error) {
		format := Arg{}
		if len(call.Args) > 1 {
			format = call.Args[1]
		}
		patterns, err := compiledArg(format, 16<<10, compileDatePattern)
		if err != nil {
			return nil, err
		}
		// Events come in about the order of their times, so most fall in the second of the one before.
		var lastSource, lastText []byte
		lastSecond := value.Never
		return building(func(dst []byte, args []value.Value) ([]byte, error) {
			source, t := "yyyy-MM-dd HH:mm:ss", args[0].Datetime()
			if len(args) > 1 {
				source = args[1].Text()
			}
			if t/value.Second == lastSecond && source == string(lastSource) {
				return append(dst, lastText...), nil
			}
			writers, err := patterns(source)
			for _, write := range writers {
				dst = write(dst, t.Go())
			}
			if err == nil && !strings.Contains(source, "S") {
				lastSecond, lastSource, lastText = t/value.Second, append(lastSource[:0], source...), append(lastText[:0], dst...)
			}
			return dst, err
		}, toDatetime, asText)(call)
	}
}
