package running

import (
	"fmt"
	"maps"
	"os"
	"strconv"
	"strings"
	"testing"

	"tidemark/integration/fleet"
	"tidemark/integration/testbed"
)

// copyOf gives a job whose file is j's, with each old text replaced by the one after it.
func copyOf(t *testing.T, j *fleet.Job, edits ...string) (path string) {
	text, err := os.ReadFile(j.File)
	testbed.Check(t, err)
	path = t.TempDir() + "/copy.yaml"
	testbed.Check(t, os.WriteFile(path, []byte(strings.NewReplacer(edits...).Replace(string(text))), 0o600))
	return path
}

func startFile(t *testing.T, path string) *testbed.Process {
	return testbed.Processor(t, nil, "run", path, "--listen", "127.0.0.1:0")
}

func TestCopyThatWritesElsewhereStopsBeforeItJoins(t *testing.T) {
	t.Parallel()
	j, server := fleet.New(t, fleet.Settings{Input: ", partition_key: deviceId", Keyed: true})
	other := testbed.Start(t, testbed.StartRedis, testbed.RedisOptions{})
	stopLoad := j.Load()
	j.Start()
	j.Progress()
	output := fmt.Sprintf("{redis: {prefix: %s, id: [deviceId, windowEnd], ttl: 24h}}", j.Name)
	copies := map[string]*testbed.Process{
		`keys "elsewhere"`: startFile(t, copyOf(t, j, "prefix: "+j.Name, "prefix: elsewhere")),
		"standard output":  startFile(t, copyOf(t, j, output, "stdout")),
		"no such output":   startFile(t, copyOf(t, j, "stats", "renamed")),
		"another Redis":    startFile(t, copyOf(t, j, server.Addr, other.Addr)),
	}
	for difference, instance := range copies {
		if j.Refusal(instance, difference, "another `name`"); strings.Contains(instance.Log(), "instance started") {
			t.Errorf("%s: it joined the group", difference)
		}
	}
	if keys := other.Client.Keys(t.Context(), "*").Val(); len(keys) > 0 {
		t.Errorf("a refused copy wrote %q", keys)
	}
	// Another address of the same Redis is no difference.
	j.Logged(startFile(t, copyOf(t, j, server.Addr, server.Proxy.Addr)), "task restored")
	stopLoad()
	j.Finish()
}

func TestOutputIsRedirectedRightAfterAKill(t *testing.T) {
	t.Parallel()
	j, _ := fleet.New(t, fleet.Settings{Output: "{redis: {prefix: before, id: [deviceId, windowEnd]}}"})
	killed := j.Start()
	j.Logged(killed, "task restored")
	testbed.Check(t, killed.Close())
	j.Settings.Output = ""
	j.Save()
	j.Start()
	j.Produce(j.Next(2000)...)
	j.Finish()
}

func TestJournalIsReplayedUnderTheDefinitionThatWroteIt(t *testing.T) {
	t.Parallel()
	j, _ := fleet.New(t, fleet.Settings{Appends: true})
	rarely := []string{"checkpoint_interval: 2s", "checkpoint_interval: 1h"}
	killed := startFile(t, copyOf(t, j, rarely...))
	j.Produce(j.Next(3000)...)
	j.Finish()
	before := j.Expected()
	testbed.Check(t, killed.Close())

	startFile(t, copyOf(t, j, append(rarely, "second, 10)", "second, 10) HAVING COUNT(*) > 25", "out_of_order: 5s", "out_of_order: 9s")...))
	j.Produce(append(j.Next(3000), j.Closing()...)...)
	j.Produce(j.Closing()...)
	want := j.Expected()
	maps.DeleteFunc(want, func(key string, row map[string]string) bool {
		n, _ := strconv.Atoi(row["n"])
		return before[key] == nil && n <= 25
	})
	if len(want) == len(before) || len(want) == len(j.Expected()) {
		t.Fatal("HAVING keeps all rows or none")
	}
	j.CheckAgainst(want)
}

func TestFilterAddedToABlockedJobUnblocksIt(t *testing.T) {
	t.Parallel()
	const query = "SELECT deviceId, 1 AS n INTO stats FROM telemetry"
	j, _ := fleet.New(t, fleet.Settings{Query: query, Output: "{redis: {prefix: NAME, id: deviceId}}"})
	j.Produce(j.Record(0, `{"other":1}`))
	blocked := j.Start()
	j.Logged(blocked, "task is blocked")
	j.Stop(blocked)
	j.Settings.Query = query + " WHERE deviceId IS NOT NULL"
	j.Save()
	j.Start()
	j.Produce(j.Record(0, `{"other":2}`), j.Record(0, `{"deviceId":"a"}`))
	j.CheckAgainst(testbed.Hashes{j.Name + ":a": {"deviceId": "a", "n": "1"}})
	awaitLetters(t, j, map[string]string{`{"deviceId":null,"n":1}`: "conversion_error"})
}

func TestTwoJobsDoNotShareAPrefixInSilence(t *testing.T) {
	t.Parallel()
	j, _ := fleet.New(t, fleet.Settings{})
	owner := j.Start()
	j.Logged(owner, "task restored")
	rival := copyOf(t, j, "name: "+j.Name, "name: rival-"+j.Name)
	j.Refusal(startFile(t, rival), "job "+j.Name+" is running", "merge: true")
	j.Logged(startFile(t, copyOf(t, j, "name: "+j.Name, "name: merging-"+j.Name, "ttl: 24h", "merge: true")), "task restored")

	j.Stop(owner)
	successor := startFile(t, rival)
	j.Logged(successor, "another job has written")
	j.Logged(successor, "task restored")
	j.Stop(successor)
	if reset := testbed.Processor(t, nil, "reset", rival); j.Exit(reset) != 0 {
		t.Fatal(reset.Log())
	}
	owner = j.Start()
	if j.Logged(owner, "task restored"); strings.Contains(owner.Log(), "another job") {
		t.Error("reset did not let go of the prefix")
	}
}
