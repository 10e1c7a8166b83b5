package format

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"tidemark/internal/record"
)

// Decoder turns messages into rows of the fields that a query names. One goroutine uses it at a time.
type Decoder interface {
	// Decode fills events.Values, reusing its memory, with one row of events.Width for each event of
	// events.Messages, and sets each message's Events and Err. Column i is the value at the decoder's path i,
	// or NULL; columns past the paths are NULL. Tombstones give no row, unless the options ask for one.
	// Values may point into the payloads.
	//
	// A bad message is reported in its Err. Decode itself fails only when the context ends, or when the schema
	// registry refuses our credentials or holds a schema that we cannot compile. An unreachable registry is waited for,
	// so an outage drops nothing.
	Decode(ctx context.Context, events *record.Events) error
}

// Compiler prepares a format for reading the given paths from messages, and gives a function that makes parsers.
// Paths match in any letter case and may overlap or repeat; an empty path is the whole event, as a record.
type Compiler func(options Options, paths [][]string) (func() Parser, error)

// FileCompiler is Compiler for files. The function that it gives makes a reader for each pass over a file.
type FileCompiler func(options Options, paths [][]string) (func() FileReader, error)

// Explainer adds advice to the error of a message that gave no event.
type Explainer func(options *Options, payload []byte, err error) error

// NewDecoders gives a function that makes decoders, each of which adds decompression and the limits on size to a
// format's parser. The explainer may be nil.
func NewDecoders(compile Compiler, explain Explainer, options Options, paths [][]string) (func() Decoder, error) {
	newParser, err := compileCompressed(compile, options, paths)
	if err != nil {
		return nil, err
	}
	samples := newSampler(compile, options)
	return func() Decoder {
		return &decoder{parser: newParser(), newParser: newParser, explain: explain, options: options, paths: paths, samples: samples}
	}, nil
}

func compileCompressed(compile Compiler, options Options, paths [][]string) (func() Parser, error) {
	newParser, err := compile(options, paths)
	if err != nil || options.Compression == "" {
		return newParser, err
	}
	return func() Parser { return newCompressedParser(options.Compression, newParser()) }, checkCompression(options.Compression)
}

// Parser reads the messages of one format.
type Parser interface {
	// Parse adds a row for each good event of a message, and says what was wrong with the others.
	Parse(ctx context.Context, payload []byte, out *Rows) error
}

// FatalError is a parser's error that is no fault of the message. It fails Decode, where any other makes a dead letter.
type FatalError struct{ Cause error }

// Error gives the cause.
func (e FatalError) Error() string { return e.Cause.Error() }

type decoder struct {
	explain   Explainer
	parser    Parser
	newParser func() Parser
	options   Options
	paths     [][]string
	samples   *sampler
	out       Rows
	budget    Budget
	next      int // the message being read
	kept      int // the rows of the messages before it
}

// Decode gives the messages one budget between them, and starts a new one at the message that exhausts it. Only a
// message that exhausts a budget by itself is refused. For example, of two messages that each need 30 MiB of the 48,
// the second runs out, is decoded again from its start, and fits. So the outcome never depends on how messages
// were batched, and a replay decides the same. Under an Allowance the second is left for a later call instead.
func (d *decoder) Decode(ctx context.Context, events *record.Events) (err error) {
	memory, ok := events.Scratch.(*Memory)
	if !ok {
		memory = new(Memory)
		events.Scratch = memory
	}
	memory.Reset()
	memory.Budget = &d.budget
	d.out, d.next = Rows{values: events.Values[:0], Width: events.Width}, 0
	for d.next < len(events.Messages) && err == nil {
		first := d.next
		d.budget = Budget{Left: min(cmp.Or(events.Allowance, MaxDecodedBytes), MaxDecodedBytes), expansion: events.Allowance}
		d.out.Memory = memory
		if WithinBudget(func() { err = d.parseFromNext(ctx, events.Messages) }) {
			break
		}
		d.parser = d.newParser()
		d.out.Truncate(d.kept)
		if events.Allowance > 0 {
			events.Messages = events.Messages[:d.next]
		} else if d.next == first {
			events.Messages[first].Events, events.Messages[first].Err = 0, fmt.Errorf("the message is too large: %w", ErrTooMuch)
			d.next++
		}
	}
	events.Values = d.out.values
	// The batch and the decoder must not keep each other's memory alive.
	d.out = Rows{}
	memory.Budget = nil
	memory.arena.Gather(events.Values)
	if watch := d.options.Watch; err == nil && watch.Looking() {
		d.samples.look(ctx, watch, events)
	}
	return err
}

func (d *decoder) parseFromNext(ctx context.Context, messages []record.Message) error {
	for ; d.next < len(messages); d.next++ {
		message := &messages[d.next]
		d.kept = d.out.Count
		err := d.parse(ctx, message)
		if err != nil {
			if stop, fatal := errors.AsType[FatalError](err); fatal {
				return stop.Cause
			}
			if d.out.Count == d.kept && d.explain != nil {
				err = d.explain(&d.options, message.Payload, err)
			}
		}
		message.Events, message.Err = int32(d.out.Count-d.kept), err
	}
	return nil
}

func (d *decoder) parse(ctx context.Context, message *record.Message) error {
	switch {
	case message.Tombstone:
		if d.options.TombstoneRows {
			d.addTombstoneRow(message.Key)
		}
		return nil
	case len(message.Payload) > MaxMessageBytes:
		return fmt.Errorf("the message is %w", ErrTooLarge)
	default:
		return d.parser.Parse(ctx, message.Payload, &d.out)
	}
}
