package integration

import (
	"bytes"
	"os"
	"testing"

	"tidemark/integration/testbed"
	"tidemark/internal/job"
	"tidemark/internal/plan"
)

// Autoscaling is of no use to a job with a single task.
func TestKubernetesJobHasATaskForEachPartition(t *testing.T) {
	file, err := job.LoadOffline("../deploy/kubernetes/job.yaml")
	testbed.Check(t, err)
	planned, err := plan.Build(file.Query, file.PlanOptions())
	testbed.Check(t, err)
	if planned.Shape != plan.Partitioned {
		t.Errorf("the shape is %s", planned.Shape)
	}
}

// With this setting KEDA takes an offset that has not moved since its last look for no lag, and ours move only with checkpoints.
func TestAutoscalerSeesLagBetweenCheckpoints(t *testing.T) {
	manifest, err := os.ReadFile("../deploy/kubernetes/autoscaler.yaml")
	testbed.Check(t, err)
	if !bytes.Contains(manifest, []byte(`excludePersistentLag: "false"`)) {
		t.Error("excludePersistentLag is not off")
	}
}
