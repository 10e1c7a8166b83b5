package app

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"tidemark/internal/checkpoint"
	redisstore "tidemark/internal/checkpoint/redis"
	"tidemark/internal/kafkaconn"
	"tidemark/internal/record"
	"tidemark/internal/retry"
	"tidemark/internal/source"
	"tidemark/internal/task"
	"tidemark/internal/value"
)

const (
	// An instance looks whether its revision still stands every calmStandingEvery, and more often during a change.
	standingEvery, calmStandingEvery = 100 * time.Millisecond, time.Second
	// successorPatience is how long a superseded instance stays in the group for one of the new revision to join.
	successorPatience = 2 * time.Second
	// outlivedFor is how long an earlier revision's state stays, which is far more than a failover can lose.
	outlivedFor = time.Minute
)

var errSuperseded = errors.New("a later revision has taken over")

// RevisionStatus says where an instance stands among the job's revisions.
type RevisionStatus struct {
	Own     int            // as in its job file
	Running int            // the one that holds the job's state; 0 if the job has not run
	Rebuild *task.Progress // nil unless a new revision is getting ready

	standing task.Standing
}

// Superseded reports whether the instance will never run tasks again.
func (s RevisionStatus) Superseded() bool { return s.Running > s.Own }

func (s RevisionStatus) nextLook() time.Duration {
	if s.Rebuild != nil || s.standing.Paused {
		return standingEvery
	}
	return calmStandingEvery
}

// Revision gives what a running instance has last seen.
func (in *Instance) Revision() RevisionStatus {
	if status := in.revision.Load(); status != nil {
		return *status
	}
	return RevisionStatus{Own: in.spec.Revision}
}

// ReadRevision asks Redis.
func (in *Instance) ReadRevision(ctx context.Context) (RevisionStatus, error) {
	standing, err := task.ReadStanding(ctx, in.store)
	if err != nil {
		return RevisionStatus{}, err
	}
	status := RevisionStatus{Own: in.spec.Revision, Running: standing.Revision, standing: standing}
	note, err := in.store.Rebuilding(ctx)
	if progress := new(task.Progress); json.Unmarshal(note, progress) == nil && progress.Revision > status.Running {
		status.Rebuild = progress
	}
	return status, err
}

func (in *Instance) refreshRevision(ctx context.Context) (status RevisionStatus, err error) {
	if status, err = in.ReadRevision(ctx); err == nil {
		in.revision.Store(&status)
	}
	return status, err
}

func (in *Instance) rebuilding(ctx context.Context) (bool, error) {
	note, err := in.store.Rebuilding(ctx)
	return note != nil, err
}

// currentTasks lists the tasks of the revision that stands, under their plain names.
func currentTasks(ctx context.Context, store *redisstore.Store) (current []checkpoint.TaskInfo, err error) {
	standing, err := task.ReadStanding(ctx, store)
	if err != nil {
		return nil, err
	}
	all, err := store.Tasks(ctx)
	for _, info := range all {
		var ours bool
		if info.Task, ours = standing.TaskOf(info.Task); ours {
			current = append(current, info)
		}
	}
	return current, err
}

// checkRevision refuses a job file that cannot go on from the stored state, before anything is touched.
func (in *Instance) checkRevision(ctx context.Context) error {
	status, err := in.refreshRevision(ctx)
	switch {
	case err != nil || status.Running == 0:
		return err
	case status.Superseded():
		return errSuperseded
	}
	if notice := in.startNotice(status.standing); notice != "" {
		in.servers.Log.Warn(notice)
	}
	if status.Running < status.Own {
		return nil
	}
	err = task.CheckState(ctx, in.store, in.spec)
	if err == nil && in.rewritesResults(status.standing) {
		err = task.ErrOtherQuery
	}
	if errors.Is(err, task.ErrOtherQuery) {
		if outlook, failed := in.Diff(ctx); failed == nil {
			return fmt.Errorf("%w\n\n%s", task.ErrOtherQuery, outlook)
		}
	}
	return err
}

// rewritesResults reports whether the job file changes an output of running results, though its state fits.
func (in *Instance) rewritesResults(standing task.Standing) bool {
	if in.spec.Bounded || standing.Definition == nil || bytes.Equal(standing.Definition, in.spec.Definition) {
		return false
	}
	old, err := in.preparedUnder(standing.Definition)
	return err == nil && compare(old, in.Prepared).Rewrites()
}

// startNotice says that `start` has changed to no effect, or gives "".
func (in *Instance) startNotice(standing task.Standing) string {
	start := in.Job.Start
	if standing.Definition == nil || start.Now && standing.From != value.Beginning || !start.Now && start.Time == standing.From {
		return ""
	}
	return "`start` has changed, but it counts only at a job's first run, so this has no effect; " +
		"to write a stretch of history again, use `processor run --from T --to T --replace`"
}

// standBy keeps a superseded instance up and unready. Were it to exit, it would only be started again.
func (in *Instance) standBy(ctx context.Context) error {
	status := in.Revision()
	in.servers.Log.Error(fmt.Sprintf("this instance has revision %d, and revision %d has taken over, so it runs no tasks; "+
		"stop it or, to roll back, deploy its query with `revision: %d`", status.Own, status.Running, status.Running+1))
	<-ctx.Done()
	return nil
}

// joinInTurn is join while the instance's revision stands. Before that it takes over, and after that it stands by.
func (in *Instance) joinInTurn(ctx context.Context, m membership) error {
	if in.spec.Bounded {
		return in.join(ctx, m)
	}
	for ctx.Err() == nil {
		var status RevisionStatus
		err := in.retry(ctx, func() (err error) {
			status, err = in.refreshRevision(ctx)
			return err
		})
		switch {
		case err != nil:
		case status.Superseded():
			return in.standBy(ctx)
		case status.Running != 0 && status.Running < status.Own:
			err = in.takeOverOrWait(ctx)
		default:
			err = in.joinWhileStanding(ctx, m)
		}
		if err != nil && !errors.Is(err, task.ErrOtherRevision) {
			return unlessStopped(ctx, err)
		}
	}
	return nil
}

func (in *Instance) joinWhileStanding(ctx context.Context, m membership) error {
	joined, leave := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer leave()
	defer in.member.Store(nil)
	watcher.Go(func() {
		defer leave()
		for sweepAt := time.Now().Add(outlivedFor); retry.Sleep(joined, in.Revision().nextLook()) == nil; {
			status, err := in.refreshRevision(joined)
			switch {
			case err != nil:
			case status.Running != 0 && status.Running != status.Own:
				in.awaitSuccessor(joined)
				return
			case !sweepAt.IsZero() && time.Now().After(sweepAt) && in.forgetOutlived(joined, status.standing) == nil:
				sweepAt = time.Time{}
			}
		}
	})
	run := m.run
	m.run = func(ctx context.Context, name string) error {
		err := run(ctx, name)
		if errors.Is(err, task.ErrOtherRevision) {
			in.awaitSuccessor(joined)
		}
		return err
	}
	return in.join(joined, m)
}

// awaitSuccessor returns once an instance of another revision is joining the group. A broker makes a group that has
// been empty wait three seconds for its first assignment, which results would have to wait too.
func (in *Instance) awaitSuccessor(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, successorPatience)
	defer cancel()
	for {
		members, err := in.cluster.OtherMembers(ctx, in.spec.Run, "")
		if err != nil || slices.ContainsFunc(members, in.isOtherRevision) || retry.Sleep(ctx, standingEvery/4) != nil {
			return
		}
	}
}

func (in *Instance) isOtherRevision(member kafkaconn.Member) bool {
	var data memberData
	return json.Unmarshal(member.Data, &data) == nil && max(data.Revision, 1) != in.spec.Revision
}

func (in *Instance) forgetOutlived(ctx context.Context, standing task.Standing) error {
	all, err := in.store.Tasks(ctx)
	for _, info := range all {
		if err == nil && standing.Outlived(info.Task) {
			err = in.store.ForgetTask(ctx, info.Task)
		}
	}
	return err
}

func (in *Instance) takeover(report func(task.Progress)) *task.Takeover {
	return &task.Takeover{
		Spec: in.spec, Archive: in.store, Report: report,
		Open: func(id task.ID) (*task.Dependencies, func(), error) { return in.deps(id, new(runningTask)) },
		InputPartitions: func(ctx context.Context, definition []byte, known record.TopicNumbers) ([]record.InputPartition, record.TopicNumbers, error) {
			p, err := in.preparedUnder(definition)
			if err != nil {
				return nil, nil, retry.Permanent(err)
			}
			log := in.newLog(p.Inputs(in.servers), in.servers.Log)
			defer log.Close()
			source.SetTopics(log, known)
			partitions, err := log.Partitions(ctx)
			return partitions, source.TopicsOf(log), err
		},
		OldRunning: func(ctx context.Context) bool {
			members, err := in.Members(ctx)
			return err != nil || members > 0
		},
	}
}

// takeOverOrWait makes the takeover if no other instance is at it, and otherwise waits a moment.
func (in *Instance) takeOverOrWait(ctx context.Context) error {
	var progress atomic.Pointer[task.Progress]
	progress.Store(&task.Progress{Revision: in.spec.Revision})
	name := rand.Text()
	volunteer := func(ctx context.Context, ttl time.Duration) (bool, error) {
		note, _ := json.Marshal(progress.Load())
		return in.store.Volunteer(ctx, name, note, ttl)
	}
	if elected, err := volunteer(ctx, in.Job.Kafka.SessionTimeout); retry.IsPermanent(err) {
		return err
	} else if !elected {
		return retry.Sleep(ctx, standingEvery)
	}
	elected, resign := context.WithCancel(ctx)
	var renewer sync.WaitGroup
	renewer.Go(func() {
		defer resign()
		for retry.Sleep(elected, 2*standingEvery) == nil {
			if still, err := volunteer(elected, in.Job.Kafka.SessionTimeout); err == nil && !still {
				return
			}
			_, _ = in.refreshRevision(elected)
		}
	})
	_, err := in.admit(elected, true)
	if err == nil {
		err = in.takeover(func(p task.Progress) { progress.Store(&p) }).Run(elected)
	}
	if elected.Err() != nil {
		err = nil
	}
	resign()
	renewer.Wait()
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_, _ = volunteer(last, 0) // failing that, it expires
	if err != nil {
		return fmt.Errorf("revision %d cannot take over, and the job stays as it was: %w", in.spec.Revision, err)
	}
	return nil
}
