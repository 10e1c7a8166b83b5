// Package redis writes results and dead letters to the job's Redis, through Lua scripts. A row that is sent again
// changes nothing: a document keeps the stamp of its row (sink.Stamp), and a stream the position of its last entry.
// Receipts (receipt.go) notice when Redis loses acknowledged writes in a failover.
package redis

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"tidemark/internal/record"
	"tidemark/internal/redisconn"
	"tidemark/internal/retry"
	"tidemark/internal/sink"
	"tidemark/internal/value"
)

// New gives the sink of a Redis output. DeleteWhen, if not nil, picks the rows that delete their document;
// it must not keep the record. If Check refuses the output, so does every Write.
func New(conn *redisconn.Conn, output string, cfg Options, writer sink.Writer,
	deleteWhen func(record value.Value) (bool, error),
) sink.Sink {
	pipe := newPipeline(conn, output, writer)
	if err := Check(conn, output, cfg); err != nil {
		return refusal{pipe, err}
	}
	if cfg.Type == "stream" {
		return newStream(pipe, output, cfg)
	}
	return newUpsert(pipe, output, cfg, deleteWhen)
}

// Check gives a permanent error for an output that cannot be kept right on this Redis.
func Check(conn *redisconn.Conn, output string, cfg Options) error {
	var why string
	switch changes, index := cfg.Changes, cfg.Index; {
	case isOurs(cfg.Prefix) || changes != nil && isOurs(changes.Stream) || index != nil && isOurs(index.Prefix):
		why = "keys under " + redisconn.Namespace + " are Tidemark's own; choose another name"
	case changes != nil && conn.IsCluster() && !shareTag(cfg.Prefix, changes.Stream):
		why = "on Redis Cluster a document and its change stream can be written together only within one slot; " +
			"give both the same hash tag, as in prefix \"{orders}\" and stream \"{orders}-changes\", which puts them on one node"
	case index != nil && conn.IsCluster() && !shareTag(cfg.Prefix, index.Prefix):
		why = "on Redis Cluster a document and its index can be written together only within one slot; " +
			"give the prefix a hash tag, as in \"{stats}\", and index.prefix the same one if it is set, which puts them on one node"
	default:
		return nil
	}
	return retry.Permanent(fmt.Errorf("output %s: %s", output, why))
}

func isOurs(prefix string) bool { return strings.HasPrefix(prefix+":", redisconn.Namespace) }

func shareTag(a, b string) bool {
	return redisconn.HashTag(a) != "" && redisconn.HashTag(a) == redisconn.HashTag(b)
}

type refusal struct {
	*pipeline
	err error
}

func (r refusal) Write(context.Context, *record.Results, bool) ([]sink.Rejection, error) {
	return nil, r.err
}

func wrongTypeReason(key, wanted string) string {
	return fmt.Sprintf("the key %q holds another type than %s; delete it or change the prefix", key, wanted)
}

func inRowOrder(rejections []sink.Rejection) []sink.Rejection {
	slices.SortFunc(rejections, func(a, b sink.Rejection) int { return cmp.Compare(a.Row, b.Row) })
	return rejections
}
