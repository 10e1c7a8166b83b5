package sink

import (
	"strings"

	"tidemark/internal/value"
)

// ReadStamp gives the time and the generation in a stamp's text, and reports whether it is one.
func ReadStamp(text string) (asOf, generation value.Time, ok bool) {
	if len(text) != 64 || strings.Trim(text, stampDigits) != "" {
		return 0, 0, false
	}
	return readInstant(text), readInstant(text[wordDigits+1:]), true
}

func readInstant(text string) value.Time {
	var n uint64
	for i := range wordDigits {
		n = n<<digitBits | uint64(strings.IndexByte(stampDigits, text[i]))
	}
	return value.Time(n ^ 1<<63)
}
