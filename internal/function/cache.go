package function

import (
	"strings"

	"tidemark/internal/value"
)

// cacheEntryBytes is what an entry counts for beyond its source.
const cacheEntryBytes = 64

// textCache compiles a constant once, and the patterns or shapes of reference data once each.
// When its sources pass the limit it starts again.
type textCache[T any] struct {
	compile func(string) T
	limit   int

	entries map[string]*cached[T]
	latest  *cached[T]
	bytes   int
}

type cached[T any] struct {
	source   string
	compiled T
}

func (c *textCache[T]) get(source string) T {
	if c.latest != nil && c.latest.source == source {
		return c.latest.compiled
	}
	if c.latest = c.entries[source]; c.latest == nil {
		if c.entries == nil || c.bytes > c.limit {
			c.entries, c.bytes = map[string]*cached[T]{}, 0
		}
		source = strings.Clone(source)
		c.latest = &cached[T]{source: source, compiled: c.compile(source)}
		c.entries[source] = c.latest
		c.bytes += len(source) + cacheEntryBytes
	}
	return c.latest.compiled
}

// compiledArg gives a function that compiles the values of a text argument, such as a pattern, through a cache.
// Its own error is that of a constant which does not compile.
func compiledArg[T any](arg Arg, limit int, compile func(string) (T, error)) (get func(string) (T, error), err error) {
	type outcome struct {
		compiled T
		err      error
	}
	cache := textCache[outcome]{limit: limit, compile: func(source string) outcome {
		compiled, err := compile(source)
		return outcome{compiled, err}
	}}
	get = func(source string) (T, error) {
		found := cache.get(source)
		return found.compiled, found.err
	}
	if arg.Value.Kind() == value.KindText {
		_, err = get(arg.Value.Text())
	}
	return get, err
}
