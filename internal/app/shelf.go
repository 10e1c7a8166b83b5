package app

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"tidemark/internal/job"
	"tidemark/internal/redisconn"
	"tidemark/internal/retry"
	filesource "tidemark/internal/source/file"
	"tidemark/internal/stream"
	"tidemark/internal/task"
	"tidemark/internal/value"
)

// steadyFor is how long changed data must stay the same before it is used. Half a CSV file, or half of a
// set of hashes, looks just like the whole.
const steadyFor = time.Second

// shelf is one set of reference data as it was last read.
type shelf struct {
	alias    string
	input    job.Input
	redis    *redisconn.Conn
	wait     func(context.Context) error // lets a writer go on for steadyFor
	editions []edition                   // in order of time; replaced, never changed
}

// edition is one snapshot.
type edition struct {
	task.Version
	count int    // of its rows
	rows  []byte // encoded, which is far smaller, and held only for the newest, so that memory does not grow with a series
	path  string
	file  os.FileInfo // nil for Redis hashes
}

func newShelf(p *Prepared, alias string, redis *redisconn.Conn) *shelf {
	wait := func(ctx context.Context) error { return retry.Sleep(ctx, steadyFor) }
	return &shelf{alias: alias, input: p.Job.Inputs[alias], redis: redis, wait: wait}
}

// refresh reads what has changed. A snapshot that cannot be read stays as it was, and holds no other back.
func (s *shelf) refresh(ctx context.Context) error {
	files, err := s.list()
	if err != nil {
		return err
	}
	known := map[value.Time]edition{}
	for _, e := range s.editions {
		known[e.From] = e
	}
	var editions []edition
	var problems []error
	for _, file := range files {
		next, err := s.readSteady(ctx, file, known[file.From])
		if err != nil {
			problems, next = append(problems, err), known[file.From]
		}
		if next.Digest == "" {
			continue
		}
		if len(editions) > 0 {
			editions[len(editions)-1].rows = nil
		}
		editions = append(editions, next)
	}
	if editions != nil {
		s.editions = editions
	}
	return errors.Join(problems...)
}

// list includes the snapshots that an event may need before the next refresh is done.
func (s *shelf) list() ([]filesource.SnapshotFile, error) {
	reference := *s.input.Reference
	if reference.RedisPrefix != "" {
		return []filesource.SnapshotFile{{From: value.Beginning}}, nil
	}
	horizon := value.TimeOf(time.Now().Add(2*reference.Refresh)) + stream.EarlyLimit
	files, err := filesource.ListSnapshots(reference.Path, reference.DateFormat, reference.TimeFormat)
	files = slices.DeleteFunc(files, func(file filesource.SnapshotFile) bool { return file.From > horizon })
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("%s, for any time up to now: %w", reference.Path, os.ErrNotExist)
	}
	return files, err
}

// readSteady reads a second time whatever may be half-written.
func (s *shelf) readSteady(ctx context.Context, file filesource.SnapshotFile, previous edition) (edition, error) {
	next, err := s.read(ctx, file, previous)
	if err != nil || !next.mayBePartOf(previous) {
		return next, err
	}
	if err := s.wait(ctx); err != nil {
		return next, err
	}
	again, err := s.read(ctx, file, next)
	switch {
	case err != nil:
	case again.file != nil && again.Digest != next.Digest:
		err = fmt.Errorf("%s is still being written", file.Path)
	case again.file == nil && again.count == 0:
		err = errors.New("all its hashes are gone from Redis")
	case again.file == nil && again.count > next.count && again.mayBePartOf(previous):
		err = errors.New("its hashes are still being written")
	}
	return again, err
}

// mayBePartOf reports whether e looks like the start of a rewrite of previous. Hashes change one by one, and
// some sets never rest, so only a loss of hashes counts.
func (e edition) mayBePartOf(previous edition) bool {
	switch {
	case e.file == nil:
		return e.count < previous.count
	case previous.file == nil:
		return time.Since(e.file.ModTime()).Abs() < steadyFor
	}
	return e.Digest != previous.Digest
}

func (s *shelf) read(ctx context.Context, file filesource.SnapshotFile, previous edition) (next edition, err error) {
	var rows []value.Value
	if prefix := s.input.Reference.RedisPrefix; prefix != "" {
		rows, err = s.redis.ReadHashes(ctx, prefix)
	} else if next.file, err = os.Stat(file.Path); err == nil {
		if old := previous.file; old != nil && os.SameFile(old, next.file) && old.Size() == next.file.Size() && old.ModTime().Equal(next.file.ModTime()) {
			return previous, nil
		}
		rows, err = filesource.ReadReference(file.Path, s.input.Format)
	}
	var encoded value.Encoder
	encoded.Row(rows)
	next.count, next.rows = len(rows), encoded.Bytes
	next.path, next.From, next.Digest = file.Path, file.From, fmt.Sprintf("%.16x", sha256.Sum256(next.rows))
	return next, err
}

// rowsOf gives an edition's rows, unless they were let go and its file has changed since.
func (s *shelf) rowsOf(ctx context.Context, e edition) ([]byte, bool) {
	if e.rows != nil || e.file == nil {
		return e.rows, true
	}
	again, err := s.read(ctx, filesource.SnapshotFile{Path: e.path}, edition{})
	return again.rows, err == nil && again.Digest == e.Digest
}

// CheckReferenceFiles reads the reference files that are at hand, and warns of those that are not.
func (p *Prepared) CheckReferenceFiles() error {
	for _, reference := range p.Plan.References {
		s := newShelf(p, reference.Alias, nil)
		if s.input.Reference.RedisPrefix != "" {
			continue
		}
		if err := s.refresh(context.Background()); errors.Is(err, os.ErrNotExist) {
			p.Warnings = append(p.Warnings, fmt.Sprintf("reference data %s must be there when the job runs: %v", s.alias, err))
		} else if err != nil {
			return fmt.Errorf("reference data %s: %w", s.alias, err)
		}
	}
	return nil
}
