package protobuf

import (
	"context"
	"errors"
	"fmt"
	"math/bits"

	"tidemark/internal/format"
	"tidemark/internal/format/wire"
	"tidemark/internal/value"
)

// Compile is the format.Compiler for messages.
func Compile(options format.Options, paths [][]string) (func() format.Parser, error) {
	wanted := format.NewSelection(paths, options.Respelled...)
	newEvents, err := compileEvents(options, wanted)
	return func() format.Parser { return newEvents() }, err
}

// CompileFile is the format.FileCompiler for files.
func CompileFile(options format.Options, paths [][]string) (func() format.FileReader, error) {
	wanted := format.NewSelection(paths, options.Respelled...)
	newEvents, err := compileEvents(options, wanted)
	return func() format.FileReader { return newEvents() }, err
}

// lengthPrefixes read the size that stands before each event, for each style.
var lengthPrefixes = map[string]func(*wire.Reader) uint64{
	"":                   nil,
	"none":               nil,
	"base128":            (*wire.Reader).Varint,
	"fixed32":            (*wire.Reader).Fixed32,
	"fixed32-big-endian": func(w *wire.Reader) uint64 { return uint64(bits.ReverseBytes32(uint32(w.Fixed32()))) },
}

// protoEvents reads events of one message type: each after its length or, with no prefix, one in all.
type protoEvents struct {
	protoReader
	format.MessageBlock
	program *protoMessage
	wanted  *format.Selection
	prefix  func(*wire.Reader) uint64
	frames  wire.Reader
	row     []value.Value
}

func compileEvents(options format.Options, wanted *format.Selection) (func() *protoEvents, error) {
	prefix, known := lengthPrefixes[options.Prefix]
	if !known {
		return nil, fmt.Errorf("unknown length prefix %q: use none, base128, fixed32 or fixed32-big-endian", options.Prefix)
	}
	message, err := ReadMessageType(options.SchemaFile, options.MessageType)
	if err != nil {
		return nil, err
	}
	programs := newProtoPrograms(wanted, false)
	program := programs.compile(message, wanted)
	return func() *protoEvents {
		return &protoEvents{program: program, wanted: wanted, prefix: prefix, row: make([]value.Value, len(wanted.Columns))}
	}, programs.err
}

// Read implements format.FileReader.
func (p *protoEvents) Read(_ context.Context, b *format.Block) (used int, err error) {
	p.memory = b.Memory
	if p.prefix == nil {
		if !b.Last || len(b.Data) == 0 {
			return 0, nil
		}
		b.EmitRange(0, len(b.Data), p.row, p.event(p.program, p.wanted, b.Data, 0, p.row))
		return len(b.Data), nil
	}
	for p.frames = (wire.Reader{Data: b.Data}); p.frames.Left() > 0; used = p.frames.At {
		event := p.frames.Take(p.prefix(&p.frames))
		switch {
		case p.frames.Err == nil:
			b.EmitRange(used, p.frames.At, p.row, p.event(p.program, p.wanted, event, 0, p.row))
		case errors.Is(p.frames.Err, wire.ErrCutShort) && !b.Last:
			return used, nil
		default:
			return used, fmt.Errorf("the Protobuf length prefix at byte %d runs past the end: check length_prefix", b.Offset+int64(used)+1)
		}
	}
	return used, nil
}

// Parse implements format.Parser.
func (p *protoEvents) Parse(ctx context.Context, payload []byte, out *format.Rows) error {
	if p.prefix == nil {
		return p.addEvent(p.program, p.wanted, payload, 0, out)
	}
	if _, err := p.Read(ctx, p.BlockOf(payload, out)); err != nil {
		return err
	}
	return p.FirstErr
}

func (r *protoReader) addEvent(m *protoMessage, wanted *format.Selection, payload []byte, start int, out *format.Rows) error {
	r.memory = out.Memory
	err := r.event(m, wanted, payload, start, out.Add())
	if err != nil {
		out.Truncate(out.Count - 1)
	}
	return err
}
