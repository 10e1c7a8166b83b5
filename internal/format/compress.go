package format

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/adler32"
	"hash/crc32"
	"io"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"

	"tidemark/internal/format/inflate"
	"tidemark/internal/value"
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
	expanded   []byte
	small      *inflate.Decoder
}

// open starts on a stream. Deflate means a bare stream to .NET and one with a zlib header to Java and
// Python. A bare stream could start like the header only with a stored block whose padding is not zero.
func (f *inflater) open(compressed *bufio.Reader) (_ io.Reader, err error) {
	if f.gzipped {
		return &f.gzip, f.gzip.Reset(compressed)
	}
	if head, _ := compressed.Peek(2); hasZlibHeader(head) {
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

func hasZlibHeader(stream []byte) bool {
	return len(stream) >= 2 && stream[0]&0x8F == 8 && binary.BigEndian.Uint16(stream)%31 == 0
}

// expandSmall is a fast path for a small, sound stream with nothing optional in its header and nothing after its end.
func (f *inflater) expandSmall(stream []byte) (contents []byte, ok bool) {
	const gzipStart, gzipHeader, gzipTrailer, zlibHeader, zlibTrailer, zlibDictionary = "\x1f\x8b\x08\x00", 10, 8, 2, 4, 0x20
	if f.small == nil {
		f.small = new(inflate.Decoder)
	}
	switch {
	case f.gzipped:
		if end := len(stream) - gzipTrailer; end > gzipHeader && string(stream[:len(gzipStart)]) == gzipStart {
			contents, ok = f.small.Expand(stream[gzipHeader:end])
			return contents, ok && binary.LittleEndian.Uint64(stream[end:]) == uint64(len(contents))<<32|uint64(crc32.ChecksumIEEE(contents))
		}
	case !hasZlibHeader(stream):
		return f.small.Expand(stream)
	case len(stream) > zlibHeader+zlibTrailer && stream[1]&zlibDictionary == 0:
		end := len(stream) - zlibTrailer
		contents, ok = f.small.Expand(stream[zlibHeader:end])
		return contents, ok && binary.BigEndian.Uint32(stream[end:]) == adler32.Checksum(contents)
	}
	return nil, false
}

// expand gives the contents of a whole stream, which last until the next call.
func (f *inflater) expand(compressed []byte, limit int) ([]byte, error) {
	if contents, ok := f.expandSmall(compressed); ok && len(contents) <= limit {
		return contents, nil
	}
	f.source.Reset(compressed)
	f.buffered.Reset(&f.source)
	stream, err := f.open(&f.buffered)
	if err != nil {
		return nil, err
	}
	// A bytes.Buffer would grow to twice the limit.
	for f.expanded = f.expanded[:0]; err == nil && len(f.expanded) <= limit; {
		size := len(f.expanded)
		if size == cap(f.expanded) {
			f.expanded = append(make([]byte, 0, min(max(2*size, 4<<10), limit)+1), f.expanded...)
		}
		var n int
		n, err = stream.Read(f.expanded[size:cap(f.expanded)])
		f.expanded = f.expanded[:size+n]
	}
	switch {
	case len(f.expanded) > limit:
		return nil, fmt.Errorf("its contents are %w", ErrTooLarge)
	case errors.Is(err, io.EOF):
		return f.expanded, nil
	default:
		return nil, err
	}
}

// compressedParser expands each message for another parser. It copies out the values that are read,
// so that a batch does not hold all of its messages expanded.
type compressedParser struct {
	inflater
	compression string
	inner       Parser
	scratch     Memory
	kept        value.Arena
}

func newCompressedParser(compression string, inner Parser) *compressedParser {
	return &compressedParser{inflater: inflater{gzipped: compression == "gzip"}, compression: compression, inner: inner}
}

// Parse implements format.Parser.
func (p *compressedParser) Parse(ctx context.Context, payload []byte, out *Rows) error {
	if len(payload) == 0 {
		return nil
	}
	budget := out.Memory.Budget
	expanded, err := p.expand(payload, budget.ExpansionLimit())
	if errors.Is(err, ErrTooLarge) {
		budget.ExpansionFailed()
	}
	if err != nil {
		return fmt.Errorf("the message cannot be read as %s: %w", p.compression, err)
	}
	p.scratch.Reset()
	p.scratch.Budget = budget
	first := len(out.values)
	out.Memory = &p.scratch
	err = p.inner.Parse(ctx, expanded, out)
	for i := first; i < len(out.values); i++ {
		budget.Spend(out.values[i].Size() - value.Null.Size())
		out.values[i] = p.kept.Clone(out.values[i])
	}
	return err
}
