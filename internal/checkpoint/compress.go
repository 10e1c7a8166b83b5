package checkpoint

import (
	"bytes"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// worthCompressing spares a job with little state the encoder's memory.
const worthCompressing = 4 << 10

// The options are valid, so neither constructor fails. The manifest has the checksums.
var (
	encoders = sync.Pool{New: func() any {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
			zstd.WithWindowSize(1<<20), zstd.WithEncoderCRC(false))
		return encoder
	}}
	decoders = sync.Pool{New: func() any {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
		return decoder
	}}
)

// Compress gives the bytes to store for a segment's, and notes them in its entry.
func (s *ListedSegment) Compress(data []byte) []byte {
	if len(data) < worthCompressing {
		return data
	}
	encoder := encoders.Get().(*zstd.Encoder)
	defer encoders.Put(encoder)
	return s.storeSmaller(data, bytes.Clone(encoder.EncodeAll(data, nil))) // without the room that the encoder reserved
}

func (s *ListedSegment) storeSmaller(data, compressed []byte) []byte {
	if len(compressed) >= len(data) {
		return data
	}
	s.Stored = ContentsOf(compressed)
	s.Name = s.Stored.Name()
	return compressed
}

// Expand gives a segment's bytes from the stored ones, and reports whether both are as listed.
func (s *ListedSegment) Expand(stored []byte) (data []byte, ok bool) {
	if ok = ContentsOf(stored) == s.Stored; !ok || s.Stored == s.Contents {
		return stored, ok
	}
	decoder := decoders.Get().(*zstd.Decoder)
	defer decoders.Put(decoder)
	data, err := decoder.DecodeAll(stored, make([]byte, 0, s.Size))
	return data, err == nil && ContentsOf(data) == s.Contents
}
