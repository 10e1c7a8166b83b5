package redis

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"tidemark/internal/record"
	"tidemark/internal/redisconn"
	"tidemark/internal/retry"
	"tidemark/internal/sink"
	"tidemark/internal/value"
)

// DeadLetters is a job's capped stream of the records that it could not use. It is safe for concurrent use.
type DeadLetters struct {
	conn *redisconn.Conn
	key  string
}

// NewDeadLetters gives the dead letters that all runs of a job share.
func NewDeadLetters(conn *redisconn.Conn, job string) *DeadLetters {
	return &DeadLetters{conn: conn, key: redisconn.Namespace + job + ":dead-letters"}
}

// For gives the writer for one owner of a task.
func (d *DeadLetters) For(writer sink.Writer) sink.DeadLetterWriter {
	// No output has this name, so the receipt is the letters' own.
	return &taskLetters{pipeline: newPipeline(d.conn, "", writer), key: d.key}
}

type taskLetters struct {
	*pipeline
	key string
}

// Append implements sink.DeadLetterWriter.
func (d *taskLetters) Append(ctx context.Context, channel string, first uint64, letters []record.DeadLetter) error {
	a := newAppender(d.pipeline, "dead-letters:"+channel, 0, sink.MaxDeadLetters)
	blocked := false
	for i := max(len(letters)-sink.MaxDeadLetters, 0); i < len(letters) && !blocked; i++ {
		a.start()
		addLetter(a, letters[i])
		a.queue(d.key, i, first+uint64(i), true)
		if a.mustSend() || i == len(letters)-1 {
			if err := a.send(ctx, func(int, problem) { blocked = true }); err != nil {
				return err
			}
		}
	}
	if blocked {
		return retry.Permanent(fmt.Errorf("the key %s holds another type than a stream; delete it", d.key))
	}
	return nil
}

func addLetter(a *appender, letter record.DeadLetter) {
	letter.Cut(record.MaxPayloadBytes)
	a.field("reason", string(letter.Reason))
	a.field("detail", strings.ToValidUTF8(letter.Detail[:min(len(letter.Detail), record.MaxDetailBytes)], ""))
	a.field("origin", letter.Origin)
	if letter.Topic != "" {
		a.field("topic", letter.Topic)
	}
	a.field("partition", a.texts.plain(value.Bigint(int64(letter.Partition))))
	a.field("offset", a.texts.plain(value.Bigint(letter.Offset)))
	a.field("run", a.writer.Run)
	task, _, _ := strings.Cut(a.writer.Task, "@") // what follows names the takeover
	a.field("task", task)
	a.field("payload", value.UnsafeText(letter.Payload).Text())
	if letter.CutFrom > 0 {
		a.field("cut_from", strconv.Itoa(letter.CutFrom))
	}
}

// Read gives up to count letters, oldest first, that follow the one with the given id; "" reads from the start.
func (d *DeadLetters) Read(ctx context.Context, after string, count int) ([]sink.StoredLetter, error) {
	// Redis 6.0 cannot leave out the start of a range.
	letters, err := storedLetters(d.conn.Client.XRangeN(ctx, d.key, cmp.Or(after, "-"), "+", int64(count)+1))
	if len(letters) > 0 && letters[0].ID == after {
		letters = letters[1:]
	}
	return letters[:min(len(letters), count)], err
}

// Latest gives up to count letters, newest first.
func (d *DeadLetters) Latest(ctx context.Context, count int) ([]sink.StoredLetter, error) {
	return storedLetters(d.conn.Client.XRevRangeN(ctx, d.key, "+", "-", int64(count)))
}

func storedLetters(reply *redis.XMessageSliceCmd) ([]sink.StoredLetter, error) {
	entries, err := reply.Result()
	if err != nil {
		return nil, redisconn.Classify(err)
	}
	letters := slices.Grow([]sink.StoredLetter(nil), len(entries))
	for _, entry := range entries {
		letters = append(letters, storedLetter(entry))
	}
	return letters, nil
}

// storedLetter reads a field that is missing as empty or 0: the stream is only ever shown.
func storedLetter(entry redis.XMessage) sink.StoredLetter {
	text := func(name string) string {
		field, _ := entry.Values[name].(string)
		return field
	}
	number := func(digits string) int64 {
		n, _ := strconv.ParseInt(digits, 10, 64)
		return n
	}
	storedAt, _, _ := strings.Cut(entry.ID, "-")
	return sink.StoredLetter{
		DeadLetter: record.DeadLetter{
			Reason: record.Reason(text("reason")), Detail: text("detail"), Origin: text("origin"), Topic: text("topic"),
			Partition: int32(number(text("partition"))), Offset: number(text("offset")), Payload: []byte(text("payload")),
			CutFrom: int(number(text("cut_from"))),
		},
		ID: entry.ID, StoredAt: value.UnixMilli(number(storedAt)),
		Run: text("run"), Task: text("task"),
	}
}
