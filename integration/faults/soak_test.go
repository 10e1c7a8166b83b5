package faults

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"tidemark/integration/fleet"
	"tidemark/integration/testbed"
)

var soak = flag.Duration("soak", 0, "how long TestSoak runs")

// TestSoak breaks something every half minute or so. The first instance is never killed, so that a leak would show in it.
func TestSoak(t *testing.T) {
	if *soak == 0 {
		t.Skip("give -soak 30m to run it")
	}
	begin(t)
	kafka := testbed.Start(t, testbed.StartKafka, testbed.KafkaOptions{})
	redis := testbed.Start(t, testbed.StartRedis, testbed.RedisOptions{})
	settings := repartitioned
	settings.Brokers, settings.Redis = kafka.Proxy.Addr, fmt.Sprintf("{url: 'redis://%s'}", redis.Proxy.Addr)
	r := startTrio(t, fleet.On(t, kafka, redis.Client, settings))
	cut := func(proxy *testbed.Proxy) {
		proxy.Cut()
		time.Sleep(3 * time.Second)
		testbed.Check(t, proxy.Heal())
	}
	faults := []func(victim int){
		func(victim int) { testbed.Check(t, r.instances[victim].Close()); r.instances[victim] = r.Start() },
		func(victim int) { r.Stop(r.instances[victim]); r.instances[victim] = r.Start() },
		func(victim int) {
			testbed.Check(t, r.instances[victim-1].Signal(syscall.SIGSTOP))
			time.Sleep(10 * time.Second)
			testbed.Check(t, r.instances[victim-1].Signal(syscall.SIGCONT))
		},
		func(int) { cut(redis.Proxy) },
		func(int) { cut(kafka.Proxy) },
		func(int) {
			testbed.Check(t, redis.Client.Save(t.Context()).Err())
			time.Sleep(3 * time.Second)
			testbed.Check(t, redis.Restart(t.Context()))
		},
	}
	var resident []int
	rng := rand.New(rand.NewPCG(1, 1))
	for end := time.Now().Add(*soak); time.Now().Before(end); time.Sleep(20 * time.Second) {
		faults[rng.IntN(len(faults))](1 + rng.IntN(2))
		r.Progress()
		resident = append(resident, residentMB(t, r.instances[0].Pid))
	}
	t.Logf("%d faults, %d results; resident MB after each: %v", len(resident), len(r.Expected()), resident)
	r.finish()
	third := len(resident) / 3
	if early, late := slices.Max(resident[:third+1]), slices.Max(resident[2*third:]); late > early*3/2 {
		t.Errorf("memory rose from %d MB to %d MB", early, late)
	}
}

func residentMB(t *testing.T, pid int) int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	testbed.Check(t, err)
	kilobytes, err := strconv.Atoi(string(regexp.MustCompile(`VmRSS:\s+(\d+)`).FindSubmatch(status)[1]))
	testbed.Check(t, err)
	return kilobytes >> 10
}
