package avro

import (
	"bytes"
	"context"
	"fmt"
	"os"

	"tidemark/internal/format"
)

// ReadSchema compiles a schema file. With no file it gives nil.
func ReadSchema(path string) (*Schema, error) {
	if path == "" {
		return nil, nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	schema, err := parseAvro(true, string(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return schema, nil
}

// datumParser reads messages of one datum, after some bytes of framing.
type datumParser struct {
	avroReader
	program *instruction
	framing int
}

// Parse implements format.Parser.
func (p *datumParser) Parse(_ context.Context, payload []byte, out *format.Rows) error {
	p.start(payload, p.framing, out.Memory)
	row := out.Add()
	if p.run(p.program, row, 0); p.Left() > 0 {
		p.Fail(errLeftOver)
	}
	if p.Err != nil {
		out.Truncate(out.Count - 1)
		return fmt.Errorf("the message does not fit the Avro schema: %w", p.Failure())
	}
	err := p.Check(row)
	if err != nil {
		out.Truncate(out.Count - 1)
	}
	return err
}

// avroParser reads messages that are containers or, given a schema, bare datums.
type avroParser struct {
	format.MessageBlock
	container *avroContainer
	bare      datumParser
}

// Compile is the format.Compiler for messages.
func Compile(options format.Options, paths [][]string) (func() format.Parser, error) {
	wanted := format.NewSelection(paths, options.Respelled...)
	schema, err := ReadSchema(options.SchemaFile)
	var program *instruction
	if schema != nil {
		program, err = newAvroProgram(schema, nil, wanted)
	}
	return func() format.Parser {
		p := &avroParser{container: newAvroContainer(wanted, schema), bare: datumParser{program: program}}
		p.container.limit = format.MaxMessageBytes
		return p
	}, err
}

// Parse implements format.Parser.
func (p *avroParser) Parse(ctx context.Context, payload []byte, out *format.Rows) error {
	if p.bare.program != nil && len(payload) > 0 && !bytes.HasPrefix(payload, []byte(Magic)) {
		return p.bare.Parse(ctx, payload, out)
	}
	p.container.program, p.container.next, p.container.expanded = nil, 0, 0
	if _, err := p.container.Read(ctx, p.BlockOf(payload, out)); err != nil {
		return err
	}
	return p.FirstErr
}

// CompileFile reads a container, or the bodies in one that Event Hubs Capture wrote.
func CompileFile(options format.Options, paths [][]string, newDecoders DecoderMaker) (func() format.FileReader, error) {
	wanted := format.NewSelection(paths, options.Respelled...)
	reader, err := ReadSchema(options.SchemaFile)
	bodies := format.Options{Name: "avro", SchemaFile: options.SchemaFile, Respelled: options.Respelled}
	if options.Bodies != nil {
		bodies = *options.Bodies
	}
	return func() format.FileReader {
		container := newAvroContainer(wanted, reader)
		container.capture = newCaptureReader(bodies, paths, newDecoders)
		return container
	}, err
}

// CompileFramed reads messages of one datum after some bytes of framing. The last of texts is the writer's schema,
// and may use the types of the others. The reader's schema is optional.
func CompileFramed(texts []string, reader *Schema, wanted *format.Selection, framing int) (func() format.Parser, error) {
	writer, err := parseAvro(false, texts...)
	if err != nil {
		return nil, err
	}
	program, err := newAvroProgram(writer, reader, wanted)
	return func() format.Parser { return &datumParser{program: program, framing: framing} }, err
}
