package redis

import (
	"context"

	"github.com/redis/go-redis/v9"

	redisstore "tidemark/internal/checkpoint/redis"
	"tidemark/internal/redisconn"
	"tidemark/internal/sink"
)

// A call is long enough to spread a script's fixed cost, and short enough to keep Redis's other clients waiting
// for a millisecond at most. A pipeline bounds our buffers and what one timeout must cover.
const (
	callRows      = 256
	pipelineRows  = 16 * callRows
	pipelineBytes = 4 << 20
)

// call is a script call that is being filled with rows.
type call struct {
	redisconn.Call
	rows  []int // what the caller knows each row by
	shape int   // the shape of its last row, for upserts
}

// pipeline gathers rows into calls, slot by slot, and sends them together. It reuses all its memory.
type pipeline struct {
	conn  *redisconn.Conn
	texts texts // reset by each send

	calls   []*call
	used    int
	filling map[int]*call // by slot
	sending []*redisconn.Call
	rows    int
	bytes   int

	// These notice lost writes, as receipt.go explains.
	writer       sink.Writer
	headKey      string
	receiptKey   string
	numbered     uint64
	acknowledged uint64
}

func newPipeline(conn *redisconn.Conn, output string, writer sink.Writer) *pipeline {
	p := &pipeline{conn: conn, writer: writer, filling: map[int]*call{}}
	if conn.IsCluster() {
		return p
	}
	p.receiptKey = redisconn.Namespace + writer.Run + ":receipt:" + writer.Task + ":" + writer.Owner + ":" + output
	if writer.Journaled != nil {
		p.headKey = redisstore.HeadKey(writer.Run, writer.Task)
	}
	return p
}

// callFor gives a call with room for a row in key's slot. If it is new, the caller must add the script's settings.
func (p *pipeline) callFor(script *redisconn.Script, key string) (c *call, isNew bool) {
	slot := p.conn.Slot(key)
	if c = p.filling[slot]; c != nil && len(c.rows) < callRows {
		return c, false
	}
	if p.used == len(p.calls) {
		p.calls = append(p.calls, new(call))
	}
	c = p.calls[p.used]
	p.used++
	p.filling[slot] = c
	c.Script, c.Keys, c.Args, c.rows, c.shape = script, c.Keys[:0], append(c.Args[:0], "", "", "", ""), c.rows[:0], -1
	if p.headKey != "" {
		c.Keys = append(c.Keys, p.headKey)
	}
	if p.receiptKey != "" {
		c.Keys = append(c.Keys, p.receiptKey)
	}
	return c, true
}

// add puts a row's arguments in a call.
func (p *pipeline) add(c *call, row int, args []string) {
	c.rows, c.Args = append(c.rows, row), append(c.Args, args...)
	p.rows++
	p.bytes += sizeOf(args)
}

func (p *pipeline) isFull() bool { return p.rows >= pipelineRows || p.bytes >= pipelineBytes }

// send runs the calls and empties the pipeline. Found hears of each row that a script did not write.
func (p *pipeline) send(ctx context.Context, found func(row int, what problem)) error {
	defer p.reset()
	if p.used == 0 {
		return nil
	}
	p.guard()
	if err := p.conn.Run(ctx, p.sending...); redis.HasErrorPrefix(err, "ROLLEDBACK") {
		return sink.ErrRolledBack
	} else if err != nil {
		return err
	}
	p.acknowledged = p.numbered
	for _, c := range p.calls[:p.used] {
		pairs, err := c.Reply.Int64Slice()
		if err != nil {
			return err
		}
		for i := 0; i < len(pairs); i += 2 {
			found(c.rows[pairs[i]], problem(pairs[i+1]))
		}
	}
	return nil
}

func (p *pipeline) reset() {
	for _, c := range p.calls[:p.used] {
		clear(c.Args) // they may point into a fetch buffer
	}
	clear(p.filling)
	p.texts.reset()
	p.sending, p.used, p.rows, p.bytes = p.sending[:0], 0, 0, 0
}
