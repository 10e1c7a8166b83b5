package spill

import (
	"slices"

	"tidemark/internal/stream/container"
	"tidemark/internal/stream/operator"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// SortedKeys sorts more keys than may fit in memory. With no Account it keeps them all there.
type SortedKeys struct {
	Account *operator.Account
	keys    []string
	bytes   int
	runs    []*keyRun
}

// keyRun is sorted keys on disk, and the first of them.
type keyRun struct {
	blocks []state.File
	unread value.Decoder
	first  string
}

// Add keeps the key itself, and not a copy.
func (s *SortedKeys) Add(key string) {
	const stringBytes = 32 // its header, and as much spare room
	if s.keys, s.bytes = append(s.keys, key), s.bytes+len(key)+stringBytes; s.Account != nil && s.bytes > s.Account.Share()/2 {
		s.writeRun()
	}
}

func (s *SortedKeys) writeRun() {
	const blockBytes = 16 << 10
	slices.Sort(s.keys)
	var e value.Encoder
	run := &keyRun{}
	for i, key := range s.keys {
		if e.Text(key); len(e.Bytes) >= blockBytes || i == len(s.keys)-1 {
			run.blocks, e.Bytes = append(run.blocks, s.Account.Write(e.Bytes)), e.Bytes[:0]
		}
	}
	s.keys, s.bytes, s.runs = nil, 0, append(s.runs, run)
}

func (r *keyRun) next(account *operator.Account) bool {
	if len(r.unread.Bytes) == 0 {
		if len(r.blocks) == 0 {
			return false
		}
		r.unread.Bytes = account.Read(r.blocks[0])
		account.Free(r.blocks[0])
		r.blocks = r.blocks[1:]
	}
	r.first = string(r.unread.Blob())
	return true
}

// Drain visits each key once, in order.
func (s *SortedKeys) Drain(visit func(key string)) {
	if len(s.runs) == 0 {
		slices.Sort(s.keys)
		for _, key := range slices.Compact(s.keys) {
			visit(key)
		}
		return
	}
	s.writeRun()
	open := container.Timers[*keyRun]{Before: func(a, b *keyRun) bool { return a.first < b.first }}
	for _, run := range s.runs {
		if run.next(s.Account) {
			open.Add(0, run)
		}
	}
	for last, begun := "", false; len(open.Entries) > 0; begun = true {
		run := open.First()
		if !begun || run.first != last {
			visit(run.first)
		}
		if last = run.first; run.next(s.Account) {
			open.Postpone(0)
		} else {
			open.Pop()
		}
	}
}
