package format

import (
	"context"
	"errors"
	"fmt"
	"math/bits"

	"tidemark/internal/value"
)

// lengthPrefixes read the size that stands before each event, for each style.
var lengthPrefixes = map[string]func(*wire) uint64{
	"":                   nil,
	"none":               nil,
	"base128":            (*wire).varint,
	"fixed32":            (*wire).fixed32,
	"fixed32-big-endian": func(w *wire) uint64 { return uint64(bits.ReverseBytes32(uint32(w.fixed32()))) },
}

// protoEvents reads events of one message type: each after its length or, with no prefix, one in all.
type protoEvents struct {
	protoReader
	collector
	program *protoMessage
	wanted  *selection
	prefix  func(*wire) uint64
	frames  wire
	row     []value.Value
}

func compileProtobuf(options Options, wanted *selection) (func() *protoEvents, error) {
	prefix, known := lengthPrefixes[options.Prefix]
	if !known {
		return nil, fmt.Errorf("unknown length prefix %q: use none, base128, fixed32 or fixed32-big-endian", options.Prefix)
	}
	message, err := readMessageType(options.SchemaFile, options.MessageType)
	if err != nil {
		return nil, err
	}
	programs := newProtoPrograms(wanted, false)
	program := programs.compile(message, wanted)
	return func() *protoEvents {
		return &protoEvents{program: program, wanted: wanted, prefix: prefix, row: make([]value.Value, len(wanted.columns))}
	}, programs.err
}

func (p *protoEvents) Read(_ context.Context, b *Block) (used int, err error) {
	p.memory = b.Memory
	if p.prefix == nil {
		if !b.Last || len(b.Data) == 0 {
			return 0, nil
		}
		b.emit(0, len(b.Data), p.row, p.event(p.program, p.wanted, b.Data, 0, p.row))
		return len(b.Data), nil
	}
	for p.frames = (wire{data: b.Data}); p.frames.left() > 0; used = p.frames.at {
		event := p.frames.take(p.prefix(&p.frames))
		switch {
		case p.frames.err == nil:
			b.emit(used, p.frames.at, p.row, p.event(p.program, p.wanted, event, 0, p.row))
		case errors.Is(p.frames.err, errCutShort) && !b.Last:
			return used, nil
		default:
			return used, fmt.Errorf("the Protobuf length prefix at byte %d runs past the end: check length_prefix", b.Offset+int64(used)+1)
		}
	}
	return used, nil
}

func (p *protoEvents) parse(ctx context.Context, payload []byte, out *rows) error {
	if p.prefix == nil {
		return p.addEvent(p.program, p.wanted, payload, 0, out)
	}
	if _, err := p.Read(ctx, p.blockOf(payload, out)); err != nil {
		return err
	}
	return p.firstErr
}

func (r *protoReader) addEvent(m *protoMessage, wanted *selection, payload []byte, start int, out *rows) error {
	r.memory = out.memory
	err := r.event(m, wanted, payload, start, out.add())
	if err != nil {
		out.truncate(out.count - 1)
	}
	return err
}
