package redis

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	goredis "github.com/redis/go-redis/v9"

	"tidemark/internal/nocase"
	"tidemark/internal/record"
	"tidemark/internal/redisconn"
	"tidemark/internal/retry"
	"tidemark/internal/sink"
	"tidemark/internal/value"
)

// Replaced describes a range of results that a run has just written in full. A document in it that still has the
// stamp of an earlier run is one that the query no longer gives.
type Replaced struct {
	Output      sink.Output
	Writer      sink.Writer // with the run's generation
	TimeColumn  string      // the id column that holds the result's time
	First, Last value.Time
}

var unescaper = strings.NewReplacer("%3A", ":", "%25", "%")

// RemoveStale deletes those documents, and says how many there were. It sends ordinary deletions, so a document
// that is written meanwhile stays, a merged hash keeps the fields of others, and a change stream hears of each.
func RemoveStale(ctx context.Context, conn *redisconn.Conn, cfg Options, r Replaced) (removed int, err error) {
	deleter := New(conn, r.Output.Name, cfg, r.Writer, func(value.Value) (bool, error) { return true, nil })
	defer deleter.Close()
	stampName := formOf(cfg, r.Writer.Job, r.Output.Name).stampField
	err = conn.EachKey(ctx, cfg.Prefix+":", map[string]string{"hash": "hash", "json": "string"}[cfg.Type], func(keys []string) error {
		var candidates []string
		for _, key := range keys {
			if _, at, ok := r.parseKey(cfg, key); ok && r.First <= at && at <= r.Last {
				candidates = append(candidates, key)
			}
		}
		documents, err := readDocuments(ctx, conn, cfg, candidates)
		if err != nil {
			return err
		}
		deletions := record.Results{Names: r.Output.Columns, Rows: record.Batch{Width: len(r.Output.Columns)}}
		for i, document := range documents {
			ids, at, _ := r.parseKey(cfg, candidates[i])
			asOf, generation, stamped := sink.ReadStamp(document[stampName])
			// Its own copy of the time tells our document from one whose key only looks like ours.
			if own, _ := value.ParseTime(fieldOf(document, r.TimeColumn)); stamped && own == at && generation < r.Writer.Generation {
				deletions.Rows.Append(r.rowOf(cfg, ids, document), record.RowOrder{Time: at})
				deletions.Versions = append(deletions.Versions, record.ResultVersion{AsOf: max(asOf, at), Finality: record.Complete})
			}
		}
		if deletions.Rows.Len() == 0 {
			return nil
		}
		rejected, err := deleter.Write(ctx, &deletions, false)
		if removed += deletions.Rows.Len(); len(rejected) > 0 {
			return retry.Permanent(fmt.Errorf("a document that the query no longer gives cannot be removed: %s", rejected[0].Reason))
		}
		return err
	})
	return removed, err
}

func (r *Replaced) parseKey(cfg Options, key string) (ids []string, at value.Time, ok bool) {
	ids = strings.SplitN(key[len(cfg.Prefix)+1:], ":", len(cfg.ID))
	if len(ids) < len(cfg.ID) {
		return nil, 0, false
	}
	for i := range len(ids) - 1 {
		ids[i] = unescaper.Replace(ids[i])
	}
	at, ok = value.ParseTime(ids[nocase.Index(cfg.ID, r.TimeColumn)])
	return ids, at, ok
}

// rowOf gives a row that has the document's key, and its fields as text.
func (r *Replaced) rowOf(cfg Options, ids []string, document map[string]string) []value.Value {
	row := make([]value.Value, len(r.Output.Columns))
	for i, column := range r.Output.Columns {
		if id := nocase.Index(cfg.ID, column); id >= 0 {
			row[i] = value.Text(ids[id])
		} else if text := fieldOf(document, column); text != "" {
			row[i] = value.Text(text)
		}
	}
	return row
}

func fieldOf(document map[string]string, column string) string {
	return document[nocase.Key(document, column)]
}

// readDocuments gives each key's fields as text. A key that has gone, or holds no JSON object, has none.
func readDocuments(ctx context.Context, conn *redisconn.Conn, cfg Options, keys []string) ([]map[string]string, error) {
	replies, err := conn.Client.Pipelined(ctx, func(pipe goredis.Pipeliner) error {
		for _, key := range keys {
			if cfg.Type == "json" {
				pipe.Get(ctx, key)
			} else {
				pipe.HGetAll(ctx, key)
			}
		}
		return nil
	})
	documents := make([]map[string]string, len(replies))
	for i, reply := range replies {
		if err = reply.Err(); err != nil && !errors.Is(err, goredis.Nil) {
			break
		}
		switch err = nil; reply := reply.(type) {
		case *goredis.MapStringStringCmd:
			documents[i] = reply.Val()
		case *goredis.StringCmd:
			documents[i] = jsonFields(reply.Val())
		}
	}
	return documents, redisconn.Classify(err)
}

func jsonFields(document string) map[string]string {
	var members map[string]json.RawMessage
	if json.Unmarshal([]byte(document), &members) != nil {
		return nil
	}
	fields := map[string]string{}
	for name, member := range members {
		var text string
		if json.Unmarshal(member, &text) != nil {
			text = string(member)
		}
		fields[name] = text
	}
	return fields
}
