package stream

import (
	"slices"
	"strings"

	"tidemark/internal/value"
)

// Save writes the engine's state. It must follow Advance, Flush and TakeDeadLetters, and in a Sender, Post.
//
// The layout is: the completeness bounds and counters; the inputs' watermarks; the lanes' clocks; the
// graph, or the substreams; a Receiver's inbox; and the outputs. A graph is its stateful steps in plan
// order, then its gates. Gates and outputs go by name, since a job may gain or lose outputs and still resume.
func (e *Engine) Save(to *value.Encoder) {
	to.Time(e.frontier)
	to.Time(e.completeFrom)
	to.Uint(e.letters.taken)
	to.Uint(e.draft.revision)
	for _, in := range e.inputs {
		to.Time(in.watermark)
	}
	to.Len(len(e.lanes))
	for _, c := range e.lanes {
		c.save(to)
	}
	e.saveOperators(to)
	if e.inbox != nil {
		e.inbox.save(to)
	}
	saveByOutput(to, e.outputStates())
}

// Load reads into a new engine what Save wrote under a plan with the same fingerprint.
func (e *Engine) Load(from *value.Decoder) error {
	e.frontier, e.completeFrom = from.Time(), from.Time()
	e.letters.taken, e.draft.revision = from.Uint(), from.Uint()
	for _, in := range e.inputs {
		in.watermark = from.Time()
	}
	for range from.Len() {
		e.lanes = append(e.lanes, loadClock(from))
	}
	e.loadOperators(from)
	if e.inbox != nil {
		e.inbox.load(from)
	}
	e.retired = loadByOutput(from, e.outputs)
	return from.Err()
}

func (e *Engine) saveOperators(to *value.Encoder) {
	if e.substreams != nil {
		e.substreams.save(to)
	} else {
		e.graph.save(to)
	}
}

func (e *Engine) loadOperators(from *value.Decoder) {
	if e.substreams != nil {
		e.substreams.load(from)
	} else {
		e.graph.load(from)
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
func (r retiredOutput) save(e *value.Encoder) { e.Bytes = append(e.Bytes, r.state...) }

func (g *graph) save(e *value.Encoder) {
	for _, step := range g.holders {
		step.save(e)
	}
	saveByOutput(e, g.gates)
}

func (g *graph) load(d *value.Decoder) {
	for _, step := range g.holders {
		step.load(d)
	}
	loadByOutput(d, g.gates)
}

// outputState is state that belongs to one output.
type outputState interface {
	outputName() string
	save(*value.Encoder)
}

func saveByOutput[T outputState](e *value.Encoder, states []T) {
	e.Len(len(states))
	for _, state := range states {
		var own value.Encoder
		state.save(&own)
		e.Text(state.outputName())
		e.Blob(own.Bytes)
	}
}

// loadByOutput gives the saved states that no output claimed.
func loadByOutput[T interface {
	outputState
	load(*value.Decoder)
}](d *value.Decoder, states []T) (unclaimed []outputState) {
	for range d.Len() {
		name, own := d.Text(), value.Decoder{Bytes: d.Blob()}
		i := slices.IndexFunc(states, func(state T) bool { return strings.EqualFold(state.outputName(), name) })
		if i < 0 {
			unclaimed = append(unclaimed, retiredOutput{name, slices.Clone(own.Bytes)})
		} else if states[i].load(&own); own.Err() != nil {
			d.Fail()
		}
	}
	return unclaimed
}

func (g *gate) outputName() string   { return g.output.step.Alias }
func (o *output) outputName() string { return o.step.Alias }

func (o *output) save(e *value.Encoder) {
	e.Uint(o.pending.First)
	if e.Bool(o.drafts != nil); o.drafts != nil {
		o.drafts.save(e)
	}
}

func (o *output) load(d *value.Decoder) {
	o.pending.First = d.Uint()
	if hadDrafts := d.Bool(); !hadDrafts {
		return
	}
	if o.drafts == nil {
		// Provisional rows were switched off, but those already written must still be cleared up.
		o.drafts = newDrafts(o)
	}
	o.drafts.load(d)
}
