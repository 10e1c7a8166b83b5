package function

import (
	"strings"

	"tidemark/internal/function/pattern"
	"tidemark/internal/value"
)

// NewLike prepares one use of s LIKE pattern, for one goroutine. It is false if either side is NULL.
func NewLike() func(s, pattern value.Value) (bool, error) {
	patterns := textCache[*pattern.Like]{compile: pattern.CompileLike}
	return func(s, source value.Value) (bool, error) {
		if s.IsNull() || source.IsNull() {
			return false, nil
		}
		s, source, err := convertBoth(s, source, asText)
		return err == nil && patterns.get(source.Text()).Index(s.Text()) >= 0, err
	}
}

// maxCachedBytes bounds the sources in a textCache. Each counts for cacheEntryBytes more than its length.
const (
	maxCachedBytes  = 256 << 10
	cacheEntryBytes = 64
)

// textCache compiles a constant pattern once, and patterns from reference data once each.
type textCache[T any] struct {
	compile    func(string) T
	entries    map[string]*cached[T]
	latest     *cached[T]
	totalBytes int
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
		if c.entries == nil || c.totalBytes > maxCachedBytes {
			c.entries, c.totalBytes = map[string]*cached[T]{}, 0
		}
		source = strings.Clone(source)
		c.latest = &cached[T]{source: source, compiled: c.compile(source)}
		c.entries[source] = c.latest
		c.totalBytes += len(source) + cacheEntryBytes
	}
	return c.latest.compiled
}
