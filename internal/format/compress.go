package format

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
)

// Decompress expands a gzip or deflate stream.
func Decompress(compression string, compressed io.Reader) (io.Reader, error) {
	if err := checkCompression(compression); err != nil {
		return nil, err
	}
	expanded, err := (&inflater{gzipped: compression == "gzip"}).open(bufio.NewReaderSize(compressed, 64<<10))
	if err != nil {
		return nil, fmt.Errorf("cannot be read as %s: %w", compression, err)
	}
	return expanded, nil
}

func checkCompression(compression string) error {
	if compression != "gzip" && compression != "deflate" {
		return fmt.Errorf("unknown compression %q: use gzip or deflate", compression)
	}
	return nil
}

// inflater expands one stream after another, reusing its tables.
type inflater struct {
	gzipped    bool
	gzip       gzip.Reader
	zlib, bare io.Reader
	source     bytes.Reader
	buffered   bufio.Reader
	expanded   bytes.Buffer
}

// open starts on a stream. Deflate means a bare stream to .NET and one with a zlib header to Java and
// Python. A bare stream could start like the header only with a stored block whose padding is not zero.
func (f *inflater) open(compressed *bufio.Reader) (_ io.Reader, err error) {
	if f.gzipped {
		return &f.gzip, f.gzip.Reset(compressed)
	}
	if head, _ := compressed.Peek(2); len(head) == 2 && head[0]&0x8F == 8 && (int(head[0])<<8|int(head[1]))%31 == 0 {
		if f.zlib == nil {
			f.zlib, err = zlib.NewReader(compressed)
			return f.zlib, err
		}
		return f.zlib, f.zlib.(zlib.Resetter).Reset(compressed, nil)
	}
	if f.bare == nil {
		f.bare = flate.NewReader(nil)
	}
	return f.bare, f.bare.(flate.Resetter).Reset(compressed, nil)
}

// expand gives the contents of a whole stream, in the batch's memory.
func (f *inflater) expand(compressed []byte, memory *Memory) ([]byte, error) {
	f.source.Reset(compressed)
	f.buffered.Reset(&f.source)
	stream, err := f.open(&f.buffered)
	if err != nil {
		return nil, err
	}
	f.expanded.Reset()
	if _, err := f.expanded.ReadFrom(io.LimitReader(stream, MaxMessageBytes+1)); err != nil {
		return nil, err
	}
	return memory.keepExpanded(f.expanded.Bytes())
}

// maxBatchExpansion bounds what the messages of one batch may keep expanded. Past it, each message is
// expanded into memory that only its own values keep alive.
const maxBatchExpansion = 4 * MaxMessageBytes

func (m *Memory) keepExpanded(expanded []byte) ([]byte, error) {
	if len(expanded) > MaxMessageBytes {
		return nil, fmt.Errorf("its contents are %w", errTooLarge)
	}
	if len(m.bytes.used) > maxBatchExpansion {
		return bytes.Clone(expanded), nil
	}
	return m.bytes.copyOf(expanded), nil
}

// compressedParser expands each message for another parser.
type compressedParser struct {
	inflater
	compression string
	inner       parser
}

func (p *compressedParser) parse(ctx context.Context, payload []byte, out *rows) error {
	if len(payload) == 0 {
		return nil
	}
	expanded, err := p.expand(payload, out.memory)
	if err != nil {
		return fmt.Errorf("the message cannot be read as %s: %w", p.compression, err)
	}
	return p.inner.parse(ctx, expanded, out)
}
