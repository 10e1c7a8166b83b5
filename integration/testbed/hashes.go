package testbed

import (
	"context"
	"maps"
	"regexp"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"
)

// Hashes holds the fields of each key.
type Hashes map[string]map[string]string

var globCharacter = regexp.MustCompile(`[*?[\]\\]`)

// ReadHashes returns the hashes whose keys start with the prefix, from a server or a whole cluster.
func ReadHashes(ctx context.Context, client redis.UniversalClient, prefix string) (Hashes, error) {
	pattern := globCharacter.ReplaceAllString(prefix, `\$0`) + "*"
	hashes := Hashes{}
	cluster, isCluster := client.(*redis.ClusterClient)
	if !isCluster {
		return hashes, hashes.scan(ctx, client, pattern)
	}
	var turn sync.Mutex
	return hashes, cluster.ForEachMaster(ctx, func(ctx context.Context, node *redis.Client) error {
		turn.Lock()
		defer turn.Unlock()
		return hashes.scan(ctx, node, pattern)
	})
}

func (h Hashes) scan(ctx context.Context, node redis.Cmdable, pattern string) error {
	for cursor := uint64(0); ; {
		keys, next, err := node.ScanType(ctx, cursor, pattern, 1000, "hash").Result()
		if err != nil {
			return err
		}
		if err := h.read(ctx, node, keys); err != nil || next == 0 {
			return err
		}
		cursor = next
	}
}

func (h Hashes) read(ctx context.Context, node redis.Cmdable, keys []string) error {
	pipeline := node.Pipeline()
	replies := make([]*redis.MapStringStringCmd, len(keys))
	for i, key := range keys {
		replies[i] = pipeline.HGetAll(ctx, key)
	}
	_, err := pipeline.Exec(ctx)
	for i, reply := range replies {
		if fields := reply.Val(); len(fields) > 0 { // else it was deleted since the scan
			h[keys[i]] = fields
		}
	}
	return err
}

// Columns returns a copy without the fields that the processor adds, whose names start with "_".
func (h Hashes) Columns() Hashes {
	columns := make(Hashes, len(h))
	for key, fields := range h {
		columns[key] = maps.Clone(fields)
		maps.DeleteFunc(columns[key], func(name, _ string) bool { return strings.HasPrefix(name, "_") })
	}
	return columns
}
