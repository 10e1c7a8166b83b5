package format

import (
	"context"
	"sync"

	"tidemark/internal/fields"
	"tidemark/internal/record"
	"tidemark/internal/value"
)

// A field that stays away is no reason to slow down, so after the first messages few are read whole.
const (
	firstSamples = 100
	sampleEvery  = 10_000
	sampleBytes  = 8 << 20
)

var wholeEvent = [][]string{{}}

// sampler reads a few of an input's messages whole, to learn what fields they do have. Its decoders share it.
type sampler struct {
	mutex     sync.Mutex
	newParser func() (func() parser, error)
	messages  int
}

func newSampler(options Options) *sampler {
	options.Watch, options.Respelled = nil, nil
	return &sampler{newParser: sync.OnceValues(func() (func() parser, error) { return compileCompressed(options, wholeEvent) })}
}

func (s *sampler) look(ctx context.Context, watch *fields.Watch, events *record.Events) {
	// The names come first, so that a notice has its hint from the start.
	defer watch.Observe(events)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	var whole parser
	room := budget{left: sampleBytes, expansion: sampleBytes}
	for i := range events.Messages {
		if events.Messages[i].Events == 0 || !watch.Looking() {
			continue
		}
		if s.messages++; s.messages > firstSamples && s.messages%sampleEvery != 0 {
			continue
		}
		if whole == nil {
			newParser, err := s.newParser()
			if err != nil {
				return // a field that the query does not read may be one that cannot be
			}
			whole = newParser()
		}
		out := rows{width: 1, memory: new(Memory)}
		out.memory.chargeTo(&room)
		// Whatever is wrong with the message, the events that were built are good to learn from.
		finished := withinBudget(func() { _ = whole.parse(ctx, events.Messages[i].Payload, &out) })
		for _, event := range out.values[:min(len(out.values), firstSamples)] {
			watch.Learn(event)
		}
		if !finished {
			return
		}
	}
}

// NewFileSampler gives a function that shows a watch the first events of a file, whole. It is called with
// each block, as a FileReader is, until it reports that it is done.
func NewFileSampler(options Options, watch *fields.Watch) func(context.Context, Block) (done bool) {
	options.Respelled = nil
	newReader, err := NewFileReaders(options, wholeEvent)
	if err != nil {
		return func(context.Context, Block) bool { return true }
	}
	reader, events := newReader(), 0
	return func(ctx context.Context, b Block) bool {
		b.Memory = new(Memory)
		b.Emit = func(_ int64, _ []byte, row []value.Value, err error) {
			if events++; err == nil && events <= firstSamples {
				watch.Learn(row[0])
			}
		}
		_, err := reader.Read(ctx, &b)
		return err != nil || events > 0
	}
}
