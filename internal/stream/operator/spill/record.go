package spill

import (
	"encoding/binary"
	"slices"

	"tidemark/internal/value"
)

// keyRecord is the state of the keys that have one hash, which is nearly always one key. It is stored as
//
//	id (8 bytes) | twice the length of the state, plus 1 if it emits | unless that is 0, the deadline (8 bytes) and the state
//
// A record replaces any with its id in an earlier run, and one with no state deletes it.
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

// records reads records one after another. Bytes are left in rest after the last only if they are no record.
type records struct {
	keyRecord
	rest []byte
}

func (r *records) next() bool {
	if len(r.rest) <= 8 {
		return false
	}
	length, n := binary.Uvarint(r.rest[8:])
	if n <= 0 {
		return false
	}
	id, rest := binary.LittleEndian.Uint64(r.rest), r.rest[8+n:]
	if length == 0 {
		r.keyRecord, r.rest = keyRecord{id: id, deadline: value.Beginning}, rest
		return true
	}
	if 8+length/2 > uint64(len(rest)) {
		return false
	}
	r.id, r.deadline, r.emits = id, value.Time(binary.LittleEndian.Uint64(rest)), length%2 == 1
	r.state, r.rest = rest[8:8+length/2], rest[8+length/2:]
	return true
}

func firstRecord(data []byte) keyRecord {
	r := records{rest: data}
	r.next()
	return r.keyRecord
}

// mergeRuns visits the newest record of each id, in order. The runs are oldest first.
func mergeRuns(runs [][]byte, visit func(*keyRecord)) (err error) {
	// The runs that have records left, by their next id, and the newest first among equals.
	type reader struct {
		records
		age int
	}
	readers, open := make([]reader, len(runs)), make([]*reader, 0, len(runs))
	advanceFirst := func() {
		r := open[0]
		if !r.next() {
			if open = open[1:]; len(r.rest) > 0 {
				err = value.ErrCorrupt
			}
			return
		}
		i := 1
		for ; i < len(open) && (open[i].id < r.id || open[i].id == r.id && open[i].age < r.age); i++ {
			open[i-1] = open[i]
		}
		open[i-1] = r
	}
	for i, data := range runs {
		readers[i] = reader{records{rest: recordsIn(data)}, len(runs) - i}
		open = slices.Insert(open, 0, &readers[i])
		advanceFirst()
	}
	for len(open) > 0 {
		id := open[0].id
		for visit(&open[0].keyRecord); len(open) > 0 && open[0].id == id; {
			advanceFirst()
		}
	}
	return err
}
