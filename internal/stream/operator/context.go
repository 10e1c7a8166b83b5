package operator

import (
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/value"
)

// Host is all that an operator can ask of the engine.
type Host interface {
	// DeadLetter reports a row on which an expression of the named operator failed.
	// It takes order by value: a pointer would escape, and cost its callers an allocation for every row.
	DeadLetter(name string, row []value.Value, order record.RowOrder, err error)
	// Notify tells the user of something odd in the data, once for each subject.
	Notify(subject, text string)
	// KnownUntil is value.Never until the input ends, and then the time from which unread events may exist.
	KnownUntil() value.Time
}

// Context is what the operators of one task share. It is a struct, because some of it is read for every row.
type Context struct {
	Host
	Plan *plan.Plan
	// Partition is the task's number. It is part of the order of the rows that windows emit.
	Partition int32
	// OpenPartitions counts the partitions of each of the plan's inputs that this task reads.
	OpenPartitions []int
	// CorrectsAtOnce says that no output appends and no operator sorts corrections, so late rows need not wait for the watermark to give them an order.
	CorrectsAtOnce bool
	// ResumedAt is the highest watermark of any input in the checkpoint that was loaded.
	ResumedAt value.Time
	// Pulse, if set, is called every few hundred rows.
	Pulse func()
	// Budget is nil if all state must stay in memory.
	Budget *Budget

	Provisional ProvisionalRound
	DryRun      dryRun

	sincePulse int // rows
	shared     map[any]any
}

// Shared returns the task's one value for a key, and makes it on first use. It is for what is not state but must
// outlive a running copy of an operator: there is a copy for each key under TIMESTAMP BY ... OVER, and the engine
// replaces them all when it gives memory back.
func Shared[T any](c *Context, key any, create func() *T) *T {
	if found, ok := c.shared[key]; ok {
		return found.(*T)
	}
	if c.shared == nil {
		c.shared = map[any]any{}
	}
	created := create()
	c.shared[key] = created
	return created
}

// worked counts the rows that an operator has emitted, and calls Pulse after each batch of them.
func (c *Context) worked(rows int) {
	if c.sincePulse += rows; c.sincePulse >= BatchRows && c.Pulse != nil {
		c.sincePulse = 0
		c.Pulse()
	}
}

// Beat calls Pulse during long work that emits no rows.
func (c *Context) Beat() { c.worked(BatchRows) }

// ProvisionalRound is one pass in which open windows emit their running values.
type ProvisionalRound struct {
	Active bool
	// Inputs lead to an output that wants provisional rows. No other Input gets rows during the round.
	Inputs map[Input]bool
	// Revisited lists the results that each window has worked out again. One that then does not reach the output,
	// because HAVING now fails or two sessions have merged, is retracted.
	Revisited map[plan.Operator][]ResultKey
	// EndBatch deals with those at once, for a window that has too many to list. All its rows so far must be flushed.
	EndBatch func()
}

// ResultKey names one result of a window: its end, and the hash of its group.
type ResultKey struct {
	End   value.Time
	Group int64
}

// Revisit notes that op has worked out a result again.
func (r *ProvisionalRound) Revisit(op plan.Operator, order *record.RowOrder) {
	r.Revisited[op] = append(r.Revisited[op], ResultKey{order.Time, order.Offset})
}
