package format

import (
	"context"
	"fmt"

	"tidemark/internal/value"
)

// ArrivalField is the field that holds the arrival time of a file's event.
const ArrivalField = "EventEnqueuedUtcTime"

// Block is a piece of a file.
type Block struct {
	Data   []byte
	Offset int64   // of Data in the file
	Last   bool    // no event runs on past Data
	Memory *Memory // for the values that cannot point into Data
	// Emit receives each event, in order: its row, valid during the call, or what is wrong with it.
	Emit func(offset int64, payload []byte, row []value.Value, err error)
}

// EmitRange reports the event that lies from start to end of Data.
func (b *Block) EmitRange(start, end int, row []value.Value, err error) {
	b.Emit(b.Offset+int64(start), b.Data[start:end:end], row, err)
}

// FileReader finds and decodes the events of one file, a block at a time. It never changes a block's bytes.
type FileReader interface {
	// Read emits the whole events of a block and says how many bytes it is done with; the others must begin
	// the next block. An error means that nothing more can be made of the file.
	//
	// A format that reads Options.File is given blocks with no Data. It emits the next few events, and sets Last at the end.
	Read(ctx context.Context, block *Block) (used int, err error)
}

// Splitter is a FileReader whose work can sometimes be shared among goroutines.
type Splitter interface {
	FileReader
	// Split gives the length of a run of whole events at the start of data, if that is cheap to find, or 0.
	// The run is to be given to a fork, as a Last block, and the Splitter goes on after it.
	Split(data []byte) int
	// Fork makes a reader for runs, once Split has found one.
	Fork() FileReader
}

// MessageBlock presents a message as a file of one block, so that a format can use its FileReader as its Parser.
type MessageBlock struct {
	block    Block
	out      *Rows
	FirstErr error
}

// BlockOf gives a block of the payload whose good events are added to out. The first bad one is noted in FirstErr.
func (c *MessageBlock) BlockOf(payload []byte, out *Rows) *Block {
	if c.block.Emit == nil {
		c.block = Block{Last: true, Emit: c.collect}
	}
	c.block.Data, c.block.Memory, c.out, c.FirstErr = payload, out.Memory, out, nil
	return &c.block
}

func (c *MessageBlock) collect(offset int64, _ []byte, row []value.Value, err error) {
	if err == nil {
		copy(c.out.Add(), row)
	} else if c.FirstErr == nil {
		c.FirstErr = fmt.Errorf("%w, in the event at byte %d", err, offset+1)
	}
}
