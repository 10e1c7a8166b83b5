package integration

import (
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
