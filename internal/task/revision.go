package task

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"time"

	"tidemark/internal/checkpoint"
	"tidemark/internal/record"
	"tidemark/internal/retry"
	"tidemark/internal/value"
)

// ErrOtherRevision ends a task whose run is under another revision than its own. Usually that is a later one.
// It is an earlier one if Redis has lost the takeover, which must then be made again.
var ErrOtherRevision = errors.New("the job's state belongs to another revision")

var errPaused = errors.New("a new revision is taking over")

// pausePoll is how often a task that stands down looks at the run's metadata.
const pausePoll = 100 * time.Millisecond

// Standing is what a run's metadata says of its revision.
type Standing struct {
	Revision   int  // 0 if the job has not run
	Paused     bool // its tasks are to stand down for a takeover
	From       value.Time
	Definition []byte // nil in format 1
	Topics     record.TopicNumbers
	suffix     string
	generation value.Time
}

// ReadStanding reads the run's metadata.
func ReadStanding(ctx context.Context, store checkpoint.Store) (Standing, error) {
	stored, err := store.RunMetadata(ctx)
	if err != nil || stored.Bytes == nil {
		return Standing{}, err
	}
	if stored.Format == 1 {
		return Standing{Revision: 1}, nil
	}
	m, err := parseMetadata(stored)
	return Standing{max(m.Revision, 1), m.Pause != "", m.From, []byte(m.Definition), m.Topics, m.Suffix, m.Generation}, err
}

// parseMetadata gives the zero value for none, and for format 1.
func parseMetadata(stored checkpoint.Versioned) (m runMetadata, err error) {
	if stored.Bytes == nil || stored.Format == 1 {
		return m, nil
	}
	err = json.Unmarshal(stored.Bytes, &m)
	return m, damaged(err)
}

// Each takeover stores its tasks under new names, such as p3@5kq0f2, so it changes nothing until the metadata names them.
func suffixOf(generation value.Time) string { return "@" + strconv.FormatInt(int64(generation), 36) }

// StoredName is the name under which a task is stored.
func (s Standing) StoredName(task string) string { return task + s.suffix }

// TaskOf gives the task that a stored name belongs to, and reports whether it is of this revision.
func (s Standing) TaskOf(stored string) (task string, current bool) {
	task, _, _ = strings.Cut(stored, "@")
	return task, stored == task+s.suffix
}

// Outlived reports whether a stored name is left from an earlier revision, or from a takeover that can no longer succeed.
func (s Standing) Outlived(stored string) bool {
	if _, current := s.TaskOf(stored); current || s.suffix == "" {
		return false
	}
	_, digits, _ := strings.Cut(stored, "@")
	generation, _ := strconv.ParseInt(digits, 36, 64)
	return value.Time(generation) < s.generation
}

// mayRun parses stored metadata, and fails unless the task may work under it.
func (t *task) mayRun(stored checkpoint.Versioned) (runMetadata, error) {
	m, err := parseMetadata(stored)
	switch {
	case err != nil || t.spec.Bounded:
	case t.pause != "" && m.Pause != t.pause:
		err = checkpoint.ErrFenced
	case stored.Bytes != nil && max(m.Revision, 1) != max(t.spec.Revision, 1):
		err = retry.Permanent(ErrOtherRevision)
	case m.Pause != t.pause:
		err = errPaused
	}
	return m, err
}

// awaitTurn gives the run's metadata once no takeover is under way. It ends a pause whose maker has gone.
func (t *task) awaitTurn(ctx context.Context) (stored checkpoint.Versioned, m runMetadata, err error) {
	for {
		if stored, err = t.deps.Store.RunMetadata(ctx); err != nil {
			return stored, m, err
		}
		if m, err = t.mayRun(stored); !errors.Is(err, errPaused) {
			return stored, m, err
		}
		alive, err := t.deps.Rebuilding(ctx)
		if m.Pause = ""; err == nil && !alive {
			t.logger.Warn("the instance that was taking over has gone; this revision goes on")
			_, err = t.deps.Store.SwapRunMetadata(ctx, stored, m.encode())
		}
		if t.publishSometimes(time.Now()); err == nil {
			err = retry.Sleep(t.running, pausePoll)
		}
		if err != nil {
			return stored, m, err
		}
	}
}

// standDown saves the task for a takeover, which spares the instance that makes it the replay.
func (t *attempt) standDown() error {
	if err := t.checkpointer.saveLast(); retry.IsPermanent(err) || mustRestore(err) {
		return err
	}
	_ = retry.Sleep(t.running, pausePoll) // the word of a pause may outlast it
	return errPaused
}
