package stream

import (
	"slices"

	"tidemark/internal/nocase"
	"tidemark/internal/plan"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// Save returns the engine's state. It must follow Advance, Flush and TakeDeadLetters, and then Post or any Gather that is due.
//
// The first segment is the engine's own:
//
//	frontier, completeFrom
//	the count of dead letters, the count of provisional rounds
//	each input's watermark
//	each partitionWatermark
//	the output buffers' rows, by output name (under OVER, the number of segments that hold the keys' watermarks)
//	a directory: for each stateful operator its ID, the IDs of its parts and columns, and its number of segments
//	in a Receiver or a Gatherer, the shuffle reader
//	each output's position and provisional rows, by output name
//
// Under OVER, the segments of the keys' watermarks and output buffers come next. Then come the operators' segments,
// in the order of the directory; package state has their layout. Operators are found by ID and outputs by name, never
// by position, so a plan may order them differently, or gain and lose outputs, and still load the state.
// Provisional rows that are spilled come last (retract_spill.go).
//
// Segments that are spilled have a Source in place of Bytes. The engine frees those files as it goes on.
func (e *Engine) Save() []state.Segment {
	to := new(state.Encoder)
	to.Time(e.frontier)
	to.Time(e.completeFrom)
	to.Uint(e.letters.taken)
	to.Uint(e.round)
	for _, in := range e.inputs {
		to.Time(in.watermark)
	}
	to.Len(len(e.partitions))
	for _, c := range e.partitions {
		c.save(to)
	}
	e.markRebuilt(e.config.Rebuild != nil)
	segments := e.saveSegments(to)
	e.markRebuilt(false)
	if e.shuffleReader != nil {
		e.shuffleReader.Save(&to.Encoder)
	}
	saveByOutput(to, e.outputStates())
	return append([]state.Segment{{LastGroup: state.KeyGroups - 1, Bytes: to.Bytes}}, append(segments, e.shownSegments()...)...)
}

// Load reads into a new engine what Save gave. Each operator takes the state that has its ID.
func (e *Engine) Load(segments []state.Segment) error {
	if len(segments) == 0 {
		return value.ErrCorrupt
	}
	head, err := segments[0].Read()
	if err != nil {
		return err
	}
	from := decoderOf(head)
	if err := e.load(from, func() error { return e.loadSegments(from, segments[1:]) }); err != nil {
		return err
	}
	return e.loadShown(segments[1:])
}

// LoadInline is Load for one run of bytes in which the operators' states follow one another, in that order.
func (e *Engine) LoadInline(stored []byte, order []plan.Operator) error {
	from := decoderOf(stored)
	return e.load(from, func() error {
		e.loadOperators(from, order)
		return nil
	})
}

func decoderOf(stored []byte) *state.Decoder {
	return &state.Decoder{Decoder: value.Decoder{Bytes: stored}}
}

func (e *Engine) load(from *state.Decoder, loadOperators func() error) error {
	e.frontier, e.completeFrom = from.Time(), from.Time()
	e.letters.taken, e.round = from.Uint(), from.Uint()
	for _, in := range e.inputs {
		in.watermark = from.Time()
		e.context.ResumedAt = max(e.context.ResumedAt, in.watermark)
	}
	for range from.Len() {
		loaded := loadPartitionWatermark(from)
		if loaded.partition.Input >= len(e.inputs) {
			return value.ErrCorrupt
		}
		e.addPartition(loaded)
	}
	if err := loadOperators(); err != nil {
		return err
	}
	if e.shuffleReader != nil {
		e.shuffleReader.Load(&from.Decoder)
	}
	if e.gatherWriter != nil {
		e.gatherWriter.Resume(e.passed())
	}
	e.retired = loadByOutput(from, e.outputs)
	return from.Err()
}

// saveOperators writes the operators' states in line, in the order of the plan.
func (e *Engine) saveOperators(to *state.Encoder) {
	if e.substreams != nil {
		e.substreams.save(to)
	} else {
		e.graph.save(to)
	}
}

func (e *Engine) loadOperators(from *state.Decoder, order []plan.Operator) {
	if e.substreams != nil {
		e.substreams.load(from, order)
	} else {
		e.graph.load(from, order)
	}
}

func (e *Engine) outputStates() (states []outputState) {
	for _, out := range e.outputs {
		states = append(states, out)
	}
	return append(states, e.retired...)
}

// retiredOutput is the state of an output that the job no longer has. Should it come back, its rows must
// go on from the old position, or its sink would take them for a replay.
type retiredOutput struct {
	name  string
	state []byte
}

func (r retiredOutput) outputName() string    { return r.name }
func (r retiredOutput) save(e *state.Encoder) { e.Bytes = append(e.Bytes, r.state...) }

func (g *graph) save(e *state.Encoder) {
	g.recall()
	for _, held := range g.stateful {
		held.Save(state.Writer{e})
	}
	saveByOutput(e, g.buffers)
}

func (g *graph) load(d *state.Decoder, order []plan.Operator) {
	for _, op := range order {
		if i := slices.IndexFunc(g.stateful, func(held statefulOperator) bool { return held.op == op }); i >= 0 {
			g.stateful[i].Load(state.Reader{d})
		}
	}
	loadByOutput(d, g.buffers)
}

// outputState is state that belongs to one output.
type outputState interface {
	outputName() string
	save(*state.Encoder)
}

func saveByOutput[T outputState](e *state.Encoder, states []T) {
	e.Len(len(states))
	for _, each := range states {
		var own state.Encoder
		each.save(&own)
		e.Text(each.outputName())
		e.Blob(own.Bytes)
	}
}

// loadByOutput gives the saved states that no output claimed.
func loadByOutput[T interface {
	outputState
	load(*state.Decoder)
}](d *state.Decoder, states []T) (unclaimed []outputState) {
	for range d.Len() {
		name, own := d.Text(), decoderOf(d.Blob())
		i := nocase.IndexBy(states, name, func(each T) string { return each.outputName() })
		if i < 0 {
			unclaimed = append(unclaimed, retiredOutput{name, slices.Clone(own.Bytes)})
		} else if states[i].load(own); own.Err() != nil {
			d.Fail()
		}
	}
	return unclaimed
}

func (b *outputBuffer) outputName() string { return b.output.op.Alias }
func (o *output) outputName() string       { return o.op.Alias }

func (o *output) save(e *state.Encoder) {
	e.Uint(o.pending.First)
	if e.Bool(o.provisional != nil); o.provisional != nil {
		o.provisional.save(e)
	}
}

func (o *output) load(d *state.Decoder) {
	o.pending.First = d.Uint()
	if hadProvisional := d.Bool(); !hadProvisional {
		return
	}
	if o.provisional == nil {
		// Provisional rows were switched off, but those already written must still be cleared up.
		o.provisional = newProvisionalRows(o)
	}
	o.provisional.load(d)
}
