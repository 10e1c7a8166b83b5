package stream

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	jsonformat "tidemark/internal/format/json"
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/suite"
	"tidemark/internal/value"
)

func TestCasesSurviveRestartsAndAnyBatching(t *testing.T) {
	cases, err := suite.Load("../../testdata/cases")
	if err != nil || len(cases) == 0 {
		t.Fatalf("%d cases: %v", len(cases), err)
	}
	for _, c := range cases {
		if c.ExpectError != "" {
			continue
		}
		t.Run(c.Name, func(t *testing.T) {
			replayCase(t, c, func() int { return 1 }, (*driver).restart)
			for seed := range uint64(5) {
				rng := rand.New(rand.NewPCG(seed, 3))
				replayCase(t, c, func() int { return 1 + rng.IntN(6) }, func(*driver) {})
			}
		})
	}
}

// caseDriver starts an engine on a case, and gives the messages of each partition.
func caseDriver(t *testing.T, c *suite.Case) (*driver, map[record.InputPartition][]record.Message) {
	options := c.Options
	options.References = slices.Collect(maps.Keys(c.References))
	for name := range c.Inputs {
		options.Inputs = append(options.Inputs, plan.InputOptions{Name: name})
	}
	d := newDriver(t, c.Query, options, func(config *Config) {
		if config.Rules.Off = c.Ordering == nil; c.Ordering != nil {
			config.Rules = Rules{OutOfOrder: c.Ordering.OutOfOrder, LateArrival: c.Ordering.LateArrival, Drop: c.Ordering.Drop}
			config.Rules.Revise, config.Rules.ReviseWithin = c.Ordering.ReviseWithin > 0, c.Ordering.ReviseWithin
			config.Rules = config.Rules.Settled()
		}
		for i := range config.Outputs {
			config.Outputs[i] = OutputOptions{Ordered: true, FinalOnly: true}
		}
	})
	references := map[string][]value.Value{}
	for name, data := range c.References {
		for line := range bytes.Lines(data.Lines) {
			references[name] = append(references[name], parse(t, line))
		}
	}
	d.setReferences(references)
	messages := map[record.InputPartition][]record.Message{}
	for i, input := range d.config.Plan.Inputs {
		for offset, line := range slices.Collect(bytes.Lines(c.Inputs[input.Alias].Lines)) {
			event, message := parse(t, line), record.Message{Offset: int64(offset), Stamp: record.NoStamp, Payload: line}
			if arrival, ok := value.ParseTime(event.At("EventEnqueuedUtcTime").Text()); ok {
				message.Stamp, message.BrokerStamped = arrival, true
			}
			partition := record.InputPartition{Input: i, Partition: int32(event.At("PartitionId").Bigint())}
			messages[partition] = append(messages[partition], message)
			d.engine.Open(partition, false)
		}
	}
	return d, messages
}

func parse(t testing.TB, text []byte) value.Value {
	v, err := jsonformat.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func replayCase(t *testing.T, c *suite.Case, batchSize func() int, between func(*driver)) {
	d, unread := caseDriver(t, c)
	for len(unread) > 0 {
		for _, each := range d.engine.partitions {
			messages := unread[each.partition]
			n := min(batchSize(), len(messages))
			d.feed(each.partition, messages[:n]...)
			between(d)
			if unread[each.partition] = messages[n:]; n == len(messages) {
				delete(unread, each.partition)
			}
		}
	}
	d.finish()
	if err := c.Check(d.outputs()); err != nil {
		t.Fatal(err)
	}
}

func (d *driver) outputs() map[string][]suite.Row {
	outputs := map[string][]suite.Row{}
	for _, output := range d.config.Plan.Outputs {
		var lines []byte
		for _, r := range d.results[output.Alias] {
			lines = append(value.AppendJSON(lines, value.Record(r.fields)), '\n')
		}
		var err error
		if outputs[output.Alias], err = suite.ParseRows(string(lines)); err != nil {
			d.t.Fatal(err)
		}
	}
	return outputs
}
