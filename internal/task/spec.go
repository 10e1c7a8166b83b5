package task

import (
	"context"
	"log/slog"
	"time"

	"tidemark/internal/checkpoint"
	"tidemark/internal/job"
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/sink"
	kafkasink "tidemark/internal/sink/kafka"
	"tidemark/internal/source"
	"tidemark/internal/stream"
	"tidemark/internal/table"
	"tidemark/internal/value"
)

// Spec describes one run of a job. All of the run's tasks share it.
type Spec struct {
	Job     string
	Run     string // the namespace of its state: Job, or Job and a suffix for a bounded run
	NewPlan func() (*plan.Plan, error)
	// Definition is all that decides the run's results, in the form that Dependencies.Under takes.
	Definition []byte
	// Revision is as in the job file; 0 means 1. AllowIncomplete lets it take over even if the log is too short.
	Revision        int
	AllowIncomplete bool
	// Work says what else a bounded run's state is for. A run resumes only state with the same.
	Work    []string
	Rules   stream.Rules
	Broker  bool         // events come from Kafka, not from files
	Outputs []OutputSpec // as in the plan

	// From is the first output time, or value.Beginning; StartNow makes it the moment of the first start.
	From     value.Time
	StartNow bool
	// Bounded runs end, at the end of the log as it stood when they began, or earlier once past To.
	Bounded bool
	To      value.Time // the last output time, or value.Never

	CheckpointInterval time.Duration
}

// WithoutProvisional turns off the provisional results of every output.
func (s *Spec) WithoutProvisional() {
	for i := range s.Outputs {
		s.Outputs[i].Provisional = 0
	}
}

// OutputSpec describes one output.
type OutputSpec struct {
	Appends     bool // it adds rows, so they need a repeatable order and cannot simply be written again
	DropOnError bool
	Provisional time.Duration // how often open windows are written, or 0
	ID          []string
	Destination string // where its rows go, in words
	// RowID and FinalOnly say what to do with rows that can change, as in stream.OutputOptions.
	RowID     []string
	FinalOnly bool
}

// Dependencies is everything outside a task. Calls may fail: the task repeats them unless the error is permanent.
type Dependencies struct {
	// NewLog opens the plan's inputs. The internal topic of a Repartitioned plan is one more input after them.
	NewLog     func() source.Log
	NewSink    func(output int, writer sink.Writer) (sink.Sink, error)
	NewLetters func(writer sink.Writer) sink.DeadLetterWriter
	References References
	Tables     map[string]*table.Shared // the references that are tables, by their names in the plan
	Indexes    *Indexes                 // nil for a task that shares them with no other
	Log        *slog.Logger
	// Publish hears the task's status a few times a second, and must not block.
	Publish func(Status)
	// EmitRows says how many results a task may hold back for each output, to write them together.
	EmitRows func() int
	// OverMemory gives the memory limit if the process has outgrown it, or else 0. It may be nil.
	OverMemory func() int64
	// NewDisk gives an attempt its disk. If it is nil, all state stays in memory.
	NewDisk func() Disk
	// Notices gives the notices that stand about the inputs, to join those of the engine. It may be nil.
	Notices func() []string

	// The rest is nil for a run that keeps no state, such as one over files.
	Store   checkpoint.Store
	Now     func(context.Context) (value.Time, error) // the store's clock
	Group   Group
	Shuffle Shuffle
	Keys    KeyPlacements
	// Paused, if set, says that the run's metadata has lately had a pause. It must not block.
	Paused func() bool
	// Rebuilding reports whether an instance of a new revision is at work.
	Rebuilding func(context.Context) (bool, error)
	// Under gives the task as it was under an earlier definition.
	Under func(definition []byte) (*Spec, *Dependencies, error)
}

// Group is the consumer group that places tasks.
type Group interface {
	// Confirm fails unless this instance still holds the task.
	Confirm(ctx context.Context, task ID) error
	// Commit stores offsets for lag tools, and as a trace outside the Store that the task has run.
	Commit(ctx context.Context, offsets map[record.InputPartition]int64) error
	Committed(ctx context.Context) (map[record.InputPartition]int64, error)
}

// Shuffle is what a task needs to write to the internal topic.
type Shuffle interface {
	// Send appends fragments to partitions of the internal topic, in order.
	Send(ctx context.Context, fragments []kafkasink.Fragment) error
	// Pace notes how far in time a sender has read, and gives the lowest such time of the others.
	Pace(ctx context.Context, task string, progress value.Time) (slowest value.Time, err error)
}

// References holds the reference data, by its name in the plan.
type References interface {
	// Latest lists the versions in force, in order of time. It must not block.
	Latest(alias string) []Version
	// Load gives a version's records.
	Load(ctx context.Context, digest string) ([]value.Value, error)
	// Keep makes sure that a later owner of the task can load a version, and reports whether that took a copy.
	Keep(ctx context.Context, digest string) (copied bool, err error)
	// Size is the memory in which the instance holds a version, apart from its indexes.
	Size(digest string) int
	// Refuse reports that the latest versions do not fit the query.
	Refuse(alias string, err error)
}

// Version names one state of reference data by its contents.
type Version struct {
	From   value.Time
	Digest string
}

// RulesOf converts a job's tolerances. A job without any has no TIMESTAMP BY, and so no use for them.
func RulesOf(ordering *job.Ordering) stream.Rules {
	if ordering == nil {
		return stream.Rules{}
	}
	return stream.Rules{
		OutOfOrder: ordering.OutOfOrder, LateArrival: ordering.LateArrival, Drop: ordering.Drop,
		Revise: ordering.ReviseWithin > 0, ReviseWithin: ordering.ReviseWithin,
	}
}
