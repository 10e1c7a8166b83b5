package redisconn

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"
)

// maxHops bounds how often one call is redirected or sent again with its script's source.
const maxHops = 5

// barrier gives WAIT something to wait for. A repeated call writes nothing, yet its first attempt,
// made on another connection, may not have reached the replicas.
var barrier = NewScript(`redis.call('SET', KEYS[1], '') return redis.call('DEL', KEYS[1])`, EvenWhenFull)

// hop is a call on its way to a node.
type hop struct {
	call       *Call
	address    string
	asking     bool // the slot is moving to this node
	sendSource bool
}

func (c *Conn) runOnCluster(ctx context.Context, calls []*Call) error {
	hops := make([]hop, len(calls))
	for i, call := range calls {
		master, err := c.cluster.client.MasterForKey(ctx, call.Keys[0])
		if err != nil {
			return err
		}
		hops[i] = hop{call: call, address: master.Options().Addr}
	}
	for range maxHops {
		err := c.sendHops(ctx, hops)
		if err == nil {
			hops, err = c.nextHops(ctx, hops)
		}
		if err != nil {
			c.cluster.client.ReloadState(ctx) // a node may have been replaced
			return err
		}
		if len(hops) == 0 {
			return nil
		}
	}
	return fmt.Errorf("the Cluster keeps redirecting: %w", hops[0].call.Reply.Err())
}

func (c *Conn) sendHops(ctx context.Context, hops []hop) error {
	byNode := map[string][]hop{}
	for _, hop := range hops {
		byNode[hop.address] = append(byNode[hop.address], hop)
	}
	var group errgroup.Group
	for address, share := range byNode {
		group.Go(func() error { return c.sendToNode(ctx, c.cluster.nodeAt(address), share) })
	}
	return group.Wait()
}

// sendToNode runs hops on one connection, then waits there for the replicas. The calls keep their own errors.
func (c *Conn) sendToNode(ctx context.Context, node *node, hops []hop) error {
	replicas, err := node.replicaCount(ctx)
	if err != nil {
		return err
	}
	connection := node.client.Conn()
	defer func() { _ = connection.Close() }()
	pipe := connection.Pipeline()
	for _, hop := range hops {
		c.queueHop(ctx, pipe, hop)
	}
	if _, err := pipe.Exec(ctx); err != nil && !errors.As(err, new(redis.Error)) {
		return err
	}
	written := slices.IndexFunc(hops, func(h hop) bool { return h.call.Reply.Err() == nil && !h.call.Script.expendable })
	if replicas == 0 || written < 0 {
		return nil
	}
	if err := c.awaitReplicas(ctx, connection, hops[written], replicas); err != nil {
		return fmt.Errorf("waiting for the replicas of %s: %w", hops[written].address, err)
	}
	return nil
}

func (c *Conn) queueHop(ctx context.Context, pipe redis.Pipeliner, hop hop) {
	if hop.asking {
		pipe.Do(ctx, "asking")
	}
	c.queue(ctx, pipe, hop.call, hop.sendSource)
}

// awaitReplicas puts its barrier in the slot of a hop that the node has just served.
func (c *Conn) awaitReplicas(ctx context.Context, connection *redis.Conn, served hop, replicas int) error {
	key := Namespace + "~barrier" + c.TagBeside(served.call.Keys[0])
	pipe := connection.Pipeline()
	c.queueHop(ctx, pipe, hop{call: &Call{Script: barrier, Keys: []string{key}}, asking: served.asking, sendSource: true})
	wait := pipe.Do(ctx, "wait", replicas, replicaWait.Milliseconds())
	if _, err := pipe.Exec(ctx); isUnsupported(wait.Err()) {
		return lacksWait(wait.Err())
	} else if err != nil {
		return err
	}
	if confirmed, _ := wait.Int(); confirmed < replicas {
		return fmt.Errorf("%d of %d confirmed within %s", confirmed, replicas, replicaWait)
	}
	return nil
}

// nextHops gives the calls that must be sent again, and where.
func (c *Conn) nextHops(ctx context.Context, hops []hop) ([]hop, error) {
	var next []hop
	for _, hop := range hops {
		err := hop.call.Reply.Err()
		if err == nil {
			continue
		}
		if address, moved := redis.IsMovedError(err); moved {
			c.cluster.client.ReloadState(ctx)
			hop.address, hop.asking = resolve(address, hop.address), false
		} else if address, ask := redis.IsAskError(err); ask {
			hop.address, hop.asking = resolve(address, hop.address), true
		} else if isNoScript(err) {
			hop.sendSource = true
		} else {
			return nil, err
		}
		next = append(next, hop)
	}
	return next, nil
}

// resolve completes a redirection that gives only a port, which means the host that sent it.
func resolve(address, sender string) string {
	port, bare := strings.CutPrefix(address, ":")
	if host, _, err := net.SplitHostPort(sender); bare && err == nil {
		return net.JoinHostPort(host, port)
	}
	return address
}
