package integration

import (
	"errors"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"tidemark/integration/testbed"
	"tidemark/internal/checkpoint"
	"tidemark/internal/redisconn/redistest"
	"tidemark/internal/sink"
	redissink "tidemark/internal/sink/redis"
)

func TestSentinelFailover(t *testing.T) {
	group, ctx := testbed.Start(t, testbed.StartSentinel, nil), t.Context()
	cfg := redisAt(group.Addr)
	expectRedisError(t, refusedConnection(t, cfg), true, "sentinel_master")
	expectRedisError(t, refusedConnection(t, redisAt(group.Replica)), false, "replica")
	cfg.SentinelMaster = testbed.MasterName
	task := startRedisTask(t, redistest.Connect(t, cfg))
	task.round(t)
	primary, replica := group.Node(group.Primary), group.Node(group.Replica)
	testbed.Check(t, primary.Set(ctx, "replicated", "", 0).Err())
	testbed.Eventually(t, func() error { return replica.Get(ctx, "replicated").Err() })

	// The replica is locked out, so the second round dies with the primary.
	testbed.Check(t, replica.ConfigSet(ctx, "masterauth", "wrong").Err())
	testbed.Check(t, replica.ConfigSet(ctx, "masteruser", "nobody").Err())
	testbed.Check(t, primary.ClientKillByFilter(ctx, "type", "replica").Err())
	task.round(t)
	testbed.Check(t, group.Failover(ctx))
	for _, s := range task.sinks {
		expectEventually(t, sink.ErrRolledBack, func() error { return s.Verify(ctx) })
	}
	expectEventually(t, checkpoint.ErrFenced, func() error { return task.lease.Append(ctx, 3, nil) })

	for _, s := range task.sinks {
		s.Close()
	}
	replayed := startRedisTask(t, task.conn)
	replayed.rounds = 1
	replayed.round(t)
	replayed.finish(t)
}

func TestClusterReshardingAndFailover(t *testing.T) {
	cluster, ctx := testbed.Start(t, testbed.StartCluster, documentedUser(t)), t.Context()
	conn := redistest.Connect(t, redisAt(jobUser+":"+testbed.Password+"@"+cluster.Addrs[0]))
	apart := redissink.Options{Type: "hash", Prefix: "p", ID: []string{"id"}, Changes: &redissink.Changes{Stream: "changes"}}
	expectRedisError(t, redissink.Check(conn, "out", apart), true, "hash tag")
	task := startRedisTask(t, conn)
	task.round(t)

	var faults errgroup.Group
	over := make(chan struct{})
	faults.Go(func() error {
		defer close(over)
		return errors.Join(
			cluster.MoveSlot(ctx, "stats:d}7"), cluster.MoveSlot(ctx, "{json}"), cluster.MoveSlot(ctx, "log"),
			cluster.MoveSlot(ctx, "{fleet/0}"), cluster.Failover(ctx, "log"))
	})
	for running := true; running; {
		select {
		case <-over:
			running = false
		case <-time.After(20 * time.Millisecond):
		}
		task.round(t)
	}
	testbed.Check(t, faults.Wait())
	t.Run("a write waits for the replica, also when it is a repeat", func(t *testing.T) {
		out := redissink.New(conn, "out", redissink.Options{Type: "hash", Prefix: "{held}", ID: []string{"id"}}, redisWriter, nil)
		resume := pauseReplicas(t, cluster)
		for range 2 {
			expectRedisError(t, writeRound(t, out, 1, 1), false, "0 of 1 confirmed")
		}
		resume()
		persist(t, func() error { return writeRound(t, out, 1, 1) })
	})
	task.finish(t)
}

// pauseReplicas stops the replicas from applying their primaries' writes, while they stay members.
func pauseReplicas(t *testing.T, cluster *testbed.Cluster) (resume func()) {
	onReplicas := func(command ...any) {
		for _, address := range cluster.Addrs {
			if role, _ := cluster.Node(address).Do(t.Context(), "role").Slice(); len(role) > 0 && role[0] == "slave" {
				testbed.Check(t, cluster.Node(address).Do(t.Context(), command...).Err())
			}
		}
	}
	onReplicas("config", "set", "masteruser", "nobody", "masterauth", "wrong")
	onReplicas("client", "kill", "type", "master")
	return func() { onReplicas("config", "set", "masteruser", "", "masterauth", "") }
}
