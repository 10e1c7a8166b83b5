package cluster

import (
	"context"
	"testing"

	"tidemark/integration/fleet"
	"tidemark/integration/testbed"
)

// survive gives a broker a fault, and expects the jobs to go on without it. The live job must be exact while the
// fault lasts, and the other once the broker is back in its role.
func (r *rig) survive(broker *testbed.Broker, fault func(*testbed.Broker, context.Context) error) {
	w, ctx := r.startWorkload(), r.t.Context()
	r.check(fault(broker, ctx))
	r.check(r.AwaitDropped(ctx, w.live.Name, broker))
	w.progress()
	w.live.finish()
	r.check(broker.Heal(ctx))
	r.check(r.Place(ctx, w.history.Name, r.leader, r.follower, r.coordinator))
	w.finish()
}

func TestLeaderKilled(t *testing.T) { r := newRig(t); r.survive(r.leader, (*testbed.Broker).Kill) }

func TestLeaderFrozen(t *testing.T) { r := newRig(t); r.survive(r.leader, (*testbed.Broker).Freeze) }

// Until the controller drops a lost follower, the leader appends records that it cannot show to readers yet.
func TestFollowerKilled(t *testing.T) { r := newRig(t); r.survive(r.follower, (*testbed.Broker).Kill) }

func TestFollowerFrozen(t *testing.T) {
	r := newRig(t)
	r.survive(r.follower, (*testbed.Broker).Freeze)
}

func TestCoordinatorKilled(t *testing.T) {
	r := newRig(t)
	r.survive(r.coordinator, (*testbed.Broker).Kill)
}

func TestCoordinatorFrozen(t *testing.T) {
	r := newRig(t)
	r.survive(r.coordinator, (*testbed.Broker).Freeze)
}

// A deposed leader answers every fetch, with no error and no record.
func TestLeaderDeposed(t *testing.T) { r := newRig(t); r.survive(r.leader, (*testbed.Broker).Isolate) }

func TestPartitionsReassigned(t *testing.T) {
	r := newRig(t)
	w := r.startWorkload()
	// The leader loses its replicas, and then gets them back by copying.
	for _, brokers := range [][]*testbed.Broker{{r.follower, r.coordinator}, {r.leader, r.follower}} {
		for _, topic := range []string{w.live.Name, w.history.Name, w.history.Name + "-out"} {
			r.check(r.Place(t.Context(), topic, brokers...))
		}
		w.progress()
	}
	w.finish()
}

func TestStartWhileABrokerIsFrozen(t *testing.T) {
	r := newRig(t)
	j := r.job(fleet.Settings{Appends: true, Top: "repartition: 2"})
	stopLoad := j.Load()
	r.check(r.follower.Freeze(t.Context()))
	instances := []*testbed.Process{j.Start(), j.Start(), j.Start(), j.Start()}
	for _, instance := range instances {
		j.Logged(instance, "instance started")
	}
	j.Progress()
	stopLoad()
	r.check(r.follower.Heal(t.Context()))
	j.Finish()
	for _, instance := range instances {
		j.Stop(instance)
	}
}
