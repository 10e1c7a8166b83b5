// Package trigger decides when a job's bounded runs start, and keeps their history.
//
// A Machine does the deciding, with no I/O and no clock. A Firer is the loop around it: it stores each new
// State, and only then acts on it. So a run passes through these stored steps, and a crash between any two
// leaves the next owner to go on from the last:
//
//	waiting   queued in the same write that moves the trigger's position (a time, offsets or files seen)
//	running   whoever fires executes it, under a number that names its checkpoint, so it resumes
//	done      and listed as litter; only now is the checkpoint removed, so no row is appended twice
package trigger

import (
	"fmt"
	"slices"
	"time"

	"tidemark/internal/job"
	"tidemark/internal/value"
)

const (
	// maxOpen is how many runs may be waiting or running. Past it, causes stay where they are until there is room.
	maxOpen = 100
	// keptRuns is how many failed runs the history keeps, and also how many other finished ones.
	keptRuns = 100
)

// Status is how far a run has come.
type Status string

// The statuses.
const (
	Waiting Status = "waiting"
	Running Status = "running"
	Done    Status = "done"
	Failed  Status = "failed"  // out of retries; it keeps its checkpoint for a rerun
	Refused Status = "refused" // its cause could not be made into a run
)

// Work is what a run reads.
type Work struct {
	// From and To bound the results to (From, To]. Both are 0 for the whole log as it stands.
	From, To value.Time `json:",omitempty"`
	// File is a path inside the trigger's directory, which must still be at that Version.
	File, Version string `json:",omitempty"`
}

// Run is one entry of the history.
type Run struct {
	ID uint64
	Work
	Cause    string
	Interval bool   `json:",omitempty"` // one of the contiguous ranges of a schedule or tumbling window
	Request  string `json:",omitempty"` // the command that queued it, so that sending that again adds nothing

	Status         Status
	Failures       int        `json:",omitempty"`
	NotBefore      value.Time `json:",omitempty"`
	Started, Ended value.Time `json:",omitempty"`
	Note           string     `json:",omitempty"` // what it waits for, its summary, or its error
}

func (r *Run) open() bool { return r.Status == Waiting || r.Status == Running }

// Covering puts the run's work in words.
func (r *Run) Covering() string {
	switch {
	case r.File != "":
		return fmt.Sprintf("%q", r.File)
	case r.To != 0:
		return fmt.Sprintf("(%s, %s]", FormatTime(r.From), FormatTime(r.To))
	case r.Status == Refused:
		return "-"
	default:
		return "the whole log"
	}
}

// FormatTime writes a time as the history shows it.
func FormatTime(t value.Time) string { return t.Go().Format(time.RFC3339Nano) }

// State is all that is stored of one trigger of one job.
type State struct {
	Format  int
	Type    job.TriggerType
	Stopped bool
	Problem string `json:",omitempty"` // why its directory or topic cannot be read

	// Intervals have been queued for (Origin, Through], and a schedule's times dealt with up to Checked.
	Origin, Through, Checked value.Time
	// DoubtUntil is the end of the latest failed interval that the history no longer holds.
	DoubtUntil value.Time
	Offsets    map[int32]int64 `json:",omitempty"` // of the next record to read, by partition

	Runs   []Run    // by ID
	Litter []uint64 `json:",omitempty"` // finished runs whose checkpoints are still to be removed
	LastID uint64
	// Succeeded and Failed count runs, and Unreadable the records that the condition could not judge.
	Succeeded, Failed, Unreadable uint64

	// files holds the version of each file seen. It can be large, so only fileChanges is written.
	files       map[string]string
	fileChanges []FileChange
}

// Count counts the runs in the history that have a status.
func (s *State) Count(status Status) (n int) {
	for i := range s.Runs {
		if s.Runs[i].Status == status {
			n++
		}
	}
	return n
}

func (s *State) room() int { return maxOpen - s.Count(Waiting) - s.Count(Running) }

// find gives the newest run that passes a test, or nil.
func (s *State) find(test func(*Run) bool) *Run {
	for i := range slices.Backward(s.Runs) {
		if test(&s.Runs[i]) {
			return &s.Runs[i]
		}
	}
	return nil
}

// covers reports whether every interval that overlaps (from, to] is done.
func (s *State) covers(from, to value.Time) bool {
	return from >= max(s.Origin, s.DoubtUntil) && to <= s.Through &&
		s.find(func(r *Run) bool { return r.Interval && r.Status != Done && r.From < to && r.To > from }) == nil
}

// trim drops the oldest finished runs. Failures are counted apart, so that successes never hide one.
func (s *State) trim() {
	failed, others := s.Count(Failed), s.Count(Done)+s.Count(Refused)
	kept := s.Runs[:0]
	for _, r := range s.Runs {
		switch {
		case r.Status == Failed && failed > keptRuns:
			failed--
			s.Litter = append(s.Litter, r.ID)
			if r.Interval {
				s.DoubtUntil = max(s.DoubtUntil, r.To)
			}
		case (r.Status == Done || r.Status == Refused) && others > keptRuns:
			others--
		default:
			kept = append(kept, r)
		}
	}
	s.Runs = kept
}

// WithCheckpoints lists the runs that may have left state in Redis.
func (s *State) WithCheckpoints() []uint64 {
	ids := slices.Clone(s.Litter)
	for _, r := range s.Runs {
		if r.open() || r.Status == Failed {
			ids = append(ids, r.ID)
		}
	}
	return ids
}

// DoneUntil is the time up to which every interval that the history holds is done.
func (s *State) DoneUntil() value.Time {
	until := s.Through
	for _, r := range s.Runs {
		if r.Interval && r.Status != Done {
			until = min(until, r.From)
		}
	}
	return until
}
