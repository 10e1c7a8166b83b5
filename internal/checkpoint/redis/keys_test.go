package redis

import (
	"strconv"
	"testing"
	"time"
)

func TestKeyOnTwoPartitionsIsFoundUntilTheRunIsForgotten(t *testing.T) {
	r, store := start(t)
	place := func(partition int32, digests ...string) [2]int {
		index, other, err := store.PlaceKeys(t.Context(), partition, digests, time.Hour)
		expect(t, err, nil)
		return [2]int{index, int(other)}
	}
	none := [2]int{-1, 0}
	expect(t, place(3, "a", "b"), none)
	expect(t, place(3, "b"), none)
	expect(t, place(1, "c", "b"), [2]int{1, 3})
	expect(t, r.Conn.Client.TTL(t.Context(), store.placedKey()).Val() > 0, true)
	expect(t, store.Forget(t.Context()), nil)
	expect(t, place(1, "b"), none)

	var many []any
	for i := range maxPlacedKeys {
		many = append(many, strconv.Itoa(i), 0)
	}
	expect(t, r.Conn.Client.HSet(t.Context(), store.placedKey(), many...).Err(), nil)
	expect(t, place(1, "d"), none)
	expect(t, r.Conn.Client.HLen(t.Context(), store.placedKey()).Val(), 1)
}
