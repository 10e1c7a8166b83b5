package spill

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
	"sort"

	"tidemark/internal/stream/container"
	"tidemark/internal/stream/operator"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// A run is the records of one key group, in order of their ids. As a checkpoint's segment it is
//
//	0x80 0x00 | 1 if text keys are kept apart from numbers, else 0 | the length of it all (4 bytes) | records
//
// No other segment starts so, since those bytes are a varint longer than it need be. A record is
//
//	id (8 bytes) | twice the length of the state, plus 1 if it emits | unless that is 0, the deadline (8 bytes) and the state
//
// A record replaces any with its id in an earlier run, and one with no state deletes it.
const (
	runMark     = "\x80\x00"
	lengthAt    = len(runMark) + 1
	headerBytes = lengthAt + 4

	blockBytes    = 2 << 10 // what a lookup reads
	filterBits    = 12      // for each record
	timerBytes    = 16
	timersPerRead = 64
)

func isRun(segment []byte) bool { return bytes.HasPrefix(segment, []byte(runMark)) }

func isWhole(run []byte) bool {
	return len(run) >= headerBytes && int(binary.LittleEndian.Uint32(run[lengthAt:])) == len(run)
}

// keyRecord is the state of the keys that have one hash, which is nearly always one key.
type keyRecord struct {
	id    uint64
	state []byte // a whole segment, as the operator would save it if it had no other keys
	// If emits, the key has work when the watermark passes deadline. Otherwise its state is over by then.
	deadline value.Time
	emits    bool
}

func (r *keyRecord) append(to []byte) []byte {
	to = binary.LittleEndian.AppendUint64(to, r.id)
	if len(r.state) == 0 {
		return append(to, 0)
	}
	length := uint64(2 * len(r.state))
	if r.emits {
		length++
	}
	return append(binary.LittleEndian.AppendUint64(binary.AppendUvarint(to, length), uint64(r.deadline)), r.state...)
}

// records reads records one after another.
type records struct {
	value.Decoder
	keyRecord
}

func recordsOf(data []byte) records { return records{Decoder: value.Decoder{Bytes: data}} }

func (r *records) next() bool {
	if len(r.Bytes) == 0 {
		return false
	}
	r.keyRecord = keyRecord{id: r.Word(), deadline: value.Beginning}
	if length := r.Uint(); length > 0 {
		if r.deadline, r.emits = r.Time(), length%2 == 1; length/2 > uint64(len(r.Bytes)) {
			r.Fail()
			return false
		}
		r.state, r.Bytes = r.Bytes[:length/2], r.Bytes[length/2:]
	}
	return r.Err() == nil
}

// mergeRuns visits the newest record of each id, in order. The runs are oldest first.
func mergeRuns(runs [][]byte, visit func(*keyRecord)) error {
	var open []*records
	var err error
	ended := func(r *records) bool {
		more := r.next()
		err = cmp.Or(err, r.Err())
		return !more
	}
	for _, data := range runs {
		if r := recordsOf(data[headerBytes:]); !ended(&r) {
			open = append(open, &r)
		}
	}
	for len(open) > 0 {
		newest := open[0]
		for _, r := range open[1:] {
			if r.id <= newest.id {
				newest = r
			}
		}
		id := newest.id
		visit(&newest.keyRecord)
		open = slices.DeleteFunc(open, func(r *records) bool { return r.id == id && ended(r) })
	}
	return err
}

// run is a run on disk, and the little that is kept of it in memory: about 2 bytes for each record.
type run struct {
	state.File
	filter     []uint64 // a Bloom filter, in which an id has all its bits in one word
	blocks     []block
	last       value.Time // the latest deadline
	timers     timerFile
	indexBytes int
}

type block struct {
	first    uint64 // id
	end, sum uint32
}

// writeRun writes a run and indexes it.
func writeRun(account *operator.Account, data []byte) (*run, error) {
	r, count, start := &run{last: value.Beginning}, 0, headerBytes
	if !isWhole(data) { // it is new; a stored one must not be written to
		binary.LittleEndian.PutUint32(data[lengthAt:], uint32(len(data)))
	}
	var timers []container.Timer[uint64]
	all := recordsOf(data[headerBytes:])
	for first, begun := uint64(0), false; all.next(); count++ {
		if r.last = max(r.last, all.deadline); !begun {
			first, begun = all.id, true
		}
		if all.emits {
			timers = append(timers, container.Timer[uint64]{At: all.deadline, Item: all.id})
		}
		if end := len(data) - len(all.Bytes); end-start >= blockBytes || end == len(data) {
			r.blocks = append(r.blocks, block{first, uint32(end), operator.PartSum(data[start:end])})
			start, begun = end, false
		}
	}
	if all.Err() != nil {
		return nil, all.Err()
	}
	r.blocks, r.filter = slices.Clone(r.blocks), make([]uint64, count*filterBits/64+1)
	for all = recordsOf(data[headerBytes:]); all.next(); {
		word, bits := r.probe(all.id)
		*word |= bits
	}
	r.File, r.timers = account.Write(data), writeTimers(account, timers)
	r.indexBytes = container.ObjectBytes(r) + container.SliceBytes(r.filter) + container.SliceBytes(r.blocks) + container.SliceBytes(r.timers.sums)
	return r, nil
}

// probe leaves out the top 8 bits of an id, which are its key group.
func (r *run) probe(id uint64) (word *uint64, bits uint64) {
	bits = 1<<(id&63) | 1<<(id>>6&63) | 1<<(id>>12&63) | 1<<(id>>18&63)
	return &r.filter[uint64(uint32(id>>24))*uint64(len(r.filter))>>32], bits
}

// find reads a record into a buffer, which it may grow.
func (r *run) find(account *operator.Account, id uint64, buffer *[]byte) (found keyRecord, ok bool) {
	if word, bits := r.probe(id); *word&bits != bits {
		return found, false
	}
	i, start := sort.Search(len(r.blocks), func(i int) bool { return r.blocks[i].first > id })-1, headerBytes
	if i < 0 {
		return found, false
	} else if i > 0 {
		start = int(r.blocks[i-1].end)
	}
	size := int(r.blocks[i].end) - start
	*buffer = slices.Grow((*buffer)[:0], size)[:size]
	account.ReadPart(r.File, *buffer, start, r.blocks[i].sum)
	all := recordsOf(*buffer)
	for all.next() && all.id < id {
		continue
	}
	return all.keyRecord, all.id == id
}

// timerFile lists the records of a run that emit, in order of deadline. It is made anew from the run after a restore.
type timerFile struct {
	file    state.File // nil once all are read
	sums    []uint32   // of each stretch that is read at once
	offset  int
	unread  []byte // of the last stretch
	nextDue value.Time
}

func writeTimers(account *operator.Account, timers []container.Timer[uint64]) timerFile {
	if len(timers) == 0 {
		return timerFile{nextDue: value.Never}
	}
	slices.SortFunc(timers, func(a, b container.Timer[uint64]) int { return cmp.Compare(a.At, b.At) })
	e := value.Encoder{Bytes: make([]byte, 0, len(timers)*timerBytes)}
	for _, timer := range timers {
		e.Time(timer.At)
		e.Word(timer.Item)
	}
	t := timerFile{file: account.Write(e.Bytes), nextDue: timers[0].At}
	for stretch := range slices.Chunk(e.Bytes, timersPerRead*timerBytes) {
		t.sums = append(t.sums, operator.PartSum(stretch))
	}
	return t
}

// pop gives the id that is due at nextDue.
func (t *timerFile) pop(account *operator.Account) uint64 {
	t.fill(account)
	id := binary.LittleEndian.Uint64(t.unread[8:])
	t.unread, t.nextDue = t.unread[timerBytes:], value.Never
	if t.fill(account); len(t.unread) > 0 {
		t.nextDue = value.Time(binary.LittleEndian.Uint64(t.unread))
	}
	return id
}

func (t *timerFile) fill(account *operator.Account) {
	if len(t.unread) > 0 || t.file == nil {
		return
	}
	t.unread = make([]byte, min(timersPerRead*timerBytes, t.file.Size()-t.offset))
	account.ReadPart(t.file, t.unread, t.offset, t.sums[0])
	if t.offset, t.sums = t.offset+len(t.unread), t.sums[1:]; len(t.sums) == 0 {
		t.free(account)
	}
}

func (t *timerFile) free(account *operator.Account) {
	if t.file != nil {
		account.Free(t.file)
		t.file = nil
	}
}
