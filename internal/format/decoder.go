// Package format turns messages into rows: JSON, CSV, Avro, Protobuf and Debezium change events.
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
	// or NULL; columns past the paths are NULL. Tombstones give no row. Values may point into the payloads.
	//
	// A bad message is reported in its Err. Decode itself fails only when the context ends, or when the schema
	// registry refuses our credentials or holds a schema that we cannot compile. An unreachable registry is waited for,
	// so an outage drops nothing.
	Decode(ctx context.Context, events *record.Events) error
}

// New prepares a format for reading the given paths, and gives a function that makes decoders for it.
// Paths match in any letter case and may overlap or repeat; an empty path is the whole event, as a record.
func New(options Options, paths [][]string) (func() Decoder, error) {
	newParser, err := compileCompressed(options, paths)
	if err != nil {
		return nil, err
	}
	samples := newSampler(options)
	return func() Decoder {
		return &decoder{parser: newParser(), newParser: newParser, options: options, samples: samples}
	}, nil
}

func compileCompressed(options Options, paths [][]string) (func() parser, error) {
	newParser, err := compile(options, paths)
	if err != nil {
		return nil, err
	}
	if options.Compression == "" {
		return newParser, nil
	}
	return func() parser { return newCompressedParser(options.Compression, newParser()) }, checkCompression(options.Compression)
}

// parser reads the messages of one format.
type parser interface {
	// parse adds a row for each good event of a message, and says what was wrong with the others.
	parse(ctx context.Context, payload []byte, out *rows) error
}

// halt is a parser's error that is no fault of the message.
type halt struct{ error }

func compile(options Options, paths [][]string) (func() parser, error) {
	wanted := newSelection(paths, options.Respelled...)
	switch {
	case options.Name == "debezium":
		return compileDebezium(options, paths)
	case options.Registry != nil:
		return compileConfluent(options, paths, wanted)
	}
	switch options.Name {
	case "", "json":
		return func() parser { return newJSONParser(wanted) }, nil
	case "csv":
		settings, err := newCSVSettings(options)
		return func() parser { return newCSVParser(wanted, settings) }, err
	case "avro":
		return compileAvro(options.SchemaFile, wanted)
	case "protobuf":
		newEvents, err := compileProtobuf(options, wanted)
		return func() parser { return newEvents() }, err
	default:
		return nil, unknownFormat(options.Name)
	}
}

func unknownFormat(name string) error {
	return fmt.Errorf("unknown format %q: use json, csv, avro, protobuf or debezium", name)
}

type decoder struct {
	parser    parser
	newParser func() parser
	options   Options
	samples   *sampler
	out       rows
	budget    budget
	next      int // the message being read
	kept      int // the rows of the messages before it
}

// Decode gives the messages one budget between them. The message that exhausts it is tried again with a whole
// budget to itself, now or, under an allowance, in a later call. So whether a message is past the limit does
// not depend on which others came with it, and a replay decides the same.
func (d *decoder) Decode(ctx context.Context, events *record.Events) (err error) {
	memory, ok := events.Scratch.(*Memory)
	if !ok {
		memory = new(Memory)
		events.Scratch = memory
	}
	memory.Reset()
	memory.chargeTo(&d.budget)
	d.out, d.next = rows{values: events.Values[:0], width: events.Width}, 0
	for d.next < len(events.Messages) && err == nil {
		first := d.next
		d.budget = budget{left: min(cmp.Or(events.Allowance, MaxDecodedBytes), MaxDecodedBytes), expansion: events.Allowance}
		d.out.memory = memory
		if withinBudget(func() { err = d.parseFromNext(ctx, events.Messages) }) {
			break
		}
		d.parser = d.newParser()
		d.out.truncate(d.kept)
		if events.Allowance > 0 {
			events.Messages = events.Messages[:d.next]
		} else if d.next == first {
			events.Messages[first].Events, events.Messages[first].Err = 0, fmt.Errorf("the message is too large: %w", errTooMuch)
			d.next++
		}
	}
	events.Values = d.out.values
	// The batch and the decoder must not keep each other's memory alive.
	d.out = rows{}
	memory.chargeTo(nil)
	memory.gather(events.Values)
	if watch := d.options.Watch; err == nil && watch.Looking() {
		d.samples.look(ctx, watch, events)
	}
	return err
}

func (d *decoder) parseFromNext(ctx context.Context, messages []record.Message) error {
	for ; d.next < len(messages); d.next++ {
		message := &messages[d.next]
		d.kept = d.out.count
		err := d.parse(ctx, message)
		if err != nil {
			if stop, halted := errors.AsType[halt](err); halted {
				return stop.error
			}
			if d.out.count == d.kept {
				err = d.options.explain(message.Payload, err)
			}
		}
		message.Events, message.Err = int32(d.out.count-d.kept), err
	}
	return nil
}

func (d *decoder) parse(ctx context.Context, message *record.Message) error {
	switch {
	case message.Tombstone:
		return nil
	case len(message.Payload) > MaxMessageBytes:
		return fmt.Errorf("the message is %w", errTooLarge)
	default:
		return d.parser.parse(ctx, message.Payload, &d.out)
	}
}
