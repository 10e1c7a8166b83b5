package redisconn

import (
	"strconv"
	"strings"
	"sync"
)

const slotCount = 16384

// HashTag gives the part of key between its first { and the next }, which alone decides its slot, or "".
func HashTag(key string) string {
	_, rest, _ := strings.Cut(key, "{")
	if tag, _, closed := strings.Cut(rest, "}"); closed {
		return tag
	}
	return ""
}

// Slot gives the same number for keys that one script may touch together: 0 unless Redis is a Cluster.
func (c *Conn) Slot(key string) int {
	if c.cluster == nil {
		return 0
	}
	return slotOf(key)
}

// TagBeside gives a hash tag, braces included, that puts another key in key's slot: "" unless Redis is a Cluster.
// Wrapping key itself in braces would fail for one that holds a brace.
func (c *Conn) TagBeside(key string) string {
	if c.cluster == nil {
		return ""
	}
	return slotTags()[slotOf(key)]
}

// EveryTag lists all that TagBeside can give.
func (c *Conn) EveryTag() []string {
	if c.cluster == nil {
		return []string{""}
	}
	return slotTags()
}

// slotOf is Redis's CRC-16 (XMODEM) of a key, which go-redis does not export.
func slotOf(key string) int {
	if tag := HashTag(key); tag != "" {
		key = tag
	}
	var crc uint16
	for i := range len(key) {
		x := crc>>8 ^ uint16(key[i])
		x ^= x >> 4
		crc = crc<<8 ^ x<<12 ^ x<<5 ^ x
	}
	return int(crc % slotCount)
}

// slotTags holds, for each slot, the lowest number that hashes to it. Stored keys depend on this choice.
var slotTags = sync.OnceValue(func() []string {
	tags := make([]string, slotCount)
	for n, missing := 0, slotCount; missing > 0; n++ {
		number := strconv.Itoa(n)
		if slot := slotOf(number); tags[slot] == "" {
			tags[slot] = "{" + number + "}"
			missing--
		}
	}
	return tags
})
