package testbed

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/testcontainers/testcontainers-go"
)

// redisNodes runs several Redis processes in one container, where they reach each other at the addresses
// that clients use.
type redisNodes struct {
	box     server
	args    []string
	clients map[string]*redis.Client
}

// Close stops every node.
func (n *redisNodes) Close() error { return n.box.Close() }

// Node returns a client of the single node at the address.
func (n *redisNodes) Node(addr string) *redis.Client { return n.clients[addr] }

// open starts the container with no node running, and returns the addresses that it reserved.
func (n *redisNodes) open(ctx context.Context, count int, args []string) ([]string, error) {
	if err := CheckDocker(); err != nil {
		return nil, err
	}
	n.args = args
	n.clients = map[string]*redis.Client{}
	for range count {
		addr := n.box.publish()
		n.clients[addr] = n.box.connectRedis(&redis.Options{Addr: addr})
	}
	return n.box.addrs, n.box.run(ctx, RedisImage(), testcontainers.WithCmd("sleep", "infinity"))
}

// startNode starts a server with no data.
func (n *redisNodes) startNode(ctx context.Context, addr string, args ...string) error {
	// A replica that loads without a disk leaves no dump for its next start to find.
	replication := []string{"--repl-diskless-sync-delay", "0", "--repl-diskless-load", "swapdb"}
	return n.daemonize(ctx, addr, slices.Concat(redisCommand(addr), replication, args, n.args))
}

func (n *redisNodes) daemonize(ctx context.Context, addr string, command []string) error {
	if err := n.box.exec(ctx, append(command, "--daemonize", "yes", "--pidfile", pidFile(addr))...); err != nil {
		return err
	}
	return await(ctx, func() error { return n.Node(addr).Ping(ctx).Err() })
}

func (n *redisNodes) killNode(ctx context.Context, addr string) error {
	return n.box.exec(ctx, "sh", "-c", "kill -9 $(cat "+pidFile(addr)+")")
}

func pidFile(addr string) string { return "/tmp/" + portOf(addr) + ".pid" }

func (n *redisNodes) awaitReplicating(ctx context.Context, addr string) error {
	return awaitText(ctx, "master_link_status:up", func() *redis.StringCmd { return n.Node(addr).Info(ctx, "replication") })
}

func awaitText(ctx context.Context, want string, ask func() *redis.StringCmd) error {
	return await(ctx, func() error {
		if reply := ask(); !strings.Contains(reply.Val(), want) {
			return fmt.Errorf("no %q in %s", want, reply)
		}
		return nil
	})
}
