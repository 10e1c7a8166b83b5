package faults

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"tidemark/integration/fleet"
	"tidemark/integration/testbed"
)

var soak = flag.Duration("soak", 0, "how long TestSoak runs")

// spillingQuery is the example job, behind a step that keeps ten minutes of events at 3 KB each.
var spillingQuery = `WITH heavy AS (SELECT deviceId, temperature,
	LAG(REPLICATE(deviceId, 400)) OVER (PARTITION BY deviceId, ts LIMIT DURATION(minute, 10)) AS before FROM telemetry TIMESTAMP BY ts)
` + strings.NewReplacer("telemetry TIMESTAMP BY ts", "heavy", "IS NOT NULL", "IS NOT NULL AND COALESCE(before, '') <> 'x'").Replace(fleet.Query)

// TestSoak runs three jobs, and breaks something every half minute or so. One job spills, one is revised by late events,
// and one is edited again and again. The first instance of the other two is never killed, so that a leak would show in it.
func TestSoak(t *testing.T) {
	if *soak == 0 {
		t.Skip("give -soak 30m to run it")
	}
	begin(t)
	kafka := testbed.Start(t, testbed.StartKafka, testbed.KafkaOptions{})
	redis := testbed.Start(t, testbed.StartRedis, testbed.RedisOptions{})
	start := func(settings fleet.Settings) *trio {
		settings.Brokers, settings.Redis = kafka.Proxy.Addr, fmt.Sprintf("{url: 'redis://%s'}", redis.Proxy.Addr)
		return startTrio(t, fleet.On(t, kafka, redis.Client, settings))
	}
	spilling := start(fleet.Settings{Name: "spilling", Query: spillingQuery, Top: "repartition: 3\nmemory: 128MB"})
	revising := start(fleet.Settings{Name: "revising", Late: "none, action: revise, revise_within: 20m", Top: "repartition: 3", Stragglers: true})
	edited := start(fleet.Settings{Name: "edited", Appends: true, Top: "repartition: 3"})
	jobs := []*trio{spilling, revising, edited}

	cut := func(proxy *testbed.Proxy) {
		proxy.Cut()
		time.Sleep(3 * time.Second)
		testbed.Check(t, proxy.Heal())
	}
	each := func(do func(r *trio)) {
		for _, r := range jobs {
			do(r)
		}
	}
	revision := 1
	faults := []func(victim int){
		func(victim int) {
			each(func(r *trio) { testbed.Check(t, r.instances[victim].Close()); r.instances[victim] = r.Start() })
		},
		func(victim int) { each(func(r *trio) { r.Stop(r.instances[victim]); r.instances[victim] = r.Start() }) },
		func(victim int) {
			each(func(r *trio) { testbed.Check(t, r.instances[victim-1].Signal(syscall.SIGSTOP)) })
			time.Sleep(10 * time.Second)
			each(func(r *trio) { testbed.Check(t, r.instances[victim-1].Signal(syscall.SIGCONT)) })
		},
		func(int) { cut(redis.Proxy) },
		func(int) { cut(kafka.Proxy) },
		func(int) {
			testbed.Check(t, redis.Client.Save(t.Context()).Err())
			time.Sleep(3 * time.Second)
			testbed.Check(t, redis.Restart(t.Context()))
		},
		func(int) { revision++; edited.roll(revision) },
	}
	resident, spilled := map[*trio][]int{}, 0
	rng := rand.New(rand.NewPCG(1, 1))
	for end := time.Now().Add(*soak); time.Now().Before(end); time.Sleep(20 * time.Second) {
		faults[rng.IntN(len(faults))](1 + rng.IntN(2))
		each(func(r *trio) {
			r.Progress()
			resident[r] = append(resident[r], residentMB(t, r.instances[0].Pid))
		})
		spilled = max(spilled, spilledMB(spilling))
	}
	t.Logf("%d faults, of which %d were edits; up to %d MB spilled", len(resident[edited]), revision-1, spilled)
	each(func(r *trio) {
		t.Logf("%s: %d results; resident MB after each fault: %v", r.Name, len(r.Expected()), resident[r])
		r.finish()
		third := len(resident[r]) / 3
		if early, late := slices.Max(resident[r][:third+1]), slices.Max(resident[r][2*third:]); late > early*3/2 {
			t.Errorf("%s: memory rose from %d MB to %d MB", r.Name, early, late)
		}
	})
	if spilled == 0 || revision == 1 {
		t.Error("the soak was too short to spill and to edit")
	}
}

// roll deploys a revision that rebuilds the window and has another number of receivers, but gives the same rows.
func (r *trio) roll(revision int) {
	r.Settings.Query = fmt.Sprintf("%s HAVING MAX(temperature + %d) > 0", fleet.Query, revision)
	r.Settings.Top = fmt.Sprintf("revision: %d\nrepartition: %d", revision, 2+revision%2)
	r.Save()
	for i, old := range r.instances {
		r.instances[i] = r.Start()
		r.Logged(r.instances[i], "instance started")
		r.Stop(old)
	}
}

// spilledMB asks a job's instances for their metrics.
func spilledMB(r *trio) (total int) {
	for _, instance := range r.instances {
		address := regexp.MustCompile(`"listening","address":"(127\.0\.0\.1:\d+)"`).FindStringSubmatch(instance.Log())
		if address == nil {
			continue
		}
		response, err := http.Get("http://" + address[1] + "/metrics")
		testbed.Check(r.t, err)
		text, err := io.ReadAll(response.Body)
		testbed.Check(r.t, errors.Join(err, response.Body.Close()))
		if found := regexp.MustCompile(`(?m)^tidemark_spilled_bytes\S* (\S+)$`).FindSubmatch(text); found != nil {
			size, err := strconv.ParseFloat(string(found[1]), 64)
			testbed.Check(r.t, err)
			total += int(size) >> 20
		}
	}
	return total
}

func residentMB(t *testing.T, pid int) int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	testbed.Check(t, err)
	kilobytes, err := strconv.Atoi(string(regexp.MustCompile(`VmRSS:\s+(\d+)`).FindSubmatch(status)[1]))
	testbed.Check(t, err)
	return kilobytes >> 10
}
