// Package stream is the engine. It stamps events with their time, keeps watermarks, runs a plan's operators, and saves
// and loads their state.
//
// An Engine is a plain state machine with no I/O, goroutines or clock. The caller feeds it the events
// of one partition at a time and then calls Advance; rows come out through Config.Emit. The rows depend
// only on each partition's events and on the clock readings that were passed in, never on how events
// were cut into batches or how partitions took turns. That is why a replay after a crash gives the same rows.
//
// An event goes through these files in turn:
//
//	input.go      gives it a time (input.stamp), by the rules in watermark.go
//	revise.go     lets it keep that time even if it is late, where late events revise
//	graph.go      pushes it through the operators, which builders.go finds in the packages under operator/
//	output.go     puts the results in order if the output needs that, and gives each its version
//	changes.go    makes rewrites and deletions of retractions, where results can change
//
// Under TIMESTAMP BY ... OVER, substreams.go runs a small graph for each key. A Repartitioned plan runs as Senders,
// Receivers and perhaps a Gatherer, joined by package shuffle. The layout of a checkpoint is in checkpoint.go.
package stream

import (
	"slices"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/operator"
	"tidemark/internal/stream/shuffle"
	"tidemark/internal/value"
)

// Role says which part of a plan an engine runs.
type Role uint8

// The roles. All but Entire are parts of a Repartitioned plan, in the order in which rows pass them.
const (
	Entire Role = iota
	Sender
	Receiver
	Gatherer
)

// Rules are the ordering settings.
type Rules struct {
	OutOfOrder  value.Time
	LateArrival value.Time // value.Never for no limit
	Drop        bool
	// Revise lets an event keep its own time if that is at most ReviseWithin behind its partition's watermark.
	Revise       bool
	ReviseWithin value.Time
	// Off applies no rule and holds everything until the input ends, as ASA's local runs do.
	Off bool
}

// OutputOptions says how one output wants its rows.
type OutputOptions struct {
	// Ordered rows come in RowOrder, so that a position means the same row on replay.
	// Otherwise they come as soon as they are known.
	Ordered bool
	// ProvisionalID, if set, asks for provisional rows, and names the columns that identify a document.
	ProvisionalID []string
	// RowID names the columns that identify a document, where rows can change; see plan.Updates.
	RowID []string
	// FinalOnly holds back rows that can change until the input ends. They are not part of a checkpoint.
	FinalOnly bool
}

// Config describes an engine.
type Config struct {
	Plan      *plan.Plan
	Role      Role
	Rules     Rules
	Broker    bool  // events come from Kafka, not from files
	Partition int32 // the task's number, which windows stamp on their rows

	Outputs  []OutputOptions // one for each output of the plan
	From, To value.Time      // only rows with From <= time <= To are emitted

	// Emit receives rows during Flush, and earlier when EmitRows() of them are waiting.
	Emit     func(output int, results *record.Results)
	EmitRows func() int
	// Pulse, if set, is called every few hundred rows, however few of them reach an output. It may call Stats.
	// It and Emit may panic to cut a long call short, after which the engine must be fed no more.
	Pulse func()

	// KeySample is how many values of a declared partition_key to watch; see TakeSampledKeys.
	KeySample int

	Link Link // for any role but Entire

	Spill Spill // nil keeps all state in memory

	// Rebuild, if set, makes the engine build state for a new revision and emit nothing.
	Rebuild *Rebuild

	// Counted, if set, is an earlier engine's counters to go on from.
	Counted Stats
}

// Engine holds the state of one task.
type Engine struct {
	config     Config
	inputs     []*input
	partitions []*partitionWatermark
	graph      *graph      // nil under TIMESTAMP BY ... OVER
	substreams *substreams // nil otherwise
	outputs    []*output
	retired    []outputState
	// partialColumns has the columns of the operators whose stored rows lacked some, by position in the plan.
	partialColumns map[int][][]plan.ID
	context        operator.Context
	shuffleWriter  *shuffle.Writer
	shuffleReader  fragmentReader
	gatherWriter   *shuffle.GatherWriter // in a Receiver whose plan gathers
	letters        deadLetterBuffer
	stats          Stats
	notices        []notice

	// Two kinds of result may lack events, and are marked as incomplete: those at or after frontier, which the end
	// of input closed early, and those before completeFrom, which cover events that Kafka had already deleted.
	frontier, completeFrom value.Time
	reach                  value.Time // the longest of any output

	round              uint64 // how many rounds of provisional rows there have been
	provisionalWindows []operator.Provisional

	ceiling value.Time             // the lowest of the inputs'; see Limit
	taken   map[int]storedOperator // what TakeState gave, by position in the plan

	keys keySample

	measurement measurement
	peak        peak
}

// New makes an engine with no partitions and no state.
func New(config Config) *Engine {
	e := &Engine{
		config: config, ceiling: value.Never, frontier: value.Never, completeFrom: value.Beginning,
		stats: newStats(config.Plan, config.Counted),
		keys:  keySample{size: config.KeySample},
	}
	e.context = operator.Context{
		Host: host{e}, Plan: config.Plan, Partition: config.Partition, Pulse: config.Pulse,
		OpenPartitions: make([]int, len(config.Plan.Inputs)),
	}
	e.context.CorrectsAtOnce = !slices.ContainsFunc(config.Outputs, func(o OutputOptions) bool { return o.Ordered })
	config.Plan.Notify = e.notify
	for i, op := range config.Plan.Inputs {
		e.inputs = append(e.inputs, &input{engine: e, op: op, index: i, stats: &e.stats.Inputs[i], ceiling: value.Never, watermark: value.Beginning})
	}
	for i, op := range config.Plan.Outputs {
		e.outputs = append(e.outputs, newOutput(e, i, op))
		e.reach = max(e.reach, config.Plan.Reach[op])
	}
	switch config.Role {
	case Sender:
		provisional := slices.ContainsFunc(config.Outputs, func(o OutputOptions) bool { return o.ProvisionalID != nil })
		e.shuffleWriter = shuffle.NewWriter(config.Plan, &e.config.Link, !provisional)
	case Receiver:
		e.shuffleReader = shuffle.NewReader(config.Plan, &e.config.Link, senders{e})
		if config.Plan.Gathers {
			e.gatherWriter = shuffle.NewGatherWriter(config.Plan, &e.config.Link, config.Partition, config.EmitRows)
			e.context.Partition = 0 // so that groups rank in the gatherer as they would in a job of one task
		}
	case Gatherer:
		e.shuffleReader = shuffle.NewGatherReader(config.Plan, &e.config.Link, senders{e})
	}
	e.buildOperators()
	return e
}

// buildOperators makes empty operators, in place of any that there were.
func (e *Engine) buildOperators() {
	e.context.Budget = e.newBudget()
	e.context.Provisional, e.provisionalWindows = operator.ProvisionalRound{}, nil
	if len(e.config.Plan.Inputs[0].Over) > 0 {
		e.substreams = newSubstreams(e)
	} else {
		e.graph = newGraph(e)
	}
}

// Open adds a partition, which holds time back until it is heard from. Trimmed says that its first records are gone.
func (e *Engine) Open(partition record.InputPartition, trimmed bool) {
	if e.watermarkOf(partition) == nil {
		e.addPartition(newPartitionWatermark(partition, e.inputs[partition.Input].watermark, trimmed))
	}
}

func (e *Engine) addPartition(c *partitionWatermark) {
	e.partitions = append(e.partitions, c)
	e.context.OpenPartitions[c.partition.Input]++
}

// Feed takes the next events of an open partition, and may overwrite their values. Now is the clock
// reading for them: their processing time, and the measure of a stamp from the future.
func (e *Engine) Feed(partition record.InputPartition, events record.Events, now value.Time) {
	e.keys.renew(now)
	e.letters.feeding(partition, events.Messages)
	e.inputs[partition.Input].feed(e.watermarkOf(partition), events, now)
	e.letters.feeding(partition, nil)
}

// Quiet reports that the partition was confirmed to have nothing more to read at that moment.
func (e *Engine) Quiet(partition record.InputPartition, at value.Time) {
	e.inputs[partition.Input].quiet(e.watermarkOf(partition), at)
}

// Finish ends a partition. When all have ended, Advance closes every window.
func (e *Engine) Finish(partition record.InputPartition) {
	c := e.watermarkOf(partition)
	e.frontier = min(e.frontier, c.watermark)
	c.watermark = value.Never
}

// Advance passes the partitions' watermarks through the plan.
func (e *Engine) Advance() {
	lowest := e.Watermark()
	for _, in := range e.inputs {
		in.watermark = max(in.watermark, min(in.lowestWatermark(lowest), in.ceiling))
	}
	lowest = min(lowest, e.ceiling)
	switch {
	case e.substreams != nil:
		e.substreams.advance(lowest)
	case e.shuffleReader != nil:
		if e.gatherWriter != nil {
			e.gatherWriter.MarkIncomplete(e.completeFrom)
		}
		e.shuffleReader.Advance(lowest)
	default:
		for i, entry := range e.graph.entries {
			entry.Advance(e.inputs[i].watermark)
		}
	}
	for _, out := range e.outputs {
		if out.final != nil && lowest == value.Never {
			out.final.release()
		}
	}
	e.shrinkAfterBurst(lowest)
	if e.letters.endAdvance(); e.config.Broker {
		e.letters.forgetOldest()
	}
}

// Flush emits every waiting row.
func (e *Engine) Flush() {
	for _, out := range e.outputs {
		out.flush()
	}
}

// Waiting reports whether Flush, TakeDeadLetters or TakeSampledKeys has anything to give.
func (e *Engine) Waiting() bool {
	for _, out := range e.outputs {
		if out.pending.Rows.Len() > 0 {
			return true
		}
	}
	return len(e.letters.waiting)+len(e.keys.fresh) > 0
}

// Watermark is the lowest of the partitions' watermarks.
func (e *Engine) Watermark() value.Time {
	if len(e.partitions) == 0 {
		return value.Beginning
	}
	lowest := value.Never
	for _, c := range e.partitions {
		lowest = min(lowest, c.watermark)
	}
	return lowest
}

// Frontier is the time from which results are incomplete because a partition ended, or value.Never.
func (e *Engine) Frontier() value.Time { return e.frontier }

// PartitionTimes gives a partition's watermark, and how far in time its reading has come. The two differ when
// no rule ties the watermark to the events.
func (e *Engine) PartitionTimes(partition record.InputPartition) (watermark, progress value.Time) {
	c := e.watermarkOf(partition)
	return c.watermark, max(c.watermark, c.newest-e.config.Rules.OutOfOrder)
}

func (e *Engine) watermarkOf(partition record.InputPartition) *partitionWatermark {
	for _, c := range e.partitions {
		if c.partition == partition {
			return c
		}
	}
	return nil
}
