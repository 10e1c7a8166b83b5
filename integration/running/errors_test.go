package running

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"tidemark/integration/fleet"
	"tidemark/integration/testbed"
)

func awaitLetters(t *testing.T, j *fleet.Job, want map[string]string) {
	testbed.Eventually(t, func() error {
		letters, err := j.Stream("tidemark:" + j.Name + ":dead-letters")
		got := map[string]string{}
		for _, letter := range letters {
			got[letter["payload"]] = letter["reason"]
		}
		if err == nil && (len(letters) != len(want) || !maps.Equal(got, want)) {
			err = fmt.Errorf("want %d dead letters, got %.2000s", len(want), fmt.Sprint(letters))
		}
		return err
	})
}

func TestEachBadRecordIsOneDeadLetterAndTheJobGoesOn(t *testing.T) {
	t.Parallel()
	j, _ := fleet.New(t, fleet.Settings{})
	const ts = `"ts":"2026-01-01T00:00:09Z"`
	bad := map[string]string{
		"\xff\x00junk": "undecodable", `{"deviceId":"a",` + ts: "undecodable", `[1]`: "undecodable",
		`{"deviceId":"a",` + ts + `,"x":` + strings.Repeat("[", 2000) + strings.Repeat("]", 2000) + `}`: "undecodable",
		`{"deviceId":"a"}`: "no_timestamp", `{"deviceId":"a","ts":"yesterday"}`: "no_timestamp", `{"deviceId":"a","ts":1767225600}`: "no_timestamp",
		`{"deviceId":"a","ts":"9999-01-01T00:00:00Z"}`:        "early",
		`{"deviceId":"a",` + ts + `,"temperature":"boiling"}`: "run_time_error",
	}
	j.Produce(j.Next(1000)...)
	for payload := range bad {
		j.Produce(j.Record(0, payload))
	}
	tombstone, fromTheFuture := j.Record(1, ""), j.Record(2, `{"deviceId":"b",`+ts+`}`)
	tombstone.Value, fromTheFuture.Timestamp, bad[string(fromTheFuture.Value)] = nil, time.Now().Add(30*time.Minute), "early"
	j.Produce(append(j.Next(1000), tombstone, fromTheFuture)...)
	first := j.Start()
	awaitLetters(t, j, bad)
	testbed.Check(t, first.Close())
	j.Start()
	j.Finish()
	awaitLetters(t, j, bad)
	if printed, _ := j.Command("run", "--until-end"); !strings.Contains(printed, "1 tombstones, 4 set aside (undecodable), 3 set aside (no_timestamp), 2 set aside (early), 1 set aside (run_time_error)") {
		t.Error(printed)
	}
}

func TestRowThatCannotBeWrittenBlocksUnderRetryAndIsDroppedUnderDrop(t *testing.T) {
	t.Parallel()
	j, _ := fleet.New(t, fleet.Settings{})
	j.Produce(append(j.Next(3000), j.Closing()...)...)
	want := j.Expected()
	keys := slices.Sorted(maps.Keys(want))
	for _, key := range keys[:2] {
		testbed.Check(t, j.Redis.Set(t.Context(), key, "taken", 0).Err())
	}
	instance := j.Start()
	j.Logged(instance, "task is blocked")
	testbed.Eventually(t, func() error {
		if status, _ := j.Command("status"); !strings.Contains(status, "blocked") || !strings.Contains(status, want[keys[0]]["windowEnd"]) {
			return fmt.Errorf("status: %s", status)
		}
		return nil
	})
	testbed.Check(t, j.Redis.Del(t.Context(), keys[0]).Err())
	testbed.Eventually(t, func() error { return j.Redis.HGet(t.Context(), keys[0], "n").Err() })
	j.Stop(instance)

	j.Settings.Output = "{redis: {prefix: NAME, id: [deviceId, windowEnd]}, on_error: drop}"
	j.Save()
	j.Start()
	row := want[keys[1]]
	awaitLetters(t, j, map[string]string{
		fmt.Sprintf(`{"deviceId":%q,"windowEnd":%q,"n":%s,"mean":%s}`, row["deviceId"], row["windowEnd"], row["n"], row["mean"]): "conversion_error",
	})
	testbed.Check(t, j.Redis.Del(t.Context(), keys[1]).Err())
	delete(want, keys[1])
	j.CheckAgainst(want)
}

func TestWhatCannotStartSaysWhy(t *testing.T) {
	t.Parallel()
	j, _ := fleet.New(t, fleet.Settings{})
	good, nobody := j.Settings, testbed.FreeAddr()
	for want, spoil := range map[string]func(*fleet.Settings){
		nobody:                  func(s *fleet.Settings) { s.Brokers = nobody },
		"Redis":                 func(s *fleet.Settings) { s.Redis = "{url: 'redis://u:hunter2@" + nobody + "'}" },
		j.Name + "x":            func(s *fleet.Settings) { s.Input = "x" },
		`did you mean "memory"`: func(s *fleet.Settings) { s.Top = "memroy: 1GB" },
		"no column windowEnds":  func(s *fleet.Settings) { s.Output = "{redis: {prefix: p, id: windowEnds}}" },
	} {
		j.Settings = good
		spoil(&j.Settings)
		j.Save()
		instance := j.Start()
		if j.Refusal(instance, want); strings.Contains(instance.Log(), "hunter2") {
			t.Error("the password was printed")
		}
	}
}

func TestStatePastTheMemoryLimitStopsTheJobAndNamesTheStep(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ shape, window string }{
		"one task":              {"", "TumblingWindow(day, 1)"},
		"senders with no state": {"\nrepartition: 1", "SessionWindow(hour, 1, 24)"}, // they would fold a tumbling window
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j, _ := fleet.New(t, fleet.Settings{Top: "memory: 64MB" + c.shape, Query: `SELECT 'all' AS deviceId, System.Timestamp() AS windowEnd, Collect(REPLICATE(deviceId, 1000)) AS everything
				INTO stats FROM telemetry TIMESTAMP BY ts GROUP BY ` + c.window})
			j.Produce(j.Next(30_000)...)
			j.Refusal(j.Start(), "outgrown", `window"`, "aise `memory`") // with a disk or without
		})
	}
}

func TestWrongPartitionKeyStopsTheJob(t *testing.T) {
	t.Parallel()
	j, _ := fleet.New(t, fleet.Settings{Input: ", partition_key: deviceId"})
	j.Produce(append(j.Next(1000), j.Closing()...)...)
	j.Refusal(j.Start(), "partition_key")
}
