package cluster

import (
	"syscall"
	"testing"

	"tidemark/integration/fleet"
	"tidemark/integration/testbed"
)

// A replica that lacks records which the jobs have read becomes the leader, and its log grows past their positions
// while they are not looking. The offsets then look right, and only the leader epoch tells that they are not.
func TestUncleanElectionStopsAJobThatWasDownOrFrozen(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	settings := fleet.Settings{TopicSettings: []string{"min.insync.replicas=1", "unclean.leader.election.enable=true"}}
	down, frozen := r.job(settings), r.job(settings)
	jobs := []*fleet.Job{down, frozen}
	for _, j := range jobs {
		r.check(r.Place(ctx, j.Name, r.leader, r.follower))
		j.Produce(j.Next(400)...)
	}

	r.check(r.follower.Kill(ctx))
	instances, before := map[*fleet.Job]*testbed.Process{}, map[*fleet.Job]testbed.Hashes{}
	for _, j := range jobs {
		r.check(r.AwaitDropped(ctx, j.Name, r.follower))
		j.Produce(j.Next(400)...)
		instances[j] = j.Start()
		j.Finish()
		before[j] = j.Expected()
	}
	down.Stop(instances[down])
	r.check(instances[frozen].Signal(syscall.SIGSTOP))

	r.check(r.leader.Kill(ctx))
	r.check(r.follower.Heal(ctx))
	for _, j := range jobs {
		r.check(r.AwaitDropped(ctx, j.Name, r.leader))
		j.Produce(j.Next(2000)...)
		j.Produce(j.Closing()...)
	}

	instances[down] = down.Start()
	r.check(instances[frozen].Signal(syscall.SIGCONT))
	for _, j := range jobs {
		j.Refusal(instances[j], "was truncated", "became its leader", "processor reset")
		j.CheckAgainst(before[j])
	}
}
