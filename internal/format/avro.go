package format

import (
	"bytes"
	"context"
	"fmt"
	"os"
)

// readAvroSchema compiles a schema file. With no file it gives nil.
func readAvroSchema(path string) (*avroType, error) {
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
	program *avroStep
	framing int
}

func (p *datumParser) parse(_ context.Context, payload []byte, out *rows) error {
	p.start(payload, p.framing, out.memory)
	row := out.add()
	if p.run(p.program, row, 0); p.left() > 0 {
		p.fail(errLeftOver)
	}
	if p.err != nil {
		out.truncate(out.count - 1)
		return fmt.Errorf("the message does not fit the Avro schema: %w", p.failure())
	}
	err := p.check(row)
	if err != nil {
		out.truncate(out.count - 1)
	}
	return err
}

// avroParser reads messages that are containers or, given a schema, bare datums.
type avroParser struct {
	collector
	container *avroContainer
	bare      datumParser
}

func compileAvro(schemaFile string, wanted *selection) (func() parser, error) {
	schema, err := readAvroSchema(schemaFile)
	var program *avroStep
	if schema != nil {
		program, err = newAvroProgram(schema, nil, wanted)
	}
	return func() parser {
		p := &avroParser{container: newAvroContainer(wanted, schema), bare: datumParser{program: program}}
		p.container.limit = MaxMessageBytes
		return p
	}, err
}

func (p *avroParser) parse(ctx context.Context, payload []byte, out *rows) error {
	if p.bare.program != nil && len(payload) > 0 && !bytes.HasPrefix(payload, []byte(avroMagic)) {
		return p.bare.parse(ctx, payload, out)
	}
	p.container.program, p.container.next, p.container.expanded = nil, 0, 0
	if _, err := p.container.Read(ctx, p.blockOf(payload, out)); err != nil {
		return err
	}
	return p.firstErr
}

// compileAvroFile reads a container, or the bodies in one that Event Hubs Capture wrote.
func compileAvroFile(options Options, paths [][]string, wanted *selection) (func() FileReader, error) {
	reader, err := readAvroSchema(options.SchemaFile)
	bodies := Options{Name: "avro", SchemaFile: options.SchemaFile, Respelled: options.Respelled}
	if options.Bodies != nil {
		bodies = *options.Bodies
	}
	return func() FileReader {
		container := newAvroContainer(wanted, reader)
		container.capture = newCaptureReader(bodies, paths)
		return container
	}, err
}
