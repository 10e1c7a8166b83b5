package state

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tidemark/integration/fleet"
	"tidemark/integration/testbed"
)

var shapes = map[string]fleet.Settings{
	"whole":         {Appends: true},
	"repartitioned": {Appends: true, Top: "repartition: 2"},
	"gathered":      {Appends: true, Top: "repartition: 2", Query: fleet.RankedQuery},
}

// awaitGone waits until the group has noticed that an instance was killed.
func awaitGone(t *testing.T, j *fleet.Job) {
	testbed.Eventually(t, func() error {
		groups, err := j.Kafka.Admin.DescribeGroups(t.Context(), j.Name)
		if err == nil && len(groups[j.Name].Members) > 0 {
			return fmt.Errorf("%d members", len(groups[j.Name].Members))
		}
		return err
	})
}

func edit(t *testing.T, j *fleet.Job, replacements ...string) {
	text, err := os.ReadFile(j.File)
	testbed.Check(t, err)
	testbed.Check(t, os.WriteFile(j.File, []byte(strings.NewReplacer(replacements...).Replace(string(text))), 0o600))
}

// The job is killed with all its work in the journal, so the new Redis needs that and the positions too.
func TestAJobMovesToAnEmptyRedisAndCarriesOnExactly(t *testing.T) {
	t.Parallel()
	for name, settings := range shapes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j, _ := fleet.New(t, settings)
			file := filepath.Join(t.TempDir(), "savepoint")
			j.Stop(work(j))
			edit(t, j, "checkpoint_interval: 2s", "checkpoint_interval: 1h")
			testbed.Check(t, work(j).Close())
			awaitGone(t, j)
			succeed(t, j, savepoint(t, j, "save", file))
			if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 {
				t.Errorf("the savepoint is not private: %v", err)
			}
			moveRedis(t, j)
			if name != "whole" { // as its retention would, in time
				_, err := j.Kafka.Admin.DeleteTopic(t.Context(), "tidemark."+j.Name+".shuffle")
				testbed.Check(t, err)
			}
			succeed(t, j, savepoint(t, j, "load", file))
			work(j)
			j.Finish()
		})
	}
}

// A takeover stores the tasks under new names, and each output's cut with them.
func TestAJobMovesAfterARevision(t *testing.T) {
	t.Parallel()
	j, _ := fleet.New(t, shapes["whole"])
	file := filepath.Join(t.TempDir(), "savepoint")
	j.Stop(work(j))
	j.Settings.Top = "revision: 2\nrepartition: 2"
	j.Save()
	j.Stop(work(j))
	succeed(t, j, savepoint(t, j, "save", file))
	moveRedis(t, j)
	succeed(t, j, savepoint(t, j, "load", file))
	work(j)
	j.Finish()
}

func TestGoingBackToASavepointOfARunningJobRepeatsNoRow(t *testing.T) {
	t.Parallel()
	for name, settings := range shapes {
		t.Run(name, func(t *testing.T) {
			j, _ := fleet.New(t, settings)
			goBack(t, j)
		})
	}
	t.Run("cluster", func(t *testing.T) {
		cluster, settings := testbed.Start(t, testbed.StartCluster, nil), shapes["repartitioned"]
		settings.Redis = fmt.Sprintf("{url: 'redis://%s'}", cluster.Addrs[0])
		goBack(t, fleet.On(t, testbed.SharedKafka(t), cluster.Client, settings))
	})
}

func goBack(t *testing.T, j *fleet.Job) {
	file := filepath.Join(t.TempDir(), "savepoint")
	p, stop := work(j), j.Load()
	succeed(t, j, savepoint(t, j, "save", file))
	j.Refusal(savepoint(t, j, "load", file, "--replace"), "stop every instance first")
	j.Progress()
	stop()
	j.Stop(p)
	j.Refusal(savepoint(t, j, "load", file), "already has state", "--replace")
	succeed(t, j, savepoint(t, j, "load", file, "--replace"))
	work(j)
	j.Finish()
}

func TestAForkWritesOnlyToItsOwnOutputs(t *testing.T) {
	t.Parallel()
	j, _ := fleet.New(t, shapes["repartitioned"])
	file := filepath.Join(t.TempDir(), "savepoint")
	j.Stop(work(j))
	edit(t, j, "checkpoint_interval: 2s", "checkpoint_interval: 1h")
	work(j)
	stop := j.Load()
	succeed(t, j, savepoint(t, j, "save", file))

	fork := "fork-" + j.Name
	edit(t, j, "name: "+j.Name, "name: "+fork)
	j.Refusal(savepoint(t, j, "load", file), "as job "+j.Name+" does")
	testbed.Check(t, j.Kafka.CreateTopic(t.Context(), fork+"-out", 1))
	edit(t, j, "prefix: "+j.Name, "prefix: "+fork, "topic: "+j.Name+"-out", "topic: "+fork+"-out")
	succeed(t, j, savepoint(t, j, "load", file))
	j.Start()
	j.Progress()
	stop()
	j.Finish()

	// The fork has every window from its checkpoint's on, each whole. A task's windows are written in order.
	want := j.Expected()
	testbed.Eventually(t, func() error {
		got, err := testbed.ReadHashes(t.Context(), j.Redis, fork+":")
		first := map[string]string{}
		for _, row := range got {
			if since := first[row["deviceId"]]; since == "" || row["windowEnd"] < since {
				first[row["deviceId"]] = row["windowEnd"]
			}
		}
		for key, row := range want {
			if forked := got["fork-"+key]; row["windowEnd"] >= first[row["deviceId"]] && (forked["n"] != row["n"] || forked["mean"] != row["mean"]) {
				return fmt.Errorf("%s is %v in the fork, not %v", key, forked, row)
			}
		}
		return err
	})
	j.Check()
}

func TestABadSavepointIsRefusedAndLoadsNothing(t *testing.T) {
	t.Parallel()
	j, _ := fleet.New(t, fleet.Settings{})
	file, bad := filepath.Join(t.TempDir(), "savepoint"), filepath.Join(t.TempDir(), "bad")
	j.Refusal(savepoint(t, j, "save", file), "has no state")
	j.Refusal(savepoint(t, j, "load", file), "does not exist")
	j.Stop(work(j))
	j.Refusal(savepoint(t, j, "save", j.File), "exists and it is not a savepoint")
	j.Refusal(savepoint(t, j, "save", "s3://bucket/savepoint"), "no credentials")
	succeed(t, j, savepoint(t, j, "save", file))
	moveRedis(t, j)
	refused := func(file, cause string) {
		t.Helper()
		j.Refusal(savepoint(t, j, "load", file), "nothing was loaded", cause)
		if keys := ownKeys(t, j); len(keys) > 0 {
			t.Fatalf("%s: Redis has %q", cause, keys)
		}
		j.Save()
	}
	whole, err := os.ReadFile(file)
	testbed.Check(t, err)
	testbed.Check(t, os.WriteFile(bad, whole[:len(whole)-1], 0o600))
	refused(bad, "cut off")
	whole[len(whole)-1]++
	testbed.Check(t, os.WriteFile(bad, whole, 0o600))
	refused(bad, "damaged")
	refused(j.File, "not a savepoint")
	edit(t, j, "second, 10", "second, 20")
	refused(file, "whose query or shape differs")
	testbed.Check(t, j.Kafka.CreateTopic(t.Context(), j.Name+"-other", 4))
	edit(t, j, "topic: "+j.Name, "topic: "+j.Name+"-other")
	refused(file, "reads topic")

	j.Produce(j.Next(100)...)
	ends, err := j.Kafka.Admin.ListEndOffsets(t.Context(), j.Name)
	testbed.Check(t, err)
	trimmed, err := j.Kafka.Admin.DeleteRecords(t.Context(), ends.Offsets())
	testbed.Check(t, err)
	testbed.Check(t, trimmed.Error())
	refused(file, "older than the log")
}

func TestAnInterruptedLoadKeepsTheJobFromStarting(t *testing.T) {
	t.Parallel()
	j, _ := fleet.New(t, fleet.Settings{})
	file, dir := filepath.Join(t.TempDir(), "savepoint"), t.TempDir()
	j.Stop(work(j))
	succeed(t, j, savepoint(t, j, "save", file))
	j.Settings.Top = "state: {checkpoints: " + dir + "}"
	moveRedis(t, j)
	obstacle := filepath.Join(dir, j.Name, "all")
	testbed.Check(t, os.Mkdir(filepath.Dir(obstacle), 0o700))
	testbed.Check(t, os.WriteFile(obstacle, nil, 0o600))
	j.Refusal(savepoint(t, j, "load", file), "not a directory", "again, with --replace")
	j.Refusal(j.Start(), "its loading was interrupted")
	testbed.Check(t, os.Remove(obstacle))
	succeed(t, j, savepoint(t, j, "load", file, "--replace"))
	j.Start()
	j.Finish()
}

func TestReferenceDataMovesWithTheJob(t *testing.T) {
	t.Parallel()
	j, _ := fleet.New(t, fleet.Settings{Query: "WITH named AS (SELECT t.deviceId, t.temperature FROM telemetry t TIMESTAMP BY ts LEFT JOIN names ON t.deviceId = names.id)\n" +
		strings.Replace(fleet.Query, "telemetry TIMESTAMP BY ts", "named", 1)})
	file, names := filepath.Join(t.TempDir(), "savepoint"), filepath.Join(t.TempDir(), "names.json")
	withNames := func(rows string) {
		testbed.Check(t, os.WriteFile(names, []byte(rows), 0o600))
		edit(t, j, "inputs:\n", "inputs:\n  names: {reference: "+names+"}\n")
	}
	withNames(`[{"id": "truck-1"}]`)
	j.Stop(work(j))
	succeed(t, j, savepoint(t, j, "save", file))
	moveRedis(t, j)
	withNames(`[{"id": "truck-2"}]`) // the checkpoint names the first version, which only the savepoint now has
	succeed(t, j, savepoint(t, j, "load", file))
	j.Start()
	j.Finish()
}

func TestTriggerHistoryMovesWithTheJob(t *testing.T) {
	t.Parallel()
	j, _ := fleet.New(t, fleet.Settings{Appends: true, Top: "triggers: {manual: {type: manual}}"})
	file := filepath.Join(t.TempDir(), "savepoint")
	j.Produce(j.Next(500)...)
	j.Produce(j.Closing()...)
	history := func() string {
		return j.Redis.HGet(t.Context(), fmt.Sprintf("tidemark:%s:trigger:{%[1]s/manual}", j.Name), "state").Val()
	}
	if output, code := j.Command("trigger", "manual"); code != 0 {
		t.Fatal(output)
	}
	before := history()
	succeed(t, j, savepoint(t, j, "save", file))
	moveRedis(t, j)
	succeed(t, j, savepoint(t, j, "load", file))
	if before == "" || history() != before {
		t.Fatalf("the history was %q, and is %q", before, history())
	}
	j.Refusal(savepoint(t, j, "load", file), "already has state")
	j.Start() // the run that was asked for before the move
	j.Check()
}
