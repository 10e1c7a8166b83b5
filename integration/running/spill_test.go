package running

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"tidemark/integration/fleet"
	"tidemark/integration/testbed"
	"tidemark/internal/disk"
)

// The example job, behind a step that keeps 8 KB for each event.
var heavyQuery = `WITH heavy AS (SELECT deviceId, temperature,
	LAG(REPLICATE(deviceId, 1000)) OVER (PARTITION BY deviceId, ts LIMIT DURATION(day, 1)) AS before FROM telemetry TIMESTAMP BY ts)
` + strings.NewReplacer("telemetry TIMESTAMP BY ts", "heavy", "IS NOT NULL", "IS NOT NULL AND COALESCE(before, '') <> 'x'").Replace(fleet.Query)

func TestStatePastMemorySpillsAndEachRemedyWorks(t *testing.T) {
	t.Parallel()
	directory := spillDirectory(t)
	if _, err := os.Stat("/dev/shm"); err != nil {
		t.Skip(err)
	}
	const memory = "memory: 128MB\n"
	j, _ := fleet.New(t, fleet.Settings{Top: memory, Query: heavyQuery})
	j.Produce(j.Next(20_000)...)
	start := func(state string) *testbed.Process {
		j.Settings.Top = memory + state
		j.Save()
		return testbed.Processor(t, []string{"TMPDIR=/dev/shm"}, "run", j.File, "--listen", "127.0.0.1:0")
	}
	j.Refusal(start(""), "outgrown its memory limit", `"heavy`, "/dev/shm is a memory file system", "state: {directory: PATH}")
	j.Refusal(start("state: {directory: /dev/shm}"), "state.directory", "memory file system")
	j.Refusal(start(fmt.Sprintf("state: {directory: %q, max_disk: 10MB}", directory)), `"heavy`, "state.max_disk")

	roomy := fmt.Sprintf("state: {directory: %q, max_disk: 2GB}", directory)
	p := start(roomy)
	j.Logged(p, "checkpoint saved") // which is logged only for a large state
	testbed.Check(t, p.Close())
	testbed.Check(t, os.Remove(directory)) // a crash leaves it empty
	start(roomy)
	j.Produce(j.Next(2000)...)
	j.Finish()
}

func TestJobThatFitsInMemoryWritesNothingToDisk(t *testing.T) {
	t.Parallel()
	directory := spillDirectory(t)
	// That is less than one page, so the first write would stop the job.
	j, _ := fleet.New(t, fleet.Settings{Top: fmt.Sprintf("memory: 256MB\nstate: {directory: %q, max_disk: 1KB}", directory)})
	j.Produce(j.Next(5000)...)
	j.Start()
	j.Finish()
}

func TestRemedyForOneKeyThatOutgrowsMemoryOnDisk(t *testing.T) {
	t.Parallel()
	query := fleet.Query + "\nSELECT System.Timestamp() AS t, GetArrayLength(Collect(REPLICATE(deviceId, 1000))) AS n " +
		"INTO hoard FROM telemetry TIMESTAMP BY ts WHERE deviceId IS NOT NULL GROUP BY TumblingWindow(day, 1)"
	top := fmt.Sprintf("  hoard: {redis: {prefix: hoard, id: [t]}}\nstate: {directory: %q}\n", spillDirectory(t))
	j, _ := fleet.New(t, fleet.Settings{Top: top + "memory: 128MB", Query: query})
	j.Produce(j.Next(20_000)...)
	j.BeginAt(time.Date(2026, 1, 2, 0, 0, 0, 0, time.UTC))
	j.Produce(j.Closing()...)
	// The window may stop the job as it loads the key, or the check of live memory may come first.
	j.Refusal(j.Start(), "outgrown", "Raise `memory`")
	j.Settings.Top = top + "memory: 1GB"
	j.Save()
	j.Start()
	j.Finish()
}

// spillDirectory skips the test if temporary files are in memory.
func spillDirectory(t *testing.T) string {
	directory := t.TempDir()
	if _, err := disk.NewPool(disk.Options{Directory: directory}, 0); err != nil {
		t.Skip(err)
	}
	return directory
}
