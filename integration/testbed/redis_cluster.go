package testbed

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
)

const clusterShards = 3

// Cluster is a Redis Cluster of three primaries, each with a replica.
type Cluster struct {
	redisNodes
	Addrs  []string
	Client *redis.ClusterClient
}

// StartCluster starts the six nodes, each with the arguments, and waits until all slots are served and replicated.
func StartCluster(ctx context.Context, args []string) (*Cluster, error) {
	c := &Cluster{}
	return started(c, c.start(ctx, args))
}

func (c *Cluster) start(ctx context.Context, args []string) (err error) {
	if c.Addrs, err = c.open(ctx, 2*clusterShards, args); err != nil {
		return err
	}
	c.Client = redis.NewClusterClient(&redis.ClusterOptions{Addrs: c.Addrs})
	c.box.own(c.Client.Close)
	for _, addr := range c.Addrs {
		if err := c.startMember(ctx, addr); err != nil {
			return err
		}
	}
	create := slices.Concat([]string{"redis-cli", "--cluster", "create"}, c.Addrs, []string{"--cluster-replicas", "1", "--cluster-yes"})
	if err := c.box.exec(ctx, create...); err != nil {
		return err
	}
	return c.awaitHealthy(ctx)
}

func (c *Cluster) startMember(ctx context.Context, addr string) error {
	return c.startNode(ctx, addr, "--cluster-enabled", "yes", "--cluster-config-file", portOf(addr)+".conf",
		"--cluster-node-timeout", "2000", "--cluster-replica-validity-factor", "0", "--cluster-allow-replica-migration", "no")
}

// awaitHealthy waits until every node knows a primary and a replica for every slot.
func (c *Cluster) awaitHealthy(ctx context.Context) error {
	for _, addr := range c.Addrs {
		node := c.Node(addr)
		if err := awaitText(ctx, "cluster_state:ok", func() *redis.StringCmd { return node.ClusterInfo(ctx) }); err != nil {
			return err
		}
		err := await(ctx, func() error {
			// CLUSTER SLOTS omits a replica until something has been replicated to it.
			_ = node.Publish(ctx, "testbed", "")
			reply := c.slotsSeenBy(ctx, addr)
			if slices.ContainsFunc(reply.Val(), func(slots redis.ClusterSlot) bool { return len(slots.Nodes) < 2 }) {
				return fmt.Errorf("slots lack a replica: %s", reply)
			}
			return reply.Err()
		})
		if err != nil {
			return err
		}
	}
	c.Client.ReloadState(ctx)
	return nil
}

func (c *Cluster) slotsSeenBy(ctx context.Context, addr string) *redis.ClusterSlotsCmd {
	return c.Node(addr).ClusterSlots(ctx) //nolint:staticcheck // unlike CLUSTER SHARDS, it omits replicas that are not ready
}

// placement says where a key lives.
type placement struct {
	slot             int
	primary, replica redis.ClusterNode
	otherPrimary     redis.ClusterNode
}

func (c *Cluster) locate(ctx context.Context, key string) (placement, error) {
	if err := c.awaitHealthy(ctx); err != nil {
		return placement{}, err
	}
	slot, slotErr := c.Node(c.Addrs[0]).ClusterKeySlot(ctx, key).Result()
	ranges, rangesErr := c.slotsSeenBy(ctx, c.Addrs[0]).Result()
	at := placement{slot: int(slot)}
	for _, slots := range ranges {
		if slots.Start <= at.slot && at.slot <= slots.End {
			at.primary, at.replica = slots.Nodes[0], slots.Nodes[len(slots.Nodes)-1]
		}
	}
	for _, slots := range ranges {
		if slots.Nodes[0].ID != at.primary.ID {
			at.otherPrimary = slots.Nodes[0]
		}
	}
	return at, errors.Join(slotErr, rangesErr)
}

// PrimaryOf returns the address of the node that holds the key.
func (c *Cluster) PrimaryOf(ctx context.Context, key string) (string, error) {
	at, err := c.locate(ctx, key)
	return at.primary.Addr, err
}

// Failover kills the primary that holds the key, waits for its replica to take over, and brings it back as a replica.
func (c *Cluster) Failover(ctx context.Context, key string) error {
	at, err := c.locate(ctx, key)
	if err != nil {
		return err
	}
	if err := c.killNode(ctx, at.primary.Addr); err != nil {
		return err
	}
	if err := awaitText(ctx, "role:master", func() *redis.StringCmd { return c.Node(at.replica.Addr).Info(ctx, "replication") }); err != nil {
		return err
	}
	if err := c.startMember(ctx, at.primary.Addr); err != nil {
		return err
	}
	if err := c.awaitReplicating(ctx, at.primary.Addr); err != nil {
		return err
	}
	return c.awaitHealthy(ctx)
}

// MoveSlot reshards the key's slot to another primary. It moves one key at a time, so that clients meet
// ASK and TRYAGAIN as well as MOVED.
func (c *Cluster) MoveSlot(ctx context.Context, key string) error {
	at, err := c.locate(ctx, key)
	if err != nil {
		return err
	}
	from, to := at.primary, at.otherPrimary
	setSlot := func(node redis.ClusterNode, state, id string) error {
		return c.Node(node.Addr).Do(ctx, "CLUSTER", "SETSLOT", at.slot, state, id).Err()
	}
	if err := errors.Join(setSlot(to, "IMPORTING", from.ID), setSlot(from, "MIGRATING", to.ID)); err != nil {
		return err
	}
	if err := c.migrateKeys(ctx, at.slot, from.Addr, to.Addr); err != nil {
		return err
	}
	if err := errors.Join(setSlot(to, "NODE", to.ID), setSlot(from, "NODE", to.ID)); err != nil {
		return err
	}
	return await(ctx, func() error {
		if owner, err := c.PrimaryOf(ctx, key); owner != to.Addr {
			return errors.Join(err, fmt.Errorf("slot %d is still at %s", at.slot, owner))
		}
		return nil
	})
}

func (c *Cluster) migrateKeys(ctx context.Context, slot int, from, to string) error {
	for {
		keys, err := c.Node(from).ClusterGetKeysInSlot(ctx, slot, 1).Result()
		if len(keys) == 0 {
			return err
		}
		if err := c.Node(from).Migrate(ctx, loopback, portOf(to), keys[0], 0, 10*time.Second).Err(); err != nil {
			return err
		}
	}
}
