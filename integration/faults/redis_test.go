package faults

import (
	"fmt"
	"testing"
	"time"

	"tidemark/integration/fleet"
	"tidemark/integration/testbed"
)

func TestRedisRestartedEmptyIsRebuiltFromTheLog(t *testing.T) {
	begin(t)
	j, redis := fleet.New(t, upsertsOnly(repartitioned))
	r := startTrio(t, j)
	testbed.Check(t, redis.Restart(t.Context()))
	r.finish()
}

func TestRedisRestartedEmptyStopsAJobThatAppends(t *testing.T) {
	begin(t)
	j, redis := fleet.New(t, whole)
	r := startTrio(t, j)
	testbed.Check(t, redis.Restart(t.Context()))
	r.stopped("Redis lost the job's state", "processor reset")
}

func TestRedisBackToAnOlderSnapshotIsRepaired(t *testing.T) {
	begin(t)
	j, redis := fleet.New(t, repartitioned)
	r := startTrio(t, j)
	testbed.Check(t, redis.Client.Save(t.Context()).Err())
	time.Sleep(3 * time.Second)
	r.Progress()
	testbed.Check(t, redis.Restart(t.Context()))
	r.finish()
}

func TestRedisFullHoldsRowsEvenUnderDrop(t *testing.T) {
	begin(t)
	settings := partitioned
	settings.Output = "{redis: {prefix: NAME, id: [deviceId, windowEnd]}, on_error: drop}"
	j, redis := fleet.New(t, settings)
	r := startTrio(t, j)
	testbed.Check(t, redis.Client.ConfigSet(t.Context(), "maxmemory", "1").Err())
	r.Logged(r.instances[r.busiest()], "OOM")
	time.Sleep(2 * time.Second)
	testbed.Check(t, redis.Client.ConfigSet(t.Context(), "maxmemory", "0").Err())
	r.finish()
}

func TestSentinelFailover(t *testing.T) {
	begin(t)
	sentinel := testbed.Start(t, testbed.StartSentinel, nil)
	settings := partitioned
	settings.Redis = fmt.Sprintf("{url: 'redis://%s', sentinel_master: %s}", sentinel.Addr, testbed.MasterName)
	r := startTrio(t, fleet.On(t, testbed.SharedKafka(t), sentinel.Client, settings))
	testbed.Check(t, sentinel.Failover(t.Context()))
	r.finish()
}

func TestClusterReshardingAndFailover(t *testing.T) {
	begin(t)
	cluster := testbed.Start(t, testbed.StartCluster, nil)
	settings := partitioned
	settings.Redis = fmt.Sprintf("{url: 'redis://%s'}", cluster.Addrs[0])
	r := startTrio(t, fleet.On(t, testbed.SharedKafka(t), cluster.Client, settings))
	checkpoint := "{" + r.Name + "/p0}"
	testbed.Check(t, cluster.MoveSlot(t.Context(), checkpoint))
	testbed.Check(t, cluster.MoveSlot(t.Context(), r.Name+"-feed"))
	r.Progress()
	testbed.Check(t, cluster.Failover(t.Context(), checkpoint))
	r.finish()
}
