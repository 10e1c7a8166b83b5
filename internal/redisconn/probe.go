package redisconn

import (
	"context"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"

	"tidemark/internal/retry"
)

// Managed services differ from Redis in ways that HELLO does not show. These probes write nothing. One that fails for
// another reason says nothing: the first real call then fails, and Classify judges it.

const useOtherClustering = "Tidemark must either see the Cluster's nodes or have every key on one server. " +
	"On Azure Managed Redis choose the clustering policy OSS or Non-clustered, not Enterprise; on Redis Enterprise or Redis Cloud " +
	"turn on the OSS Cluster API; elsewhere connect to the Cluster's own nodes, not through a proxy"

// hasSlots reports whether what calls itself one server is a Cluster. It refuses one that has slots and hides them.
func hasSlots(ctx context.Context, client redis.UniversalClient) (bool, error) {
	err := client.Eval(ctx, "return 1", []string{Namespace + "~probe{0}", Namespace + "~probe{1}"}).Err()
	if !redis.HasErrorPrefix(err, "CROSSSLOT") && !redis.HasErrorPrefix(err, "MOVED") {
		return false, nil
	}
	if err := client.ClusterSlots(ctx).Err(); err != nil && !errors.As(err, new(redis.Error)) {
		return false, err
	} else if err != nil {
		return false, retry.Permanent(errors.New("it looks like one server, but refuses scripts across slots. " + useOtherClustering))
	}
	return true, nil
}

// requireWait refuses a Cluster that has replicas but no WAIT.
func (c *cluster) requireWait(ctx context.Context) error {
	master, err := c.client.MasterForKey(ctx, Namespace)
	if err != nil {
		return nil //nolint:nilerr // says nothing of WAIT
	}
	node := c.nodeAt(master.Options().Addr)
	if replicas, _ := node.replicaCount(ctx); replicas > 0 {
		if err := node.client.Do(ctx, "wait", 0, 1).Err(); isUnsupported(err) {
			return lacksWait(err)
		}
	}
	return nil
}

func lacksWait(reply error) error {
	return retry.Permanent(fmt.Errorf("this Cluster has replicas but no WAIT command (%s), so a failover could lose results unnoticed. "+
		"ElastiCache Serverless is such a Cluster: use a node-based ElastiCache cache, with cluster mode on or off", withoutArguments(reply)))
}
