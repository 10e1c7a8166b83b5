package kafka

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// maxResponse is far above what we ask for; a broker exceeds the request only to deliver one whole batch.
const maxResponse = 256 << 20

var errMalformedResponse = errors.New("the broker's fetch response is malformed")

// fetchResponse is a fetch response.
type fetchResponse struct {
	correlation int32
	throttle    int32 // milliseconds
	code        int16
	parts       []partitionResponse
}

// partitionResponse is what a response says of one partition.
type partitionResponse struct {
	topic           string // its name, or the bytes of its id from version 13
	partition       int32
	code            int16
	high            int64 // the high watermark
	stable          int64 // the last stable offset
	aborted         []kmsg.FetchResponseTopicPartitionAbortedTransaction
	batches         []byte
	buffer          *buffer // holds batches; nil if there are none
	exemptFromLimit bool    // no earlier partition has batches, so the broker would give this one a batch of any size
}

// release accepts nil.
func (r *fetchResponse) release() {
	if r == nil {
		return
	}
	for i := range r.parts {
		r.parts[i].buffer.release()
	}
}

// readResponse reads one frame holding a fetch response of version 4 to 13.
func readResponse(in *bufio.Reader, version int16) (*fetchResponse, error) {
	f := frame{in: in, left: 4, flexible: version >= flexibleFetch}
	if f.left = int(f.int(4)); f.left > maxResponse {
		return nil, errMalformedResponse
	}
	got := &fetchResponse{correlation: int32(f.int(4))}
	f.skipTags()
	got.throttle = int32(f.int(4))
	if version >= 7 {
		got.code = int16(f.int(2))
		f.skip(4) // the session
	}
	exemptFromLimit := true
	for topics := f.length(4); topics > 0 && f.err == nil; topics-- {
		nameLength := len(kmsg.FetchResponseTopic{}.TopicID)
		if version < fetchByID {
			nameLength = f.length(2)
		}
		topic := string(f.next(nameLength))
		for partitions := f.length(4); partitions > 0 && f.err == nil; partitions-- {
			p := f.partitionResponse(topic, version)
			p.exemptFromLimit, exemptFromLimit = exemptFromLimit, exemptFromLimit && len(p.batches) == 0
			got.parts = append(got.parts, p)
		}
		f.skipTags()
	}
	if f.skip(f.left); f.err != nil {
		got.release()
		return nil, f.err
	}
	return got, nil
}

// frame reads the fields of one response from a stream. After a failure every read gives zero.
type frame struct {
	in       *bufio.Reader
	left     int
	flexible bool
	err      error
}

func (f *frame) partitionResponse(topic string, version int16) partitionResponse {
	p := partitionResponse{topic: topic, partition: int32(f.int(4)), code: int16(f.int(2)), high: f.int(8), stable: f.int(8)}
	if version >= 5 {
		f.skip(8) // the log's start
	}
	for n := f.length(4); n > 0 && f.err == nil; n-- {
		p.aborted = append(p.aborted, kmsg.FetchResponseTopicPartitionAbortedTransaction{ProducerID: f.int(8), FirstOffset: f.int(8)})
		f.skipTags()
	}
	if version >= 11 {
		f.skip(4) // the preferred replica
	}
	if size := f.length(4); size > 0 && f.claim(size) {
		p.buffer = newBuffer(size)
		p.batches = p.buffer.bytes[:size]
		_, f.err = io.ReadFull(f.in, p.batches)
	}
	f.skipTags()
	return p
}

// claim takes n bytes from what the frame has left.
func (f *frame) claim(n int) bool {
	if f.err == nil && (n < 0 || n > f.left) {
		f.err = errMalformedResponse
	}
	f.left -= n
	return f.err == nil
}

// next gives a short field, valid until the next read.
func (f *frame) next(n int) []byte {
	if !f.claim(n) {
		return nil
	}
	field, err := f.in.Peek(n)
	if f.err = err; err == nil {
		_, f.err = f.in.Discard(n)
	}
	return field
}

func (f *frame) skip(n int) {
	if f.claim(n) {
		_, f.err = f.in.Discard(n)
	}
}

// int reads a signed big-endian integer of that many bytes.
func (f *frame) int(size int) int64 {
	var word [8]byte
	copy(word[:], f.next(size))
	return int64(binary.BigEndian.Uint64(word[:])) >> (64 - 8*size)
}

func (f *frame) uvarint() int {
	n := 0
	for shift := 0; shift < 35; shift += 7 {
		b := int(f.int(1))
		if n |= b & 0x7f << shift; b >= 0 {
			break
		}
	}
	return n
}

// length reads the length of an array, string or byte string; older versions give it size bytes. Null is 0.
func (f *frame) length(size int) int {
	if f.flexible {
		return max(f.uvarint()-1, 0)
	}
	return max(int(f.int(size)), 0)
}

func (f *frame) skipTags() {
	if !f.flexible {
		return
	}
	for n := f.uvarint(); n > 0 && f.err == nil; n-- {
		f.uvarint()
		f.skip(f.uvarint())
	}
}
