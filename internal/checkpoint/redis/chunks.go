package redis

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/redis/go-redis/v9"

	"tidemark/internal/checkpoint"
	"tidemark/internal/redisconn"
	"tidemark/internal/value"
)

// chunksInFlight is the length of a pipeline. It bounds Redis's buffers, and what one timeout must cover.
const chunksInFlight = 8

// chunkSize keeps each command short enough not to stall Redis's other clients.
const chunkSize = 1 << 20

func chunkCount(c checkpoint.Contents) int { return (c.Size + chunkSize - 1) / chunkSize }

// chunkOf shares data's memory.
func chunkOf(data []byte, i int) string {
	return value.UnsafeText(data[i*chunkSize : min((i+1)*chunkSize, len(data))]).Text()
}

// readChunks gives the bytes of each of the contents, and checks them. Get queues the read of one chunk of the nth.
func (r *Store) readChunks(ctx context.Context, what string, all []checkpoint.Contents, get func(pipe redis.Pipeliner, n, i int) *redis.StringCmd) ([][]byte, error) {
	type chunk struct{ n, i int }
	var chunks []chunk
	data := make([][]byte, len(all))
	for n, c := range all {
		data[n] = make([]byte, 0, c.Size)
		for i := range chunkCount(c) {
			chunks = append(chunks, chunk{n, i})
		}
	}
	for group := range slices.Chunk(chunks, chunksInFlight) {
		pipe := r.conn.Client.Pipeline()
		var replies []*redis.StringCmd
		for _, c := range group {
			replies = append(replies, get(pipe, c.n, c.i))
		}
		if _, err := pipe.Exec(ctx); errors.Is(err, redis.Nil) {
			return nil, checkpoint.Damaged(what, fmt.Sprintf("one of its %d chunks is missing", len(chunks)))
		} else if err != nil {
			return nil, redisconn.Classify(err)
		}
		for i, c := range group {
			data[c.n] = append(data[c.n], replies[i].Val()...)
		}
	}
	for n, c := range all {
		if checkpoint.ContentsOf(data[n]) != c {
			return nil, checkpoint.Damaged(what, "its checksum does not match")
		}
	}
	return data, nil
}
