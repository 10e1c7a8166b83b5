package redis

import (
	"errors"
	"slices"
	"testing"

	"github.com/alicebob/miniredis/v2/server"
	"tidemark/internal/checkpoint"
)

func TestBlobsAreDroppedOnRedis60(t *testing.T) {
	redis, store := start(t)
	redis.Server().SetPreHook(func(peer *server.Peer, command string, args ...string) bool {
		tooNew := command == "ZRANGE" && slices.Contains(args, "byscore")
		if tooNew {
			peer.WriteError("ERR syntax error")
		}
		return tooNew
	})
	expect(t, store.PutBlob(t.Context(), "d", []byte("rows")), nil)
	expect(t, store.DropBlobsUnusedSince(t.Context(), 0), nil)
	expect(t, errors.Is(store.KeepBlob(t.Context(), "d"), checkpoint.ErrNoBlob), true)
}
