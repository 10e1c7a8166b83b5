package running

import (
	"errors"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark/integration/fleet"
	"tidemark/integration/testbed"
)

// produceWithKcat sends the records through a client that shares no code with ours.
func produceWithKcat(t *testing.T, j *fleet.Job, records []*kgo.Record) {
	lines := map[int][]byte{}
	for _, record := range records {
		lines[int(record.Partition)] = append(append(lines[int(record.Partition)], record.Value...), '\n')
	}
	for partition, text := range lines {
		err := j.Kafka.Kcat(t.Context(), j.Name, partition, text)
		if errors.Is(err, exec.ErrNotFound) && os.Getenv("TIDEMARK_REQUIRE_DOCKER") == "" {
			t.Log("kcat is not installed, so franz-go produces")
			j.Produce(records...)
			return
		}
		testbed.Check(t, err)
	}
}

func TestExampleJobIsExactThroughKills(t *testing.T) {
	t.Parallel()
	j, redis := fleet.New(t, fleet.Settings{})
	example, err := os.ReadFile("../../configs/fleet/job.yaml")
	testbed.Check(t, err)
	own := strings.NewReplacer("name: fleet", "name: "+j.Name, "topic: telemetry", "topic: "+j.Name, "prefix: stats", "prefix: "+j.Name)
	testbed.Check(t, os.WriteFile(j.File, []byte(own.Replace(string(example))), 0o600))
	start := func() *testbed.Process {
		return testbed.Processor(t, []string{"KAFKA_BROKERS=" + j.Kafka.Addr, "REDIS_URL=" + redis.URL()}, "run", j.File, "--listen", "127.0.0.1:0")
	}
	// From two to under five minutes ahead, events are neither late nor early however slowly this runs.
	j.BeginAt(time.Now().Add(2 * time.Minute))
	for kill := range 3 {
		instance := start()
		produceWithKcat(t, j, j.Next(2000))
		j.Logged(instance, "task restored")
		produceWithKcat(t, j, j.Next(2000))
		pause := rand.N(300 * time.Millisecond)
		t.Logf("kill %d comes after %s", kill, pause)
		time.Sleep(pause)
		testbed.Check(t, instance.Close())
	}
	last := start()
	produceWithKcat(t, j, j.Closing())
	j.Check()
	for key := range j.Expected() {
		if ttl := j.Redis.TTL(t.Context(), key).Val(); ttl < 23*time.Hour {
			t.Fatalf("%s has a TTL of %s", key, ttl)
		}
	}
	j.Stop(last)
}

func TestUntilEndClosesEveryWindowAndLeavesNoState(t *testing.T) {
	t.Parallel()
	j, _ := fleet.New(t, fleet.Settings{})
	j.Produce(j.Next(5000)...)
	if printed, code := j.Command("run", "--until-end"); code != 0 || !strings.Contains(printed, "5000 events read") {
		t.Fatalf("exit code %d: %s", code, printed)
	}
	j.Check()
	if left := j.Redis.Keys(t.Context(), "tidemark:"+j.Name+"*").Val(); len(left) > 0 {
		t.Errorf("left in Redis: %v", left)
	}
	// The live job's complete results replace the ones that the end of input forced out.
	j.Produce(j.Next(300)...)
	j.Start()
	j.Finish()
}

func TestStandbyTakesOverAfterSigtermAndOffsetsAreCommitted(t *testing.T) {
	t.Parallel()
	j, _ := fleet.New(t, fleet.Settings{})
	stopLoad, first := j.Load(), j.Start()
	j.Progress()
	second := j.Start()
	j.Logged(second, "instance started")
	j.Stop(first)
	j.Logged(second, `"journal_entries":0`)
	j.Progress()
	stopLoad()
	j.Finish()
	j.Stop(second)
	ends, err := j.Kafka.Admin.ListEndOffsets(t.Context(), j.Name)
	testbed.Check(t, err)
	committed, err := j.Kafka.Admin.FetchOffsets(t.Context(), j.Name)
	testbed.Check(t, err)
	for partition, end := range ends[j.Name] {
		if at := committed[j.Name][partition].At; at != end.Offset {
			t.Errorf("partition %d is committed at %d and ends at %d", partition, at, end.Offset)
		}
	}
}

func TestDemoShowsProvisionalAndFinalResults(t *testing.T) {
	t.Parallel()
	demo := testbed.Processor(t, nil, "demo")
	testbed.Eventually(t, func() error {
		if shown := demo.Stdout(); !strings.Contains(shown, "so far") || !strings.Contains(shown, "final") {
			return errors.New(shown)
		}
		return nil
	})
}
