package redis

import (
	"strings"
	"testing"

	"github.com/alicebob/miniredis/v2/server"

	"tidemark/internal/redisconn/redistest"
)

func TestDeadLettersArePagedOnRedis60(t *testing.T) {
	r := redistest.Start(t)
	r.Server().SetPreHook(func(peer *server.Peer, command string, args ...string) bool {
		tooNew := command == "XRANGE" && strings.HasPrefix(args[1], "(")
		if tooNew {
			peer.WriteError("ERR Invalid stream ID specified as stream command argument")
		}
		return tooNew
	})
	for _, id := range []string{"5-0", "5-1", "7-0", "8-0"} {
		_, err := r.XAdd("tidemark:fleet:dead-letters", id, []string{"reason", "late"})
		expect(t, err, nil)
	}
	for after, want := range map[string]string{"": "5-0 5-1", "5-0": "5-1 7-0", "6-0": "7-0 8-0", "8-0": ""} {
		page, err := NewDeadLetters(r.Conn, "fleet").Read(t.Context(), after, 2)
		expect(t, err, nil)
		var ids []string
		for _, letter := range page {
			ids = append(ids, letter.ID)
		}
		expect(t, strings.Join(ids, " "), want)
	}
}
