package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"

	"tidemark/internal/format"
)

const (
	// blockBytes keeps a block and its rows in a core's cache.
	blockBytes = 256 << 10
	// smallBlockBytes is the size below which a block is not worth another goroutine.
	smallBlockBytes = 8 << 10
	// maxBlocksAhead keeps more cores busy than one engine can follow.
	maxBlocksAhead = 32
	// maxBufferBytes leaves room for the largest event, and for the proof that one is too large.
	maxBufferBytes = format.MaxMessageBytes + 2*blockBytes
)

// pass is one reading of a file. It cuts the contents into blocks, and decodes them on all cores where the
// format allows a cheap cut; otherwise its own goroutine decodes, and thereby finds where the events end.
type pass struct {
	reader         format.FileReader
	input, width   int   // the input's number, and the width of its rows
	times          []int // as in File
	usualPartition int32 // for bad events that follow no good one
	live           bool  // events may trickle in, so whatever has come is decoded at once
	lines          *lineIndex
	sample         func(context.Context, format.Block) (done bool) // sees the first blocks before they are decoded

	contents io.Reader // nil if the reader takes its own bytes from the file
	carried  []byte    // read, but not yet decoded
	offset   int64     // of carried
	ended    bool
	released chan *block
	forks    chan format.FileReader
}

// start reads on in the background. The channel gives the blocks in order, each perhaps not yet decoded.
func (p *pass) start(ctx context.Context) <-chan *block {
	// One core does best with few blocks, which stay in its cache. Others need work for while the engine closes a window.
	ahead := min(8*runtime.GOMAXPROCS(0)-6, maxBlocksAhead)
	queue := make(chan *block, ahead)
	p.forks, p.released = make(chan format.FileReader, ahead+2), make(chan *block, ahead+2)
	go func() {
		defer close(queue)
		for !p.ended {
			select {
			case queue <- p.next(ctx):
			case <-ctx.Done():
				return
			}
		}
	}()
	return queue
}

// next reads one block, and decodes it or has it decoded.
func (p *pass) next(ctx context.Context) *block {
	var b *block
	select {
	case b = <-p.released:
		b.reset()
	default:
		b = newBlock(p)
	}
	readErr := p.fill(b)
	data := b.Data
	if p.sample != nil && p.sample(ctx, b.Block) {
		p.sample = nil
	}
	if splitter, ok := p.reader.(format.Splitter); ok && p.forks != nil && !p.ended && len(data) >= smallBlockBytes {
		if used := splitter.Split(data); used > 0 {
			b.Data, b.Last = data[:used], true
			p.advance(b, data, used)
			go p.decodeRun(ctx, b, p.fork(splitter))
			return b
		}
	}
	used, err := p.reader.Read(ctx, &b.Block)
	if err == nil && used == 0 && len(data) == maxBufferBytes {
		err = fmt.Errorf("no event ends within the limit of %d MiB", format.MaxMessageBytes>>20)
	}
	if b.err = errors.Join(readErr, err); b.err != nil || b.Last {
		p.ended = true
	}
	p.advance(b, data, used)
	b.finish()
	return b
}

// fill puts the carried bytes and new ones in the block. It at least doubles what is carried,
// so that a long event is not scanned again and again.
func (p *pass) fill(b *block) (err error) {
	if p.contents == nil {
		return nil
	}
	size := min(max(blockBytes, 2*len(p.carried)), maxBufferBytes)
	if len(b.buffer) < size || len(b.buffer) > 4*size {
		b.buffer = make([]byte, size)
	}
	filled, enough := copy(b.buffer, p.carried), size
	if p.live && filled < smallBlockBytes {
		enough = filled + 1
	}
	// io.ReadAtLeast would hide the difference between the end and a compressed file that is cut short.
	for filled < enough && err == nil {
		var n int
		n, err = p.contents.Read(b.buffer[filled:size])
		filled += n
	}
	p.ended = err != nil
	b.Data, b.Offset, b.Last = b.buffer[:filled], p.offset, err == io.EOF
	if b.Last {
		return nil
	}
	return err
}

func (p *pass) advance(b *block, data []byte, used int) {
	p.carried, p.offset = append(p.carried[:0], data[used:]...), p.offset+int64(used)
	if p.lines != nil {
		p.lines.add(b.Offset, data[:used])
	}
}

func (p *pass) fork(splitter format.Splitter) format.FileReader {
	select {
	case fork := <-p.forks:
		return fork
	default:
		return splitter.Fork()
	}
}

func (p *pass) decodeRun(ctx context.Context, b *block, fork format.FileReader) {
	_, b.err = fork.Read(ctx, &b.Block)
	p.forks <- fork
	b.finish()
}

func (p *pass) recycle(b *block) {
	if p.lines != nil {
		p.lines.forget(b.Offset)
	}
	select {
	case p.released <- b:
	default:
	}
}
