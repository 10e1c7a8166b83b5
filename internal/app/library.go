package app

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"tidemark/internal/checkpoint"
	"tidemark/internal/retry"
	"tidemark/internal/task"
	"tidemark/internal/value"
)

// blobMargin allows for the time between a task's last use of a snapshot and its checkpoint being switched.
const blobMargin = 10 * time.Minute

// library holds an instance's reference data and keeps it fresh. A snapshot that a task uses is copied to
// Redis, so that replay, on any instance, joins the data that the first pass joined.
type library struct {
	servers *Servers
	store   *checkpoint.Redis
	shelves []*shelf
	indexes task.Indexes

	mutex    sync.Mutex
	latest   map[*shelf][]edition
	versions map[string][]task.Version
	failures map[string]uint64
}

func newLibrary(p *Prepared, servers *Servers, store *checkpoint.Redis) *library {
	l := &library{
		servers: servers, store: store,
		latest: map[*shelf][]edition{}, versions: map[string][]task.Version{}, failures: map[string]uint64{},
	}
	for _, reference := range p.Plan.References {
		l.shelves = append(l.shelves, newShelf(p, reference.Alias, servers.Redis))
		l.failures[reference.Alias] = 0
	}
	return l
}

// start loads everything once, and then looks for changes until the context ends.
func (l *library) start(ctx context.Context, chores *sync.WaitGroup) error {
	for _, s := range l.shelves {
		switch _, err := l.refresh(ctx, s); {
		case err != nil && !l.hasRun(ctx):
			return fmt.Errorf("reference data %s: %w", s.alias, err)
		case err != nil:
			l.Refuse(s.alias, err)
		case len(s.editions) == 1 && s.editions[0].count == 0:
			l.servers.Log.Warn("reference data has no rows, so nothing joins to it", "input", s.alias)
		}
		chores.Go(func() { l.watch(ctx, s) })
	}
	return nil
}

// hasRun reports whether tasks have stored state, and with it the last good data. A bad file that did not
// stop the job must not keep it from coming back after a crash.
func (l *library) hasRun(ctx context.Context) bool {
	tasks, err := l.store.Tasks(ctx)
	return err == nil && slices.ContainsFunc(tasks, func(task checkpoint.TaskInfo) bool { return task.CheckpointAt > 0 || task.JournalLength > 0 })
}

func (l *library) watch(ctx context.Context, s *shelf) {
	for every := s.input.Reference.Refresh; every > 0 && retry.Sleep(ctx, every) == nil; {
		changed, err := l.refresh(ctx, s)
		if err != nil && ctx.Err() == nil {
			l.Refuse(s.alias, err)
		}
		if changed {
			l.servers.Log.Info("reference data refreshed", "input", s.alias)
			l.dropUnused(ctx)
		}
	}
}

func (l *library) refresh(ctx context.Context, s *shelf) (changed bool, err error) {
	err = s.refresh(ctx)
	var versions []task.Version
	for _, e := range s.editions {
		versions = append(versions, e.Version)
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	changed = !slices.Equal(versions, l.versions[s.alias])
	l.latest[s], l.versions[s.alias] = s.editions, versions
	return changed, err
}

// dropUnused deletes the snapshots that no task has used since before the oldest checkpoint.
func (l *library) dropUnused(ctx context.Context) {
	tasks, tasksErr := l.store.Tasks(ctx)
	now, err := l.servers.Redis.Now(ctx)
	oldest := now
	for _, task := range tasks {
		oldest = min(oldest, task.CheckpointAt)
	}
	if err = errors.Join(tasksErr, err); err == nil && oldest > 0 {
		err = l.store.DropBlobsUnusedSince(ctx, (now-oldest).Duration()+blobMargin)
	}
	if err != nil {
		l.servers.Log.Debug("old reference data stays in Redis for now", "error", err.Error())
	}
}

// Latest implements task.References.
func (l *library) Latest(alias string) []task.Version {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.versions[alias]
}

// Load implements task.References.
func (l *library) Load(ctx context.Context, digest string) (_ []value.Value, err error) {
	encoded, found := l.own(ctx, digest)
	if !found {
		if encoded, err = l.store.Blob(ctx, digest); err != nil {
			return nil, err
		}
	}
	d := value.Decoder{Bytes: encoded}
	return d.Row(), retry.Permanent(d.Err())
}

// Keep implements task.References.
func (l *library) Keep(ctx context.Context, digest string) (copied bool, err error) {
	err = l.store.KeepBlob(ctx, digest)
	if errors.Is(err, checkpoint.ErrNoBlob) {
		if encoded, found := l.own(ctx, digest); found {
			return true, l.store.PutBlob(ctx, digest, encoded)
		}
	}
	return false, err
}

// Size implements task.References.
func (l *library) Size(digest string) int {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, editions := range l.latest {
		if last := len(editions) - 1; last >= 0 && editions[last].Digest == digest {
			return cap(editions[last].rows)
		}
	}
	return 0
}

// own gives a snapshot that this instance has read for itself.
func (l *library) own(ctx context.Context, digest string) ([]byte, bool) {
	l.mutex.Lock()
	latest := maps.Clone(l.latest)
	l.mutex.Unlock()
	for s, editions := range latest {
		for _, e := range slices.Backward(editions) {
			if e.Digest == digest {
				return s.rowsOf(ctx, e)
			}
		}
	}
	return nil, false
}

// Refuse implements task.References.
func (l *library) Refuse(alias string, err error) {
	l.servers.Log.Error("reference data was not refreshed; the last good data stays in use", "input", alias, "error", err.Error())
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.failures[alias]++
}

func (l *library) errorCounts() map[string]uint64 {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return maps.Clone(l.failures)
}
