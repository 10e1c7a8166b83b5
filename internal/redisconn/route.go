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

// maxSends bounds how often one call is redirected or sent again with its script's source.
const maxSends = 5

// barrier gives WAIT something to wait for. A repeated call writes nothing, yet its first attempt,
// made on another connection, may not have reached the replicas.
var barrier = NewScript(`redis.call('SET', KEYS[1], '') return redis.call('DEL', KEYS[1])`, EvenWhenFull)

// route is a call and the node that it goes to.
type route struct {
	call       *Call
	address    string
	asking     bool // the slot is moving to this node
	sendSource bool
}

func (c *Conn) runOnCluster(ctx context.Context, calls []*Call) error {
	routes := make([]route, len(calls))
	for i, call := range calls {
		master, err := c.cluster.client.MasterForKey(ctx, call.Keys[0])
		if err != nil {
			return err
		}
		routes[i] = route{call: call, address: master.Options().Addr}
	}
	for range maxSends {
		err := c.sendAll(ctx, routes)
		if err == nil {
			routes, err = c.toResend(ctx, routes)
		}
		if err != nil {
			c.cluster.client.ReloadState(ctx) // a node may have been replaced
			return err
		}
		if len(routes) == 0 {
			return nil
		}
	}
	return fmt.Errorf("the Cluster keeps redirecting: %w", routes[0].call.Reply.Err())
}

func (c *Conn) sendAll(ctx context.Context, routes []route) error {
	byNode := map[string][]route{}
	for _, route := range routes {
		byNode[route.address] = append(byNode[route.address], route)
	}
	var group errgroup.Group
	for address, share := range byNode {
		group.Go(func() error { return c.sendToNode(ctx, c.cluster.nodeAt(address), share) })
	}
	return group.Wait()
}

// sendToNode runs calls on one connection, then waits there for the replicas. The calls keep their own errors.
func (c *Conn) sendToNode(ctx context.Context, node *node, routes []route) error {
	replicas, err := node.replicaCount(ctx)
	if err != nil {
		return err
	}
	connection := node.client.Conn()
	defer func() { _ = connection.Close() }()
	pipe := connection.Pipeline()
	for _, route := range routes {
		queueRouted(ctx, pipe, route)
	}
	if _, err := pipe.Exec(ctx); err != nil && !errors.As(err, new(redis.Error)) {
		return err
	}
	written := slices.IndexFunc(routes, func(h route) bool { return h.call.Reply.Err() == nil && !h.call.Script.expendable })
	if replicas == 0 || written < 0 {
		return nil
	}
	if err := c.awaitReplicas(ctx, connection, routes[written], replicas); err != nil {
		return fmt.Errorf("waiting for the replicas of %s: %w", routes[written].address, err)
	}
	return nil
}

func queueRouted(ctx context.Context, pipe redis.Pipeliner, route route) {
	if route.asking {
		pipe.Do(ctx, "asking")
	}
	route.call.queue(ctx, pipe, route.sendSource)
}

// awaitReplicas puts its barrier in the slot of a call that the node has just served.
func (c *Conn) awaitReplicas(ctx context.Context, connection *redis.Conn, served route, replicas int) error {
	key := Namespace + "~barrier" + c.TagBeside(served.call.Keys[0])
	pipe := connection.Pipeline()
	queueRouted(ctx, pipe, route{call: &Call{Script: barrier, Keys: []string{key}}, asking: served.asking, sendSource: true})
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

// toResend gives the calls that must be sent again, and where.
func (c *Conn) toResend(ctx context.Context, routes []route) ([]route, error) {
	var next []route
	for _, route := range routes {
		err := route.call.Reply.Err()
		if err == nil {
			continue
		}
		if address, moved := redis.IsMovedError(err); moved {
			c.cluster.client.ReloadState(ctx)
			route.address, route.asking = resolve(address, route.address), false
		} else if address, ask := redis.IsAskError(err); ask {
			route.address, route.asking = resolve(address, route.address), true
		} else if isNoScript(err) {
			route.sendSource = true
		} else {
			return nil, err
		}
		next = append(next, route)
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
