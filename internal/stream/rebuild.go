package stream

import (
	"fmt"
	"slices"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/operator"
	"tidemark/internal/stream/operator/spill"
	"tidemark/internal/stream/shuffle"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// Rebuild makes an engine build state for a new revision of a job, and emit nothing. Each output forgets the rows
// before its Cut and holds the rest, which leave once the saved state is loaded into an engine that runs.
type Rebuild struct {
	// Fed says which of the plan's operators get rows, by position.
	Fed []bool
	// ByKey says that the earlier revision ran under the same TIMESTAMP BY ... OVER, so each key is cut at its own watermark.
	ByKey bool
}

// rebuildBuffer stands before an output's buffer during a rebuild.
type rebuildBuffer struct{ *outputBuffer }

func newRebuildBuffer(b *outputBuffer) *rebuildBuffer {
	if !b.output.engine.config.Rebuild.ByKey {
		b.sorter.NeverEager()
	}
	return &rebuildBuffer{b}
}

func (b *rebuildBuffer) Push(rows *record.Batch) { b.sorter.Add(len(b.layouts)-1, rows) }
func (b *rebuildBuffer) Sorts() bool             { return true }

func (b *rebuildBuffer) Advance(watermark value.Time) {
	if !b.output.engine.config.Rebuild.ByKey {
		watermark = b.output.cut.From
	}
	b.sorter.Release(watermark, func(int, []value.Value, *record.RowOrder) {})
}

// Saved is a checkpoint of an earlier revision, opened but for its operators' state.
type Saved struct {
	engine    *Engine
	directory []storedOperator
}

// Inspect opens what Save gave under that plan. It reads only the segments that belong to no operator.
func Inspect(p *plan.Plan, role Role, segments []state.Segment) (*Saved, error) {
	if len(segments) == 0 {
		return nil, value.ErrCorrupt
	}
	s := &Saved{engine: New(Config{Plan: p, Role: role, Outputs: make([]OutputOptions, len(p.Outputs))})}
	head, err := segments[0].Read()
	if err != nil {
		return nil, err
	}
	from := decoderOf(head)
	return s, s.engine.load(from, func() (err error) {
		s.directory, err = s.engine.loadDirectory(from, segments[1:])
		return err
	})
}

// KeepFor frees the state that a later plan has no use for. Running results stay, since it may have to delete their documents.
func (s *Saved) KeepFor(next *plan.Plan) {
	s.directory = slices.DeleteFunc(s.directory, func(stored storedOperator) bool {
		has := func(op plan.Operator) bool { return op.Base().State != nil && op.Base().State.ID == stored.ID }
		return !slices.ContainsFunc(next.Operators, has) &&
			!slices.ContainsFunc(s.engine.config.Plan.Operators, func(op plan.Operator) bool { return has(op) && plan.UpdatesOf(op).Running })
	})
	for i := range s.directory { // they are parts of one list, which would keep the rest alive
		s.directory[i].segments = slices.Clone(s.directory[i].segments)
	}
}

// Passed is the last watermark that an input passed on to the operators.
func (s *Saved) Passed(input int) value.Time {
	if e := s.engine; e.substreams != nil || e.shuffleReader != nil {
		return e.Watermark()
	}
	return s.engine.inputs[input].watermark
}

// Partition gives a partition's watermark, and the highest timestamp that it has given an event.
func (s *Saved) Partition(partition record.InputPartition) (watermark, newest value.Time) {
	if c := s.engine.watermarkOf(partition); c != nil {
		return c.watermark, c.newest
	}
	return value.Beginning, value.Beginning
}

// Received is the offset up to which a Receiver has had a sender's rows, or -1.
func (s *Saved) Received(partition record.InputPartition) int64 {
	return s.engine.shuffleReader.(*shuffle.Reader).Expected(partition)
}

// Runs reports whether an operator of its plan is in its part of the plan.
func (s *Saved) Runs(op plan.Operator) bool { return s.engine.Runs(op) }

// Eager reports whether an output has had the rows at the watermark itself, and not only those before it.
func (s *Saved) Eager(output *plan.Output) bool {
	sorter := operator.NewSorter(&s.engine.context, output)
	return sorter.Eager()
}

// IncompleteBefore is the time before which an output's results lack events from before the job's first start.
func (s *Saved) IncompleteBefore(output int) value.Time {
	if e := s.engine; e.completeFrom > 0 && e.completeFrom < value.MaxTime {
		return e.completeFrom - (e.reach - e.outputs[output].reach)
	}
	return 0
}

// NeedsConcluding reports whether Conclude could have anything to do.
func (s *Saved) NeedsConcluding() bool {
	return s.engine.substreams != nil ||
		slices.ContainsFunc(s.engine.outputs, func(o *output) bool { return o.provisional != nil && o.provisional.any() })
}

// Lacks reports whether the checkpoint's task has an operator with that ID, but has not stored all that is wanted of it.
func (s *Saved) Lacks(wanted *plan.State) bool {
	return s.stores(wanted.ID) && !slices.ContainsFunc(s.directory, func(stored storedOperator) bool { return Covers(&stored.State, wanted) })
}

func (s *Saved) stores(id plan.ID) bool {
	return slices.ContainsFunc(s.engine.config.Plan.Operators, func(op plan.Operator) bool { return s.engine.stores(op) && op.Base().State.ID == id })
}

// Covers reports whether stored state has every aggregate and column that an operator needs.
func Covers(stored, wanted *plan.State) bool {
	if stored.ID != wanted.ID || slices.Contains(positions(wanted.Parts, stored.Parts), -1) || len(stored.Columns) != len(wanted.Columns) {
		return false
	}
	_, _, ok := mapColumns(wanted, stored.Columns)
	return ok
}

// TakeWatermark makes a partition go on from where one of the checkpoint stood.
func (e *Engine) TakeWatermark(partition record.InputPartition, from *Saved, old record.InputPartition) {
	c := e.watermarkOf(partition)
	*c = *from.engine.watermarkOf(old)
	c.partition = partition
}

// TakeKeyTimes gives each key under OVER the times that it had in the engine's partitions. Inputs gives each old input's new position.
func (e *Engine) TakeKeyTimes(from *Saved, inputs []int) {
	for key, old := range from.engine.substreams.byKey {
		for _, newest := range old.newest {
			partition := newest.partition
			if partition.Input = inputs[partition.Input]; e.watermarkOf(partition) != nil {
				into := e.substreams.named(key).newestIn(partition)
				*into = max(*into, newest.time)
			}
		}
	}
}

func (s *substreams) named(key string) *substream {
	if sub := s.lookup(key); sub != nil {
		s.arm(sub)
	}
	return s.findOrAdd(key)
}

// TakeWaitingRows replaces the rows that wait for order at an output with those of one of the checkpoint's.
func (e *Engine) TakeWaitingRows(output int, from *Saved, old int) {
	take := func(into, source *graph) {
		for _, b := range into.buffers {
			for _, had := range source.buffers {
				if b.output.index == output && had.output.index == old {
					var saved state.Encoder
					had.save(&saved)
					b.sorter = operator.NewSorter(&e.context, b.output.op)
					b.load(decoderOf(saved.Bytes))
				}
			}
		}
	}
	if e.substreams == nil {
		take(e.graph, from.engine.graph)
		return
	}
	for key, sub := range from.engine.substreams.byKey {
		take(e.substreams.graphOf(e.substreams.named(key)), from.engine.substreams.peek(sub))
	}
}

// TakeState makes Save give, for the operator at index, the state with its ID in those checkpoints, added together.
// An aggregate that they lack starts empty, and a column that they lack is NULL. It does nothing in a task without that operator.
func (e *Engine) TakeState(index int, from []*Saved) error {
	node := e.config.Plan.Operators[index].Base()
	if !e.stores(e.config.Plan.Operators[index]) {
		return nil
	}
	missing := fmt.Errorf("%w: step %q", ErrNoState, node.Name)
	var found []storedOperator
	for _, saved := range from {
		if !saved.stores(node.State.ID) {
			continue
		}
		i := slices.IndexFunc(saved.directory, func(stored storedOperator) bool { return Covers(&stored.State, node.State) })
		if i < 0 {
			i = slices.IndexFunc(saved.directory, func(stored storedOperator) bool { return stored.ID == node.State.ID })
		}
		if i < 0 {
			return missing
		}
		found = append(found, saved.directory[i])
	}
	if len(found) == 0 {
		return missing
	}
	if e.taken == nil {
		e.taken = map[int]storedOperator{}
	}
	if len(found) == 1 && Covers(&found[0].State, node.State) {
		e.taken[index] = found[0]
		return nil
	}
	config := e.config
	config.Spill = nil
	scratch := New(config)
	n, relaxed := slices.Index(scratch.statefulOperators(), index), *node.State
	relaxed.Needed = make([][]int, len(relaxed.Columns))
	for _, stored := range found {
		columns, _, _ := mapColumns(&relaxed, stored.Columns)
		if err := scratch.loadOperator(n, stored.segments, spill.Layout{Parts: positions(relaxed.Parts, stored.Parts), Columns: columns}); err != nil {
			return err
		}
	}
	e.taken[index] = scratch.saveOperator(n, index, scratch.Stats().Operators[index].StateBytes)
	return nil
}

// Output gives an output of the plan that the checkpoint was opened under.
func (s *Saved) Output(i int) *plan.Output { return s.engine.config.Plan.Outputs[i] }
