package registry

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"

	"github.com/twmb/franz-go/pkg/sr"

	"tidemark/internal/format"
	"tidemark/internal/format/avro"
	"tidemark/internal/format/connect"
	"tidemark/internal/format/json"
	"tidemark/internal/format/protobuf"
)

// HeaderBytes is the size of Confluent's framing: a zero, then a schema id in four bytes, big-endian.
const HeaderBytes = 5

var (
	errNotFramed     = errors.New("the message does not start with a zero byte and a schema id, as schema_registry expects")
	errUnknownSchema = errors.New("its type is not Avro, Protobuf or JSON")
)

// Compile reads each message by the schema that it was written with, whichever its type.
// An Avro schema file is the reader's schema.
func Compile(options format.Options, paths [][]string) (func() format.Parser, error) {
	wanted := format.NewSelection(paths, options.Respelled...)
	var reader *avro.Schema
	client, err := newRegistryClient(options.Registry)
	if err == nil && options.Name == "avro" {
		reader, err = avro.ReadSchema(options.SchemaFile)
	}
	schemas := &cache{client: client, turn: make(chan struct{}, 1), schemas: map[uint32]registered{}}
	schemas.compile = func(ctx context.Context, kind sr.SchemaType, texts []schemaText) (func() format.Parser, error) {
		switch kind {
		case sr.TypeAvro:
			return avro.CompileFramed(sourcesOf(texts), reader, wanted, HeaderBytes)
		case sr.TypeProtobuf:
			return protobuf.CompileFramed(ctx, filesOf(texts), texts[len(texts)-1].name, wanted, HeaderBytes, options.FromConnect)
		case sr.TypeJSON:
			parsed, _ := json.Parse([]byte(texts[0].text)) // JSON can be read without its schema
			schema := connect.RegisteredSchema(parsed)
			newJSON, err := json.Compile(options, paths)
			return func() format.Parser { return &framedJSON{newJSON(), schema, paths} }, err
		default:
			return nil, errUnknownSchema
		}
	}
	return func() format.Parser { return &framedParser{registry: schemas, parsers: map[uint32]format.Parser{}} }, err
}

// framedParser hands each message, framing and all, to the parser for its schema.
type framedParser struct {
	registry *cache
	parsers  map[uint32]format.Parser
	lastID   uint32
	last     format.Parser
}

// Parse implements format.Parser.
func (p *framedParser) Parse(ctx context.Context, payload []byte, out *format.Rows) (err error) {
	if len(payload) == 0 {
		return nil
	}
	if len(payload) < HeaderBytes || payload[0] != 0 {
		return errNotFramed
	}
	if id := binary.BigEndian.Uint32(payload[1:]); id != p.lastID || p.last == nil {
		if p.lastID, p.last = id, p.parsers[id]; p.last == nil {
			if p.last, err = p.registry.lookUp(ctx, id); err != nil {
				return err
			}
			if len(p.parsers) >= format.MaxSchemas {
				clear(p.parsers)
			}
			p.parsers[id] = p.last
		}
	}
	return p.last.Parse(ctx, payload, out)
}

type framedJSON struct {
	format.Parser
	schema *connect.Schema
	paths  [][]string
}

// Parse implements format.Parser.
func (p *framedJSON) Parse(ctx context.Context, payload []byte, out *format.Rows) error {
	kept := out.Count
	firstErr := p.Parser.Parse(ctx, payload[HeaderBytes:], out)
	if p.schema == nil {
		return firstErr
	}
	for i := kept; i < out.Count; i++ {
		if err := p.schema.ConvertRow(out.Row(i), p.paths, out.Memory); err != nil {
			firstErr = cmp.Or(firstErr, err)
			continue
		}
		copy(out.Row(kept), out.Row(i))
		kept++
	}
	out.Truncate(kept)
	return firstErr
}
