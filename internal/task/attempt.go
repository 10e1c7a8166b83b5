package task

import (
	"time"

	"tidemark/internal/checkpoint"
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/sink"
	"tidemark/internal/stream"
)

// scope is what all the pieces of one attempt share.
type scope struct {
	*task
	plan     *plan.Plan
	metadata runMetadata
	engine   *stream.Engine // nil until the task is claimed
	disk     Disk           // nil if the task has none
	room     roomForCopy    // disk points to it
	fetcher  *fetcher       // nil unless the engine has adopted segments of its checkpoint
	unsaved  bool           // the state has changed since the last checkpoint, by more than the passing of time
}

// attempt is a task's life from one restore until its state in memory is stale or no longer needed.
// It applies ops to the engine, and leaves the rest to its pieces.
type attempt struct {
	*scope
	readers      *readers
	role         role
	bounds       bounds
	references   *referenceData
	tables       *tables
	partitioning *partitioning
	journal      journal
	outputs      *outputs
	checkpointer checkpointer
	rebuild      *stream.Rebuild // nil unless it builds state for a new revision

	flushAt       time.Time // zero while nothing is waiting
	provisionalAt time.Time

	applying      bool          // an op is under way
	opGrace       time.Duration // how long that may go on after the task is told to stop
	stoppingSince time.Time     // when an op first noticed that it was
}

func (t *task) runAttempt() error {
	p, err := t.spec.NewPlan()
	if err != nil {
		return err
	}
	current := newAttempt(t, p)
	defer current.close()
	if err := current.numberTopics(); err != nil {
		return err
	}
	if err := current.restore(); err != nil {
		return err
	}
	if t.lastWork != nil {
		return t.lastWork(current)
	}
	if t.finishing {
		return current.checkpointer.saveLast()
	}
	return current.loop()
}

// newAttempt gives an attempt that keeps no state, until keepState says otherwise.
func newAttempt(task *task, p *plan.Plan) *attempt {
	s := &scope{task: task, plan: p}
	if task.deps.NewDisk != nil {
		s.room = roomForCopy{Disk: task.deps.NewDisk(), share: largestCopy}
		s.disk = &s.room
	}
	t := &attempt{scope: s, bounds: boundsOf(task.spec), journal: noJournal{}, checkpointer: noCheckpointer{}}
	t.readers = &readers{scope: s, log: task.deps.NewLog()}
	t.partitioning = &partitioning{scope: s, readers: t.readers}
	t.tables = &tables{attempt: t}
	t.references = &referenceData{scope: s, tables: t.tables, journal: t.journal, apply: t.apply, held: map[string]referenceState{}}
	t.outputs = &outputs{scope: s, journal: t.journal, rejected: make([]rejectedRows, len(task.spec.Outputs))}
	task.publishAt, task.refreshStatus = time.Time{}, t.collectStatus
	return t
}

// keepState gives the attempt a journal and checkpoints, under the lease that it has claimed.
func (t *attempt) keepState(lease checkpoint.Lease, stored checkpoint.Stored) *fencedJournal {
	j := &fencedJournal{scope: t.scope, lease: lease, head: stored.Head, readers: t.readers, partitioning: t.partitioning}
	t.journal, t.outputs.journal, t.references.journal, t.opGrace = j, j, j, opGrace
	t.checkpointer = &periodicCheckpointer{
		scope: t.scope, journal: j, references: t.references, readers: t.readers, flushAndVerify: t.flushAndVerify,
		savedHead: stored.Head - uint64(len(stored.Journal)),
	}
	return j
}

func (t *attempt) close() {
	t.checkpointer.wait()
	t.collectStatus(time.Now())
	t.references.close()
	t.outputs.close()
	t.readers.close()
	t.fetcher.stop()
	if t.disk != nil {
		t.disk.Close()
	}
}

// recordAndApply notes new ops for the journal, and applies them.
func (t *attempt) recordAndApply(ops ...op) error {
	for _, o := range ops {
		t.journal.record(o)
		if err := t.apply(o); err != nil {
			return err
		}
	}
	return nil
}

// apply does an op, whether it is new or comes from the journal.
func (t *attempt) apply(o op) (err error) {
	defer catchInterruption(&err)
	t.applying = true
	defer func() { t.applying = false }()
	t.outputs.beginOp()
	if err := t.tables.begin(&o); err != nil {
		return err
	}
	switch o.kind {
	case tableOp: // tables.expect has read it
		return nil
	case openOp:
		t.readers.add(&partitionReader{opened: o, next: o.offset, end: o.end})
		return nil
	case expectOp:
		t.readers.expect(o)
		return nil
	case defineOp:
		return t.checkDefinition(o)
	case referenceOp:
		return t.references.use(o)
	case epochOp:
		t.readers.applyEpoch(o)
		return nil
	case floorOp, clockOp, cutOp, partitionCutOp:
		t.readers.remember(o)
		return nil
	case concludeOp:
		t.engine.Conclude()
	case readOp:
		err = t.readers.readTo(t.readers.of(o.partition), o.offset, o.at)
	case quietOp:
		t.engine.Quiet(o.partition, o.at)
	case finishOp:
		t.readers.of(o.partition).finish()
		t.engine.Finish(o.partition)
	case provisionalOp:
		t.engine.EmitProvisional()
	}
	if err != nil {
		return err
	}
	t.engine.Advance()
	if t.outputs.rejectedCount() >= sink.MaxDeadLetters {
		if err := t.flush(); err != nil {
			return err
		}
	}
	return t.checkMemory()
}

// emit is the engine's way out.
func (t *attempt) emit(output int, results *record.Results) {
	t.pulse()
	interruptOn(t.outputs.write(output, results))
}

// flush writes everything that is waiting. It must come between ops.
func (t *attempt) flush() error { return t.startFlush(true) }

// startFlush is flush, but unless it is told to wait, the last write may still be under way when it returns.
func (t *attempt) startFlush(wait bool) (err error) {
	defer catchInterruption(&err)
	t.flushAt = time.Time{}
	interruptOn(t.outputs.await())
	interruptOn(t.partitioning.checkKeys())
	if t.engine.Flush(); wait {
		interruptOn(t.outputs.await())
	}
	if err := t.outputs.flushDeadLetters(); err != nil || !t.role.sendDue() {
		return err
	}
	return t.role.sendNews()
}

// flushAndVerify emits everything, and confirms that the outputs still hold it. See periodicCheckpointer for the order.
func (t *attempt) flushAndVerify() error {
	for _, stage := range [...]func() error{t.flush, t.role.send, t.journal.barrier, t.outputs.verify} {
		if err := stage(); err != nil {
			return err
		}
	}
	return nil
}
