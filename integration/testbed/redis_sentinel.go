package testbed

import (
	"context"
	"fmt"
	"net"
	"strings"

	"github.com/redis/go-redis/v9"
)

// MasterName is the name under which a [Sentinel] knows its primary.
const MasterName = "tidemark"

// Sentinel is a primary, a replica and the sentinel that watches them.
type Sentinel struct {
	redisNodes
	// Addr is the sentinel's.
	Addr string
	// Primary and Replica trade places at each Failover.
	Primary, Replica string
	// Client follows the primary.
	Client *redis.Client

	sentinel *redis.SentinelClient
}

// StartSentinel starts the three processes. The arguments go to the primary and the replica.
func StartSentinel(ctx context.Context, args []string) (*Sentinel, error) {
	s := &Sentinel{}
	return started(s, s.start(ctx, args))
}

func (s *Sentinel) start(ctx context.Context, args []string) error {
	addrs, err := s.open(ctx, 3, args)
	if err != nil {
		return err
	}
	s.Addr, s.Primary, s.Replica = addrs[0], addrs[1], addrs[2]
	s.sentinel = redis.NewSentinelClient(&redis.Options{Addr: s.Addr})
	s.box.own(s.sentinel.Close)
	s.Client = redis.NewFailoverClient(&redis.FailoverOptions{MasterName: MasterName, SentinelAddrs: []string{s.Addr}})
	s.box.own(s.Client.Close)

	if err := s.startNode(ctx, s.Primary); err != nil {
		return err
	}
	if err := s.startReplica(ctx); err != nil {
		return err
	}
	return s.startWatching(ctx)
}

func (s *Sentinel) startReplica(ctx context.Context) error {
	if err := s.startNode(ctx, s.Replica, "--replicaof", loopback, portOf(s.Primary)); err != nil {
		return err
	}
	return s.awaitReplicating(ctx, s.Replica)
}

func (s *Sentinel) startWatching(ctx context.Context) error {
	const path = "/tmp/sentinel.conf"
	config := strings.Join([]string{
		"port " + portOf(s.Addr),
		"sentinel monitor " + MasterName + " " + loopback + " " + portOf(s.Primary) + " 1",
		"sentinel down-after-milliseconds " + MasterName + " 2000",
		"sentinel failover-timeout " + MasterName + " 5000",
	}, "\n")
	if err := s.box.Container.CopyToContainer(ctx, []byte(config), path, 0o644); err != nil {
		return err
	}
	if err := s.daemonize(ctx, s.Addr, []string{"redis-server", path, "--sentinel"}); err != nil {
		return err
	}
	return s.awaitStandby(ctx)
}

// awaitStandby waits until the sentinel has a replica that it could promote.
func (s *Sentinel) awaitStandby(ctx context.Context) error {
	return await(ctx, func() error {
		reply := s.sentinel.Replicas(ctx, MasterName)
		if replicas := reply.Val(); len(replicas) != 1 || replicas[0]["flags"] != "slave" || replicas[0]["master-link-status"] != "ok" {
			return fmt.Errorf("no healthy replica: %s", reply)
		}
		return nil
	})
}

// Failover kills the primary, waits for the sentinel to promote the replica, and starts a new replica.
// Writes that had not reached the replica are lost.
func (s *Sentinel) Failover(ctx context.Context) error {
	if err := s.awaitStandby(ctx); err != nil {
		return err
	}
	if err := s.killNode(ctx, s.Primary); err != nil {
		return err
	}
	s.Primary, s.Replica = s.Replica, s.Primary
	err := await(ctx, func() error {
		reply := s.sentinel.Master(ctx, MasterName)
		if net.JoinHostPort(reply.Val()["ip"], reply.Val()["port"]) != s.Primary {
			return fmt.Errorf("%s is not promoted: %s", s.Primary, reply)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return s.startReplica(ctx)
}
