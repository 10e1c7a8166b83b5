package revisions

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark/integration/fleet"
	"tidemark/integration/testbed"
)

// variant is a job that the test can both write and compute.
type variant struct {
	seconds                 int  // of the window; 10 by default
	high, warm, deduplicate bool // it adds MAX, a filter on the temperature, and deduplicate
	column, second          bool // it adds a key, and an independent window
	input, top              string
}

type event struct {
	DeviceID    string    `json:"deviceId"`
	At          time.Time `json:"ts"`
	Temperature float64   `json:"temperature"`
}

// save writes the variant's job file. The fleet's outputs take deviceId, windowEnd, n and mean, and mean here is a sum.
func (v variant) save(j *fleet.Job, revision int) {
	mean, where, keys := "SUM(temperature)", "", ""
	if v.high {
		mean += " + 1000 * MAX(temperature)"
	}
	if v.warm {
		where = " AND temperature >= 50"
	}
	if v.column {
		mean, keys = mean+" + LEN(UPPER(deviceId))", "UPPER(deviceId), "
	}
	s := &j.Settings
	s.Query = fmt.Sprintf("SELECT deviceId, System.Timestamp() AS windowEnd, COUNT(*) AS n, CAST(4 * (%s) AS bigint) AS mean INTO stats FROM telemetry TIMESTAMP BY ts "+
		"WHERE deviceId IS NOT NULL%s GROUP BY deviceId, %sTumblingWindow(second, %d)", mean, where, keys, cmp.Or(v.seconds, 10))
	if s.Input, s.Top = v.input, fmt.Sprintf("revision: %d\n%s", revision, v.top); v.deduplicate {
		s.Input += ", deduplicate: {by: [deviceId, ts, temperature], within: 10s}"
	}
	if v.second {
		s.Top = "  other: {redis: {prefix: other, id: [deviceId, t]}}\n" + s.Top
	}
	if j.Save(); v.second {
		text, _ := os.ReadFile(j.File)
		_ = os.WriteFile(j.File, append(text, "  SELECT deviceId, System.Timestamp() AS t, COUNT(*) AS n INTO other FROM telemetry TIMESTAMP BY ts "+
			"WHERE deviceId IS NOT NULL GROUP BY deviceId, TumblingWindow(second, 20)\n"...), 0o600)
	}
}

func (v variant) expect(prefix string, events []event) testbed.Hashes {
	type total struct {
		n         int
		sum, high float64
	}
	size, totals, seen := time.Duration(cmp.Or(v.seconds, 10))*time.Second, map[[2]string]total{}, map[event]bool{}
	for _, e := range events {
		if v.warm && e.Temperature < 50 || v.deduplicate && seen[e] {
			continue
		}
		key := [2]string{e.DeviceID, e.At.Add(-1).Truncate(size).Add(size).Format("2006-01-02T15:04:05.0000000Z")}
		seen[e], totals[key] = true, total{totals[key].n + 1, totals[key].sum + e.Temperature, max(totals[key].high, e.Temperature)}
	}
	hashes := testbed.Hashes{}
	for key, t := range totals {
		if v.high {
			t.sum += 1000 * t.high
		}
		if v.column {
			t.sum += float64(len(key[0]))
		}
		hashes[prefix+":"+key[0]+":"+key[1]] = map[string]string{"deviceId": key[0], "windowEnd": key[1], "n": strconv.Itoa(t.n), "mean": strconv.Itoa(int(4 * t.sum))}
	}
	return hashes
}

// load produces events, every tenth of them twice, until the function that it returns is called.
func load(t *testing.T, j *fleet.Job) (stop func() []event) {
	var events []event
	var producing sync.WaitGroup
	done := make(chan struct{})
	producing.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(50 * time.Millisecond):
			}
			var records []*kgo.Record
			for i, record := range j.Next(50) {
				if records = append(records, record); i%10 == 0 {
					records = append(records, j.Record(int(record.Partition), string(record.Value)))
				}
			}
			events = append(events, eventsOf(records)...)
			if err := j.Kafka.Produce(t.Context(), records...); err != nil {
				return
			}
		}
	})
	t.Cleanup(producing.Wait)
	return func() []event {
		close(done)
		producing.Wait()
		return events
	}
}

func eventsOf(records []*kgo.Record) []event {
	events := make([]event, len(records))
	for i, record := range records {
		_ = json.Unmarshal(record.Value, &events[i]) // the fleet's own JSON
	}
	return events
}

// awaitRows waits until the stream has more rows than it has now.
func awaitRows(t *testing.T, j *fleet.Job) {
	had := j.Redis.XLen(t.Context(), j.Name+"-feed").Val()
	testbed.Eventually(t, func() error {
		if has := j.Redis.XLen(t.Context(), j.Name+"-feed").Val(); has < had+80 {
			return fmt.Errorf("the stream has gone from %d rows only to %d", had, has)
		}
		return nil
	})
}

// acrossCut finds, for each device, a time before which the hashes are old's and from which they are next's.
func acrossCut(got, old, next testbed.Hashes) (testbed.Hashes, error) {
	cuts := map[string]string{}
	for key, fields := range old {
		if device := fields["deviceId"]; !maps.Equal(got[key], fields) && (cuts[device] == "" || fields["windowEnd"] < cuts[device]) {
			cuts[device] = fields["windowEnd"]
		}
	}
	want := testbed.Hashes{}
	for key, fields := range old {
		if cut := cuts[fields["deviceId"]]; cut == "" || fields["windowEnd"] < cut {
			want[key] = fields
		}
	}
	for key, fields := range next {
		if cut := cuts[fields["deviceId"]]; cut != "" && fields["windowEnd"] >= cut {
			want[key] = fields
		}
	}
	for _, key := range slices.Sorted(maps.Keys(want)) {
		if !maps.Equal(want[key], got[key]) {
			return nil, fmt.Errorf("%s is %v, not %v", key, got[key], want[key])
		}
	}
	return want, nil
}

func TestEditsUnderLoad(t *testing.T) {
	testbed.Check(t, testbed.CheckDocker())
	t.Parallel()
	const keyed = ", partition_key: deviceId"
	for name, edit := range map[string][2]variant{
		"aggregate":     {{input: keyed}, {input: keyed, high: true}},
		"filter":        {{top: "repartition: 2"}, {top: "repartition: 2", warm: true}},
		"window":        {{}, {seconds: 30}},
		"column":        {{}, {column: true}},
		"second window": {{}, {second: true}},
		"deduplicate":   {{}, {deduplicate: true}},
		"repartition":   {{}, {top: "repartition: 3"}},
		"more":          {{top: "repartition: 2"}, {top: "repartition: 3"}},
		"fewer":         {{top: "repartition: 3"}, {top: "repartition: 2"}},
		"whole":         {{top: "repartition: 2"}, {}},
		"key added":     {{}, {input: keyed}},
		"key removed":   {{input: keyed}, {top: "repartition: 2"}},
	} {
		for _, manner := range []string{"rolling", "killed"} {
			t.Run(name+" "+manner, func(t *testing.T) {
				t.Parallel()
				editUnderLoad(t, edit[0], edit[1], manner == "killed")
			})
		}
	}
}

func editUnderLoad(t *testing.T, old, next variant, kill bool) {
	j, _ := fleet.New(t, fleet.Settings{Appends: true, Keyed: true})
	old.save(j, 1)
	stopLoad, instances := load(t, j), []*testbed.Process{j.Start(), j.Start()}
	for _, instance := range instances {
		j.Logged(instance, "instance started")
	}
	awaitRows(t, j)
	for i := 0; kill && i < len(instances); i++ {
		testbed.Check(t, instances[i].Close())
	}
	next.save(j, 2)
	j.Logged(j.Start(), "instance started")
	for i := 0; !kill && i < len(instances); i++ {
		j.Logged(instances[i], "revision 2 has taken over")
		j.Stop(instances[i])
	}
	j.Start()
	awaitRows(t, j)
	events := stopLoad()
	j.Closing() // for the longest window
	j.Produce(j.Closing()...)
	before, after := old.expect(j.Name, events), next.expect(j.Name, events)
	want := after
	testbed.Eventually(t, func() error {
		time.Sleep(200 * time.Millisecond)
		got, err := testbed.ReadHashes(t.Context(), j.Redis, j.Name+":")
		if err == nil && !maps.EqualFunc(before, after, maps.Equal) {
			want, err = acrossCut(got.Columns(), before, after)
			if last := slices.Max(slices.Collect(maps.Keys(after))); err == nil && !maps.Equal(want[last], after[last]) {
				err = fmt.Errorf("%s is not the new query's", last)
			}
		}
		return err
	})
	j.CheckAgainst(want)
	if next.second {
		checkSecondWindow(t, j, events)
	}
}

// checkSecondWindow expects a new output to have whole windows from some time on.
func checkSecondWindow(t *testing.T, j *fleet.Job, events []event) {
	want := variant{seconds: 20}.expect("other", events)
	testbed.Eventually(t, func() error {
		got, err := testbed.ReadHashes(t.Context(), j.Redis, "other:")
		first := "9"
		for _, fields := range got {
			first = min(first, fields["t"])
		}
		for key, fields := range want {
			if (first == "9" || fields["windowEnd"] >= first) && got[key]["n"] != fields["n"] {
				return fmt.Errorf("%s is %v, not %v", key, got[key], fields)
			}
		}
		return err
	})
}

func TestRefusalDiffAndSupersededInstance(t *testing.T) {
	t.Parallel()
	j, _ := fleet.New(t, fleet.Settings{Appends: true})
	variant{}.save(j, 1)
	earlier := t.TempDir() + "/earlier.yaml"
	testbed.Check(t, os.Link(j.File, earlier))
	stopLoad, instance := load(t, j), j.Start()
	awaitRows(t, j)
	j.Stop(instance)

	testbed.Check(t, os.Remove(j.File))
	variant{high: true}.save(j, 1)
	refused := j.Start()
	if j.Refusal(refused, "rebuilt ", "the log has them", "\n  revision: 2\n"); strings.Contains(refused.Log(), "instance started") {
		t.Error("it joined the group")
	}
	if printed, _ := j.Command("diff", "--against", earlier); !strings.Contains(printed, "from the last 10s of the log") || !strings.Contains(printed, "revision: 2") {
		t.Error(printed)
	}
	variant{high: true, top: "start: 2026-01-01"}.save(j, 2)
	if printed, _ := j.Command("diff"); !strings.Contains(printed, "Revision 2 takes over") || !strings.Contains(printed, "--replace") {
		t.Error(printed)
	}
	j.Logged(j.Start(), "task restored")
	if printed, _ := j.Command("status"); !strings.Contains(printed, "at revision 2") || !strings.Contains(printed, "tasks 1\n") {
		t.Error(printed)
	}
	variant{}.save(j, 1)
	superseded := j.Start()
	j.Logged(superseded, "deploy its query with `revision: 3`")
	variant{}.save(j, 3)
	j.Logged(j.Start(), "task restored")
	awaitRows(t, j)
	if stopLoad(); superseded.Exited() || strings.Contains(superseded.Log(), "task assigned") {
		t.Error("the superseded instance did not stand by")
	}
}

func TestPartitionsAddedUnderAPartitionKey(t *testing.T) {
	t.Parallel()
	j, _ := fleet.New(t, fleet.Settings{Keyed: true, Input: ", partition_key: deviceId"})
	stopLoad, instance := j.Load(), j.Start()
	j.Progress()
	j.AddPartitions(2)
	j.Refusal(instance, "keys have moved", "`revision: 2`")
	j.Settings.Top = "revision: 2"
	j.Save()
	j.Refusal(j.Start(), "Remove partition_key")
	j.Settings.Input, j.Settings.Top = "", "revision: 2\nrepartition: 2"
	j.Save()
	j.Start()
	j.Progress()
	stopLoad()
	j.Finish()
}

func TestFilterCuresABlockedJob(t *testing.T) {
	t.Parallel()
	j, _ := fleet.New(t, fleet.Settings{Query: strings.Replace(fleet.Query, "WHERE deviceId IS NOT NULL", "", 1)})
	j.Produce(j.Next(500)...)
	j.Produce(j.Closing()...) // these have no deviceId
	j.Produce(j.Next(3000)...)
	j.Logged(j.Start(), "task is blocked")
	j.Settings.Query, j.Settings.Top = "", "revision: 2"
	j.Save()
	j.Logged(j.Start(), "task restored")
	j.Produce(j.Next(1000)...)
	j.Finish()
}
