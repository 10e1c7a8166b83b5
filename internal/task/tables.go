package task

import (
	"fmt"
	"hash/maphash"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/operator/join"
	"tidemark/internal/table"
	"tidemark/internal/value"
)

// A table's offsets would not be enough for replay, since its topic may be compacted:
//
//  1. The table has "device 7 is in Oslo" at offset 3. The task joins an event to it, writes the result, and is killed.
//  2. Offset 9 moves the device to Lima, and compaction drops offset 3.
//  3. The next owner reads the table up to offset 4, as the first had, and finds no device 7.
//
// So the journal holds the answers themselves, in tableOps after the op that asked for them, and replay takes them
// from there. Only the last op can lack some, if an entry was appended in the middle of it. No row that rests on those
// has left the task, so replay asks the table for them, and journals them in turn.
//
// An op sees the table as it stood at its first lookup, so its answers never contradict each other.

const (
	// answerSlots is how many answers a task remembers having journalled. To repeat one costs only its slot's number.
	answerSlots = 1 << 16
	// pendingAnswerBytes is how much of them may wait for the next entry.
	pendingAnswerBytes = 1 << 20
	// journalledAnswerBytes is how much of them brings a checkpoint forward, unless that is larger still.
	journalledAnswerBytes = 16 << 20
)

// tables holds the tables that a task's engine joins.
type tables struct {
	attempt *attempt
	all     []*joinedTable
	opened  bool

	// replaying holds, for each op of the journal that can ask a table and is still to come, the tableOps after it.
	replaying           [][]op
	ops                 uint32 // how many such ops there have been
	pending, journalled int    // bytes of answers since the last commit here, and since the last checkpoint
}

// joinedTable is a task's use of one table. It implements join.Versions.
type joinedTable struct {
	*tables
	reference *plan.Reference
	shared    *table.Shared
	reader    *table.Reader
	horizon   func() value.Time
	name      op // a tableOp that lacks only its answers

	holding bool
	// confirmedTo gives the offsets of events that were in the log before the table was last confirmed. While the task
	// reads below them, as through a backlog, it need not ask again.
	confirmedTo map[record.InputPartition]int64
	unconfirmed bool

	slots    []answerSlot
	replayed map[string][]table.Answer // by key, for the op under way
	stored   []storedAnswer            // by slot, during replay

	answers []table.Answer
	encoder value.Encoder
}

// answerSlot identifies the answer that the journal has in a slot.
type answerSlot struct {
	seq, hash uint64
	op        uint32 // the last that used it
}

type storedAnswer struct {
	key string
	table.Answer
}

// asksTables reports whether an op can push rows through the engine.
func (o *op) asksTables() bool {
	return o.kind == readOp || o.kind == quietOp || o.kind == finishOp || o.kind == provisionalOp || o.kind == concludeOp
}

// open starts the use of each table. It waits for the first op, so that the watermark is the checkpoint's.
func (ts *tables) open() {
	t := ts.attempt
	if ts.opened {
		return
	}
	ts.opened = true
	for i, reference := range t.plan.References {
		if reference.Table == nil || !t.engine.Joins(reference) {
			continue
		}
		var columns strings.Builder
		for _, path := range reference.Table.Columns {
			columns.WriteString(plan.PathText(path) + "\n")
		}
		j := &joinedTable{
			tables: ts, reference: reference, shared: t.deps.Tables[reference.Alias],
			confirmedTo: map[record.InputPartition]int64{}, unconfirmed: true,
			name: op{kind: tableOp, offset: int64(i), end: int64(xxh3.HashString(columns.String()))},
		}
		j.horizon = t.engine.UseTable(reference, j)
		j.reader = j.shared.Open(j.horizon())
		ts.all = append(ts.all, j)
	}
}

func (ts *tables) close() {
	for _, j := range ts.all {
		j.reader.Close()
	}
}

// expect reads ahead in the journal that is about to be replayed, since an op's answers may be in later entries.
func (ts *tables) expect(entries [][]byte) {
	if len(ts.attempt.deps.Tables) == 0 {
		return
	}
	for _, entry := range entries {
		for _, o := range loadOps(&value.Decoder{Bytes: entry}) {
			if last := len(ts.replaying) - 1; o.asksTables() {
				ts.replaying = append(ts.replaying, nil)
			} else if o.kind == tableOp && last >= 0 {
				ts.replaying[last], ts.journalled = append(ts.replaying[last], o), ts.journalled+len(o.name)
			}
		}
	}
}

// begin prepares the tables for an op.
func (ts *tables) begin(o *op) error {
	if len(ts.attempt.deps.Tables) == 0 || !o.asksTables() {
		return nil
	}
	ts.open()
	ts.ops++
	var stored []op
	replaying := len(ts.replaying) > 0
	if replaying {
		stored, ts.replaying[0], ts.replaying = ts.replaying[0], nil, ts.replaying[1:]
	}
	for _, j := range ts.all {
		j.release()
		j.unconfirmed = j.unconfirmed || o.kind != readOp || o.offset > j.confirmedTo[o.partition]
		if j.replayed = nil; !replaying {
			j.stored = nil
		}
		for _, answers := range stored {
			if err := j.load(answers); err != nil {
				return err
			}
		}
	}
	return nil
}

func (j *joinedTable) release() {
	j.holding = false
	j.reader.Release(j.horizon())
}

// betweenOps lets the tables drop what the task has passed, and keeps the next entry small.
func (ts *tables) betweenOps() error {
	ts.open()
	for _, j := range ts.all {
		j.release()
		// A receiver that has no partition is fed with no op, as in a rebuild.
		j.unconfirmed = j.unconfirmed || len(ts.attempt.readers.all) == 0
	}
	if ts.pending < pendingAnswerBytes {
		return nil
	}
	ts.pending = 0
	return ts.attempt.journal.commit()
}

// wantCheckpoint reports whether the journal's answers have outgrown the state.
func (ts *tables) wantCheckpoint() bool {
	return ts.attempt.unsaved && ts.journalled > max(journalledAnswerBytes, ts.attempt.status.CheckpointBytes)
}

// beginCheckpoint forgets the answers of the entries that a checkpoint will drop.
func (ts *tables) beginCheckpoint() {
	ts.pending, ts.journalled = 0, 0
	for _, j := range ts.all {
		clear(j.slots)
	}
}

// Find implements join.Versions.
func (j *joinedTable) Find(lookups []join.Lookup) {
	if j.replayed == nil {
		j.findInTable(lookups)
		return
	}
	for i := range lookups {
		if !j.findInJournal(&lookups[i]) {
			j.findInTable(lookups[i : i+1])
		}
	}
}

func (j *joinedTable) findInJournal(l *join.Lookup) bool {
	for _, answer := range j.replayed[l.Key] {
		if answer.From <= l.Time && l.Time < answer.To {
			l.Row = answer.Row
			return true
		}
	}
	return false
}

func (j *joinedTable) findInTable(lookups []join.Lookup) {
	if !j.holding {
		interruptOn(j.hold())
	}
	j.answers = j.reader.Find(lookups, j.answers[:0])
	for i := range lookups {
		lookups[i].Row = j.answers[i].Row
	}
	if j.attempt.deps.Store != nil {
		j.record(lookups)
	}
}

// noteworthyWait is how long a task waits for a table before its status says so.
const noteworthyWait = 10 * time.Second

func (j *joinedTable) hold() error {
	t, began := j.attempt, time.Now()
	problem := t.status.Problem
	sameCopy, err := j.reader.Hold(t.working, j.unconfirmed, func() (err error) {
		defer catchInterruption(&err)
		if time.Since(began) > noteworthyWait {
			t.status.Problem = fmt.Sprintf("waiting until the table %s is read to its end", j.reference.Alias)
		}
		t.pulse()
		return nil
	})
	if t.status.Problem = problem; err != nil {
		return err
	}
	if !sameCopy {
		clear(j.slots)
	}
	if j.unconfirmed {
		for _, reader := range t.readers.all {
			j.confirmedTo[reader.partition()] = reader.end
		}
	}
	j.holding, j.unconfirmed = true, false
	return nil
}

var answerSeed = maphash.MakeSeed()

// record journals the answers that this op has not had yet. Each is twice its slot's number, plus 1 if its contents follow.
func (j *joinedTable) record(lookups []join.Lookup) {
	if j.slots == nil {
		j.slots = make([]answerSlot, answerSlots)
	}
	e := &j.encoder
	e.Bytes = e.Bytes[:0]
	for i := range lookups {
		answer, key := &j.answers[i], lookups[i].Key
		hash := maphash.String(answerSeed, key) ^ maphash.Comparable(answerSeed, [2]value.Time{answer.From, answer.To})
		number := hash % answerSlots
		switch slot := &j.slots[number]; {
		case slot.hash != hash || slot.seq != answer.Seq:
			*slot = answerSlot{answer.Seq, hash, j.ops}
			e.Uint(2*number + 1)
			e.Text(key)
			e.Time(answer.From)
			e.Uint(uint64(value.Never - answer.To))
			e.Text(answer.Row)
		case slot.op != j.ops:
			slot.op = j.ops
			e.Uint(2 * number)
		}
	}
	if len(e.Bytes) > 0 {
		o := j.name
		o.name = string(e.Bytes)
		j.attempt.journal.record(o)
		j.pending, j.journalled = j.pending+len(o.name), j.journalled+len(o.name)
	}
}

// load adds the answers of a tableOp to those of the op under way, if it is this table's.
func (j *joinedTable) load(o op) error {
	if o.offset != j.name.offset {
		return nil
	}
	if o.end != j.name.end {
		j.attempt.warn("the journal holds other columns of a table than this release reads, so the last work is replayed on the table as it is now", "input", j.reference.Alias)
		return nil
	}
	if j.stored == nil {
		j.stored = make([]storedAnswer, answerSlots)
	}
	if j.replayed == nil {
		j.replayed = map[string][]table.Answer{}
	}
	d := value.Decoder{Bytes: value.UnsafeBytes(o.name)}
	for len(d.Bytes) > 0 {
		number := d.Uint()
		slot := &j.stored[number/2%answerSlots]
		if number%2 == 1 {
			slot.key = d.Text()
			slot.Answer = table.Answer{From: d.Time(), To: value.Never - value.Time(d.Uint()), Row: d.Text()}
		}
		j.replayed[slot.key] = append(j.replayed[slot.key], slot.Answer)
	}
	return damaged(d.Err())
}
