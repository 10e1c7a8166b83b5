package table

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"tidemark/internal/stream/container"
	"tidemark/internal/stream/operator"
	"tidemark/internal/stream/operator/spill"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// Disk is a copy's share of the local disk, and of the memory for state.
type Disk interface {
	state.Disk
	// Limit hears how many bytes are in memory, and says how many may be.
	Limit(held int) int
	Close()
}

// spilled is the part of a copy that is on disk. A key's versions are all there or all in memory: they come back when
// one is added or may be let go, but a lookup leaves them where they are.
type spilled struct {
	disk                             Disk
	memory, rowsAccount, keysAccount *operator.Account

	mutex         sync.Mutex // of the lookups, which share the store's buffer
	rows, rowKeys *spill.Map // nil until the copy first outgrows its budget
	prunedTo      value.Time
	// failure is set if the disk has failed the writer. The copy may then lack rows, and must give no answer.
	failure *operator.DiskError
	encoder value.Encoder
}

func (vs *versions) spillTo(disk Disk, name string) {
	budget := &operator.Budget{Disk: disk, Limit: disk.Limit}
	vs.spilled = spilled{disk: disk, memory: budget.Open(name), rowsAccount: budget.Open(name), keysAccount: budget.Open(name), prunedTo: value.Beginning}
}

// rowKeyBytes is about what it costs to find a row by its message key.
const rowKeyBytes = 40

func (vs *versions) heldBytes() int {
	return vs.bytes + rowKeyBytes*len(vs.rowKeys) + container.SliceBytes(vs.due.Entries)
}

// size is the bytes in memory.
func (vs *versions) size() int {
	if s := &vs.spilled; s.rows != nil {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		return vs.heldBytes() + s.rows.Size() + s.rowKeys.Size()
	}
	return vs.heldBytes()
}

// spillIfOver moves every key to disk if the budget says so.
func (vs *versions) spillIfOver() {
	s, held := &vs.spilled, vs.heldBytes()
	if s.disk == nil || !s.memory.Hold(held) && (s.rows == nil || held <= s.memory.Share()) {
		return
	}
	if s.rows == nil {
		s.rows, s.rowKeys = spill.NewMap(s.rowsAccount), spill.NewMap(s.keysAccount)
	}
	deadlines := map[string]value.Time{}
	for _, due := range vs.due.Entries {
		if at, found := deadlines[due.Item.key]; !found || due.At < at {
			deadlines[due.Item.key] = due.At
		}
	}
	for key, only := range vs.single {
		s.put(key, &history{rows: []version{only}}, value.Never)
	}
	for key, h := range vs.several {
		deadline, found := deadlines[key]
		if !found {
			deadline = value.Never
		}
		// What a reader's view has kept from being let go waits for the next horizon, or prune would fetch it for ever.
		s.put(key, h, max(deadline, s.prunedTo))
	}
	for hash, key := range vs.rowKeys {
		s.rowKeys.Put(spill.Entry{Key: hashKey(hash), Data: value.UnsafeBytes(key), Deadline: value.Never})
	}
	vs.single, vs.several, vs.rowKeys, vs.due.Entries, vs.bytes = map[string]version{}, map[string]*history{}, map[uint64]string{}, nil, 0
	s.memory.Hold(0)
}

func hashKey(hash uint64) string {
	var e value.Encoder
	e.Word(hash)
	return string(e.Bytes)
}

func (s *spilled) put(key string, h *history, deadline value.Time) {
	e := &s.encoder
	e.Bytes = e.Bytes[:0]
	for _, list := range [...][]version{h.rows, h.deletions} {
		for i := range list {
			v := &list[i]
			e.Text(v.row)
			e.Time(v.from)
			e.Uint(v.seq)
			e.Int(int64(v.partition))
			e.Bool(v.mayLackEarlier)
		}
	}
	s.rows.Put(spill.Entry{Key: key, Data: e.Bytes, Deadline: deadline})
}

func loadHistory(data []byte) (h history) {
	for d := (value.Decoder{Bytes: data}); len(d.Bytes) > 0; {
		v := version{row: string(d.Blob()), from: d.Time(), seq: d.Uint(), partition: int32(d.Int()), mayLackEarlier: d.Bool()}
		if v.row == "" {
			h.deletions = append(h.deletions, v)
		} else {
			h.rows = append(h.rows, v)
		}
	}
	return h
}

// at answers for a key that is not in memory.
func (s *spilled) at(key string, t value.Time, view uint64) Answer {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	data, _ := s.rows.Get(key)
	h := loadHistory(data)
	return h.at(t, view)
}

// recall brings a key back to memory if it is on disk.
func (vs *versions) recall(key string) {
	if vs.spilled.rows == nil || vs.several[key] != nil {
		return
	}
	if _, found := vs.single[key]; !found {
		if entry, found := vs.spilled.rows.Take(key); found {
			entry.Key = strings.Clone(key)
			vs.restore(entry)
		}
	}
}

func (vs *versions) restore(entry spill.Entry) {
	h := loadHistory(entry.Data)
	if len(h.rows) == 1 && len(h.deletions) == 0 {
		vs.single[entry.Key], vs.bytes = h.rows[0], vs.bytes+sizeOf(entry.Key, &h.rows[0])
		return
	}
	vs.several[entry.Key] = &h
	for _, list := range [...][]version{h.rows, h.deletions} {
		for i := range list {
			vs.bytes += sizeOf(entry.Key, &list[i])
			vs.due.Add(list[i].from, dueVersion{entry.Key, list[i].seq})
		}
	}
}

// takeRowKey gives the key of the row that a message key last named, and forgets it.
func (vs *versions) takeRowKey(hash uint64) (string, bool) {
	key, found := vs.rowKeys[hash]
	if delete(vs.rowKeys, hash); vs.spilled.rowKeys != nil {
		if older, onDisk := vs.spilled.rowKeys.Take(hashKey(hash)); onDisk && !found {
			return string(older.Data), true
		}
	}
	return key, found
}

// change runs an update of the copy, and keeps it within its budget.
func (r *replica) change(update func()) (err error) {
	r.data.Lock()
	defer r.data.Unlock()
	defer func() {
		if failure := diskFailure(recover()); failure != nil {
			r.spilled.failure, err = failure, failure
		}
	}()
	update()
	r.spillIfOver()
	return nil
}

// diskFailure takes what recover gave. A task that restores keeps its instance's copy, so a disk that has lost some of
// that is reported as one that needs the user.
func diskFailure(caught any) *operator.DiskError {
	if caught == nil {
		return nil
	}
	failure, ok := caught.(operator.DiskError)
	if !ok {
		panic(caught)
	}
	if errors.Is(failure, state.ErrUnreadable) {
		failure.Err = fmt.Errorf("its table is lost: %s. Start the job again, and if this recurs set `state: {directory: PATH}` to another disk", failure.Err.Error())
	}
	return &failure
}

// release ends one use of a replica: its reading of the topic, or a Hold. The caller holds the Shared's mutex.
func (r *replica) release() {
	if r == nil {
		return
	}
	if r.users--; r.users == 0 && r.spilled.disk != nil {
		r.spilled.disk.Close()
	}
}
