package format

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"

	"github.com/bufbuild/protocompile"
	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// confluentHeaderBytes is the size of Confluent's framing: a zero, then a schema id in four bytes, big-endian.
const confluentHeaderBytes = 5

var (
	errNotFramed     = errors.New("the message does not start with a zero byte and a schema id, as schema_registry expects")
	errMessageIndex  = errors.New("the message's index names no type of its Protobuf schema")
	errUnknownSchema = errors.New("its type is not Avro, Protobuf or JSON")
)

// compileConfluent reads each message by the schema that it was written with, whichever its type.
// An Avro schema file is the reader's schema.
func compileConfluent(options Options, paths [][]string, wanted *selection) (func() parser, error) {
	var reader *avroType
	client, err := newRegistryClient(options.Registry)
	if err == nil && options.Name == "avro" {
		reader, err = readAvroSchema(options.SchemaFile)
	}
	schemas := &registry{client: client, turn: make(chan struct{}, 1), schemas: map[uint32]registered{}}
	schemas.compile = func(ctx context.Context, kind sr.SchemaType, texts []schemaText) (func() parser, error) {
		switch kind {
		case sr.TypeAvro:
			return compileFramedAvro(texts, reader, wanted)
		case sr.TypeProtobuf:
			return compileFramedProtobuf(ctx, texts, wanted, options.FromConnect)
		case sr.TypeJSON:
			parsed, _ := ParseJSON([]byte(texts[0].text)) // JSON can be read without its schema
			schema := registeredSchema(parsed)
			return func() parser { return &framedJSON{newJSONParser(wanted), schema, paths} }, nil
		default:
			return nil, errUnknownSchema
		}
	}
	return func() parser { return &confluentParser{registry: schemas, parsers: map[uint32]parser{}} }, err
}

// confluentParser hands each message, framing and all, to the parser for its schema.
type confluentParser struct {
	registry *registry
	parsers  map[uint32]parser
	lastID   uint32
	last     parser
}

func (p *confluentParser) parse(ctx context.Context, payload []byte, out *rows) (err error) {
	if len(payload) == 0 {
		return nil
	}
	if len(payload) < confluentHeaderBytes || payload[0] != 0 {
		return errNotFramed
	}
	if id := binary.BigEndian.Uint32(payload[1:]); id != p.lastID || p.last == nil {
		if p.lastID, p.last = id, p.parsers[id]; p.last == nil {
			if p.last, err = p.registry.lookUp(ctx, id); err != nil {
				return err
			}
			if len(p.parsers) >= maxSchemas {
				clear(p.parsers)
			}
			p.parsers[id] = p.last
		}
	}
	return p.last.parse(ctx, payload, out)
}

type framedJSON struct {
	parser
	schema *connectSchema
	paths  [][]string
}

func (p *framedJSON) parse(ctx context.Context, payload []byte, out *rows) error {
	kept := out.count
	firstErr := p.parser.parse(ctx, payload[confluentHeaderBytes:], out)
	if p.schema == nil {
		return firstErr
	}
	for i := kept; i < out.count; i++ {
		if err := p.schema.convertRow(out.row(i), p.paths, out.memory); err != nil {
			firstErr = cmp.Or(firstErr, err)
			continue
		}
		copy(out.row(kept), out.row(i))
		kept++
	}
	out.truncate(kept)
	return firstErr
}

func compileFramedAvro(schemas []schemaText, reader *avroType, wanted *selection) (func() parser, error) {
	var texts []string
	for _, schema := range schemas {
		texts = append(texts, schema.text)
	}
	writer, err := parseAvro(false, texts...)
	if err != nil {
		return nil, err
	}
	program, err := newAvroProgram(writer, reader, wanted)
	return func() parser { return &datumParser{program: program, framing: confluentHeaderBytes} }, err
}

func compileFramedProtobuf(ctx context.Context, schemas []schemaText, wanted *selection, connect bool) (func() parser, error) {
	texts := map[string]string{}
	for _, schema := range schemas {
		texts[schema.name] = schema.text
	}
	sources := &protocompile.SourceResolver{Accessor: protocompile.SourceAccessorFromMap(texts)}
	file, err := compileProtoFile(ctx, schemas[len(schemas)-1].name, sources)
	if err != nil {
		return nil, err
	}
	programs := newProtoPrograms(wanted, connect)
	types := indexTypes(file.Messages(), programs, wanted)
	return func() parser { return &framedProtobuf{types: types, wanted: wanted} }, programs.err
}

// indexedType is a message type and those declared inside it, in the order that message indexes count them.
type indexedType struct {
	program *protoMessage
	nested  []indexedType
}

func indexTypes(list protoreflect.MessageDescriptors, programs *protoPrograms, wanted *selection) (types []indexedType) {
	for i := range list.Len() {
		types = append(types, indexedType{programs.compile(list.Get(i), wanted), indexTypes(list.Get(i).Messages(), programs, wanted)})
	}
	return types
}

// framedProtobuf reads the message indexes that follow the schema id: their count, then the path to the
// event's type. A count of zero stands for the first type.
type framedProtobuf struct {
	protoReader
	types  []indexedType
	wanted *selection
}

func (p *framedProtobuf) parse(_ context.Context, payload []byte, out *rows) error {
	w, chosen := wire{data: payload, at: confluentHeaderBytes}, indexedType{nested: p.types}
	for count := w.long(); count > 0 || chosen.program == nil; count-- {
		var index int64
		if count != 0 {
			index = w.long()
		}
		if w.err != nil || count < 0 || uint64(index) >= uint64(len(chosen.nested)) {
			return errMessageIndex
		}
		chosen = chosen.nested[index]
	}
	return p.addEvent(chosen.program, p.wanted, payload, w.at, out)
}
