package function

import "strings"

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
