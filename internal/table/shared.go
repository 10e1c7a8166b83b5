package table

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"tidemark/internal/fields"
	"tidemark/internal/ratelog"
	"tidemark/internal/retry"
	"tidemark/internal/stream/operator/join"
	"tidemark/internal/value"
)

const (
	// margin is how far behind its slowest task an instance keeps old versions. A task that comes from another
	// instance is seldom further behind than that. If it is, the topic is read again.
	margin = 10 * value.Minute
	// keepUnused lets a copy outlast a restore or a rebalance.
	keepUnused = time.Minute
	noView     = math.MaxUint64
)

// Source says where a table comes from.
type Source struct {
	Alias   string
	Schema  *Schema
	NewLog  func() Log  // whose rows are at the schema's Paths
	NewDisk func() Disk // nil keeps the table in memory
	Watch   *fields.Watch
	Log     *slog.Logger
}

// Shared is the one copy of a table that an instance's tasks read. It follows the topic while any of them is open.
type Shared struct {
	source   Source // zero for a table that never changes
	workers  sync.WaitGroup
	skipped  atomic.Uint64
	warnings *ratelog.Logger

	mutex     sync.Mutex // taken before a replica's data
	replica   *replica
	readers   map[*Reader]bool
	changed   chan struct{} // closed and replaced at each update
	unused    *time.Timer
	firstSkip atomic.Pointer[error]
}

// New makes a table that has read nothing yet.
func New(source Source) *Shared {
	return &Shared{source: source, readers: map[*Reader]bool{}, changed: make(chan struct{}), warnings: ratelog.New(source.Log, 30*time.Second)}
}

// Close stops following the topic.
func (s *Shared) Close() {
	s.mutex.Lock()
	s.drop()
	s.mutex.Unlock()
	s.workers.Wait()
}

// drop lets the copy go. The caller holds the mutex.
func (s *Shared) drop() {
	if s.unused != nil {
		s.unused.Stop()
	}
	if s.replica != nil {
		s.replica.stop()
		s.replica.release()
	}
	s.replica = nil
}

func (s *Shared) update(change func()) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	change()
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *Shared) skip(err error) {
	s.skipped.Add(1)
	s.firstSkip.CompareAndSwap(nil, &err)
	s.warnings.Warn("a record of a table was skipped; its key keeps the row that it had", "input", s.source.Alias, "error", err.Error())
}

// Skipped counts the records that could not be used.
func (s *Shared) Skipped() uint64 { return s.skipped.Load() }

// Notices tells of skipped records, and of columns that no row has.
func (s *Shared) Notices() (notices []string) {
	if s.source.Watch != nil {
		notices = s.source.Watch.Notices("no row of reference data " + s.source.Alias + " has")
	}
	if first := s.firstSkip.Load(); first != nil {
		notices = append(notices, fmt.Sprintf("the table %s has records that cannot be used, and are skipped. The first is at %v", s.source.Alias, *first))
	}
	return notices
}

// prune holds the mutex throughout, so that no reader can come in behind the horizon meanwhile.
func (s *Shared) prune(r *replica) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if len(s.readers) == 0 || r.nextDue() == value.Never {
		return nil
	}
	horizon, view := value.Never, uint64(noView)
	for reader := range s.readers {
		if horizon = min(horizon, reader.horizon); reader.held == r {
			view = min(view, reader.view)
		}
	}
	if horizon -= margin; r.nextDue() > horizon {
		return nil
	}
	return r.change(func() { r.prune(horizon, view, r.strays != nil) })
}

// Reader is one task's use of a table.
type Reader struct {
	shared *Shared
	// The task changes these under the Shared's mutex.
	horizon   value.Time
	held      *replica // between Hold and Release
	view      uint64
	confirmed *replica // the last that was confirmed for this reader
}

// Open adds a reader that will ask about no time before horizon.
func (s *Shared) Open(horizon value.Time) *Reader {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	reader := &Reader{shared: s, horizon: horizon}
	s.readers[reader] = true
	s.cover(horizon)
	return reader
}

// cover makes sure of a replica that has all versions from a time on. The caller holds the mutex.
func (s *Shared) cover(horizon value.Time) {
	if s.source.NewLog == nil || s.replica != nil && s.replica.completeFrom <= horizon {
		return
	}
	if s.replica != nil {
		s.source.Log.Info("reading a table again, for a task that needs older versions", "input", s.source.Alias)
	}
	s.drop()
	s.replica = s.follow()
	for reader := range s.readers {
		reader.confirmed = nil
	}
}

// Close ends the use.
func (r *Reader) Close() {
	s := r.shared
	s.mutex.Lock()
	defer s.mutex.Unlock()
	r.hold(nil)
	if delete(s.readers, r); len(s.readers) > 0 || s.source.NewLog == nil {
		return
	}
	if s.unused != nil {
		s.unused.Stop()
	}
	s.unused = time.AfterFunc(keepUnused, func() {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		if len(s.readers) == 0 {
			s.drop()
		}
	})
}

// Release ends a Hold, if there is one, and promises to ask about no time before horizon.
func (r *Reader) Release(horizon value.Time) {
	r.shared.mutex.Lock()
	defer r.shared.mutex.Unlock()
	r.hold(nil)
	r.horizon = horizon
}

// hold keeps a replica's disk open for this reader. The caller holds the mutex.
func (r *Reader) hold(next *replica) {
	if next != nil {
		next.users++
	}
	r.held.release()
	r.held = next
}

// Hold fixes what Find sees until Release. With confirm, it first waits until the table has every record that was
// written before the call, and calls waiting about once a second meanwhile. It reports whether the answers' Seq
// numbers are those of the last Hold.
func (r *Reader) Hold(ctx context.Context, confirm bool, waiting func() error) (sameCopy bool, err error) {
	s := r.shared
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for sameCopy = true; s.source.NewLog != nil; confirm = false {
		s.cover(r.horizon)
		current := s.replica
		if !confirm && r.confirmed == current {
			break
		}
		sameCopy = sameCopy && r.confirmed == current
		if err := s.confirm(ctx, current, waiting); err != nil {
			return false, err
		}
		if r.confirmed = nil; s.replica == current {
			r.confirmed = current
		}
	}
	r.hold(s.replica)
	r.held.data.RLock()
	defer r.held.data.RUnlock()
	r.view = r.held.seq
	return sameCopy, nil
}

// confirm also returns if the replica is replaced. The caller holds the mutex, which is unlocked meanwhile.
func (s *Shared) confirm(ctx context.Context, r *replica, waiting func() error) error {
	question := r.asked + 1 // one that is under way was put too early
	select {
	case r.wanted <- struct{}{}:
	default:
	}
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for ends := []int64(nil); s.replica == r; {
		if r.err != nil {
			return retry.Permanent(fmt.Errorf("table %s: %w. A table is not part of the stored state, so starting again reads it afresh with no reset", s.source.Alias, r.err))
		}
		if ends == nil && r.answered >= question {
			ends = r.ends
		}
		if ends != nil && r.hasRead(ends) {
			break
		}
		if err := s.await(ctx, ticker.C, waiting); err != nil {
			return err
		}
	}
	return nil
}

func (s *Shared) await(ctx context.Context, tick <-chan time.Time, waiting func() error) error {
	changed := s.changed
	s.mutex.Unlock()
	defer s.mutex.Lock()
	select {
	case <-changed:
		return nil
	case <-tick:
		return waiting()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Find gives the answer to each lookup, after those in answers. If the disk fails, it panics as an operator does.
func (r *Reader) Find(lookups []join.Lookup, answers []Answer) []Answer {
	r.held.data.RLock()
	defer r.held.data.RUnlock()
	defer func() {
		if failure := cmp.Or(diskFailure(recover()), r.held.spilled.failure); failure != nil {
			panic(*failure)
		}
	}()
	for i := range lookups {
		answers = append(answers, r.held.at(lookups[i].Key, lookups[i].Time, r.view))
	}
	return answers
}

// Share estimates this reader's part of the table's memory.
func (r *Reader) Share() int {
	s := r.shared
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.replica == nil {
		return 0
	}
	s.replica.data.RLock()
	defer s.replica.data.RUnlock()
	return s.replica.size() / max(len(s.readers), 1)
}
