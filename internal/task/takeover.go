package task

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"tidemark/internal/checkpoint"
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/retry"
	"tidemark/internal/value"
)

// A takeover replaces a run's revision. One instance makes it, while the old ones go on writing:
//
//  1. It rebuilds the new and changed operators from the log, up to the offsets of the old tasks' checkpoints, and
//     repeats that until little is left (rebuild.go).
//  2. It puts a pause in the run's metadata. No old task starts under a pause, and those that run stand down.
//  3. It claims each old task, which fences any that has not, and writes what that has left (handover.go).
//  4. It rebuilds up to those last checkpoints, adds their unchanged operators, and stores that under new names.
//  5. It replaces the pause with a second one, and then checks that what it stored in 3 and 4 is still there.
//  6. It replaces the second pause with the new revision's metadata, by one compare-and-set.
//
// If it dies or freezes before 6, an old task ends the pause, and the old revision goes on from its own checkpoints.
// That also makes 6 fail. A failover loses only Redis's latest writes: if it loses some of 3 or 4 before the check, the
// check fails; if after, it loses the second pause too, and 6 fails.

const (
	// closeEnough is how long a round of the rebuild may take for the next to be the last.
	closeEnough = 300 * time.Millisecond
	// standDownPatience is how long running tasks get to save themselves before they are claimed regardless.
	standDownPatience = 5 * time.Second
	// laggingRest is the longest between two pauses while a partition lags. An idle task's checkpoint may not show that it has moved.
	laggingRest = 30 * time.Second
)

// Takeover is what a new revision needs to take a run over.
type Takeover struct {
	Spec *Spec
	// Open gives the dependencies of a task of either revision, and a function that closes them.
	Open    func(ID) (*Dependencies, func(), error)
	Archive Archive
	// InputPartitions lists the partitions of the inputs that the job has under a definition, and numbers their new topics.
	InputPartitions func(ctx context.Context, definition []byte, known record.TopicNumbers) ([]record.InputPartition, record.TopicNumbers, error)
	// OldRunning reports whether any instance may be running old tasks.
	OldRunning func(context.Context) bool
	// Report hears of the progress often, and must not block.
	Report func(Progress)
}

// Archive is what a takeover needs of the store, beyond what a task does.
type Archive interface {
	// PeekWatermarks gives a task's latest checkpoint without claiming it. The operators' segments may lack their bytes.
	PeekWatermarks(ctx context.Context, task string) (checkpoint.Stored, error)
	Tasks(ctx context.Context) ([]checkpoint.TaskInfo, error)
	// ForgetPlacement removes what the old tasks have told each other of their progress and their keys.
	ForgetPlacement(ctx context.Context) error
}

// Progress describes a takeover.
type Progress struct {
	Revision    int
	Read, Total int64 // offsets of the log
	Left        time.Duration
	Waiting     string // what holds it up, if anything
}

type takeover struct {
	*Takeover
	*task
	plan       *plan.Plan
	partitions []record.InputPartition

	stored        checkpoint.Versioned
	metadata      runMetadata // as in stored
	oldSpec       *Spec
	oldPlan       *plan.Plan
	oldPartitions []record.InputPartition
	oldIDs        []ID

	rebuild *rebuild
	lagging lagging
}

var errAlreadyTaken = errors.New("the run is not under an earlier revision")

func (o *Takeover) begin(ctx context.Context) (k *takeover, end func(), err error) {
	deps, closeDeps, err := o.Open(ID{})
	if err != nil {
		return nil, nil, err
	}
	deps.Publish = func(Status) {}
	k = &takeover{Takeover: o, task: newTask(ctx, ctx, o.Spec, deps, ID{})}
	k.logger, k.refreshStatus = deps.Log, func(time.Time) {}
	if k.plan, err = o.Spec.NewPlan(); err != nil {
		closeDeps()
		return nil, nil, err
	}
	return k, func() { k.discardRebuild(); closeDeps() }, nil
}

// Run returns nil once the run is no longer under an earlier revision. Any error but the context's is a refusal,
// after which the old revision goes on.
func (o *Takeover) Run(ctx context.Context) error {
	k, end, err := o.begin(ctx)
	if err != nil {
		return err
	}
	defer end()
	for failures := 0; ; failures++ {
		err := k.try()
		if err == nil || errors.Is(err, errAlreadyTaken) {
			return nil
		}
		k.abandonPause()
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if retry.IsPermanent(err) && !mustRestore(err) {
			return err
		}
		if errors.As(err, &k.lagging) {
			k.Report(Progress{Revision: o.Spec.Revision, Waiting: k.lagging.Error()})
		}
		k.warn("the takeover must wait, and the old revision goes on", "cause", err.Error())
		_ = retry.Sleep(ctx, retry.Backoff(failures))
	}
}

func (k *takeover) try() error {
	if err := k.readOld(); err != nil {
		return err
	}
	if k.metadata.Pause != "" { // of one that has died
		if err := k.setPause(""); err != nil {
			return err
		}
	}
	if err := k.approach(); err != nil {
		return err
	}
	old, err := k.pauseAndFinish(k.rebuild.change.NeedsOneCutTime())
	if err != nil {
		return err
	}
	defer k.discardRebuild() // what follows cannot be gone on from
	if err := k.rebuild.follow(old, true); err != nil {
		return err
	}
	return k.commit(old)
}

func (k *takeover) discardRebuild() {
	if k.rebuild != nil {
		k.rebuild.close()
		k.rebuild = nil
	}
}

// readOld reads the run's metadata, and lists the tasks of the revision that it describes.
func (k *takeover) readOld() error {
	before := k.metadata
	err := k.retry("reading the job's state", func(ctx context.Context) (err error) {
		k.stored, err = k.deps.Store.RunMetadata(ctx)
		return err
	})
	if err == nil {
		k.metadata, err = parseMetadata(k.stored)
	}
	switch {
	case err != nil:
		return err
	case k.stored.Format == 1:
		return retry.Permanent(errors.New("the job's state is from an earlier release, so run this release with the job file unchanged before you raise its revision"))
	case k.stored.Bytes == nil || max(k.metadata.Revision, 1) >= k.Spec.Revision:
		return errAlreadyTaken
	case before.Generation != k.metadata.Generation || before.Definition != k.metadata.Definition:
		k.discardRebuild()
	}
	_, err = k.listTasks()
	return err
}

// listTasks reports whether an input has gained partitions since the last call, which ends any rebuild.
func (k *takeover) listTasks() (grown bool, err error) {
	spec, _, closeDeps, err := k.openOld(ID{})
	if err != nil {
		return false, err
	}
	defer closeDeps()
	if k.oldPlan, err = spec.NewPlan(); err != nil {
		return false, err
	}
	before := slices.Concat(k.oldPartitions, k.partitions)
	if k.oldPartitions, err = k.listPartitions(k.oldPlan, spec.Definition); err != nil {
		return false, err
	}
	if k.partitions, err = k.listPartitions(k.plan, k.Spec.Definition); err != nil {
		return false, err
	}
	if grown = !slices.Equal(before, slices.Concat(k.oldPartitions, k.partitions)); grown {
		k.discardRebuild()
	}
	k.oldSpec, k.oldIDs = spec, tasksOf(k.oldPlan, k.oldPartitions)
	if k.keysMoved() { // the tasks of the added partitions have never started
		k.oldIDs = slices.DeleteFunc(k.oldIDs, func(id ID) bool { return id.Partition >= k.metadata.Partitions[0] })
	}
	return grown, nil
}

func (k *takeover) keysMoved() bool {
	return k.oldPlan.KeyTrusted && (!slices.Equal(partitionCounts(len(k.oldPlan.Inputs), k.oldPartitions), k.metadata.Partitions) ||
		unevenTopics(k.oldPlan, k.oldPartitions) != "")
}

func (k *takeover) listPartitions(p *plan.Plan, definition []byte) ([]record.InputPartition, error) {
	partitions, topics, err := k.InputPartitions(k.running, definition, topicsUnder(p, k.metadata.Topics))
	p.Topics = topics
	for receiver := range p.InternalPartitions() { // the internal topic may have more, or be yet to be made
		partitions = append(partitions, record.InputPartition{Input: len(p.Inputs), Partition: receiver})
	}
	return partitions, err
}

// Spare reports whether a partition is one of the internal topic that no task reads. That topic can only grow.
func Spare(p *plan.Plan, partition record.InputPartition) bool {
	return partition.Input == len(p.Inputs) && partition.Partition >= p.InternalPartitions()
}

func tasksOf(p *plan.Plan, partitions []record.InputPartition) (ids []ID) {
	for _, partition := range partitions {
		if id := Of(p, partition); !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids
}

// openOld gives a task as it is under the stored definition, outside the group.
func (k *takeover) openOld(id ID) (*Spec, *Dependencies, func(), error) {
	own, closeDeps, err := k.Open(id)
	if err != nil {
		return nil, nil, nil, err
	}
	var under func(definition []byte) (*Spec, *Dependencies, error)
	under = func(definition []byte) (*Spec, *Dependencies, error) {
		spec, deps, err := own.Under(definition)
		if err != nil {
			return nil, nil, err
		}
		spec.Revision, spec.Definition = k.metadata.Revision, definition
		for i := range spec.Outputs {
			spec.Outputs[i].DropOnError = true // the edit may be the cure for a row that blocks the old revision
		}
		deps.Group, deps.Under, deps.Publish = outsideGroup{deps.Group}, under, func(Status) {}
		deps.OverMemory, deps.Paused, deps.Indexes = nil, nil, nil
		return spec, deps, nil
	}
	spec, deps, err := under([]byte(k.metadata.Definition))
	if err != nil {
		closeDeps()
		return nil, nil, nil, retry.Permanent(fmt.Errorf("the old revision's last work must be finished under its own job file, but %w. "+
			"Keep that in the job file for this revision, and remove it afterwards", err))
	}
	return spec, deps, closeDeps, nil
}

// approach rebuilds until what is left would be quick, or gets no quicker.
func (k *takeover) approach() error {
	var staleSince time.Time
	for last, retryAt := time.Duration(-1), time.Now().Add(laggingRest); ; {
		began := time.Now()
		old, err := k.peek()
		if err == nil && old == nil {
			if old, err = k.pauseAndFinish(false); err == nil {
				err = k.setPause("")
			}
		}
		if err == nil && k.rebuild == nil {
			k.rebuild, err = k.newRebuild(old)
		}
		if err == nil {
			err = k.rebuild.follow(old, false)
		}
		if err != nil {
			k.discardRebuild()
			return err
		}
		// Another pause would be in vain until the partition that held up the last one has moved.
		if lowest, _ := passed(k.oldPlan, old); k.lagging.partition != "" && lowest < k.lagging.cut && began.Before(retryAt) && k.OldRunning(k.running) {
			k.Report(Progress{Revision: k.Spec.Revision, Waiting: k.lagging.Error()})
			if err := errors.Join(retry.Sleep(k.running, time.Second), k.readOld()); err != nil {
				return err
			}
			continue
		}
		took := time.Since(began)
		if took >= closeEnough && (last < 0 || took < last) {
			last = took
			continue
		}
		// Results wait while the last round reads all that has come since these checkpoints, so newer ones are worth waiting for.
		if staleSince.IsZero() {
			staleSince = time.Now()
		}
		if time.Since(staleSince) > min(2*k.oldSpec.CheckpointInterval, laggingRest) || !k.OldRunning(k.running) {
			return nil
		}
		if left, err := k.rebuild.timeToLogEnd(); err != nil || left < closeEnough {
			return err
		}
		if err := retry.Sleep(k.running, 2*pausePoll); err != nil {
			return err
		}
	}
}

// swap replaces the metadata that the takeover last saw.
func (k *takeover) swap(next runMetadata) error {
	proposed := next.encode()
	var standing checkpoint.Versioned
	err := k.retry("storing the job's state", func(ctx context.Context) (err error) {
		standing, err = k.deps.Store.SwapRunMetadata(ctx, k.stored, proposed)
		return err
	})
	if err == nil && !bytes.Equal(standing.Bytes, proposed) {
		err = checkpoint.ErrFenced
	}
	if err == nil {
		k.stored, k.metadata = standing, next
	}
	return err
}

func (k *takeover) setPause(token string) error {
	next := k.metadata
	next.Pause = token
	return k.swap(next)
}

// abandonPause lets the old revision go on at once. If it fails, the old tasks end the pause themselves.
func (k *takeover) abandonPause() {
	if next := k.metadata; next.Pause != "" {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(k.running), time.Second)
		defer cancel()
		next.Pause = ""
		_, _ = k.deps.Store.SwapRunMetadata(ctx, k.stored, next.encode())
	}
}

func (k *takeover) pauseAndFinish(level bool) ([]*oldTask, error) {
	began, running := time.Now(), k.OldRunning(k.running)
	pausedAt, err := k.now()
	if err == nil {
		err = k.setPause(rand.Text())
	}
	if err == nil {
		err = k.checkNotGrown()
	}
	for stoodDown := !running; err == nil && !stoodDown && time.Since(began) < standDownPatience; {
		if err = retry.Sleep(k.running, pausePoll/4); err == nil {
			stoodDown, err = k.allSaved(k.oldIDs, k.metadata.Suffix, pausedAt)
		}
	}
	if err != nil {
		return nil, err
	}
	old, err := k.finishAll(level)
	if err == nil {
		err = k.checkNotGrown()
	}
	return old, err
}

func (k *takeover) checkNotGrown() error {
	grown, err := k.listTasks()
	if grown {
		return errNewPartitions
	}
	return err
}

func (k *takeover) now() (now value.Time, err error) {
	err = k.retry("reading Redis's clock", func(ctx context.Context) (err error) {
		now, err = k.deps.Now(ctx)
		return err
	})
	return now, err
}

// allSaved reports whether each task has saved a checkpoint since that time, and has no journal after it.
func (k *takeover) allSaved(ids []ID, suffix string, since value.Time) (bool, error) {
	var infos []checkpoint.TaskInfo
	err := k.retry("reading the job's checkpoints", func(ctx context.Context) (err error) {
		infos, err = k.Archive.Tasks(ctx)
		return err
	})
	saved := map[string]bool{}
	for _, info := range infos {
		saved[info.Task] = info.CheckpointAt != 0 && info.CheckpointAt >= since-value.Millisecond && info.JournalLength == 0
	}
	return !slices.ContainsFunc(ids, func(id ID) bool { return !saved[id.String()+suffix] }), err
}

// commit is steps 4 to 6.
func (k *takeover) commit(old []*oldTask) error {
	now, err := k.now()
	if err != nil {
		return err
	}
	next := k.rebuild.metadata
	next.Generation = max(now, k.metadata.Generation+value.Tick)
	next.Suffix = suffixOf(next.Generation)
	tasks := k.rebuild.tasks
	if err = k.rebuild.spliceAll(old); err == nil {
		err = inParallel(len(tasks), func(i int) error { return k.rebuild.store(tasks[i], next.Suffix) })
	}
	if err == nil {
		err = k.retry("storing the job's state", k.Archive.ForgetPlacement)
	}
	if err == nil {
		err = k.setPause(rand.Text())
	}
	if err == nil {
		err = k.checkStored(old, next.Suffix)
	}
	if err == nil {
		err = k.swap(next)
	}
	if err == nil {
		lowest, _ := passed(k.oldPlan, old)
		k.logger.Info("this revision has taken over", "revision", k.Spec.Revision, "cut", DescribeWatermark(lowest),
			"records_read", k.rebuild.read, "took_ms", k.rebuild.readTook.Milliseconds())
	}
	return err
}

func (k *takeover) checkStored(old []*oldTask, suffix string) error {
	var empty value.Encoder
	saveOps(nil, &empty)
	for _, o := range old {
		if err := k.retry("confirming the old revision's last work", func(ctx context.Context) error { return o.lease.Append(ctx, o.head+1, empty.Bytes) }); err != nil {
			return err
		}
	}
	for _, t := range k.rebuild.tasks {
		for _, held := range t.references.held {
			if copied, err := t.references.keep(held.versions); err != nil || copied {
				return errors.Join(err, checkpoint.ErrFenced)
			}
		}
	}
	saved, err := k.allSaved(tasksOf(k.plan, k.partitions), suffix, 0)
	if err == nil && !saved {
		err = checkpoint.ErrFenced
	}
	return err
}
