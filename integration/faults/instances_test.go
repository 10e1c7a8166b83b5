package faults

import (
	"syscall"
	"testing"
	"time"

	"tidemark/integration/fleet"
	"tidemark/integration/testbed"
)

func TestKillFreezeAndRollingRestart(t *testing.T) {
	begin(t)
	for name, settings := range shapes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j, _ := fleet.New(t, settings)
			r := startTrio(t, j)

			victim := r.busiest()
			testbed.Check(t, r.instances[victim].Close())
			r.Progress()
			r.instances[victim] = r.Start()

			frozen := r.instances[r.busiest()]
			testbed.Check(t, frozen.Signal(syscall.SIGSTOP))
			r.Progress()
			r.Progress()
			testbed.Check(t, frozen.Signal(syscall.SIGCONT))
			r.Logged(frozen, `"lost":true`)

			for i, instance := range r.instances {
				r.Stop(instance)
				r.instances[i] = r.Start()
				r.Logged(r.instances[i], "instance started")
				r.Progress()
			}
			r.finish()
		})
	}
}

// BenchmarkTakeover measures, with the default session timeout, how long a task has no owner.
func BenchmarkTakeover(b *testing.B) {
	for name, signal := range map[string]syscall.Signal{"kill": syscall.SIGKILL, "sigterm": syscall.SIGTERM} {
		b.Run(name, func(b *testing.B) {
			j, _ := fleet.New(b, fleet.Settings{SessionTimeout: "10s"})
			j.Load()
			owner := j.Start()
			j.Logged(owner, "task restored")
			for b.Loop() {
				b.StopTimer()
				standby := j.Start()
				j.Logged(standby, "instance started")
				time.Sleep(3 * time.Second)
				b.StartTimer()
				testbed.Check(b, owner.Signal(signal))
				j.Logged(standby, "task restored")
				owner = standby
			}
		})
	}
}
