// Package plan turns a syntax tree into a graph of operators with compiled expressions, and decides how the
// graph is spread over tasks.
//
// Planning has four passes. Binding makes a graph of nodes whose expressions are terms: they read
// variables, which have no column yet. Pruning walks back from the outputs and finds which variables, and
// which paths in them, anything reads. Shaping traces the keys of the stateful nodes back to the inputs.
// Lowering gives each read a column, compiles the terms to closures, and emits the operators.
package plan

import (
	"tidemark/internal/record"
	"tidemark/internal/value"
)

// Plan is a compiled query. Its expressions hold scratch space, so each task builds a Plan of its own.
type Plan struct {
	Inputs     []*Input     // sorted by name; value.Partition.Input indexes this
	References []*Reference // sorted by name
	Outputs    []*Output    // sorted by name, one for each name
	Operators  []Operator   // all of them, Inputs and Outputs included, each after its sources

	Shape          Shape
	ShapeReason    string // why, in a sentence for `check`
	Receivers      int    // the N of the Repartitioned shape
	Gathers        bool   // that shape has a gatherer, which runs the global steps
	CanRepartition bool   // the shape is Whole, and the repartition setting would spread it
	KeyTrusted     bool   // the Partitioned shape rests on a declared partition_key
	Stateful       bool   // some operator keeps state
	KeyChecks      []KeyCheck

	// Topics is set by whoever runs the plan, if an input has several.
	Topics record.TopicNumbers

	// Notify, if the engine sets it, hears what expressions find odd in the data: a subject, and a notice on it.
	Notify func(subject, text string)

	// Lookback is how far before a result's time the events behind it can lie, or value.Never when nothing bounds it.
	Lookback value.Time
	// Reach is the same for each Output, but leaves out deduplication that remembers for ever.
	Reach map[Operator]value.Time
	// Kinds has, by an output's name, the type of each of its Columns, or KindNull where the query does not say.
	Kinds map[string][]value.Kind
}

// Shape is how a plan is split into tasks.
type Shape uint8

// The shapes.
const (
	Whole         Shape = iota // one task reads every partition
	Partitioned                // one task for each partition number
	Repartitioned              // one task for each input partition, feeding Receivers more, which may feed a gatherer
)

// String is the shape's name.
func (s Shape) String() string { return [...]string{"whole", "partitioned", "repartitioned"}[s] }

// Row is what an expression reads.
type Row struct {
	Values []value.Value
	Time   value.Time // System.Timestamp()
}

// Expr is a compiled expression.
type Expr struct {
	// Eval computes it. An error names the failing expression, its line and column, and the offending type.
	// The result may share memory with the row, but never with the expression's scratch space.
	Eval func(*Row) (value.Value, error)
	// Column is the column that the expression merely reads, or -1.
	Column int
	// Text is the expression, normalised: the same whatever the query's formatting and letter case.
	Text string

	bound boundTerm
}

// Condition is a compiled predicate.
type Condition struct {
	Holds func(*Row) (bool, error)
	Text  string

	bound boundTerm
}
