package task

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"tidemark/internal/checkpoint"
	"tidemark/internal/oracle"
	"tidemark/internal/record"
	"tidemark/internal/sink"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// fakeRedis keeps every write, so that it can lose the latest ones, as in a failover.
type fakeRedis struct {
	*simulation
	writes []func(*redisData)
	data   *redisData
}

type redisData struct {
	runMetadata checkpoint.Versioned
	tasks       map[string]*storedTask
	progress    map[string]value.Time
	keyKinds    map[string][]byte
	receipts    map[string]int
	documents   map[documentKey]document // by t, k and n
	latest      map[documentKey]document // by k alone
	appended    [2][]string
	blobs       map[string]bool
	letters     []record.DeadLetter
	positions   map[string]uint64
}

type storedTask struct {
	owner   string
	state   []state.Segment
	format  int
	saved   uint64
	journal [][]byte // every entry, saved or not
}

type documentKey struct {
	output int
	id     string
}

type document struct {
	row        string
	version    record.ResultVersion
	generation value.Time
	order      record.RowOrder
}

func newFakeRedis(s *simulation) *fakeRedis {
	r := &fakeRedis{simulation: s}
	r.rebuild()
	return r
}

func (r *fakeRedis) rebuild() {
	r.data = &redisData{
		keyKinds: map[string][]byte{},
		tasks:    map[string]*storedTask{}, progress: map[string]value.Time{}, receipts: map[string]int{},
		documents: map[documentKey]document{}, latest: map[documentKey]document{},
		blobs: map[string]bool{}, positions: map[string]uint64{},
	}
	for _, write := range r.writes {
		write(r.data)
	}
}

func (r *fakeRedis) write(write func(*redisData)) {
	r.writes = append(r.writes, write)
	write(r.data)
}

func (r *fakeRedis) rollBack(rng *rand.Rand) {
	lost := []int{1, 2, 3, 8, 30}[rng.IntN(5)]
	if rng.IntN(30) == 0 {
		lost = len(r.writes)
	}
	r.writes = r.writes[:max(len(r.writes)-lost, 0)]
	r.rebuild()
}

// holds reports whether a task's entries up to seq are there, and are this owner's to build on.
func (r *fakeRedis) holds(task, owner string, seq uint64) bool {
	stored := r.data.tasks[task]
	return stored != nil && (r.without == theFence || stored.owner == owner && uint64(len(stored.journal)) >= seq)
}

func (o *owner) SwapRunMetadata(ctx context.Context, expected checkpoint.Versioned, proposed []byte) (runMetadata checkpoint.Versioned, err error) {
	err = o.call(ctx, false, func(rng *rand.Rand) error {
		next := checkpoint.Versioned{Format: checkpoint.Format, Bytes: proposed}
		if o.redis.data.runMetadata.Bytes == nil && o.rollbacks && rng.IntN(4) == 0 {
			runMetadata = next // and Redis loses this one write, which chance alone seldom hits
			return nil
		}
		if bytes.Equal(o.redis.data.runMetadata.Bytes, expected.Bytes) {
			o.redis.write(func(d *redisData) { d.runMetadata = next })
		}
		runMetadata = o.redis.data.runMetadata
		return nil
	})
	return runMetadata, err
}

func (o *owner) RunMetadata(ctx context.Context) (runMetadata checkpoint.Versioned, err error) {
	err = o.call(ctx, false, func(*rand.Rand) error {
		runMetadata = o.redis.data.runMetadata
		return nil
	})
	return runMetadata, err
}

func (o *owner) Claim(ctx context.Context, task, token string) (_ checkpoint.Lease, stored checkpoint.Stored, err error) {
	err = o.call(ctx, false, func(*rand.Rand) error {
		o.redis.write(func(d *redisData) {
			d.tasks[task] = cmp.Or(d.tasks[task], &storedTask{})
			d.tasks[task].owner = token
		})
		held := o.redis.data.tasks[task]
		stored = checkpoint.Stored{State: slices.Clone(held.state), Format: held.format, Head: uint64(len(held.journal))}
		if o.without != theJournal {
			stored.Journal = slices.Clone(held.journal[min(held.saved, stored.Head):])
		}
		return nil
	})
	return fakeLease{o, task, token}, stored, err
}

type fakeLease struct {
	*owner
	task, token string
}

func (l fakeLease) Append(ctx context.Context, seq uint64, entry []byte) error {
	task := l.task
	return l.call(ctx, false, func(*rand.Rand) error {
		if !l.redis.holds(task, l.token, seq-1) {
			return checkpoint.ErrFenced
		}
		journal := l.redis.data.tasks[task].journal
		if uint64(len(journal)) >= seq && bytes.Equal(journal[seq-1], entry) {
			return nil
		}
		if uint64(len(journal)) >= seq && l.without != theFence {
			return checkpoint.ErrFenced
		}
		l.redis.write(func(d *redisData) { d.tasks[task].journal = append(d.tasks[task].journal, entry) })
		return nil
	})
}

func (l fakeLease) Save(ctx context.Context, seq uint64, segments []state.Segment) error {
	task := l.task
	return l.call(ctx, false, func(*rand.Rand) error {
		segments, err := state.ReadAll(segments) // late, as the task goes on spilling meanwhile
		if err != nil {
			return err
		}
		if !l.redis.holds(task, l.token, seq) {
			return checkpoint.ErrFenced
		}
		l.largestState = max(l.largestState, state.Size(segments))
		l.redis.write(func(d *redisData) {
			d.tasks[task].state, d.tasks[task].format, d.tasks[task].saved = segments, checkpoint.Format, seq
		})
		return nil
	})
}

func (o *owner) Pace(ctx context.Context, task string, progress value.Time) (slowest value.Time, err error) {
	err = o.call(ctx, false, func(*rand.Rand) error {
		o.redis.write(func(d *redisData) { d.progress[task] = progress })
		slowest = value.Never
		for other, at := range o.redis.data.progress {
			if other != task {
				slowest = min(slowest, at)
			}
		}
		return nil
	})
	return slowest, err
}

// advance moves a writer's position past one item, and reports whether the item is new.
func (d *redisData) advance(writer *sink.Writer, channel string, position uint64) bool {
	key := writer.Task + writer.Generation.String() + channel
	if position < d.positions[key] {
		return false
	}
	d.positions[key] = position + 1
	return true
}

// fakeSink keeps the Redis sink's rules: stamps, positions, receipts and the look at the journal.
type fakeSink struct {
	*owner
	output  int
	writer  sink.Writer
	receipt string
	acked   int
}

func (s *fakeSink) script(ctx context.Context, write func(*redisData)) error {
	number := s.acked + 1
	err := s.call(ctx, false, func(*rand.Rand) error {
		if s.redis.data.receipts[s.receipt] < s.acked || !s.redis.holds(s.writer.Task, s.writer.Owner, s.writer.Journaled()) {
			return sink.ErrRolledBack
		}
		s.redis.write(func(d *redisData) {
			d.receipts[s.receipt] = number
			write(d)
		})
		return nil
	})
	if err == nil {
		s.acked = number
	}
	return err
}

func (s *fakeSink) Append(ctx context.Context, channel string, first uint64, letters []record.DeadLetter) error {
	return s.script(ctx, func(d *redisData) {
		for i, letter := range letters {
			if d.advance(&s.writer, channel, first+uint64(i)) || s.without == thePosition {
				d.letters = append(d.letters, letter)
			}
		}
	})
}

// unwritable picks a quarter of the documents by their t, k and n, which start a row.
func (s *simulation) unwritable(row string) bool {
	id := strings.SplitN(strings.TrimSuffix(row, "]"), ",", 4)[:3]
	return s.rejects && crc32.ChecksumIEEE([]byte(strings.Join(id, ",")))%4 == 0
}

func rejectionReason(output int, row string) string {
	return fmt.Sprint("output ", output, " rejects ", row)
}

// Write stores the rows one by one, so that a fault can fall between them.
func (s *fakeSink) Write(ctx context.Context, results *record.Results, stopAtRejected bool) (rejected []sink.Rejection, _ error) {
	spec := s.spec.Outputs[s.output]
	for i, order := range results.Rows.Orders {
		row, position := results.Rows.Row(i), results.First+uint64(i)
		id, key := documentKey{s.output, oracle.Format(row[:3])}, documentKey{s.output, row[1].Text()}
		doc := document{oracle.Format(row), results.Versions[i], s.writer.Generation, order}
		if s.unwritable(doc.row) && (spec.DropOnError || time.Now().Before(s.mendedAt)) {
			s.Lock()
			s.faults[fmt.Sprint("rejected row, drop ", spec.DropOnError)]++
			s.Unlock()
			if rejected = append(rejected, sink.Rejection{Row: i, Reason: rejectionReason(s.output, doc.row)}); spec.Appends && stopAtRejected {
				break
			}
			continue
		}
		err := s.script(ctx, func(d *redisData) {
			s.upsert(d.documents, id, doc)
			if doc.version.Finality == record.Complete && spec.RowID == nil {
				s.upsert(d.latest, key, doc)
			}
			if spec.Appends && d.advance(&s.writer, fmt.Sprint("rows", s.output), position) {
				d.appended[s.output] = append(d.appended[s.output], map[bool]string{true: tombstone}[doc.version.Deleted]+doc.row)
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return rejected, nil
}

func (s *simulation) upsert(documents map[documentKey]document, id documentKey, doc document) {
	if old, found := documents[id]; found {
		replaces := doc.stamp().Replaces(old.stamp())
		if !replaces && doc.row != old.row && bytes.Equal(doc.stamp().AppendText(nil), old.stamp().AppendText(nil)) {
			s.complain("two rows have one stamp:\n  %s\n  %s", old.row, doc.row)
		}
		if !replaces && s.without != theStamp {
			return
		}
		if doc.order.OwnTime() < old.order.OwnTime() || doc.version.Finality < record.Complete && old.version.Finality == record.Complete {
			s.complain("document %s went backwards:\n  %s\n  %s", id.id, old.row, doc.row)
		}
	}
	documents[id] = doc
}

func (d *document) stamp() sink.Stamp {
	return sink.Stamp{Version: &d.version, Order: &d.order, Generation: d.generation}
}

func (s *fakeSink) Verify(ctx context.Context) error {
	return s.call(ctx, false, func(*rand.Rand) error {
		if s.redis.data.receipts[s.receipt] < s.acked {
			return sink.ErrRolledBack
		}
		return nil
	})
}

func (s *fakeSink) Close() {}
