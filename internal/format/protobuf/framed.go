package protobuf

import (
	"context"
	"errors"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/reflect/protoreflect"

	"tidemark/internal/format"
	"tidemark/internal/format/wire"
)

// CompileFramed reads messages that have some bytes of framing, then message indexes. Texts holds the
// .proto files by their names, and name is the one that declares the messages.
func CompileFramed(
	ctx context.Context, texts map[string]string, name string, wanted *format.Selection, framing int, fromConnect bool,
) (func() format.Parser, error) {
	sources := &protocompile.SourceResolver{Accessor: protocompile.SourceAccessorFromMap(texts)}
	file, err := compileProtoFile(ctx, name, sources)
	if err != nil {
		return nil, err
	}
	programs := newProtoPrograms(wanted, fromConnect)
	types := indexTypes(file.Messages(), programs, wanted)
	return func() format.Parser { return &framedProtobuf{types: types, wanted: wanted, framing: framing} }, programs.err
}

var errMessageIndex = errors.New("the message's index names no type of its Protobuf schema")

// indexedType is a message type and those declared inside it, in the order that message indexes count them.
type indexedType struct {
	program *protoMessage
	nested  []indexedType
}

func indexTypes(list protoreflect.MessageDescriptors, programs *protoPrograms, wanted *format.Selection) (types []indexedType) {
	for i := range list.Len() {
		types = append(types, indexedType{programs.compile(list.Get(i), wanted), indexTypes(list.Get(i).Messages(), programs, wanted)})
	}
	return types
}

// framedProtobuf reads the message indexes that follow the schema id: their count, then the path to the
// event's type. A count of zero stands for the first type.
type framedProtobuf struct {
	protoReader
	types   []indexedType
	framing int
	wanted  *format.Selection
}

// Parse implements format.Parser.
func (p *framedProtobuf) Parse(_ context.Context, payload []byte, out *format.Rows) error {
	w, chosen := wire.Reader{Data: payload, At: p.framing}, indexedType{nested: p.types}
	for count := w.Long(); count > 0 || chosen.program == nil; count-- {
		var index int64
		if count != 0 {
			index = w.Long()
		}
		if w.Err != nil || count < 0 || uint64(index) >= uint64(len(chosen.nested)) {
			return errMessageIndex
		}
		chosen = chosen.nested[index]
	}
	return p.addEvent(chosen.program, p.wanted, payload, w.At, out)
}
