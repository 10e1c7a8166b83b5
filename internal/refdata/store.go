// Package refdata reads a job's reference data from files or Redis hashes, and keeps it fresh.
//
// A Store has a source for each reference input, and a source has a version for each time from which other rows
// hold. A version is named by a digest of its rows. One that a task uses is copied to Redis, so that a replay, on any
// instance, joins the rows that the first pass joined even if the file has changed since.
package refdata

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"tidemark/internal/checkpoint"
	redisstore "tidemark/internal/checkpoint/redis"
	"tidemark/internal/job"
	"tidemark/internal/redisconn"
	"tidemark/internal/retry"
	"tidemark/internal/task"
	"tidemark/internal/value"
)

// blobMargin allows for the time between a task's last use of a version and its checkpoint being switched.
const blobMargin = 10 * time.Minute

// Store holds an instance's reference data. It implements task.References.
type Store struct {
	redis       *redisconn.Conn
	checkpoints *redisstore.Store
	log         *slog.Logger
	sources     []*source

	mutex    sync.Mutex
	latest   map[*source][]version
	names    map[string][]task.Version
	failures map[string]uint64
}

// Input is one set of reference data.
type Input struct {
	Alias  string
	Memory int // the process's limit, or 0
	job.Input
}

// NewStore makes a Store that has read nothing yet.
func NewStore(inputs []Input, redis *redisconn.Conn, checkpoints *redisstore.Store, log *slog.Logger) *Store {
	s := &Store{
		redis: redis, checkpoints: checkpoints, log: log,
		latest: map[*source][]version{}, names: map[string][]task.Version{}, failures: map[string]uint64{},
	}
	for _, input := range inputs {
		s.sources = append(s.sources, newSource(input, redis))
		s.failures[input.Alias] = 0
	}
	return s
}

// Start loads everything once, and then looks for changes until the context ends.
func (s *Store) Start(ctx context.Context, workers *sync.WaitGroup) error {
	for _, src := range s.sources {
		switch _, err := s.refresh(ctx, src); {
		case err != nil && !s.hasRun(ctx):
			return fmt.Errorf("reference data %s: %w", src.alias, err)
		case err != nil:
			s.Refuse(src.alias, err)
		case len(src.versions) == 1 && src.versions[0].count == 0:
			s.log.Warn("reference data has no rows, so nothing joins to it", "input", src.alias)
		}
		workers.Go(func() { s.watch(ctx, src) })
	}
	return nil
}

// ReadOnce is Start for a run that stores nothing and looks for no changes.
func (s *Store) ReadOnce(ctx context.Context) error {
	for _, src := range s.sources {
		if _, err := s.refresh(ctx, src); err != nil {
			return fmt.Errorf("reference data %s: %w", src.alias, err)
		}
	}
	return nil
}

// hasRun reports whether tasks have stored state, and with it the last good data. A bad file that did not
// stop the job must not keep it from coming back after a crash.
func (s *Store) hasRun(ctx context.Context) bool {
	tasks, err := s.checkpoints.Tasks(ctx)
	return err == nil && slices.ContainsFunc(tasks, func(task checkpoint.TaskInfo) bool { return task.CheckpointAt > 0 || task.JournalLength > 0 })
}

func (s *Store) watch(ctx context.Context, src *source) {
	for every := src.input.Reference.Refresh; every > 0 && retry.Sleep(ctx, every) == nil; {
		changed, err := s.refresh(ctx, src)
		if err != nil && ctx.Err() == nil {
			s.Refuse(src.alias, err)
		}
		if changed {
			s.log.Info("reference data refreshed", "input", src.alias)
			s.dropUnused(ctx)
		}
	}
}

func (s *Store) refresh(ctx context.Context, src *source) (changed bool, err error) {
	err = src.refresh(ctx)
	var names []task.Version
	for _, v := range src.versions {
		names = append(names, v.Version)
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	changed = !slices.Equal(names, s.names[src.alias])
	s.latest[src], s.names[src.alias] = src.versions, names
	return changed, err
}

// dropUnused deletes the versions that no task has used since before the oldest checkpoint.
func (s *Store) dropUnused(ctx context.Context) {
	tasks, tasksErr := s.checkpoints.Tasks(ctx)
	now, err := s.redis.Now(ctx)
	oldest := now
	for _, task := range tasks {
		oldest = min(oldest, task.CheckpointAt)
	}
	if err = errors.Join(tasksErr, err); err == nil && oldest > 0 {
		err = s.checkpoints.DropBlobsUnusedSince(ctx, (now-oldest).Duration()+blobMargin)
	}
	if err != nil {
		s.log.Debug("old reference data stays in Redis for now", "error", err.Error())
	}
}

// Latest implements task.References.
func (s *Store) Latest(alias string) []task.Version {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.names[alias]
}

// Load implements task.References.
func (s *Store) Load(ctx context.Context, digest string) (_ []value.Value, err error) {
	encoded, found := s.local(ctx, digest)
	if !found {
		if encoded, err = s.checkpoints.Blob(ctx, digest); err != nil {
			return nil, err
		}
	}
	d := value.Decoder{Bytes: encoded}
	return d.Row(), retry.Permanent(d.Err())
}

// Keep implements task.References.
func (s *Store) Keep(ctx context.Context, digest string) (copied bool, err error) {
	err = s.checkpoints.KeepBlob(ctx, digest)
	if errors.Is(err, checkpoint.ErrNoBlob) {
		if encoded, found := s.local(ctx, digest); found {
			return true, s.checkpoints.PutBlob(ctx, digest, encoded)
		}
	}
	return false, err
}

// Size implements task.References.
func (s *Store) Size(digest string) int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, versions := range s.latest {
		if last := len(versions) - 1; last >= 0 && versions[last].Digest == digest {
			return cap(versions[last].rows)
		}
	}
	return 0
}

// local gives the rows of a version that this instance has read for itself.
func (s *Store) local(ctx context.Context, digest string) ([]byte, bool) {
	s.mutex.Lock()
	latest := maps.Clone(s.latest)
	s.mutex.Unlock()
	for src, versions := range latest {
		for _, v := range slices.Backward(versions) {
			if v.Digest == digest {
				return src.rowsOf(ctx, v)
			}
		}
	}
	return nil, false
}

// Refuse implements task.References.
func (s *Store) Refuse(alias string, err error) {
	s.log.Error("reference data was not refreshed; the last good data stays in use", "input", alias, "error", err.Error())
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.failures[alias]++
}

// Failures counts, for each input, the refreshes that failed.
func (s *Store) Failures() map[string]uint64 {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return maps.Clone(s.failures)
}
