// Package redisconn connects to one Redis server, a Sentinel group or a Cluster, and runs scripts on any of them alike.
package redisconn

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"tidemark/internal/retry"
	"tidemark/internal/value"
)

// Namespace starts every key of our own.
const Namespace = "tidemark:"

// connectTimeout bounds the whole of Connect.
const connectTimeout = 8 * time.Second

// Conn is a pool of connections to Redis. It is safe for concurrent use.
type Conn struct {
	Client redis.UniversalClient

	cluster *cluster // nil unless Redis is a Cluster
}

// Connect reaches Redis and checks that it can hold checkpoints. Errors that waiting cannot cure are
// marked retry.Permanent, and none holds a secret.
func Connect(ctx context.Context, cfg Options, log *slog.Logger) (*Conn, error) {
	options, err := clientOptions(cfg)
	if err != nil {
		return nil, retry.Permanent(err)
	}
	redis.SetLogger(debugLog{log})
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	conn, err := open(ctx, options, cfg.AcceptEviction)
	if err != nil {
		return nil, fmt.Errorf("cannot use Redis at %s: %w", strings.Join(options.Addrs, ", "), explain(err))
	}
	return conn, nil
}

func open(ctx context.Context, options *redis.UniversalOptions, acceptEviction bool) (*Conn, error) {
	server, err := greetAny(ctx, options)
	if err != nil {
		return nil, err
	}
	switch {
	case server.mode == "sentinel":
		return nil, retry.Permanent(errors.New("it is a Sentinel; set redis.sentinel_master to the name of the master that it watches"))
	case server.mode == "cluster" && options.DB != 0:
		return nil, retry.Permanent(errors.New("a Cluster has only database 0; take the number out of the URL"))
	case server.mode == "cluster":
	case options.MasterName == "" && len(options.Addrs) > 1:
		return nil, retry.Permanent(errors.New("it is no Cluster; give one address, or set redis.sentinel_master"))
	case server.replica:
		return nil, errors.New("it is a read-only replica; give the address of its master")
	}
	conn := &Conn{}
	if server.mode == "cluster" {
		conn.cluster = newCluster(options)
		conn.Client = conn.cluster.client
		err = conn.cluster.requireWait(ctx)
	} else {
		conn.Client = redis.NewUniversalClient(options)
	}
	if err == nil && !acceptEviction {
		err = conn.eachMaster(ctx, refuseEviction)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// greeting is what a server says of itself.
type greeting struct {
	mode    string // standalone, sentinel or cluster
	replica bool
}

// greetAny asks all addresses at once, so that a dead seed costs no time, and gives the first answer.
func greetAny(ctx context.Context, options *redis.UniversalOptions) (greeting, error) {
	if options.MasterName != "" {
		return greet(ctx, redis.NewFailoverClient(options.Failover()))
	}
	type answer struct {
		greeting
		err error
	}
	answers := make(chan answer, len(options.Addrs))
	for _, address := range options.Addrs {
		go func() {
			server, err := greet(ctx, nodeClient(options, address))
			answers <- answer{server, err}
		}()
	}
	var failure error
	for range options.Addrs {
		next := <-answers
		if next.err == nil {
			return next.greeting, nil
		}
		if !retry.IsPermanent(Classify(failure)) {
			failure = next.err
		}
	}
	return greeting{}, failure
}

// greet uses HELLO, which needs no ACL permission, and closes the client.
func greet(ctx context.Context, client *redis.Client) (greeting, error) {
	defer func() { _ = client.Close() }()
	pairs, err := client.Do(ctx, "hello", protocol).Slice()
	if err != nil {
		return greeting{}, err
	}
	facts := map[string]string{}
	for i := 0; i+1 < len(pairs); i += 2 {
		facts[fmt.Sprint(pairs[i])] = fmt.Sprint(pairs[i+1])
	}
	server := greeting{mode: facts["mode"], replica: facts["role"] == "replica"}
	if server.mode != "cluster" && server.mode != "sentinel" {
		slotted, err := hasSlots(ctx, client)
		if err != nil {
			return greeting{}, err
		} else if slotted {
			server.mode = "cluster"
		}
	}
	return server, nil
}

// refuseEviction reads INFO, as managed services block CONFIG. The default sections include the policy.
func refuseEviction(ctx context.Context, master *redis.Client) error {
	const override = "set redis.accept_eviction to true"
	info := master.InfoMap(ctx)
	if err := info.Err(); err != nil {
		return fmt.Errorf("reading its eviction policy (to skip that, %s): %w", override, err)
	}
	if policy := info.Item("Memory", "maxmemory_policy"); strings.HasPrefix(policy, "allkeys-") {
		return retry.Permanent(fmt.Errorf(
			"its maxmemory-policy is %s, which can evict checkpoints; change it to noeviction, or %s", policy, override))
	}
	return nil
}

// eachMaster calls visit for each server that takes writes, concurrently.
func (c *Conn) eachMaster(ctx context.Context, visit func(context.Context, *redis.Client) error) error {
	if c.cluster != nil {
		return c.cluster.client.ForEachMaster(ctx, visit)
	}
	return visit(ctx, c.Client.(*redis.Client))
}

// IsCluster reports whether keys are spread over slots.
func (c *Conn) IsCluster() bool { return c.cluster != nil }

// Now reads Redis's clock.
func (c *Conn) Now(ctx context.Context) (value.Time, error) {
	now, err := c.Client.Time(ctx).Result()
	if err != nil {
		return 0, Classify(err)
	}
	return value.TimeOf(now), nil
}

// Close drops every connection.
func (c *Conn) Close() {
	_ = c.Client.Close() // nothing is buffered, so a failure loses nothing
	if c.cluster != nil {
		c.cluster.closeNodes()
	}
}

// debugLog takes go-redis's own messages, which repeat errors that its calls return.
type debugLog struct{ log *slog.Logger }

func (d debugLog) Printf(ctx context.Context, format string, args ...any) {
	d.log.DebugContext(ctx, fmt.Sprintf(format, args...))
}
