package stream

import (
	"context"
	"slices"
	"testing"

	"tidemark/internal/format"
	"tidemark/internal/format/formats"
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// driver runs the real engine on real bytes, with no servers and a clock of the test's own.
type driver struct {
	t          testing.TB
	config     Config
	engine     *Engine
	references map[string][]value.Value
	now        value.Time

	results map[string][]result
	letters []record.DeadLetter
}

type result struct {
	fields  []value.Field
	row     []value.Value
	order   record.RowOrder
	version record.ResultVersion
}

func newDriver(t testing.TB, query string, options plan.Options, adjust func(*Config)) *driver {
	t.Helper()
	p, err := plan.Build(query, options)
	if err != nil {
		t.Fatal(err)
	}
	d := &driver{t: t, now: value.MaxTime - value.Day, results: map[string][]result{}}
	d.config = Config{
		Plan: p, Broker: options.Broker, Outputs: make([]OutputOptions, len(p.Outputs)), From: value.Beginning, To: value.Never,
		Emit: d.collect, EmitRows: func() int { return 7 },
	}
	adjust(&d.config)
	d.engine = New(d.config)
	return d
}

func (d *driver) collect(output int, results *record.Results) {
	name := d.config.Plan.Outputs[output].Alias
	position := uint64(0)
	for _, r := range d.results[name] {
		if provisional := r.version.Revision > 0 && r.version.Finality <= record.Provisional; !provisional || d.config.Outputs[output].Ordered {
			position++
		}
	}
	if results.First != position {
		d.t.Fatalf("rows of %s start at position %d after %d rows", name, results.First, position)
	}
	for i, order := range results.Rows.Orders {
		row := slices.Clone(results.Rows.Row(i))
		d.results[name] = append(d.results[name], result{results.AppendFields(nil, i), row, order, results.Versions[i]})
	}
}

func (d *driver) setReferences(references map[string][]value.Value) {
	d.references = references
	for _, reference := range d.config.Plan.References {
		index, err := d.engine.IndexReference(reference, record.Snapshot{From: value.Beginning, Rows: references[reference.Alias]})
		if err != nil {
			d.t.Fatal(err)
		}
		d.engine.UseReference(index)
	}
}

func (d *driver) decode(partition record.InputPartition, messages []record.Message) record.Events {
	input := d.config.Plan.Inputs[partition.Input]
	newDecoder, err := formats.New(format.Options{Name: "json"}, input.Paths)
	if err != nil {
		d.t.Fatal(err)
	}
	events := record.Events{Messages: messages, Width: input.Width}
	if err := newDecoder().Decode(context.Background(), &events); err != nil {
		d.t.Fatal(err)
	}
	return events
}

// feed spoils the payloads afterwards, as a reused fetch buffer would.
func (d *driver) feed(partition record.InputPartition, messages ...record.Message) {
	messages = slices.Clone(messages)
	for i := range messages {
		messages[i].Payload = slices.Clone(messages[i].Payload)
	}
	events := d.decode(partition, messages)
	d.engine.Feed(partition, events, d.now)
	for _, message := range messages {
		clear(message.Payload)
	}
	clear(events.Values)
	events.Spoil()
	d.engine.Advance()
}

func (d *driver) flush() {
	d.engine.Flush()
	first, letters := d.engine.TakeDeadLetters()
	if first != uint64(len(d.letters)) {
		d.t.Fatalf("dead letters start at position %d after %d", first, len(d.letters))
	}
	d.letters = append(d.letters, letters...)
}

func (d *driver) save() []state.Segment {
	d.flush()
	segments, err := state.ReadAll(d.engine.Save())
	if err != nil {
		d.t.Fatal(err)
	}
	return segments
}

func (d *driver) load(segments []state.Segment) {
	d.engine = New(d.config)
	if err := d.engine.Load(segments); err != nil {
		d.t.Fatalf("loading: %v", err)
	}
	for _, segment := range segments {
		clear(segment.Bytes)
	}
	d.setReferences(d.references)
}

// restart carries over the final rows, which no checkpoint holds.
func (d *driver) restart() {
	before := d.engine.outputs
	d.load(d.save())
	for i, out := range d.engine.outputs {
		if out.final = before[i].final; out.final != nil {
			out.final.output = out
		}
	}
}

func (d *driver) finish() {
	for _, c := range d.engine.partitions {
		d.engine.Finish(c.partition)
		d.engine.Advance()
	}
	d.flush()
}
