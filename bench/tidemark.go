package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"

	"tidemark/integration/testbed"
)

func buildTidemark(ctx context.Context, l *lab) (err error) {
	if l.processor == "" {
		log.Print("building the processor")
		l.processor, err = testbed.BuildProcessor(ctx, l.scratch, "-pgo="+filepath.Join(l.home, "..", "cmd", "processor", "release.pgo"))
	}
	return err
}

// job is a Tidemark job file.
type job struct {
	name     string
	topic    topic
	query    string
	input    string // further settings of the input
	settings string // further lines, which may go on with the inputs
	ordering string
	outputs  string
	debug    bool // small checkpoints are logged only at that level
}

const (
	history     = "out_of_order: 5s, late_arrival: none"
	statsOutput = "stats: {redis: {prefix: stats, id: [deviceId, windowEnd], ttl: 24h}}"
)

func (l *lab) jobOf(w workload, t topic) job {
	j := job{name: l.freshName("bench"), topic: t, query: w.query, input: w.input, settings: w.settings, ordering: history, outputs: statsOutput}
	if t.traffic == acknowledged {
		j.settings += fmt.Sprintf("\n  acks: {topic: %s}", t.acks())
	}
	j.settings += fmt.Sprint("\ncheckpoint_interval: ", checkpointEvery)
	if w.byDevice {
		j.outputs = "stats: {redis: {prefix: stats, id: [deviceId], ttl: 24h}}"
	}
	return j
}

// command writes the job's file, and gives the command that runs it. Its last word is the address that it listens on.
func (j job) command(l *lab) ([]string, error) {
	path, err := l.write(j.name+".yaml", j.text(l.kafka.Addr, l.redis.URL()))
	command := []string{l.processor, "run", path}
	if j.debug {
		command = append(command, "--log-level", "debug")
	}
	if l.profile != "" {
		command = append(command, "--pprof")
	}
	return append(command, "--listen", testbed.FreeAddr()), err
}

func (j job) text(broker, redisURL string) string {
	return fmt.Sprintf(`name: %s
kafka: {brokers: [%q]}
redis: {url: %q}
event_ordering: {%s}
outputs: {%s}
query: %q
inputs:
  telemetry: {topic: %s, %s}
%s
`, j.name, broker, redisURL, j.ordering, j.outputs, j.query, j.topic.name, j.input, j.settings)
}

func (j job) start(l *lab, env ...string) (*testbed.Process, error) {
	command, err := j.command(l)
	if err != nil {
		return nil, err
	}
	return start(command, env...)
}

func tidemarkCommand(l *lab, w workload, t topic) ([]string, error) { return l.jobOf(w, t).command(l) }

func start(words []string, env ...string) (*testbed.Process, error) {
	command := exec.Command(words[0], words[1:]...)
	command.Env = append(os.Environ(), env...)
	return testbed.StartProcess(command)
}
