package upgrade

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark/integration/fleet"
	"tidemark/integration/testbed"
)

var (
	record   = flag.String("record", "", "a new folder in testdata to fill with what a release stores")
	released = flag.String("released", os.Getenv("TIDEMARK_RELEASED_BINARY"), "the binary of an earlier release")
)

var shapes = map[string]fleet.Settings{
	"whole":         {},
	"partitioned":   {Input: ", partition_key: deviceId", Keyed: true},
	"repartitioned": {Top: "repartition: 2"},
}

// newJob writes every type of output, and gives the settings' job a name that stored keys can hold.
func newJob(t *testing.T, name string, settings fleet.Settings) *fleet.Job {
	settings.Name, settings.Appends, settings.TopicSettings = name, true, []string{"retention.ms=-1"}
	settings.Output = `{redis: {prefix: NAME, id: [deviceId, windowEnd], ttl: 24h}}
  latest: {redis: {type: json, prefix: NAME-latest, id: deviceId, delete_when: "deviceId = 'truck-1'", changes: NAME-changes}}
  ranking: {redis: {type: sorted_set, prefix: NAME-ranking, member: deviceId, score: windowEnd}}`
	j, _ := fleet.New(t, settings)
	editFile(t, j, "query: |", "query: |", "  SELECT deviceId, windowEnd INTO latest FROM windows\n  SELECT deviceId, windowEnd INTO ranking FROM windows\n")
	return j
}

func editFile(t *testing.T, j *fleet.Job, old, with, tail string) {
	text, err := os.ReadFile(j.File)
	testbed.Check(t, err)
	testbed.Check(t, os.WriteFile(j.File, []byte(strings.Replace(string(text), old, with, 1)+tail), 0o600))
}

func start(t *testing.T, binary string, j *fleet.Job) *testbed.Process {
	p, err := testbed.StartProcess(exec.Command(binary, "run", j.File, "--listen", "127.0.0.1:0"))
	testbed.Check(t, err)
	t.Cleanup(func() {
		if testbed.Check(t, p.Close()); t.Failed() {
			t.Log(p.Log())
		}
	})
	return p
}

// stretch is 25 seconds of events, and a record that becomes a dead letter.
func stretch(j *fleet.Job, n int) []*kgo.Record {
	return append([]*kgo.Record{j.Record(n, "junk "+strconv.Itoa(n))}, j.Next(2500)...)
}

// awaitWindows waits until the stream output holds that many windows of the 40 devices, of which the first lacks a few.
func awaitWindows(t *testing.T, j *fleet.Job, windows int) {
	testbed.Eventually(t, func() error {
		if n := j.Redis.XLen(t.Context(), j.Name+"-feed").Val(); n < int64(40*windows-5) {
			return fmt.Errorf("%d rows", n)
		}
		return nil
	})
}

func checkLetters(t *testing.T, j *fleet.Job, want int) {
	testbed.Eventually(t, func() error {
		letters, err := j.Stream("tidemark:" + j.Name + ":dead-letters")
		if err == nil && len(letters) != want {
			err = fmt.Errorf("want %d dead letters, got %v", want, letters)
		}
		return err
	})
}

// releases lists the folders of testdata, or only the one to record.
func releases(t *testing.T) []string {
	if *record != "" {
		testbed.Check(t, os.MkdirAll(filepath.Join("testdata", *record), 0o755))
		return []string{*record}
	}
	entries, err := os.ReadDir("testdata")
	testbed.Check(t, err)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// recorder gives the binary that is to write an image. A protocol from before topic ids lets the image
// load into another broker.
func recorder(t *testing.T, j *fleet.Job) string {
	editFile(t, j, "session_timeout", `max_version: "2.7", session_timeout`, "")
	return cmp.Or(*released, testbed.Binary(t))
}

func TestStoredJobGoesOnExactly(t *testing.T) {
	for _, release := range releases(t) {
		for shape, settings := range shapes {
			for _, ending := range []string{"stopped", "killed"} {
				t.Run(release+"/"+shape+"-"+ending, func(t *testing.T) {
					t.Parallel()
					path := filepath.Join("testdata", release, shape+"-"+ending+".json.gz")
					j := newJob(t, release+"-"+shape+"-"+ending, settings)
					if *record != "" {
						recordJob(t, j, ending, path)
					} else {
						resumeJob(t, j, path)
					}
				})
			}
		}
	}
}

// recordJob leaves a checkpoint after the first stretch and, if the job is killed, the second in its journal.
func recordJob(t *testing.T, j *fleet.Job, ending, path string) {
	binary := recorder(t, j)
	editFile(t, j, "checkpoint_interval: 2s", "checkpoint_interval: 1h", "")
	j.Produce(stretch(j, 0)...)
	instance := start(t, binary, j)
	awaitWindows(t, j, 2)
	j.Stop(instance)
	instance = start(t, binary, j)
	j.Produce(stretch(j, 1)...)
	awaitWindows(t, j, 5)
	checkLetters(t, j, 2)
	if ending == "stopped" {
		j.Stop(instance)
	}
	testbed.Check(t, instance.Close())
	im := capture(t, j)
	im.save(t, path)
}

func resumeJob(t *testing.T, j *fleet.Job, path string) {
	im := loadImage(t, path)
	// The records that a checkpoint covers are blanked, so only the stored state can stand for them.
	covered := map[int32]int64{}
	for _, offset := range im.Groups[j.Name] {
		if offset.Topic == j.Name {
			covered[offset.Partition] = offset.At
		}
	}
	records, blanked := append(stretch(j, 0), stretch(j, 1)...), 0
	for _, r := range records {
		r.Timestamp = time.Date(2026, 1, 1, 0, 1, 0, 0, time.UTC) // before any clock reading in the stored journal
		if covered[r.Partition]--; covered[r.Partition] >= 0 {
			r.Value, blanked = nil, blanked+1
		}
	}
	if blanked < 2000 {
		t.Fatalf("the stored checkpoints cover only %d records", blanked)
	}
	j.Produce(records...)
	im.restore(t, j)
	j.Start()
	j.Produce(stretch(j, 2)...)
	j.Finish()
	checkLetters(t, j, 3)
	testbed.Eventually(t, func() error {
		latest, ranked := j.Redis.Get(t.Context(), j.Name+"-latest:truck-0").Val(), j.Redis.ZScore(t.Context(), j.Name+"-ranking", "truck-0").Val()
		if !strings.Contains(latest, "2026-01-01T00:01:20") || ranked != 1767225680000 {
			return fmt.Errorf("the stored stamps gave way to no later window: %s, %f", latest, ranked)
		}
		return nil
	})
}

// A run that the history lists as done is not repeated: the stream would show its rows twice.
func TestStoredTriggerHistoryGoesOn(t *testing.T) {
	for _, release := range releases(t) {
		t.Run(release, func(t *testing.T) {
			t.Parallel()
			path := filepath.Join("testdata", release, "triggered.json.gz")
			j := newJob(t, release+"-triggered", fleet.Settings{
				Top: "triggers: {often: {type: tumbling, every: 20s, start: '2025-12-31T23:59:50Z', end: '2026-01-01T00:00:30Z'}}",
			})
			j.Produce(append(j.Next(5000), j.Closing()...)...)
			if *record != "" {
				instance := start(t, recorder(t, j), j)
				awaitRuns(t, j, 2)
				j.Stop(instance)
				im := capture(t, j)
				im.save(t, path)
				return
			}
			im := loadImage(t, path)
			im.restore(t, j)
			editFile(t, j, "00:00:30Z", "00:00:50Z", "")
			j.Start()
			awaitRuns(t, j, 3)
			j.Check()
		})
	}
}

func awaitRuns(t *testing.T, j *fleet.Job, n int) {
	testbed.Eventually(t, func() error {
		if status, _ := j.Command("status"); strings.Count(status, " done ") != n {
			return fmt.Errorf("want %d runs done in %s", n, status)
		}
		return nil
	})
}
