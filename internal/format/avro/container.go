package avro

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/klauspost/compress/flate"
	"github.com/twmb/avro/ocf"

	"tidemark/internal/format"
	"tidemark/internal/format/wire"
	"tidemark/internal/value"
)

// Magic starts every object container.
const Magic = "Obj\x01"

// SyncBytes is the size of the marker that ends a container's header and each of its blocks.
const SyncBytes = 16

var (
	errNotContainer = errors.New("not an Avro object container (for bare datums in Kafka, set schema_file or schema_registry)")
	errAvroSync     = errors.New("a block of the Avro container is damaged: its sync marker is wrong")
)

// avroContainer reads object containers. The library's reader would decode whole datums into Go values,
// so only its codecs are used.
type avroContainer struct {
	avroReader
	wanted   *format.Selection
	reader   *Schema // optional
	programs map[string]*instruction
	codecs   map[string]ocf.Codec
	row      []value.Value
	capture  *captureReader // for a file, unless its header shows that it is not Capture's

	program  *instruction // nil until the header is read
	codec    ocf.Codec    // nil for no compression
	sync     [SyncBytes]byte
	next     int64 // the lowest offset that the next event may have
	expanded int   // bytes, since the header
	limit    int   // on expanded, or 0
}

func newAvroContainer(wanted *format.Selection, reader *Schema) *avroContainer {
	return &avroContainer{
		wanted: wanted, reader: reader, programs: map[string]*instruction{}, codecs: map[string]ocf.Codec{},
		row: make([]value.Value, len(wanted.Columns)),
	}
}

// Read implements format.FileReader.
func (c *avroContainer) Read(ctx context.Context, b *format.Block) (used int, err error) {
	for w := (wire.Reader{Data: b.Data}); w.Left() > 0; used = w.At {
		if c.program == nil {
			err = c.readHeader(&w)
		} else {
			err = c.readBlock(ctx, &w, b)
		}
		switch {
		case err != nil:
			return used, err
		case errors.Is(w.Err, wire.ErrCutShort) && !b.Last:
			return used, nil
		case w.Err != nil:
			return used, fmt.Errorf("the Avro container is cut short or damaged: %w", w.Err)
		}
	}
	return used, nil
}

func (c *avroContainer) readHeader(w *wire.Reader) (err error) {
	if !bytes.HasPrefix([]byte(Magic), w.Data[:min(len(w.Data), len(Magic))]) {
		return errNotContainer
	}
	var schema, codec []byte
	c.start(w.Data, 0, nil)
	c.Take(uint64(len(Magic)))
	for left := int64(0); c.more(&left); {
		switch name, setting := c.bytes(), c.bytes(); string(name) {
		case "avro.schema":
			schema = setting
		case "avro.codec":
			codec = setting
		}
	}
	copy(c.sync[:], c.Take(SyncBytes))
	if *w = c.Reader; w.Err != nil {
		return nil
	}
	if c.codec, err = c.codecNamed(codec); err == nil {
		c.program, err = c.programFor(schema)
	}
	return err
}

func (c *avroContainer) programFor(schema []byte) (*instruction, error) {
	if program := c.programs[string(schema)]; program != nil {
		return program, nil
	}
	writer, err := parseAvro(false, string(schema))
	if err != nil {
		return nil, err
	}
	if c.capture != nil {
		if records := asCapture(writer); records != nil {
			c.row = make([]value.Value, len(c.capture.wanted.Columns))
			return newAvroProgram(records, nil, c.capture.wanted)
		}
		c.capture = nil
	}
	if len(c.programs) >= format.MaxSchemas {
		clear(c.programs)
	}
	program, err := newAvroProgram(writer, c.reader, c.wanted)
	if err != nil {
		return nil, err
	}
	c.programs[string(schema)] = program
	return program, nil
}

func (c *avroContainer) codecNamed(name []byte) (codec ocf.Codec, err error) {
	if codec = c.codecs[string(name)]; codec != nil {
		return codec, nil
	}
	switch string(name) {
	case "", "null":
		return nil, nil
	case "deflate":
		codec = ocf.DeflateCodec(flate.DefaultCompression)
	case "snappy":
		codec = ocf.SnappyCodec()
	case "zstandard":
		codec, err = ocf.ZstdCodec(nil, nil)
	default:
		return nil, fmt.Errorf("the Avro codec %.40q is not one of null, deflate, snappy and zstandard", name)
	}
	c.codecs[string(name)] = codec
	return codec, err
}

func (c *avroContainer) readBlock(ctx context.Context, w *wire.Reader, b *format.Block) (err error) {
	count, data := w.Long(), w.Take(uint64(w.Long()))
	offset, sync := b.Offset+int64(w.At-len(data)), w.Take(SyncBytes)
	if w.Err != nil {
		return nil
	}
	if count < 0 || !bytes.Equal(sync, c.sync[:]) {
		return errAvroSync
	}
	if c.codec != nil {
		if data, err = c.codec.(ocf.BoundedDecompressor).DecompressBounded(data, int64(b.Memory.Budget.ExpansionLimit())); err != nil {
			b.Memory.Budget.ExpansionFailed()
			return fmt.Errorf("a block of the Avro container cannot be expanded: %w", err)
		}
		b.Memory.Budget.Spend(len(data)) // the values point into it
	}
	// Counting events too keeps a message of events that take no bytes within the limit.
	if c.expanded += len(data) + int(min(count, format.MaxMessageBytes)); c.limit > 0 && c.expanded > c.limit {
		return fmt.Errorf("the contents of the Avro container are %w", format.ErrTooLarge)
	}
	return c.readDatums(ctx, b, data, count, offset)
}

// readDatums emits the events of a block. Where a damaged one ends is not known, so it takes the rest with it.
func (c *avroContainer) readDatums(ctx context.Context, b *format.Block, data []byte, count, offset int64) error {
	var start int
	emit := func(payload []byte, row []value.Value, err error) {
		if c.codec == nil {
			c.next = max(c.next, offset+int64(start))
		}
		c.next = max(c.next, offset) + 1
		b.Emit(c.next-1, payload, row, err)
	}
	for c.start(data, 0, b.Memory); count > 0; count-- {
		start = c.At
		clear(c.row)
		if c.run(c.program, c.row, 0); !c.Reserve(1) {
			emit(data[start:c.At], c.row, fmt.Errorf("%w of its Avro block, which is skipped from here (%d events)", c.Failure(), count))
			return nil
		}
		if c.capture == nil {
			emit(data[start:c.At], c.row, c.Check(c.row))
		} else if err := c.Check(c.row[1:]); err != nil { // the first column is the body, which may hold any bytes
			emit(data[start:c.At], nil, err)
		} else if err := c.capture.open(ctx, c.row, emit); err != nil {
			return err
		}
	}
	if start = c.At; c.Left() > 0 {
		emit(data[start:], c.row, errors.New("an Avro block holds more bytes than its events use"))
	}
	return nil
}
