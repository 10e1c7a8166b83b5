package stream

import (
	"encoding/json"
	"flag"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"tidemark/internal/oracle"
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/value"
)

const storedUpdatingPath = "testdata/updating.json"

var recordUpdating = flag.Bool("record-updating", false, "write "+storedUpdatingPath+", which must not exist")

// storedUpdating is a log, and for each query what its operators held halfway through and the rows that it ends with.
type storedUpdating struct {
	Log  []*oracle.Event
	Runs []storedUpdatingRun
}

type storedUpdatingRun struct {
	Query     string
	Options   plan.Options
	Operators map[uint64][]byte
	Want      []string
}

var storedUpdatingRules = oracle.Rules{OutOfOrder: 2 * value.Second, Late: 6 * value.Second}

func (run *storedUpdatingRun) start(t *testing.T) *trial {
	x := &trial{scenario: oracle.Scenario{Query: run.Query}}
	x.driver = newDriver(t, run.Query, run.Options, func(c *Config) {
		c.Rules, c.Outputs[0] = Rules{OutOfOrder: storedUpdatingRules.OutOfOrder, LateArrival: storedUpdatingRules.Late}, upsertByFirstColumns
	})
	x.setReferences(map[string][]value.Value{"r": oracle.Colours})
	for input := range run.Options.Inputs {
		x.engine.Open(record.InputPartition{Input: input}, false)
	}
	return x
}

func (x *trial) feedEach(log []*oracle.Event) {
	for _, e := range log {
		if e.Partition.Input < len(x.config.Plan.Inputs) {
			x.feed(e.Partition, record.Message{Offset: e.Offset, Stamp: e.Arrival, Payload: e.JSON()})
		}
	}
}

func TestStoredStateOfUpdatingOperatorsStillOpens(t *testing.T) {
	if *recordUpdating {
		recordUpdatingRuns(t)
	}
	var stored storedUpdating
	text, err := os.ReadFile(storedUpdatingPath)
	if err == nil {
		err = json.Unmarshal(text, &stored)
	}
	if err != nil || len(stored.Runs) == 0 {
		t.Fatalf("%d runs: %v", len(stored.Runs), err)
	}
	for _, run := range stored.Runs {
		x, half := run.start(t), len(stored.Log)/2
		x.feedEach(stored.Log[:half])
		segments := x.save()
		for i := range segments[1:] {
			segments[1+i].Bytes = run.Operators[segments[1+i].Operator]
		}
		x.load(segments)
		x.feedEach(stored.Log[half:])
		x.finish()
		if difference := oracle.Difference(run.Want, x.upserted()); difference != "" {
			t.Errorf("%s\n%s", run.Query, difference)
		}
	}
}

func recordUpdatingRuns(t *testing.T) {
	stored := storedUpdating{Log: oracle.RandomLog(rand.New(rand.NewPCG(5, 5)), 60, 2, 1, false)}
	for i, maker := range oracle.UpdatingMakers {
		scenario := maker(rand.New(rand.NewPCG(uint64(i), 4)))
		if strings.HasPrefix(scenario.Name, "top events") {
			scenario.Query = "SELECT s.* FROM (" + scenario.Query + ") s JOIN r ON r.g = 1"
		}
		log := slices.DeleteFunc(slices.Clone(stored.Log), func(e *oracle.Event) bool { return e.Partition.Input >= scenario.Inputs })
		run := storedUpdatingRun{scenario.Query, scenario.Options(), map[uint64][]byte{}, scenario.Expect(log, storedUpdatingRules, value.Never)}
		x := run.start(t)
		x.feedEach(stored.Log[:len(stored.Log)/2])
		for _, segment := range x.save()[1:] {
			run.Operators[segment.Operator] = segment.Bytes
		}
		stored.Runs = append(stored.Runs, run)
	}
	file, err := os.OpenFile(storedUpdatingPath, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if err := json.NewEncoder(file).Encode(stored); err != nil {
		t.Fatal(err)
	}
}
