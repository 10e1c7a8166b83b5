package kafka

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kgo"
)

// maxDecompressed limits a batch after decompression. Producers make batches of a megabyte or so.
const maxDecompressed = 64 << 20

var (
	errNoRoom      = errors.New("no room for the decompressed records")
	errNeedsPermit = errors.New("decompressing the records must wait for a turn")
	errLZ4         = errors.New("malformed lz4 frame")
)

// decompressors decompress src into dst, which they never grow. The batch's CRC makes their own checksums needless.
var decompressors = map[kgo.CompressionCodecType]func(dst, src []byte) (int, error){
	kgo.CodecGzip:   decompressGzip,
	kgo.CodecSnappy: decompressSnappy,
	kgo.CodecLz4:    decompressLZ4,
	kgo.CodecZstd:   decompressZstd,
}

// decompress decompresses src into a buffer of about the expected size, or a larger one, and gives the length.
func decompress(codec kgo.CompressionCodecType, src []byte, expected int, hasPermit bool) (*buffer, int, error) {
	decompressor := decompressors[codec]
	if decompressor == nil {
		return nil, 0, fmt.Errorf("unknown compression %d", codec)
	}
	for size := expected; ; {
		if !hasPermit && size > chunkBytes && size > allowance() && memoryIsTight(size) {
			return nil, 0, errNeedsPermit
		}
		b := newBuffer(min(size, maxDecompressed))
		room := min(len(b.bytes), maxDecompressed)
		n, err := decompressor(b.bytes[:room:room], src)
		if err == nil {
			if size > expected && !b.outsized() { // doubling overshoots, and a partition may hold the buffer for long
				defer b.release()
				fitted := newBuffer(n)
				return fitted, copy(fitted.bytes, b.bytes[:n]), nil
			}
			return b, n, nil
		}
		size = 2 * room
		b.release()
		if !errors.Is(err, errNoRoom) {
			return nil, 0, err
		}
		if room == maxDecompressed {
			return nil, 0, fmt.Errorf("it is malformed or expands past the limit of %d MiB", maxDecompressed>>20)
		}
	}
}

var gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}

func decompressGzip(dst, src []byte) (int, error) {
	reader := gzipReaders.Get().(*gzip.Reader)
	defer gzipReaders.Put(reader)
	err := reader.Reset(bytes.NewReader(src))
	for filled := 0; err == nil; {
		if filled == len(dst) {
			return 0, errNoRoom
		}
		var n int
		n, err = reader.Read(dst[filled:])
		if filled += n; errors.Is(err, io.EOF) {
			return filled, nil
		}
	}
	return 0, err
}

func decompressSnappy(dst, src []byte) (int, error) {
	out, err := xerial.DecodeCapped(dst, src)
	if errors.Is(err, xerial.ErrDstTooSmall) {
		err = errNoRoom
	}
	return len(out), err
}

var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true), zstd.IgnoreChecksum(true))
})

func decompressZstd(dst, src []byte) (int, error) {
	decoder, err := zstdDecoder()
	if err != nil {
		return 0, err
	}
	out, err := decoder.DecodeAll(src, dst[:0])
	// If the frame does not state its size, as Java's do not, a short buffer is reported like a bad block.
	if err != nil || len(out) > len(dst) {
		return 0, errNoRoom
	}
	return copy(dst, out), nil // free, unless the library moved to memory of its own
}

// decompressLZ4 walks the frame itself, as the library's frame reader takes buffers of up to 4 MiB and sums every byte.
func decompressLZ4(dst, src []byte) (int, error) {
	const (
		magic, shortestHeader                   = 0x184D2204, 7
		hasSize, hasBlockSums, standaloneBlocks = 0x08, 0x10, 0x20
		storedBit                               = 1 << 31
	)
	if len(src) < shortestHeader || binary.LittleEndian.Uint32(src) != magic {
		return 0, errLZ4
	}
	flags, at, filled := src[4], shortestHeader, 0
	if flags&hasSize != 0 {
		at += 8
	}
	for at+4 <= len(src) {
		header := binary.LittleEndian.Uint32(src[at:])
		if header == 0 {
			return filled, nil
		}
		start := at + 4
		if at = start + int(header&^storedBit); at > len(src) {
			break
		}
		var earlier []byte
		if flags&standaloneBlocks == 0 {
			earlier = dst[:filled]
		}
		n, err := decompressLZ4Block(dst[filled:], src[start:at], earlier, header&storedBit != 0)
		if err != nil {
			return 0, err
		}
		if filled += n; flags&hasBlockSums != 0 {
			at += 4
		}
	}
	return 0, errLZ4
}

func decompressLZ4Block(dst, block, earlier []byte, stored bool) (int, error) {
	if stored {
		if len(block) > len(dst) {
			return 0, errNoRoom
		}
		return copy(dst, block), nil
	}
	n, err := lz4.UncompressBlockWithDict(block, dst, earlier)
	if err != nil { // the library has one error for a bad block and a short buffer
		return 0, errNoRoom
	}
	return n, nil
}
