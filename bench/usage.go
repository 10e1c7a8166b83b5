package main

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"tidemark/integration/testbed"
)

// usage holds running totals in seconds, or the difference of two such.
type usage struct {
	Wall  float64
	CPU   float64 // of the engine, without JIT
	JIT   float64 // of a JVM's compiler threads
	Redis float64 // CPU of the Redis server
}

func (u usage) since(earlier usage) usage {
	return usage{u.Wall - earlier.Wall, u.CPU - earlier.CPU, u.JIT - earlier.JIT, u.Redis - earlier.Redis}
}

var benchStart = time.Now()

func (l *lab) usage(ctx context.Context, processes ...*testbed.Process) (usage, error) {
	u := usage{Wall: time.Since(benchStart).Seconds()}
	for _, process := range processes {
		all, err := cpuSeconds(process.Pid)
		jit, jitErr := compilerSeconds(process.Pid)
		if err := errors.Join(err, jitErr); err != nil {
			return u, err
		}
		u.CPU, u.JIT = u.CPU+all-jit, u.JIT+jit
	}
	info := l.redis.Client.InfoMap(ctx, "cpu")
	user, userErr := strconv.ParseFloat(info.Item("CPU", "used_cpu_user"), 64)
	system, systemErr := strconv.ParseFloat(info.Item("CPU", "used_cpu_sys"), 64)
	u.Redis = user + system
	return u, errors.Join(info.Err(), userErr, systemErr)
}

// cpuSeconds reads the clock that clock_getcpuclockid(3) names on Linux: user and system time, finer than /proc's ticks.
func cpuSeconds(pid int) (float64, error) {
	var now unix.Timespec
	err := unix.ClockGettime(int32(^pid<<3|2), &now)
	return time.Duration(now.Nano()).Seconds(), err
}

func compilerSeconds(pid int) (float64, error) {
	threads, err := procfs.AllThreads(pid)
	var seconds float64
	for _, thread := range threads {
		// A thread that has ended since the listing is no compiler's.
		if stat, err := thread.Stat(); err == nil && strings.Contains(stat.Comm, "CompilerThre") {
			seconds += stat.CPUTime()
		}
	}
	return seconds, err
}

// peakMB gives the most memory that a running process has had resident.
func peakMB(pid int) (float64, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return 0, err
	}
	status, err := process.NewStatus()
	return float64(status.VmHWM) / 1e6, err
}
