package redis

import (
	"maps"
	"strconv"
	"strings"
	"testing"

	"tidemark/internal/redisconn/redistest"
	"tidemark/internal/sink"
	"tidemark/internal/sink/sinktest"
	"tidemark/internal/value"
)

// upsertTypes has each way of writing rows by id. They store the column n.
var upsertTypes = map[string]Options{
	"hash":       hashes,
	"json":       {Type: "json", Prefix: "stats", ID: []string{"id"}},
	"merge":      {Type: "hash", Prefix: "stats", ID: []string{"id"}, Merge: true},
	"changes":    {Type: "hash", Prefix: "stats", ID: []string{"id"}, Changes: &Changes{Stream: "changes"}},
	"indexed":    {Type: "hash", Prefix: "stats", ID: []string{"id"}, Index: &Index{Prefix: "index", By: []string{"id"}}},
	"capped set": {Type: "sorted_set", Prefix: "stats", Member: []string{"id"}, Score: "n", MaxLen: 1000},
	"sorted set": {Type: "sorted_set", Prefix: "stats", Member: []string{"id"}, Score: "n"},
}

func TestConformance(t *testing.T) {
	types := maps.Clone(upsertTypes)
	types["stream"] = Options{Type: "stream", Prefix: "log", ID: []string{"id"}}
	for name, cfg := range types {
		t.Run(name, func(t *testing.T) {
			sinktest.Run(t, func(t *testing.T) sinktest.Harness {
				r := redistest.Start(t)
				r.Resend = true
				return sinktest.Harness{
					Appends: cfg.Traits().Appends, Unfit: new(value.Null),
					Open:      func(writer sink.Writer) sink.Sink { return New(r.Conn, "out", cfg, writer, nil) },
					LoseReply: func() { r.LoseReply(1) },
					Read:      func() []int64 { return storedNumbers(t, r, cfg) },
				}
			})
		})
	}
}

func storedNumbers(t *testing.T, r *redistest.Server, cfg Options) (numbers []int64) {
	texts := columnOf(t, r.Conn, "log:k", "n")
	if cfg.Type != "stream" {
		byID, _ := documents(t, r.Conn, cfg)
		for id, text := range byID {
			if cfg.Index != nil {
				expect(t, listed(t, r, "index:"+strings.TrimPrefix(id, "stats:")), "[stats:"+strings.TrimPrefix(id, "stats:")+"]")
			}
			texts = append(texts, text)
		}
	}
	for _, text := range texts {
		n, err := strconv.ParseInt(text, 10, 64)
		expect(t, err, nil)
		numbers = append(numbers, n)
	}
	return numbers
}
