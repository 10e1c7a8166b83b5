package live

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"tidemark/internal/checkpoint"
	"tidemark/internal/fault"
	"tidemark/internal/runner"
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

	mutex    sync.Mutex
	latest   map[string][]edition
	versions map[string][]runner.Version
	failures map[string]uint64
}

func newLibrary(p *Prepared, servers *Servers, store *checkpoint.Redis) *library {
	l := &library{
		servers: servers, store: store,
		latest: map[string][]edition{}, versions: map[string][]runner.Version{}, failures: map[string]uint64{},
	}
	for _, reference := range p.Plan.References {
		l.shelves = append(l.shelves, &shelf{alias: reference.Alias, input: p.Job.Inputs[reference.Alias], redis: servers.Redis})
		l.failures[reference.Alias] = 0
	}
	return l
}

// start loads everything once, and then looks for changes until the context ends.
func (l *library) start(ctx context.Context, chores *sync.WaitGroup) error {
	for _, s := range l.shelves {
		if _, err := l.refresh(ctx, s); err != nil {
			return fmt.Errorf("reference data %s: %w", s.alias, err)
		}
		chores.Go(func() { l.watch(ctx, s) })
	}
	return nil
}

func (l *library) watch(ctx context.Context, s *shelf) {
	for every := s.input.Reference.Refresh; every > 0 && fault.Sleep(ctx, every) == nil; {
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
	if changed, err = s.refresh(ctx); !changed {
		return false, err
	}
	var versions []runner.Version
	for _, e := range s.editions {
		versions = append(versions, e.Version)
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.latest[s.alias], l.versions[s.alias] = s.editions, versions
	return true, err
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

// Latest implements runner.References.
func (l *library) Latest(alias string) []runner.Version {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.versions[alias]
}

// Load implements runner.References.
func (l *library) Load(ctx context.Context, digest string) ([]value.Value, error) {
	own, found := l.find(digest)
	if !found {
		stored, err := l.store.Blob(ctx, digest)
		if err != nil {
			return nil, fmt.Errorf("the reference data that the checkpoint names: %w", err)
		}
		d := value.Decoder{Bytes: stored}
		return d.Row(), fault.Permanent(d.Err())
	}
	err := l.store.KeepBlob(ctx, digest)
	if errors.Is(err, checkpoint.ErrNoBlob) {
		err = l.store.PutBlob(ctx, digest, encodeRows(own.rows))
	}
	return own.rows, err
}

func (l *library) find(digest string) (edition, bool) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, editions := range l.latest {
		for _, e := range editions {
			if e.Digest == digest {
				return e, true
			}
		}
	}
	return edition{}, false
}

// Refuse implements runner.References.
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
