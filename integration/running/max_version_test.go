package running

import (
	"testing"

	"tidemark/integration/fleet"
	"tidemark/integration/testbed"
)

// Kafka 1.0 had no request to delete a group, and Kafka 4 no longer takes its request for a topic's settings.
func TestOutputAndResetUnderALowMaxVersion(t *testing.T) {
	t.Parallel()
	j, _ := fleet.New(t, fleet.Settings{Appends: true, Cluster: ", max_version: '1.0'"})
	j.Produce(j.Next(500)...)
	instance := j.Start()
	j.Finish()
	j.Stop(instance)
	if output, code := j.Command("reset"); code != 0 {
		t.Fatalf("exit code %d: %s", code, output)
	}
	// A job that appends would refuse to start over if the group still had offsets.
	testbed.Check(t, j.Redis.FlushAll(t.Context()).Err())
	instance = j.Start()
	j.Settings.Appends = false // the topic gets both runs' rows
	j.Check()
	j.Stop(instance)
}
