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
	source, digest string
	expendable     bool
}

// Redis checks maxmemory only at a script's first write, and only if that command can use more memory. So a script
// that began with DEL would go on to write without limit, and one that began with HSET could never save the checkpoint
// that relieves a full Redis. Each script therefore opens with a write that changes nothing, chosen to settle this.
// A #! line would say it more plainly, but Redis 6 cannot parse one.
const (
	// refuseWhenFull can use memory, so a full Redis refuses it. Its condition is always false, so it sets nothing.
	refuseWhenFull = "redis.call('SET', KEYS[1], '', redis.call('EXISTS', KEYS[1]) == 1 and 'NX' or 'XX')\n"
	// allowWhenFull can only free memory, so a full Redis lets it and all later writes pass. It removes nothing,
	// whatever the key's type: none of our sets has an empty member.
	allowWhenFull = "redis.pcall('SREM', KEYS[1], '')\n"
)

// NewScript prepares a script.
func NewScript(source string, traits ...Trait) *Script {
	if slices.Contains(traits, EvenWhenFull) {
		source = allowWhenFull + source
	} else {
		source = refuseWhenFull + source
	}
	return &Script{source: source, digest: redis.NewScript(source).Hash(), expendable: slices.Contains(traits, Expendable)}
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
func (call *Call) queue(ctx context.Context, pipe redis.Pipeliner, sendSource bool) {
	call.wire = append(slices.Grow(call.wire[:0], 3+len(call.Keys)+len(call.Args)), "evalsha", &call.Script.digest, len(call.Keys))
	if sendSource {
		call.wire[0], call.wire[1] = "eval", &call.Script.source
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
		call.queue(ctx, pipe, sendSource)
	}
	_, err := pipe.Exec(ctx)
	return err
}

// isNoScript recognises a server whose script cache a restart or failover has emptied.
func isNoScript(err error) bool { return err != nil && redis.HasErrorPrefix(err, "NOSCRIPT") }
