package upgrade

import (
	"strings"
	"syscall"
	"testing"

	"tidemark/integration/testbed"
)

// Instances are replaced one by one under load, as Kubernetes does, so both releases hold tasks at once.
func TestRollingUpgradeIsExact(t *testing.T) {
	if *released == "" {
		t.Skip("TIDEMARK_RELEASED_BINARY does not name the binary of an earlier release")
	}
	for shape, settings := range shapes {
		t.Run(shape, func(t *testing.T) {
			t.Parallel()
			j := newJob(t, "rolling-"+shape, settings)
			stopLoad := j.Load()
			old := []*testbed.Process{start(t, *released, j), start(t, *released, j)}
			for _, instance := range old {
				j.Logged(instance, "instance started")
			}
			j.Progress()
			for _, instance := range old {
				j.Logged(j.Start(), "instance started")
				j.Progress()
				// One that has met the new format has stopped by itself.
				_ = instance.Signal(syscall.SIGTERM)
				if code := j.Exit(instance); code != 0 && !strings.Contains(instance.Log(), "format version 2") && !strings.Contains(instance.Log(), "this release did not write") {
					t.Fatalf("exit code %d", code)
				}
				j.Progress()
			}
			stopLoad()
			j.Finish()
		})
	}
}
