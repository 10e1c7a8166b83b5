package stream

import (
	"slices"

	"github.com/zeebo/xxh3"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/operator"
	"tidemark/internal/stream/operator/spill"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// Rewrite brings the documents of an output of running results to a new revision's query. Left alone, each would keep
// the old query's values until its key next changed. Say that totals gain HAVING n > 1, and the cut is at 10:05:
//
//  1. The new revision's state holds a: 3 and b: 1, so Add queues a's row.
//  2. The old revision's checkpoint gives rows for a and b. Nothing was queued for b, so DeleteRest queues its deletion.
//  3. Both are saved as rows that wait at the output, just before the time that the state has come to. So they come
//     before all its later changes, and are written once however often the task restores.
//  4. If the query reads a new topic that has come only to 10:02, the state is behind the cut, and Redis would ignore
//     its rows for the old ones of 10:04. So a row before the cut is written as of one tick before 10:05, with its own
//     time as its revision.
//
// One Rewrite serves all the tasks, since a document may move between them.
type Rewrite struct {
	Output int
	queued map[xxh3.Uint128]bool // by id
	key    operator.Key
	// earliest is the time of the deletions, which must come before any task could add their documents again.
	earliest value.Time
}

// Add queues the rows that a rebuilt engine's state gives. It must follow TakeState.
func (r *Rewrite) Add(e *Engine) error {
	saved, err := Inspect(e.config.Plan, e.config.Role, e.Save())
	if err != nil {
		return err
	}
	saved.engine.ceiling = e.ceiling
	if r.queued == nil {
		r.queued, r.earliest = map[xxh3.Uint128]bool{}, value.Never
	}
	r.earliest = min(r.earliest, justBefore(saved.passedTo(saved.Output(r.Output))))
	return saved.currentRows(r.Output, func(names []string, row []value.Value, asOf value.Time) {
		r.queued[r.id(e, names, row)] = true
		r.queue(e, row, record.RowOrder{Time: justBefore(asOf)}.AddedAt(justBefore(asOf)))
	})
}

// justBefore stays above 0, which as a revision means none.
func justBefore(watermark value.Time) value.Time { return max(watermark-value.Tick, value.Tick) }

// DeleteRest queues a deletion for each row of an old output that has not been added in any task.
func (r *Rewrite) DeleteRest(e *Engine, from *Saved, old int) error {
	out, at := e.outputs[r.Output], r.earliest
	remove := func(names []string, row []value.Value, _ value.Time) {
		if id := r.id(e, names, row); !r.queued[id] && !r.key.HasNull {
			r.queued[id] = true
			r.queue(e, out.onlyID(names, row), record.RowOrder{Time: at}.RetractedAt(at))
		}
	}
	// A row that still waits there may be the retraction of a document that the state no longer gives.
	for _, b := range from.engine.graph.buffers {
		if b.output.index == old {
			b.sorter.Release(value.Never, func(side int, row []value.Value, _ *record.RowOrder) { remove(b.layouts[side], row, 0) })
		}
	}
	return from.currentRows(old, remove)
}

func (r *Rewrite) id(e *Engine, names []string, row []value.Value) xxh3.Uint128 {
	r.key.Reset()
	for _, name := range e.outputs[r.Output].options.RowID {
		r.key.Add(1, columnNamed(names, row, name))
	}
	return xxh3.Hash128(r.key.Bytes)
}

func (r *Rewrite) queue(e *Engine, row []value.Value, order record.RowOrder) {
	b := e.graph.bufferOf(r.Output)
	b.sorter.Add(len(b.layouts)-1, &record.Batch{Width: len(row), Values: row, Orders: []record.RowOrder{order}})
}

func (g *graph) bufferOf(output int) *outputBuffer {
	return g.buffers[slices.IndexFunc(g.buffers, func(b *outputBuffer) bool { return b.output.index == output })]
}

// onlyID gives a row in the output's columns that has another row's id, and nothing else.
func (o *output) onlyID(names []string, row []value.Value) []value.Value {
	var fields []value.Field
	for _, name := range o.options.RowID {
		fields = append(fields, value.Field{Name: name, Value: columnNamed(names, row, name)})
	}
	id := value.Record(fields)
	if o.op.Columns == nil {
		return []value.Value{id}
	}
	columns := make([]value.Value, len(o.op.Columns))
	for i, name := range o.op.Columns {
		columns[i] = id.At(name)
	}
	return columns
}

// currentRows visits the running results that the checkpoint's state gives an output, each with the time that it holds at.
// It loads a few keys at a time into a scratch engine, in which only the stateless steps before the output run.
func (s *Saved) currentRows(output int, visit func(names []string, row []value.Value, asOf value.Time)) error {
	config := s.engine.config
	operators := config.Plan.Operators
	config.Rebuild = &Rebuild{Fed: make([]bool, len(operators))}
	var last []int
	var walk func(op plan.Operator)
	walk = func(op plan.Operator) {
		switch index := slices.Index(operators, op); {
		case !plan.UpdatesOf(op).Running || !s.engine.Runs(op) || slices.Contains(last, index):
		case op.Base().State != nil:
			last = append(last, index)
		case !config.Rebuild.Fed[index]:
			config.Rebuild.Fed[index] = true
			for _, source := range op.Base().Sources {
				walk(source)
			}
		}
	}
	walk(config.Plan.Outputs[output])
	for _, index := range last {
		segments, layout, err := s.engine.openOperator(index, s.directory)
		if err != nil {
			return err
		}
		n, asOf := slices.Index(s.engine.statefulOperators(), index), s.passedTo(operators[index])
		err = spill.LoadEach(segments, layout, func(r state.Reader) {
			scratch := New(config).graph
			if scratch.stateful[n].Load(r); r.Err() == nil {
				operator.PutCurrent(scratch.stateful[n].Stateful)
				b := scratch.bufferOf(output)
				b.sorter.Release(value.Never, func(_ int, row []value.Value, _ *record.RowOrder) { visit(b.output.op.Columns, row, asOf) })
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// passedTo is the lowest watermark that the inputs before an operator have passed on.
func (s *Saved) passedTo(op plan.Operator) value.Time {
	lowest := value.Never
	if s.engine.shuffleReader != nil { // a rebuild holds a receiver below its senders' watermarks
		lowest = s.engine.ceiling
	}
	for i, in := range s.engine.config.Plan.Inputs {
		if follows(op, func(source plan.Operator) bool { return source == in }) {
			lowest = min(lowest, s.Passed(i))
		}
	}
	return lowest
}
