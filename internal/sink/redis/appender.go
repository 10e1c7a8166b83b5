package redis

import (
	"context"
	"slices"
	"strconv"
	"time"

	"tidemark/internal/redisconn"
	"tidemark/internal/value"
)

// positionDigits fits any uint64. Lua's numbers would not.
const positionDigits = 20

// appender adds entries to streams, each once. A hash in the streams' slot holds the last position written.
type appender struct {
	*pipeline
	settings []string
	entry    []string
}

// newAppender counts positions by run, task, generation and channel.
func newAppender(pipe *pipeline, channel string, ttl time.Duration, maxLen int64) *appender {
	scope := pipe.writer.Task + ":" + strconv.FormatInt(int64(pipe.writer.Generation), 10) + ":" + channel
	return &appender{pipeline: pipe, settings: []string{milliseconds(ttl), optional(maxLen), scope}}
}

func positionsKey(run, tag string) string { return redisconn.Namespace + run + ":positions" + tag }

// start begins an entry, for field to fill and queue to finish.
func (a *appender) start() { a.entry = append(a.entry[:0], "", "") }

func (a *appender) field(name, text string) { a.entry = append(a.entry, name, text) }

func (a *appender) queue(stream string, row int, position uint64, stopAtRejected bool) {
	c, isNew := a.callFor(appendScript, stream)
	if isNew {
		c.Keys = append(c.Keys, positionsKey(a.writer.Run, a.conn.TagBeside(stream)))
		c.Args = append(append(c.Args, a.settings...), flag(stopAtRejected, "stop"))
	}
	c.Keys = append(c.Keys, stream)
	a.entry[0], a.entry[1] = a.texts.keep(appendPosition(a.texts.bytes, position)), strconv.Itoa(len(a.entry)-2)
	a.add(c, row, a.entry)
}

// mustSend keeps a pipeline to one call a slot. A call that ran after a failed or stopped one would move the
// position past entries that were never written.
func (a *appender) mustSend() bool { return a.rows >= callRows || a.isFull() }

func appendPosition(dst []byte, position uint64) []byte {
	start := len(dst)
	dst = append(dst, make([]byte, positionDigits)...)
	for i := len(dst) - 1; i >= start; i-- {
		dst[i], position = '0'+byte(position%10), position/10
	}
	return dst
}

// ForgetPositions removes the positions that a run's stream outputs and dead letters have reached.
// The streams themselves stay.
func ForgetPositions(ctx context.Context, conn *redisconn.Conn, run string) error {
	for tags := range slices.Chunk(conn.EveryTag(), pipelineRows) {
		pipe := conn.Client.Pipeline()
		for _, tag := range tags {
			pipe.Unlink(ctx, positionsKey(run, tag))
		}
		if _, err := pipe.Exec(ctx); err != nil {
			return redisconn.Classify(err)
		}
	}
	return nil
}

// addColumns fills an entry with a row's columns. Redis takes no entry without a field.
func (a *appender) addColumns(fields []value.Field) {
	empty := true
	for _, field := range fields {
		if !field.Value.IsNull() {
			a.field(field.Name, a.texts.plain(field.Value))
			empty = false
		}
	}
	if empty {
		a.field("_empty", "true")
	}
}
