package plan

import (
	"tidemark/internal/function"
	"tidemark/internal/matchrecognize"
	"tidemark/internal/record"
	"tidemark/internal/value"
)

// Operator is one node of the graph. Rows are lists of columns of a fixed width; where the columns vary
// (SELECT *), a column holds a record. An operator that several others read appears once.
type Operator interface{ Base() *Node }

// Node is what every operator has.
type Node struct {
	Name    string // for messages and metrics, unique in the plan: "stats: window"
	Sources []Operator
	Width   int    // the columns in each row that the operator gives
	State   *State // nil if it stores nothing
	// Lookback is how far before a watermark the events behind its state can lie, or value.Never.
	Lookback value.Time
}

// Base gives the common part of an operator.
func (n *Node) Base() *Node { return n }

// Input reads a stream. Its rows are the decoded Paths, followed by the Metadata columns.
type Input struct {
	Node
	Alias    string           // as Options spells it
	Topic    string           // from Options
	Topics   *record.TopicSet // likewise
	Time     ID               // names the topic and how its events are stamped
	Stamping ID               // Time, whatever the topic
	Paths    [][]string       // the fields to decode; an empty path is the whole event as a record
	Metadata []Metadata
	Declared []Declared // from CREATE TABLE
	// Complete, if set, says why a row that has just been decoded lacks a declared column.
	Complete    func(row []value.Value) error
	TimestampBy *Expr // nil: events take their arrival time
	// SetTime, if set, writes the time of a row that has just been decoded into its whole event. That spares
	// the projection after it a copy of the event, and changes no result.
	SetTime func(row []value.Value, t value.Time)
	Over    []Expr // the substream keys

	// Respelled lists the names of fields that the query spells in more than one letter case, and takes for one.
	Respelled []string
}

// Declared types one column of an input row. Every declared column is among the Paths.
type Declared struct {
	Column int
	Name   string
	Kind   value.Kind
}

// Metadata is a column that comes from the message, not from its payload.
type Metadata uint8

// The metadata columns.
const (
	EnqueuedTime  Metadata = iota // datetime; NULL if the message has no stamp
	ProcessedTime                 // datetime
	PartitionID                   // bigint
	Offset                        // bigint
	MessageKey                    // text
	Headers                       // record
	EventID                       // text, a GUID
	Topic                         // text
)

// Filter keeps the rows for which Where holds.
type Filter struct {
	Node
	Where Condition
}

// Project computes new columns.
type Project struct {
	Node
	Columns []Expr
}

// Apply gives a row for each element or field of Of, with two more columns: its index or name, and its value.
type Apply struct {
	Node
	Of     Expr
	Record bool // GetRecordProperties, not GetArrayElements
	Outer  bool
}

// Union gives the rows of all its sources, which have one width.
type Union struct{ Node }

// Deduplicate drops a row if a row with the same keys was kept at most Within earlier.
// SELECT DISTINCT is the case of all columns and Within 0.
type Deduplicate struct {
	Node
	Keys         []Expr
	Within       value.Time // value.Never: remember for ever
	KeepNullKeys bool       // rows with a NULL key all pass: a missing id says nothing about being a copy
}

// WindowKind is the kind of a Window.
type WindowKind uint8

// The window kinds. A tumbling window is a hopping one whose Hop equals its Size.
const (
	Hopping WindowKind = iota
	Sliding
	Session
	Snapshot
)

// Window groups rows. Its rows are the Keys followed by the Aggregates. Windows(...) is a Union of these.
type Window struct {
	Node
	Kind              WindowKind
	Size, Hop, Offset value.Time // Size is also a session's timeout
	// Calendar is set if the windows vary in length. Size and Hop are then only rough; grid.go has the exact edges.
	Calendar      *Calendar
	MaxDuration   value.Time // of a session
	IncludesStart bool       // a hopping window covers [start, end), not (start, end]
	SessionKeys   []Expr     // a session's OVER (PARTITION BY ...)
	Keys          []Expr
	Aggregates    []AggregateCall

	revising Revising
}

// AggregateCall is an aggregate with the expressions for its arguments, ORDER BY keys last.
type AggregateCall struct {
	Function function.Aggregate // its errors carry the call's position
	Args     []Expr
	Text     string

	bound boundTerm
}

// Analytic adds one column to each row for each of its Calls. No call reads another's column.
type Analytic struct {
	Node
	Calls []AnalyticCall
}

// AnalyticKind is the kind of an AnalyticCall.
type AnalyticKind uint8

// The analytic kinds.
const (
	Lag AnalyticKind = iota // LAST is Lag with Offset 0
	IsFirst
	AggregateOver
	Anomaly
)

// AnalyticCall is one function with an OVER clause.
type AnalyticCall struct {
	Kind          AnalyticKind
	Keys          []Expr
	Duration      value.Time // LIMIT DURATION, or ISFIRST's interval
	When          *Condition
	Value         Expr  // Lag; Anomaly, where it gives a float or NULL
	Offset        int   // Lag
	Default       *Expr // Lag
	IncludesStart bool  // IsFirst
	Aggregate     AggregateCall
	NewDetector   func() function.Detector
	Text          string

	bound boundTerm
}

// Match gives a row for each match of a pattern: the program's registers, then its classifier if it has one.
type Match struct {
	Node
	Keys    []Expr
	Fields  []Expr // what each of the program's registers follows
	Program *matchrecognize.Program
	Text    []string // the pattern and its conditions, normalised

	pattern    string
	registers  []matchrecognize.Register
	conditions []*Condition // of each variable, over the registers
}

// JoinKind says what a join gives for a left row.
type JoinKind uint8

// The join kinds.
const (
	Inner     JoinKind = iota // a row for each match: the left columns, then the right
	LeftOuter                 // the same, or one row with NULLs on the right
	LeftSemi                  // the left columns alone, once, at the first match
)

// Matching is the ON clause of a join. Rows match when their keys are equal and not NULL, and Residual holds.
type Matching struct {
	Kind                JoinKind
	LeftKeys, RightKeys []Expr     // each over its own side's row
	Residual            *Condition // over the left columns followed by the right
	Equalities          []string   // of each pair of keys, as the query spells it
	Strict              bool       // text never matches the number that it spells, as in ASA
}

// Join matches two streams whose rows satisfy Lower <= t(right) - t(left) <= Upper.
type Join struct {
	Node
	Matching
	Lower, Upper value.Time
}

// Reference is a set of reference data.
type Reference struct {
	Alias    string
	Declared []Declared // from CREATE TABLE; Column is unused
	Table    *Table     // nil unless its rows change one by one
}

// ReferenceJoin matches a stream with reference data. A right row is one column for each of Paths.
type ReferenceJoin struct {
	Node
	Matching
	Reference *Reference
	Paths     [][]string // an empty path is the whole record
	// LeftShape and RightShape are set when Residual can hold only if these two shapes touch.
	LeftShape, RightShape *Expr
	Lookup                *TableLookup // set if the Reference is a Table
}

// Shuffle marks where a Repartitioned plan crosses the internal topic: rows with equal Keys reach one
// receiver, so with no Keys all rows do. Exactly one operator reads it. Operators before it keep no state.
type Shuffle struct {
	Node
	Route ID // names the Keys by their meaning
	Keys  []Expr
}

// Output hands rows to a sink.
type Output struct {
	Node
	Rows    ID // names its rows and columns by their meaning
	Alias   string
	Columns []string // nil when they vary: each row is then one record
	Grouped bool     // every row comes from a window
	// NeverNull and TimeColumns name the columns known to be non-null, and those that hold the row's timestamp.
	NeverNull, TimeColumns []string
	// GroupColumns names those that stay the same from one row of a group to the next, if all rows come straight from
	// tumbling, hopping or sliding windows.
	GroupColumns []string
	WhenEmpty    WhenEmpty
	// Lacks says what the columns would need to tell one row from another, or gives "" if they may be enough.
	Lacks func(columns []string) string
}
