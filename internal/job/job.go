// Package job reads and checks the job file.
package job

import (
	"time"

	"tidemark/internal/format"
	"tidemark/internal/function"
	"tidemark/internal/kafkaconn"
	"tidemark/internal/objectstore"
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/redisconn"
	"tidemark/internal/value"
)

// Job is a checked job file: defaults applied, variables expanded, paths absolute and named files read.
type Job struct {
	Path      string
	Name      string
	Kafka     kafkaconn.Options
	Redis     redisconn.Options
	Start     Start
	Inputs    map[string]Input
	Outputs   map[string]Output
	Ordering  *Ordering // nil if the file has no event_ordering
	Functions []function.Script
	Triggers  []Trigger // if there are any, the job runs only when they fire

	Query       string
	QueryFile   string // where the query stands, for messages
	QueryLine   int    // how many lines of that file precede it
	QueryIndent int    // and how many characters precede each of its lines

	CompatibilityLevel  plan.CompatibilityLevel
	WindowsIncludeStart bool
	WindowsTimeZone     string // "" is UTC
	CheckpointInterval  time.Duration
	Memory              int64 // bytes; 0 means the container's limit
	Repartition         int

	Revision        int  // 1 or more; a higher one takes over the state of a lower
	AllowIncomplete bool // a revision goes on even if the log is too short to rebuild its state
	State           State

	Warnings []string // settings that are allowed but risky, each with its file and line
	Unset    []string // the variables that LoadOffline let pass
}

// Start is the first output time of a job's first run.
type Start struct {
	Now  bool
	Time value.Time // value.Beginning for earliest
}

// Ordering holds the tolerances.
type Ordering struct {
	OutOfOrder  value.Time
	LateArrival value.Time // value.Never for none
	Drop        bool
	// ReviseWithin is how far behind the watermark an event may be and still revise results; 0 under any other action.
	ReviseWithin value.Time `json:",omitempty"`
}

// Input is a stream, or reference data if Reference is set.
type Input struct {
	Topic        string             // may be "" if a storage trigger feeds the input
	Topics       *record.TopicSet   `json:",omitempty"` // nil unless it has several; Topic then describes them
	Kafka        *kafkaconn.Options // nil for the job's cluster
	Format       format.Options
	PartitionKey string
	Deduplicate  *Deduplicate
	Reference    *Reference
}

// Deduplicate drops repeated events of an input.
type Deduplicate struct {
	By     []string
	Within value.Time // value.Never to remember for ever
}

// Reference says where reference data lives: a file, whose path may hold {date} and {time}, Redis hashes, or a topic.
type Reference struct {
	Path        string               // or the URL, if there is Storage
	Storage     *objectstore.Options `json:"-"` // nil for local files
	DateFormat  string               // as ASA spells it; default yyyy-MM-dd
	TimeFormat  string               // default HH-mm
	RedisPrefix string
	Refresh     time.Duration // how often to look for a change

	Topic string             `json:",omitempty"`
	Table *plan.TableOptions `json:",omitempty"` // set with Topic
}
