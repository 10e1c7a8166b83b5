package running

import (
	"strings"
	"testing"

	"tidemark/integration/fleet"
	"tidemark/integration/testbed"
)

func TestEditedQueryResumesOrIsRefusedAndResetForgets(t *testing.T) {
	t.Parallel()
	j, _ := fleet.New(t, fleet.Settings{})
	stopLoad, old := j.Load(), j.Start()
	j.Progress()

	j.Settings.Query = strings.Replace(fleet.Query, "AVG", "MAX", 1)
	j.Save()
	j.Refusal(j.Start(), "different query", "revision: 2")
	if printed, code := j.Command("reset"); code == 0 || !strings.Contains(printed, "stop every instance") {
		t.Fatalf("reset with an instance running: %d, %s", code, printed)
	}
	j.Progress()
	j.Stop(old)

	j.Settings.Query = "-- tidied\n" + strings.NewReplacer("SELECT", "select ", "TumblingWindow(second", "Tumbling(ss", "\n", "\n\n").Replace(fleet.Query)
	j.Save()
	resumed := j.Start()
	j.Logged(resumed, "task restored")
	if strings.Contains(resumed.Log(), `"checkpoint_bytes":0`) {
		t.Fatal("the reformatted query did not resume")
	}
	stopLoad()
	j.Finish()
	j.Stop(resumed)

	if printed, code := j.Command("reset"); code != 0 {
		t.Fatal(printed)
	}
	if status, _ := j.Command("status"); !strings.Contains(status, "no state") {
		t.Fatal(status)
	}
	// A rerun with a corrected query replaces what the first wrote.
	j.Settings.Query = strings.Replace(fleet.Query, "AVG(temperature)", "MAX(1)", 1)
	j.Save()
	j.Start()
	want := j.Expected()
	for _, fields := range want {
		fields["mean"] = "1"
	}
	j.CheckAgainst(want)
}

func TestDamagedCheckpointStopsTheJob(t *testing.T) {
	t.Parallel()
	j, _ := fleet.New(t, fleet.Settings{})
	j.Produce(j.Next(500)...)
	instance := j.Start()
	j.Logged(instance, "task restored")
	j.Stop(instance)
	chunks := j.Redis.Keys(t.Context(), "tidemark:*:chunk:*").Val()
	if len(chunks) == 0 {
		t.Fatal("the checkpoint has no chunk")
	}
	testbed.Check(t, j.Redis.SetRange(t.Context(), chunks[0], 20, "damage").Err())
	j.Refusal(j.Start(), "damaged", "reset")
}
