package redisconn

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"

	"tidemark/internal/record"
	"tidemark/internal/value"
)

const (
	keyField = "_key"
	scanPage = 1000
)

var globCharacter = regexp.MustCompile(`[\\*?\[\]]`)

// ReadHashes gives the hashes under a prefix as records of text, sorted by key and field name, with the rest of
// the key in _key. A colon follows the prefix, as it does an output's, unless it ends in one. It gives up once they and their
// stored copy need more than so many bytes of memory.
func (c *Conn) ReadHashes(ctx context.Context, prefix string, memory int) ([]value.Value, error) {
	prefix = strings.TrimSuffix(prefix, ":") + ":"
	keys, err := c.hashKeys(ctx, prefix)
	if err != nil {
		return nil, err
	}
	records := make([]value.Value, 0, len(keys))
	for page := range slices.Chunk(keys, scanPage) {
		pipe := c.Client.Pipeline()
		hashes := make([]*redis.MapStringStringCmd, len(page))
		for i, key := range page {
			hashes[i] = pipe.HGetAll(ctx, key)
		}
		if _, err := pipe.Exec(ctx); redis.HasErrorPrefix(err, "WRONGTYPE") {
			return nil, fmt.Errorf("a key under %q changed its type while it was read", prefix)
		} else if err != nil {
			return nil, Classify(err)
		}
		for i, hash := range hashes {
			if fields := hash.Val(); len(fields) > 0 { // or it was deleted since the scan
				fields[keyField] = page[i][len(prefix):]
				records = append(records, recordOf(fields))
				if memory -= 2 * records[len(records)-1].Size(); memory < 0 {
					return nil, record.ErrSnapshotMemory
				}
			}
		}
	}
	return records, nil
}

func (c *Conn) hashKeys(ctx context.Context, prefix string) (keys []string, err error) {
	err = c.EachKey(ctx, prefix, "hash", func(page []string) error {
		keys = append(keys, page...)
		return nil
	})
	slices.Sort(keys)
	return slices.Compact(keys), err
}

// EachKey hands visit the keys of one type that begin with a prefix, one page at a time. A key may come twice.
func (c *Conn) EachKey(ctx context.Context, prefix, keyType string, visit func(keys []string) error) error {
	pattern := globCharacter.ReplaceAllString(prefix, `\$0`) + "*"
	var turn sync.Mutex
	return c.eachMaster(ctx, func(ctx context.Context, master *redis.Client) error {
		turn.Lock()
		defer turn.Unlock()
		for cursor := uint64(0); ; {
			keys, next, err := master.ScanType(ctx, cursor, pattern, scanPage, keyType).Result()
			if err != nil {
				return Classify(err)
			}
			if err := visit(keys); err != nil || next == 0 {
				return err
			}
			cursor = next
		}
	})
}

func recordOf(texts map[string]string) value.Value {
	fields := make([]value.Field, 0, len(texts))
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		fields = append(fields, value.Field{Name: value.SpellBytes(name), Value: value.Text(value.SpellBytes(texts[name]))})
	}
	return value.Record(fields)
}
