package spill

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
	"sort"

	"github.com/zeebo/xxh3"

	"tidemark/internal/stream/container"
	"tidemark/internal/stream/operator"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// A run is the records of one key group, in order of their ids. As a file, and as a checkpoint's segment, it is
//
//	0x80 0x00 | flags | where the records end | where the index starts | records | timers | index | checksum
//
// No other segment starts so, since those bytes are a varint longer than it need be. The two positions take 4 bytes
// each. The timers are the deadline and id of each record that emits, in order of deadline. The index is all that is
// kept in memory, so a restore need read nothing else, and the checksum is of the header and the index.
//
// A run whose flags lack hasIndex is only the first three fields and the records.
const (
	runMark     = "\x80\x00"
	flagsAt     = len(runMark)
	recordsEnd  = flagsAt + 1
	indexStart  = recordsEnd + 4
	headerBytes = indexStart + 4
	sumBytes    = 8

	strictKeys = 1 // text keys are kept apart from numbers
	hasIndex   = 2

	blockBytes    = 4 << 10 // what a lookup reads
	timerBytes    = 16
	timersPerRead = 64
)

func isRun(segment []byte) bool { return bytes.HasPrefix(segment, []byte(runMark)) }

func isWhole(run []byte) bool {
	if recordsIn(run) == nil {
		return false
	}
	return run[flagsAt]&hasIndex == 0 || isSound(run[:headerBytes], run[min(position(run, indexStart), len(run)):])
}

func position(header []byte, field int) int { return int(binary.LittleEndian.Uint32(header[field:])) }

// recordsIn gives nil if the run is cut short.
func recordsIn(run []byte) []byte {
	if len(run) < indexStart {
		return nil
	}
	start, end := indexStart, position(run, recordsEnd)
	if run[flagsAt]&hasIndex != 0 {
		start = headerBytes
	}
	if start > end || end > len(run) {
		return nil
	}
	return run[start:end]
}

// run is a run on disk, and the little that is kept of it in memory: about 2 bytes for each record.
type run struct {
	state.File
	filter     filter
	blocks     []block
	last       value.Time // the latest deadline
	timers     runTimers
	indexBytes int
}

type block struct {
	first    uint64 // id
	end, sum uint32
}

// runWriter makes runs, one after another, in the same memory.
type runWriter struct {
	data   []byte
	ids    []uint64
	blocks []block
	timers []container.Timer[uint64]
	last   value.Time
	start  int // of the open block
}

// begin makes room for about that size.
func (w *runWriter) begin(flags byte, size int) {
	w.data = append(slices.Grow(w.data[:0], size+size/16), runMark...)
	w.data = append(append(w.data, flags), make([]byte, headerBytes-recordsEnd)...)
	w.ids, w.blocks, w.timers, w.last, w.start = w.ids[:0], w.blocks[:0], w.timers[:0], value.Beginning, headerBytes
}

func (w *runWriter) add(r *keyRecord) {
	if len(w.data) == w.start {
		w.blocks = append(w.blocks, block{first: r.id})
	}
	w.data, w.ids, w.last = r.append(w.data), append(w.ids, r.id), max(w.last, r.deadline)
	if r.emits {
		w.timers = append(w.timers, container.Timer[uint64]{At: r.deadline, Item: r.id})
	}
	if len(w.data)-w.start >= blockBytes {
		w.endBlock()
	}
}

func (w *runWriter) endBlock() {
	b := &w.blocks[len(w.blocks)-1]
	b.end, b.sum, w.start = uint32(len(w.data)), operator.PartSum(w.data[w.start:]), len(w.data)
}

// finish gives the run, which must have a record. The bytes are valid until begin.
func (w *runWriter) finish() []byte {
	if len(w.data) > w.start {
		w.endBlock()
	}
	e, firstDue := value.Encoder{Bytes: w.data}, value.Never
	slices.SortFunc(w.timers, func(a, b container.Timer[uint64]) int { return cmp.Compare(a.At, b.At) })
	for _, timer := range w.timers {
		e.Time(timer.At)
		e.Word(timer.Item)
		firstDue = min(firstDue, timer.At)
	}
	timers, index := e.Bytes[w.start:], len(e.Bytes)
	binary.LittleEndian.PutUint32(e.Bytes[recordsEnd:], uint32(w.start))
	binary.LittleEndian.PutUint32(e.Bytes[indexStart:], uint32(index))
	e.Time(w.last)
	e.Time(firstDue)
	e.Len(len(w.blocks))
	for _, b := range w.blocks {
		e.Word(b.first)
		e.Word(uint64(b.end)<<32 | uint64(b.sum))
	}
	for stretch := range slices.Chunk(timers, timersPerRead*timerBytes) {
		e.Uint(uint64(operator.PartSum(stretch)))
	}
	e.Bytes = appendFilter(e.Bytes, w.ids)
	e.Word(indexSum(e.Bytes[:headerBytes], e.Bytes[index:]))
	w.data = e.Bytes
	return w.data
}

func indexSum(header, index []byte) uint64 { return xxh3.HashSeed(index, xxh3.Hash(header)) }

// isSound checks the checksum that follows an index.
func isSound(header, index []byte) bool {
	end := len(index) - sumBytes
	return end >= 0 && indexSum(header, index[:end]) == binary.LittleEndian.Uint64(index[end:])
}

// openRun reads the index of a file. It gives nil unless that is a sound run with those flags.
func openRun(file state.File, flags byte, read readPart) *run {
	if file.Size() < headerBytes {
		return nil
	}
	header := read(headerBytes, 0)
	timersAt, indexAt := position(header, recordsEnd), position(header, indexStart)
	if !isRun(header) || header[flagsAt] != flags || indexAt > file.Size()-sumBytes {
		return nil
	}
	index := read(file.Size()-indexAt, indexAt)
	if !isSound(header, index) {
		return nil
	}
	d := value.Decoder{Bytes: index[:len(index)-sumBytes]}
	r := &run{File: file, last: d.Time(), timers: runTimers{nextDue: d.Time(), offset: timersAt, end: indexAt}, blocks: make([]block, d.Len())}
	for i := range r.blocks {
		first, both := d.Word(), d.Word()
		r.blocks[i] = block{first, uint32(both >> 32), uint32(both)}
	}
	for at := timersAt; at < indexAt; at += timersPerRead * timerBytes {
		r.timers.sums = append(r.timers.sums, uint32(d.Uint()))
	}
	if r.filter = loadFilter(d.Bytes); d.Err() != nil || len(r.filter) == 0 {
		return nil
	}
	r.indexBytes = container.ObjectBytes(r) + container.SliceBytes(r.filter) + container.SliceBytes(r.blocks) + container.SliceBytes(r.timers.sums)
	return r
}

// find reads a record into a buffer, which it may grow.
func (r *run) find(account *operator.Account, id uint64, buffer *[]byte) (found keyRecord, ok bool) {
	i, start := sort.Search(len(r.blocks), func(i int) bool { return r.blocks[i].first > id })-1, headerBytes
	if i < 0 {
		return found, false
	} else if i > 0 {
		start = int(r.blocks[i-1].end)
	}
	size := int(r.blocks[i].end) - start
	*buffer = slices.Grow((*buffer)[:0], size)[:size]
	account.ReadPart(r.File, *buffer, start, r.blocks[i].sum)
	all := records{rest: *buffer}
	for all.next() && all.id < id {
		continue
	}
	return all.keyRecord, all.id == id
}

// runTimers is how far a run's timers have been read. After a restore they are read again from the first.
type runTimers struct {
	sums        []uint32 // of each unread stretch
	offset, end int
	unread      []byte // of the last stretch
	nextDue     value.Time
}

// popTimer gives the id that is due at nextDue.
func (r *run) popTimer(account *operator.Account) uint64 {
	t := &r.timers
	r.fillTimers(account)
	id := binary.LittleEndian.Uint64(t.unread[8:])
	t.unread, t.nextDue = t.unread[timerBytes:], value.Never
	if r.fillTimers(account); len(t.unread) > 0 {
		t.nextDue = value.Time(binary.LittleEndian.Uint64(t.unread))
	}
	return id
}

func (r *run) fillTimers(account *operator.Account) {
	if t := &r.timers; len(t.unread) == 0 && len(t.sums) > 0 {
		t.unread = make([]byte, min(timersPerRead*timerBytes, t.end-t.offset))
		account.ReadPart(r.File, t.unread, t.offset, t.sums[0])
		t.offset, t.sums = t.offset+len(t.unread), t.sums[1:]
	}
}
