package checkpoint

import (
	"context"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"

	"tidemark/internal/redisconn"
	"tidemark/internal/value"
)

// chunksInFlight is the length of a pipeline. It bounds Redis's buffers, and what one timeout must cover.
const chunksInFlight = 8

// chunkOf shares data's memory.
func chunkOf(data []byte, i int) string {
	return value.TextOver(data[i*chunkSize : min((i+1)*chunkSize, len(data))]).Text()
}

// readChunks joins and checks the data of a manifest. Get queues the read of one chunk.
func (r *Redis) readChunks(ctx context.Context, what string, m manifest,
	get func(pipe redis.Pipeliner, i int) *redis.StringCmd,
) ([]byte, error) {
	data := make([]byte, 0, m.size)
	for first := 0; first < m.chunks(); first += chunksInFlight {
		pipe := r.conn.Client.Pipeline()
		var chunks []*redis.StringCmd
		for i := first; i < min(first+chunksInFlight, m.chunks()); i++ {
			chunks = append(chunks, get(pipe, i))
		}
		if _, err := pipe.Exec(ctx); errors.Is(err, redis.Nil) {
			return nil, damaged(what, fmt.Sprintf("one of its %d chunks is missing", m.chunks()))
		} else if err != nil {
			return nil, redisconn.Classify(err)
		}
		for _, chunk := range chunks {
			data = append(data, chunk.Val()...)
		}
	}
	if manifestOf(data) != m {
		return nil, damaged(what, "its checksum does not match")
	}
	return data, nil
}
