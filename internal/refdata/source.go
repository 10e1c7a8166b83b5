package refdata

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"time"

	"tidemark/internal/job"
	"tidemark/internal/objectstore"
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

// source is one set of reference data as it was last read.
type source struct {
	alias    string
	input    job.Input
	memory   int
	redis    *redisconn.Conn
	store    *objectstore.Store          // nil unless its files are objects, and until they are first listed
	path     string                      // of its files, in that store if there is one
	wait     func(context.Context) error // lets a writer go on for steadyFor
	versions []version                   // in order of time; replaced, never changed
}

// version is the rows that hold from one time on: one file, or all the hashes.
type version struct {
	task.Version
	count  int    // of its rows
	rows   []byte // encoded, which is far smaller, and held only for the newest, so that memory does not grow with a series
	path   string
	file   os.FileInfo // of a local file
	object string      // the version of an object
}

func newSource(input Input, redis *redisconn.Conn) *source {
	wait := func(ctx context.Context) error { return retry.Sleep(ctx, steadyFor) }
	return &source{alias: input.Alias, input: input.Input, memory: cmp.Or(input.Memory, math.MaxInt), redis: redis, path: input.Reference.Path, wait: wait}
}

// refresh reads what has changed. A version that cannot be read stays as it was, and the others are refreshed all the same.
func (s *source) refresh(ctx context.Context) error {
	files, err := s.list(ctx)
	if err != nil {
		return err
	}
	known := map[value.Time]version{}
	for _, v := range s.versions {
		known[v.From] = v
	}
	var versions []version
	var problems []error
	for _, file := range files {
		next, err := s.readSteady(ctx, file, known[file.From])
		if err != nil {
			problems, next = append(problems, err), known[file.From]
		}
		if next.Digest == "" {
			continue
		}
		if len(versions) > 0 {
			versions[len(versions)-1].rows = nil
		}
		versions = append(versions, next)
	}
	if versions != nil {
		s.versions = versions
	}
	return errors.Join(problems...)
}

// list includes the snapshots that an event may need before the next refresh is done.
func (s *source) list(ctx context.Context) (files []filesource.SnapshotFile, err error) {
	reference := *s.input.Reference
	if reference.RedisPrefix != "" {
		return []filesource.SnapshotFile{{From: value.Beginning}}, nil
	}
	if reference.Storage != nil && s.store == nil {
		if s.store, s.path, err = objectstore.Locate(*reference.Storage); err != nil {
			return nil, err
		}
	}
	horizon := value.TimeOf(time.Now().Add(2*reference.Refresh)) + stream.EarlyLimit
	files, err = filesource.ListSnapshots(ctx, s.store, s.path, reference.DateFormat, reference.TimeFormat)
	files = slices.DeleteFunc(files, func(file filesource.SnapshotFile) bool { return file.From > horizon })
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("%s, for any time up to now: %w", reference.Path, os.ErrNotExist)
	}
	return files, err
}

// readSteady reads a second time whatever may be half-written.
func (s *source) readSteady(ctx context.Context, file filesource.SnapshotFile, previous version) (version, error) {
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

// mayBePartOf reports whether v looks like the start of a rewrite of previous. Hashes change one by one, and
// some sets are always changing, so only a loss of hashes counts.
func (v version) mayBePartOf(previous version) bool {
	switch {
	case v.object != "": // it appears whole
		return false
	case v.file == nil:
		return v.count < previous.count
	case previous.file == nil:
		return time.Since(v.file.ModTime()).Abs() < steadyFor
	}
	return v.Digest != previous.Digest
}

func (s *source) read(ctx context.Context, file filesource.SnapshotFile, previous version) (next version, err error) {
	var rows []value.Value
	if prefix := s.input.Reference.RedisPrefix; prefix != "" {
		rows, err = s.redis.ReadHashes(ctx, prefix, s.memory)
	} else if s.store != nil {
		if next.object = file.Version; next.object != "" && next.object == previous.object {
			return previous, nil
		}
		rows, err = filesource.ReadReferenceWithin(ctx, s.store, file.Path, s.input.Format, s.memory)
	} else if next.file, err = os.Stat(file.Path); err == nil {
		if old := previous.file; old != nil && os.SameFile(old, next.file) && old.Size() == next.file.Size() && old.ModTime().Equal(next.file.ModTime()) {
			return previous, nil
		}
		rows, err = filesource.ReadReferenceWithin(ctx, nil, file.Path, s.input.Format, s.memory)
	}
	var encoded value.Encoder
	encoded.Row(rows)
	next.count, next.rows = len(rows), encoded.Bytes
	next.path, next.From, next.Digest = file.Path, file.From, fmt.Sprintf("%.16x", sha256.Sum256(next.rows))
	return next, err
}

// rowsOf gives a version's rows, unless they were dropped from memory and its file has changed since.
func (s *source) rowsOf(ctx context.Context, v version) ([]byte, bool) {
	if v.rows != nil || v.path == "" {
		return v.rows, true
	}
	again, err := s.read(ctx, filesource.SnapshotFile{Path: v.path}, version{})
	return again.rows, err == nil && again.Digest == v.Digest
}

// CheckFiles reads an input's files once. The error is os.ErrNotExist if they are not there. It reaches no server,
// so hashes and objects always pass.
func CheckFiles(input Input) error {
	if input.Reference.RedisPrefix != "" || input.Reference.Storage != nil {
		return nil
	}
	return newSource(input, nil).refresh(context.Background())
}
