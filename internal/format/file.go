package format

import (
	"context"
	"errors"
	"fmt"

	"tidemark/internal/value"
)

// Block is a piece of a file.
type Block struct {
	Data   []byte
	Offset int64   // of Data in the file
	Last   bool    // no event runs on past Data
	Memory *Memory // for the values that cannot point into Data
	// Emit receives each event, in order: its row, valid during the call, or what is wrong with it.
	Emit func(offset int64, payload []byte, row []value.Value, err error)
}

func (b *Block) emit(start, end int, row []value.Value, err error) {
	b.Emit(b.Offset+int64(start), b.Data[start:end:end], row, err)
}

// FileReader finds and decodes the events of one file, a block at a time. It never changes a block's bytes.
type FileReader interface {
	// Read emits the whole events of a block and says how many bytes it is done with; the others must begin
	// the next block. An error means that nothing more can be made of the file.
	Read(ctx context.Context, block *Block) (used int, err error)
}

// Cutter is a FileReader whose work can sometimes be shared among goroutines.
type Cutter interface {
	FileReader
	// Cut gives the length of a run of whole events at the start of data, if that is cheap to find, or 0.
	// The run is to be given to a fork, as a Last block, and the Cutter goes on after it.
	Cut(data []byte) int
	// Fork makes a reader for runs, once Cut has found one.
	Fork() FileReader
}

// NewFileReaders prepares a format for reading the given paths, as New does, and gives a function
// that makes a reader for each pass over a file. Decompressing the file is left to the caller.
func NewFileReaders(options Options, paths [][]string) (func() FileReader, error) {
	if options.Registry != nil {
		return nil, errors.New("a file cannot be read through a schema registry: name a schema file instead")
	}
	wanted := newSelection(paths, options.Respelled...)
	switch options.Name {
	case "", "json":
		return func() FileReader { return newJSONFile(wanted) }, nil
	case "csv":
		settings, err := newCSVSettings(options)
		return func() FileReader { return newCSVReader(wanted, settings) }, err
	case "avro":
		return compileAvroFile(options, paths, wanted)
	case "protobuf":
		newEvents, err := compileProtobuf(options, wanted)
		return func() FileReader { return newEvents() }, err
	case "debezium":
		return compileDebeziumFile(options, paths)
	default:
		return nil, unknownFormat(options.Name)
	}
}

// collector lets a FileReader's code read a message.
type collector struct {
	block    Block
	out      *rows
	firstErr error
}

func (c *collector) blockOf(payload []byte, out *rows) *Block {
	if c.block.Emit == nil {
		c.block = Block{Last: true, Emit: c.collect}
	}
	c.block.Data, c.block.Memory, c.out, c.firstErr = payload, out.memory, out, nil
	return &c.block
}

func (c *collector) collect(offset int64, _ []byte, row []value.Value, err error) {
	if err == nil {
		copy(c.out.add(), row)
	} else if c.firstErr == nil {
		c.firstErr = fmt.Errorf("%w, in the event at byte %d", err, offset+1)
	}
}
