package kafka

import (
	"cmp"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// batch is a record batch as the broker stores it:
//
//	0 base offset | 8 length of the rest | 12 leader epoch | 16 magic | 17 CRC of the rest | 21 attributes |
//	23 last offset delta | 27 base timestamp | 35 highest timestamp | 43 producer | 51 its epoch | 53 sequence | 57 count | 61 records
//
// The formats before Kafka 0.11 (magic below 2) share only the offset, which is their last, the length and the magic.
type batch []byte

const (
	lengthEnd     = 12
	magicAt       = 16
	attributesAt  = 21
	flagsAt       = 22 // the low byte of the attributes
	headerSize    = 61
	codecMask     = 0x07
	appendTimeBit = 0x08
	txnBit        = 0x10
	controlBit    = 0x20
)

var (
	castagnoli      = crc32.MakeTable(crc32.Castagnoli)
	errDamagedBatch = errors.New("a record batch fails its checksum")
)

func (b batch) int32At(at int) int32 { return int32(binary.BigEndian.Uint32(b[at:])) }
func (b batch) int64At(at int) int64 { return int64(binary.BigEndian.Uint64(b[at:])) }

func (b batch) baseOffset() int64    { return b.int64At(0) }
func (b batch) size() int            { return lengthEnd + int(b.int32At(8)) }
func (b batch) leaderEpoch() int32   { return b.int32At(12) }
func (b batch) legacy() bool         { return b[magicAt] < 2 }
func (b batch) has(flag byte) bool   { return b[flagsAt]&flag != 0 }
func (b batch) baseTimestamp() int64 { return b.int64At(27) }
func (b batch) maxTimestamp() int64  { return b.int64At(35) }
func (b batch) producer() int64      { return b.int64At(43) }
func (b batch) count() int           { return int(b.int32At(57)) }

// nextOffset lies past the batch even if compaction has removed its last records, or all of them.
func (b batch) nextOffset() int64 {
	if b.legacy() {
		return b.baseOffset() + 1
	}
	return b.baseOffset() + int64(b.int32At(23)) + 1
}

func (b batch) intact() bool {
	if b.legacy() {
		return uint32(b.int32At(lengthEnd)) == crc32.ChecksumIEEE(b[magicAt:])
	}
	return len(b) >= headerSize && uint32(b.int32At(17)) == crc32.Checksum(b[attributesAt:], castagnoli)
}

// validation is what a pass over fetched batches found.
type validation struct {
	whole   int   // the bytes of whole, intact batches
	next    int64 // the offset past them
	epoch   int32 // their leader epoch, or -1
	largest int   // the size of the largest batch, one that was cut short included
	err     error

	maxTimestamp int64
}

// validateBatches checks the batches fetched from an offset, and marks those of aborted transactions as control
// batches, which readers skip. The broker may cut the last batch short. Validation stops where the leader epoch
// changes, and leaves the rest to the next fetch.
func validateBatches(data []byte, offset int64, aborted []kmsg.FetchResponseTopicPartitionAbortedTransaction) validation {
	found := validation{next: offset, epoch: -1}
	transactions := newAborts(aborted)
	for len(data) > magicAt {
		size := batch(data).size()
		if size <= magicAt || size > maxResponse {
			found.err = errDamagedBatch
			break
		}
		if found.largest = max(found.largest, size); size > len(data) {
			break
		}
		b := batch(data[:size])
		if !b.intact() {
			found.err = errDamagedBatch
			break
		}
		if !b.legacy() {
			if found.next > offset && found.epoch >= 0 && b.leaderEpoch() != found.epoch {
				break
			}
			found.epoch, found.maxTimestamp = b.leaderEpoch(), max(found.maxTimestamp, b.maxTimestamp())
			if transactions.cover(b) {
				b[flagsAt] |= controlBit
			}
		}
		found.next = max(found.next, b.nextOffset())
		found.whole += size
		data = data[size:]
	}
	return found
}

// aborts follows the aborted transactions through one partition's batches.
type aborts struct {
	ahead []kmsg.FetchResponseTopicPartitionAbortedTransaction
	open  map[int64]bool // by producer
}

func newAborts(aborted []kmsg.FetchResponseTopicPartitionAbortedTransaction) aborts {
	if len(aborted) == 0 {
		return aborts{}
	}
	slices.SortFunc(aborted, func(a, b kmsg.FetchResponseTopicPartitionAbortedTransaction) int {
		return cmp.Compare(a.FirstOffset, b.FirstOffset)
	})
	return aborts{ahead: aborted, open: map[int64]bool{}}
}

// cover reports whether the next batch belongs to an aborted transaction.
func (a *aborts) cover(b batch) bool {
	for len(a.ahead) > 0 && a.ahead[0].FirstOffset < b.nextOffset() {
		a.open[a.ahead[0].ProducerID] = true
		a.ahead = a.ahead[1:]
	}
	if b.has(controlBit) { // a producer has one transaction at a time, and this marker ends it
		delete(a.open, b.producer())
	}
	return b.has(txnBit) && a.open[b.producer()]
}
