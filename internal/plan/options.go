package plan

import (
	"tidemark/internal/function"
	"tidemark/internal/record"
	"tidemark/internal/value"
)

// Options is what the planner needs beyond the query's text. Names match in any letter case.
type Options struct {
	File      string // for messages
	FirstLine int    // the line of File on which the query starts; 0 means 1
	Indent    int    // how many characters of File precede each line of the query

	// Inputs and References are the known sources. With Bare set, any name is accepted: a source joined with no
	// time bound is reference data, and every udf. or uda. is known.
	Inputs     []InputOptions
	References []string
	Bare       bool
	// Tables describes those of the References that follow a topic.
	Tables map[string]TableOptions `json:",omitempty"`

	Outputs   []string             // the known outputs; nil accepts any
	WhenEmpty map[string]WhenEmpty `json:",omitempty"` // by output
	Scripts   []function.Script

	// Broker says that events come from Kafka: metadata columns come from the record and * appends them.
	// Otherwise those names are ordinary fields.
	Broker bool

	CompatibilityLevel CompatibilityLevel

	IncludesStart bool       // windows cover [start, end)
	TimeZone      string     `json:",omitempty"` // whose calendar windows of days and longer follow; "" is UTC
	Retain        value.Time `json:",omitempty"` // how long state with no time bound is kept; 0 is for ever
	Repartition   int        // N from the job file, or 0
	// ReviseWithin, if not 0, is how long late events revise results for. With Settled, the run instead waits that long
	// before it gives a result, and the query is only checked.
	ReviseWithin value.Time
	Settled      bool

	OneTask bool // plan the Whole shape whatever the query allows
}

// InputOptions describes one stream.
type InputOptions struct {
	Name         string
	Topic        string           // identifies its events in stored state
	Topics       *record.TopicSet // nil unless it has several; Topic then describes them
	PartitionKey string           // the field that the topic is declared to be keyed by
	// DeduplicateBy lists dotted field names; DeduplicateWithin is value.Never to remember for ever.
	DeduplicateBy     []string
	DeduplicateWithin value.Time
}
