package format

import (
	"context"
	"sync"

	"tidemark/internal/fields"
	"tidemark/internal/record"
)

// A field may never turn up, and looking for it must not slow the job. So after the first messages few are read whole.
const (
	FirstSamples = 100
	sampleEvery  = 10_000
	sampleBytes  = 8 << 20
)

// WholeEvent is the list of paths that reads each event as one record.
var WholeEvent = [][]string{{}}

// sampler reads a few of an input's messages whole, to learn what fields they do have. Its decoders share it.
type sampler struct {
	mutex     sync.Mutex
	newParser func() (func() Parser, error)
	messages  int
}

func newSampler(compile Compiler, options Options) *sampler {
	options.Watch, options.Respelled = nil, nil
	return &sampler{newParser: sync.OnceValues(func() (func() Parser, error) { return compileCompressed(compile, options, WholeEvent) })}
}

func (s *sampler) look(ctx context.Context, watch *fields.Watch, events *record.Events) {
	// The rows are observed last, so that the first notice of a missing field can already suggest a name.
	defer watch.Observe(events)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	var whole Parser
	room := Budget{Left: sampleBytes, expansion: sampleBytes}
	for i := range events.Messages {
		if events.Messages[i].Events == 0 || !watch.Looking() {
			continue
		}
		if s.messages++; s.messages > FirstSamples && s.messages%sampleEvery != 0 {
			continue
		}
		if whole == nil {
			newParser, err := s.newParser()
			if err != nil {
				return // the schema may compile only for the fields that the query reads
			}
			whole = newParser()
		}
		out := Rows{Width: 1, Memory: new(Memory)}
		out.Memory.Budget = &room
		// Whatever is wrong with the message, the events that were built are good to learn from.
		finished := WithinBudget(func() { _ = whole.Parse(ctx, events.Messages[i].Payload, &out) })
		for _, event := range out.values[:min(len(out.values), FirstSamples)] {
			watch.Learn(event)
		}
		if !finished {
			return
		}
	}
}
