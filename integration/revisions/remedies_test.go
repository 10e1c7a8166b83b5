package revisions

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"tidemark/integration/fleet"
	"tidemark/integration/testbed"
)

// Each test here meets a refusal, does what its message says, and expects exact results.

func TestRemediesForAJobThatOutgrowsItsMemory(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat("/dev/shm"); err != nil {
		t.Skip(err)
	}
	// The first window keeps 8 KB for each event, and never closes within the test.
	query := func(hoard string) string {
		return fleet.Query + "\nSELECT deviceId, System.Timestamp() AS t, GetArrayLength(Collect(REPLICATE(deviceId, 1000))) AS n " +
			"INTO hoard FROM telemetry TIMESTAMP BY ts WHERE deviceId IS NOT NULL GROUP BY deviceId, TumblingWindow(" + hoard + ")"
	}
	const output = "  hoard: {redis: {prefix: hoard, id: [deviceId, t]}}\n"
	for name, remedy := range map[string]struct {
		shape, offered, hoard, top string
		instances                  int
	}{
		"more memory":    {"", "raise `memory`", "day, 1", "memory: 1GB", 1},
		"shorter window": {"", "shorten that step's window", "second, 5", "memory: 128MB\nrevision: 2", 1},
		"more instances": {"repartition: 4\n", "add instances", "day, 1", "memory: 128MB", 4},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j, _ := fleet.New(t, fleet.Settings{Top: output + remedy.shape + "memory: 128MB", Query: query("day, 1")})
			start := func() *testbed.Process { // with no disk to spill to
				return testbed.Processor(t, []string{"TMPDIR=/dev/shm"}, "run", j.File, "--listen", "127.0.0.1:0")
			}
			j.Produce(j.Next(13_000)...)
			j.Refusal(start(), "outgrown its memory limit", remedy.offered)
			j.Settings.Top, j.Settings.Query = output+remedy.shape+remedy.top, query(remedy.hoard)
			j.Save()
			j.Produce(j.Closing()...)
			// The first to join gets every task, so it may stop once more. An orchestrator would start it again.
			instances := make([]*testbed.Process, remedy.instances)
			testbed.Eventually(t, func() error {
				for i, instance := range instances {
					if instance != nil && instance.Exited() && len(instances) == 1 {
						t.Fatal("the instance has stopped again")
					} else if instance == nil || instance.Exited() {
						instances[i] = start()
					}
				}
				got, err := testbed.ReadHashes(t.Context(), j.Redis, j.Name+":")
				if want := j.Expected(); len(got) < len(want) {
					return fmt.Errorf("%d results of %d", len(got), len(want))
				}
				return err
			})
			j.Check()
		})
	}
}

func TestOutputIsRedirectedInARollingDeploy(t *testing.T) {
	t.Parallel()
	j, _ := fleet.New(t, fleet.Settings{})
	stopLoad, old := j.Load(), j.Start()
	j.Progress()
	j.Settings.Output = "{redis: {prefix: elsewhere, id: [deviceId, windowEnd]}}"
	j.Save()
	if printed, _ := j.Command("diff"); !strings.Contains(printed, "redirects an output") || !strings.Contains(printed, "revision: 2") {
		t.Fatal(printed)
	}
	j.Settings.Top = "revision: 2"
	j.Save()
	j.Logged(j.Start(), "task restored")
	j.Logged(old, "revision 2 has taken over")
	stopLoad()
	j.Produce(j.Next(3000)...)
	j.Produce(j.Closing()...)
	testbed.Eventually(t, func() error {
		before, _ := testbed.ReadHashes(t.Context(), j.Redis, j.Name+":")
		after, err := testbed.ReadHashes(t.Context(), j.Redis, "elsewhere:")
		want, got := j.Expected(), before.Columns()
		for key, fields := range after.Columns() {
			got[j.Name+strings.TrimPrefix(key, "elsewhere")] = fields
		}
		if len(before)+len(after) != len(want) || !maps.EqualFunc(want, got, maps.Equal) {
			return fmt.Errorf("want %d results, each under one prefix; got %d and %d", len(want), len(before), len(after))
		}
		return err
	})
}

func TestPartitionKeyIsPutBackAfterPartitionsAreAdded(t *testing.T) {
	t.Parallel()
	const keyed = ", partition_key: deviceId"
	j, _ := fleet.New(t, fleet.Settings{Keyed: true, Appends: true, TopicSettings: []string{"retention.ms=-1"}})
	deploy := func(input, top string) *testbed.Process {
		j.Settings.Input, j.Settings.Top = input, top
		j.Save()
		return j.Start()
	}
	// Each record arrives at its event's time, so that minutes can pass at once.
	produceAndCheck := func() {
		records := append(j.Next(2000), j.Closing()...)
		for i, e := range eventsOf(records) {
			records[i].Timestamp = e.At
		}
		j.Produce(records...)
		j.Check()
	}
	deploy(keyed, "")
	produceAndCheck()
	between := deploy("", "revision: 2\nrepartition: 2")
	j.Logged(between, "task restored")
	produceAndCheck()
	j.AddPartitions(2)
	produceAndCheck()
	j.Refusal(deploy(keyed, "revision: 3"), "wait until the longest window and five minutes more have passed")
	for range 20 {
		j.Closing() // 20 seconds each
	}
	produceAndCheck()
	j.Stop(between) // a checkpoint then covers those minutes
	j.Logged(deploy(keyed, "revision: 3"), "task restored")
	produceAndCheck()
}

func TestResetStartsAJobThatRedisHasForgotten(t *testing.T) {
	t.Parallel()
	j, _ := fleet.New(t, fleet.Settings{Appends: true})
	instance := j.Start()
	j.Produce(j.Next(3000)...)
	j.Finish()
	j.Stop(instance)
	testbed.Check(t, j.Redis.Del(t.Context(), j.Redis.Keys(t.Context(), "tidemark:*").Val()...).Err())
	j.Refusal(j.Start(), "set `start` to", "processor reset")

	var last string
	for _, fields := range j.Expected() {
		last = max(last, fields["windowEnd"])
	}
	end, err := time.Parse(time.RFC3339Nano, last)
	testbed.Check(t, err)
	j.Settings.Top = "start: " + end.Add(time.Second).Format(time.RFC3339)
	j.Save()
	reset(t, j)
	j.Start()
	j.Produce(j.Next(3000)...)
	j.Finish()
}

func TestResetStartsAJobThatCannotGoOn(t *testing.T) {
	t.Parallel()
	for name, breakJob := range map[string]func(*testing.T, *fleet.Job){
		"damaged checkpoint": func(t *testing.T, j *fleet.Job) {
			testbed.Check(t, j.Redis.SetRange(t.Context(), slices.Min(j.Redis.Keys(t.Context(), "tidemark:*:chunk:*").Val()), 20, "damage").Err())
			j.Produce(j.Next(1000)...)
		},
		"topic trimmed": func(t *testing.T, j *fleet.Job) {
			j.Produce(j.Closing()...) // these give no result
			ends, err := j.Kafka.Admin.ListEndOffsets(t.Context(), j.Name)
			testbed.Check(t, err)
			deleted, err := j.Kafka.Admin.DeleteRecords(t.Context(), ends.Offsets())
			testbed.Check(t, errors.Join(err, deleted.Error()))
			j.Produce(j.Closing()...)
		},
		"topic recreated": func(t *testing.T, j *fleet.Job) {
			_, err := j.Kafka.Admin.DeleteTopic(t.Context(), j.Name)
			testbed.Check(t, err)
			testbed.Eventually(t, func() error { return j.Kafka.CreateTopic(t.Context(), j.Name, 4) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j, _ := fleet.New(t, fleet.Settings{})
			instance := j.Start()
			j.Produce(j.Next(2000)...)
			j.Finish()
			j.Stop(instance)
			breakJob(t, j)
			j.Refusal(j.Start(), "processor reset")
			reset(t, j)
			j.Start()
			j.Produce(j.Next(2000)...)
			j.Finish()
		})
	}
}

func TestWrongPartitionKeyIsRemovedAndTheJobReset(t *testing.T) {
	t.Parallel()
	j, _ := fleet.New(t, fleet.Settings{Input: ", partition_key: deviceId"})
	j.Produce(j.Next(3000)...)
	j.Refusal(j.Start(), "Remove partition_key", "processor reset")
	j.Settings.Input, j.Settings.Top = "", "repartition: 2"
	j.Save()
	reset(t, j)
	j.Start()
	j.Finish()
}

func reset(t *testing.T, j *fleet.Job) {
	t.Helper()
	if printed, code := j.Command("reset"); code != 0 {
		t.Fatal(printed)
	}
}
