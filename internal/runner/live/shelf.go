package live

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"tidemark/internal/fault"
	"tidemark/internal/job"
	"tidemark/internal/redisconn"
	"tidemark/internal/runner"
	"tidemark/internal/source"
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
	editions []edition // in order of time; replaced, never changed
}

// edition is one snapshot.
type edition struct {
	runner.Version
	rows []value.Value
	file os.FileInfo // nil for Redis hashes
}

func encodeRows(rows []value.Value) []byte {
	var e value.Encoder
	e.Row(rows)
	return e.Bytes
}

// refresh takes in new dated snapshots, or a change to the newest. It stops at the first bad one.
func (s *shelf) refresh(ctx context.Context) (changed bool, err error) {
	files := []source.SnapshotFile{{From: value.Beginning}}
	if s.input.Reference.RedisPrefix == "" {
		if files, err = source.ListSnapshots(*s.input.Reference); err != nil {
			return false, err
		}
	}
	now, first := value.TimeOf(time.Now()), len(s.editions) == 0
	for _, file := range files {
		kept := len(s.editions)
		var previous edition
		if kept > 0 && file.From <= s.editions[kept-1].From {
			kept--
			previous = s.editions[kept]
		}
		if file.From > now || previous.Digest != "" && file.From < previous.From {
			continue
		}
		next, err := s.readSteady(ctx, file, previous, first)
		if err != nil {
			return changed, err
		}
		s.editions = append(slices.Clone(s.editions[:kept]), next)
		changed = changed || next.Digest != previous.Digest
	}
	if len(s.editions) == 0 {
		return false, fmt.Errorf("%s, for any time up to now: %w", s.input.Reference.Path, os.ErrNotExist)
	}
	return changed, nil
}

func (s *shelf) readSteady(ctx context.Context, file source.SnapshotFile, previous edition, first bool) (edition, error) {
	next, err := s.read(ctx, file, previous)
	if err != nil || first || next.Digest == previous.Digest {
		return next, err
	}
	if len(next.rows) == 0 && len(previous.rows) > 0 {
		return next, errors.New("it has no rows now, which looks like a write that has only begun")
	}
	if err := fault.Sleep(ctx, steadyFor); err != nil {
		return next, err
	}
	again, err := s.read(ctx, file, next)
	if err == nil && again.Digest != next.Digest {
		err = errors.New("it is still being written")
	}
	return next, err
}

func (s *shelf) read(ctx context.Context, file source.SnapshotFile, previous edition) (next edition, err error) {
	if prefix := s.input.Reference.RedisPrefix; prefix != "" {
		next.rows, err = s.redis.ReadHashes(ctx, prefix)
	} else if next.file, err = os.Stat(file.Path); err == nil {
		if old := previous.file; old != nil && os.SameFile(old, next.file) && old.Size() == next.file.Size() && old.ModTime().Equal(next.file.ModTime()) {
			return previous, nil
		}
		next.rows, err = source.ReadReference(file.Path, s.input.Format)
	}
	next.From, next.Digest = file.From, fmt.Sprintf("%.16x", sha256.Sum256(encodeRows(next.rows)))
	return next, err
}

// CheckReferenceFiles reads the reference files that are at hand, and warns of those that are not.
func (p *Prepared) CheckReferenceFiles() error {
	for _, reference := range p.Plan.References {
		s := shelf{alias: reference.Alias, input: p.Job.Inputs[reference.Alias]}
		if s.input.Reference.RedisPrefix != "" {
			continue
		}
		if _, err := s.refresh(context.Background()); errors.Is(err, os.ErrNotExist) {
			p.Warnings = append(p.Warnings, fmt.Sprintf("reference data %s must be there when the job runs: %v", s.alias, err))
		} else if err != nil {
			return fmt.Errorf("reference data %s: %w", s.alias, err)
		}
	}
	return nil
}
