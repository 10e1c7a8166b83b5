package redisconn

import (
	"context"
	"slices"

	"github.com/redis/go-redis/v9"
)

// Trait changes how a script is run.
type Trait int

// The traits.
const (
	// EvenWhenFull lets a script write past maxmemory. Others are refused before they start.
	EvenWhenFull Trait = iota
	// Expendable spares a script the wait for replicas on Cluster.
	Expendable
)

// Script is a Lua script. It must be safe to run twice, as go-redis resends after a lost reply.
type Script struct {
	plain, flagged scriptText // miniredis cannot parse a #! line
	expendable     bool
}

type scriptText struct{ source, digest string }

// emptyWrite stands in for allow-oom on Redis 6, which lets a script pass maxmemory once it has tried any write.
// It changes nothing, whatever the key's type: none of our sets has an empty member.
const emptyWrite = "redis.pcall('SREM', KEYS[1], '')\n"

// NewScript prepares a script.
func NewScript(source string, traits ...Trait) *Script {
	plain, flagged := source, "#!lua\n"+source
	if slices.Contains(traits, EvenWhenFull) {
		plain, flagged = emptyWrite+source, "#!lua flags=allow-oom\n"+source
	}
	return &Script{
		plain:      scriptText{plain, redis.NewScript(plain).Hash()},
		flagged:    scriptText{flagged, redis.NewScript(flagged).Hash()},
		expendable: slices.Contains(traits, Expendable),
	}
}

func (c *Conn) textOf(script *Script) *scriptText {
	if c.scriptFlags {
		return &script.flagged
	}
	return &script.plain
}

// Call is one run of a script, on at least one key. On Cluster its keys must share a slot. It can be reused.
type Call struct {
	Script *Script
	Keys   []string
	Args   []string
	Reply  *redis.Cmd // set by Run

	wire []any
}

// queue adds the call to a pipeline. Pointers to strings fit an interface with no allocation.
func (c *Conn) queue(ctx context.Context, pipe redis.Pipeliner, call *Call, sendSource bool) {
	text := c.textOf(call.Script)
	call.wire = append(slices.Grow(call.wire[:0], 3+len(call.Keys)+len(call.Args)), "evalsha", &text.digest, len(call.Keys))
	if sendSource {
		call.wire[0], call.wire[1] = "eval", &text.source
	}
	for i := range call.Keys {
		call.wire = append(call.wire, &call.Keys[i])
	}
	for i := range call.Args {
		call.wire = append(call.wire, &call.Args[i])
	}
	call.Reply = pipe.Do(ctx, call.wire...)
}

// Run pipelines calls and returns the first error, classified; other calls may have run all the same.
// On Cluster it follows redirections, and succeeds only once each node's replicas hold what the calls wrote or saw.
func (c *Conn) Run(ctx context.Context, calls ...*Call) error {
	if c.cluster != nil {
		return Classify(c.runOnCluster(ctx, calls))
	}
	err := c.runOnServer(ctx, calls, false)
	if isNoScript(err) {
		err = c.runOnServer(ctx, calls, true)
	}
	return Classify(err)
}

// Eval runs one call and gives its reply, which holds any error.
func (c *Conn) Eval(ctx context.Context, script *Script, keys []string, args ...string) *redis.Cmd {
	call := Call{Script: script, Keys: keys, Args: args}
	if err := c.Run(ctx, &call); err != nil {
		return redis.NewCmdResult(nil, err)
	}
	return call.Reply
}

func (c *Conn) runOnServer(ctx context.Context, calls []*Call, sendSource bool) error {
	pipe := c.Client.Pipeline()
	for _, call := range calls {
		c.queue(ctx, pipe, call, sendSource)
	}
	_, err := pipe.Exec(ctx)
	return err
}

// isNoScript recognises a server whose script cache a restart or failover has emptied.
func isNoScript(err error) bool { return err != nil && redis.HasErrorPrefix(err, "NOSCRIPT") }
