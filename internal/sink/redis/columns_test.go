package redis

import (
	"testing"

	"tidemark/internal/redisconn/redistest"
)

func TestOneValueIsOneKey(t *testing.T) {
	r := redistest.Start(t)
	s := New(r.Conn, "out", hashes, live, nil)
	write(t, s, "id n", at(1, 8, 1), at(2, 8.0, 2), at(1, "9", 3), at(2, 9, 4), at(1, "8.0", 5), at(1, "", 6), at(1, "\xc8", 7), at(1, "\xc9", 8))
	for key, n := range map[string]string{"8": "2", "9": "4", "8.0": "5", "": "6", "\xc8": "7", "\xc9": "8"} {
		expect(t, hashAt(t, r.Conn, "stats:"+key)["n"], n)
	}
}

func TestEmptyTextIsAMemberLikeAnyOther(t *testing.T) {
	r := redistest.Start(t)
	cfg := Options{Type: "sorted_set", Prefix: "top", ID: []string{"a", "b"}, Member: []string{"m"}, Score: "n"}
	write(t, New(r.Conn, "out", cfg, live, whenNegative), "a b m n", at(1, "", "", "", 1), at(1, "", "", "x", 2), at(1, "", ":", "", 3))
	expect(t, r.Conn.Client.ZRange(t.Context(), "top::", 0, -1).Val(), []string{"", "x"})
	expect(t, r.Conn.Client.ZRange(t.Context(), "top:::", 0, -1).Val(), []string{""})
}
