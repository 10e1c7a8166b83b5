// Package cluster runs jobs on three real brokers, breaks one, and expects exact results or the stop that the
// guarantees call for.
package cluster

import (
	"fmt"
	"strings"
	"testing"

	"tidemark/integration/fleet"
	"tidemark/integration/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// rig is the shared cluster with every broker in its role, and a Redis of the test's own.
type rig struct {
	*testbed.KafkaCluster
	t     *testing.T
	redis *testbed.Redis
	// The leader leads the inputs, and the coordinator keeps groups and transactions. The follower does neither.
	leader, follower, coordinator *testbed.Broker
}

func newRig(t *testing.T) *rig {
	c := testbed.SharedKafkaCluster(t)
	r := &rig{KafkaCluster: c, t: t, leader: c.Brokers[0], follower: c.Brokers[1], coordinator: c.Brokers[2]}
	r.redis = testbed.Start(t, testbed.StartRedis, testbed.RedisOptions{})
	r.check(c.PlaceCoordinators(t.Context(), r.coordinator, r.leader, r.follower))
	return r
}

func (r *rig) check(err error) {
	r.t.Helper()
	testbed.Check(r.t, err)
}

// job makes a job that is given all three addresses.
func (r *rig) job(settings fleet.Settings) *fleet.Job {
	settings.Brokers, settings.Redis = strings.Join(r.Addrs(), ","), fmt.Sprintf("{url: %q}", r.redis.URL())
	j := fleet.On(r.t, &r.Kafka, r.redis.Client, settings)
	r.check(r.Place(r.t.Context(), j.Name, r.leader, r.follower, r.coordinator))
	return j
}

// workload is two jobs under load, which a fault can spoil in different ways.
type workload struct {
	// history is Repartitioned over two instances, and also appends to a stream and a topic. It can lose or repeat rows.
	history *fleet.Job
	// live follows the clock. It can close a window too soon.
	live *liveJob

	instances   []*testbed.Process
	stopHistory func()
}

func (r *rig) startWorkload() *workload {
	w := &workload{history: r.job(fleet.Settings{Appends: true, Top: "repartition: 2", SessionTimeout: "10s"}), live: r.liveJob()}
	w.stopHistory = w.history.Load()
	w.instances = []*testbed.Process{w.history.Start(), w.history.Start(), w.live.Start()}
	w.progress()
	return w
}

// progress waits until both jobs have written results for events that are yet to be produced.
func (w *workload) progress() {
	w.live.progress()
	w.history.Progress()
}

// finish expects exact results, and every instance to be up still.
func (w *workload) finish() {
	w.stopHistory()
	w.live.finish()
	w.history.Finish()
	for _, instance := range w.instances {
		w.history.Stop(instance)
	}
}
