package redisconn

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	replicaWait     = 2 * time.Second // how long one WAIT blocks
	replicaCountAge = 2 * time.Second // how long a count of replicas is trusted
)

// cluster keeps a client for each node. WAIT covers only the writes of its own connection,
// and go-redis's Cluster client hides which connection that is.
type cluster struct {
	client  *redis.ClusterClient
	options *redis.UniversalOptions

	mu    sync.Mutex
	nodes map[string]*node
}

func newCluster(options *redis.UniversalOptions) *cluster {
	return &cluster{client: redis.NewClusterClient(options.Cluster()), options: options, nodes: map[string]*node{}}
}

func (c *cluster) nodeAt(address string) *node {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.nodes[address] == nil {
		c.nodes[address] = &node{client: nodeClient(c.options, address)}
	}
	return c.nodes[address]
}

func (c *cluster) closeNodes() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, node := range c.nodes {
		_ = node.client.Close()
	}
}

type node struct {
	client *redis.Client

	mu        sync.Mutex
	replicas  int
	countedAt time.Time
}

// replicaCount is how many replicas could take this node's place.
func (n *node) replicaCount(ctx context.Context) (int, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if time.Since(n.countedAt) > replicaCountAge {
		listing, err := n.client.ClusterNodes(ctx).Result()
		if err != nil {
			return 0, fmt.Errorf("listing the replicas of %s: %w", n.client.Options().Addr, err)
		}
		n.replicas, n.countedAt = countReplicas(listing), time.Now()
	}
	return n.replicas, nil
}

// countReplicas reads CLUSTER NODES. A replica counts until the Cluster agrees that it has failed:
// one that is merely cut off from its master may be about to replace it.
func countReplicas(listing string) int {
	var self string
	replicasOf := map[string]int{}
	for line := range strings.Lines(listing) {
		words := strings.Fields(line)
		if len(words) < 4 {
			continue
		}
		id, flags, master := words[0], strings.Split(words[2], ","), words[3]
		if slices.Contains(flags, "myself") {
			self = id
		} else if !slices.Contains(flags, "fail") {
			replicasOf[master]++
		}
	}
	return replicasOf[self]
}
