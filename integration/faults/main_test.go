// Package faults runs three instances under load on real servers, breaks something, and expects exact
// results or the stop that the guarantees call for.
package faults

import (
	"strings"
	"testing"

	"tidemark/integration/fleet"
	"tidemark/integration/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

var (
	whole         = fleet.Settings{Appends: true}
	partitioned   = fleet.Settings{Appends: true, Keyed: true, Input: ", partition_key: deviceId"}
	repartitioned = fleet.Settings{Appends: true, Top: "repartition: 3"}
	gathered      = fleet.Settings{Appends: true, Top: "repartition: 2", Query: fleet.RankedQuery}
	shapes        = map[string]fleet.Settings{"whole": whole, "partitioned": partitioned, "repartitioned": repartitioned, "gathered": gathered}
)

func upsertsOnly(settings fleet.Settings) fleet.Settings {
	settings.Appends = false
	return settings
}

// trio is three instances of a job under load.
type trio struct {
	*fleet.Job
	t         *testing.T
	instances [3]*testbed.Process
	stopLoad  func()
}

// begin skips a test without real servers, and runs it beside the others.
func begin(t *testing.T) {
	testbed.Check(t, testbed.CheckDocker())
	t.Parallel()
}

func startTrio(t *testing.T, j *fleet.Job) *trio {
	r := &trio{Job: j, t: t, stopLoad: j.Load()}
	for i := range r.instances {
		r.instances[i] = j.Start()
	}
	for _, instance := range r.instances {
		j.Logged(instance, "instance started")
	}
	j.Progress()
	return r
}

// busiest is the instance that holds the most tasks.
func (r *trio) busiest() (index int) {
	held := func(i int) int {
		log := r.instances[i].Log()
		return strings.Count(log, `"task assigned"`) - strings.Count(log, `"task stopped"`)
	}
	for i := range r.instances {
		if held(i) > held(index) {
			index = i
		}
	}
	return index
}

// finish expects the job to be making progress, every instance to be up, and the results to be exact.
func (r *trio) finish() {
	r.t.Helper()
	r.Progress()
	r.stopLoad()
	r.Finish()
	for _, instance := range r.instances {
		r.Stop(instance)
	}
}

// stopped expects every instance to stop with the texts, as each in turn is given the failing task.
func (r *trio) stopped(texts ...string) {
	r.t.Helper()
	for _, instance := range r.instances {
		r.Refusal(instance, texts...)
	}
}
