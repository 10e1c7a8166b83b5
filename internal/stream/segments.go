package stream

import (
	"errors"
	"fmt"
	"slices"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/operator/spill"
	"tidemark/internal/stream/state"
)

// ErrNoState means that a checkpoint lacks an operator, an aggregate or a column that the plan needs.
var ErrNoState = errors.New("the checkpoint does not hold all the state that the query needs")

// storedOperator is an operator's entry in a checkpoint's directory.
type storedOperator struct {
	plan.State // without Needed
	segments   []state.Segment
}

// saveSegments writes a directory of the operators to head, and gives their segments in the same order.
func (e *Engine) saveSegments(head *state.Encoder) (segments []state.Segment) {
	if e.substreams != nil {
		segments = e.substreams.saveWatermarks()
		head.Uint(uint64(len(segments)))
	} else {
		saveByOutput(head, e.graph.buffers)
	}
	sizes, operators := e.Stats().Operators, e.statefulOperators()
	head.Len(len(operators))
	for n, index := range operators {
		stored, taken := e.taken[index]
		if !taken {
			stored = e.saveOperator(n, index, sizes[index].StateBytes)
		}
		head.Word(uint64(stored.ID))
		saveIDs(stored.Parts, head)
		head.Len(len(stored.Columns))
		for _, columns := range stored.Columns {
			saveIDs(columns, head)
		}
		head.Uint(uint64(len(stored.segments)))
		segments = append(segments, stored.segments...)
	}
	return segments
}

// saveOperator saves the nth stateful operator, which is at index in the plan and takes size bytes.
func (e *Engine) saveOperator(n, index, size int) storedOperator {
	stored := storedOperator{State: *e.config.Plan.Operators[index].Base().State}
	if columns, partial := e.partialColumns[index]; partial {
		stored.Columns = columns
	}
	w := state.NewWriter(size, len(stored.Parts))
	if e.substreams != nil {
		stored.segments = e.substreams.spilledSegments(1+n, uint64(stored.ID))
		e.substreams.saveList(1+n, w)
	} else {
		stored.segments = e.graph.spilledSegments(e.graph.stateful[n].op)
		e.graph.stateful[n].Save(w)
	}
	stored.segments = slices.Concat(stored.segments, w.Segments(uint64(stored.ID)))
	return stored
}

// loadDirectory reads all that saveSegments wrote but the operators' segments, which it only finds.
func (e *Engine) loadDirectory(head *state.Decoder, segments []state.Segment) ([]storedOperator, error) {
	take := func() (taken []state.Segment) {
		if n := head.Uint(); n <= uint64(len(segments)) {
			taken, segments = segments[:n], segments[n:]
		} else {
			head.Fail()
		}
		return taken
	}
	if e.substreams == nil {
		loadByOutput(head, e.graph.buffers)
	} else if err := e.substreams.loadList(0, take(), spill.Layout{}); err != nil {
		return nil, err
	}
	directory := make([]storedOperator, head.Len())
	for i := range directory {
		stored := &directory[i]
		stored.ID, stored.Parts = plan.ID(head.Word()), loadIDs(head)
		for range head.Len() {
			stored.Columns = append(stored.Columns, loadIDs(head))
		}
		stored.segments = take()
	}
	return directory, head.Err()
}

// loadOperator adds stored state to the nth stateful operator.
func (e *Engine) loadOperator(n int, stored []state.Segment, layout spill.Layout) error {
	if e.substreams == nil {
		held := e.graph.stateful[n]
		return spill.Load(held.Stateful, e.graph.spillers[held.op], stored, layout)
	}
	return e.substreams.loadList(1+n, stored, layout)
}

// loadSegments gives each operator the stored state that has its ID.
func (e *Engine) loadSegments(head *state.Decoder, segments []state.Segment) error {
	directory, err := e.loadDirectory(head, segments)
	if err != nil {
		return err
	}
	for n, index := range e.statefulOperators() {
		stored, layout, err := e.openOperator(index, directory)
		if err == nil {
			err = e.loadOperator(n, stored, layout)
		}
		if err != nil {
			return err
		}
	}
	if e.substreams != nil {
		e.substreams.armAll()
	}
	return nil
}

// statefulOperators gives the position in the plan of each of a graph's stateful operators.
func (e *Engine) statefulOperators() (indexes []int) {
	for index, op := range e.config.Plan.Operators {
		if e.stores(op) {
			indexes = append(indexes, index)
		}
	}
	return indexes
}

// openOperator finds a stored operator that has all that the one at index needs. Any with the same ID has the same state.
func (e *Engine) openOperator(index int, directory []storedOperator) ([]state.Segment, spill.Layout, error) {
	node := e.config.Plan.Operators[index].Base()
	for _, stored := range directory {
		parts := positions(node.State.Parts, stored.Parts)
		if stored.ID != node.State.ID || slices.Contains(parts, -1) || len(stored.Columns) != len(node.State.Columns) {
			continue
		}
		if slices.EqualFunc(stored.Columns, node.State.Columns, slices.Equal) {
			return stored.segments, spill.Layout{Parts: parts, Same: slices.Equal(stored.Parts, node.State.Parts)}, nil
		}
		if columns, kept, ok := mapColumns(node.State, stored.Columns); ok {
			if e.partialColumns == nil {
				e.partialColumns = map[int][][]plan.ID{}
			}
			e.partialColumns[index] = kept
			return stored.segments, spill.Layout{Parts: parts, Columns: columns}, nil
		}
	}
	return nil, spill.Layout{}, fmt.Errorf("%w: step %q", ErrNoState, node.Name)
}

// mapColumns finds each of today's columns among the stored ones. One that is not needed may be missing. It is
// then NULL in the stored rows, so kept has 0 for it: a later query that needs it must not trust it.
func mapColumns(wanted *plan.State, stored [][]plan.ID) (columns []state.Columns, kept [][]plan.ID, ok bool) {
	for side, ids := range wanted.Columns {
		from, ids := positions(ids, stored[side]), slices.Clone(ids)
		for column, position := range from {
			if position < 0 && slices.Contains(wanted.Needed[side], column) {
				return nil, nil, false
			} else if position < 0 {
				ids[column] = 0
			}
		}
		columns, kept = append(columns, state.Columns{Stored: len(stored[side]), From: from}), append(kept, ids)
	}
	return columns, kept, true
}

func positions(wanted, among []plan.ID) []int {
	found := make([]int, len(wanted))
	for i, id := range wanted {
		found[i] = slices.Index(among, id)
	}
	return found
}

func saveIDs(ids []plan.ID, e *state.Encoder) {
	e.Len(len(ids))
	for _, id := range ids {
		e.Word(uint64(id))
	}
}

func loadIDs(d *state.Decoder) []plan.ID {
	ids := make([]plan.ID, d.Len())
	for i := range ids {
		ids[i] = plan.ID(d.Word())
	}
	return ids
}

// Under TIMESTAMP BY ... OVER each key has operators of its own. They are stored by operator all the same, as a list
// of the keys' states. List 0 holds the keys' watermarks and the rows that wait for outputs, and list 1+n is the nth operator's.

// saveName starts an item. A substream is known by its key, and a double by a number too.
func saveName(key string, double int, e *state.Encoder) {
	e.Text(key)
	e.Uint(uint64(double))
}

// saveList writes the substreams that are not on disk.
func (s *substreams) saveList(list int, w state.Writer) {
	item := func(sub *substream, double int) {
		e := w.Item(sub.key)
		saveName(sub.key, double, e)
		s.saveItem(list, sub, e)
	}
	w.List(func() {
		if s.spilled == nil {
			for _, sub := range s.byKey {
				item(sub, 0)
			}
		}
		for i, sub := range s.doubles {
			item(sub, i+1)
		}
	})
}

func (s *substreams) saveItem(list int, sub *substream, e *state.Encoder) {
	if list == 0 {
		sub.saveTimes(e)
	}
	switch {
	case sub.graph != nil && list == 0:
		saveByOutput(e, sub.graph.buffers)
	case sub.graph != nil:
		sub.graph.stateful[list-1].Save(state.Writer{e})
	case list > 0:
		e.AddSegment(sub.blob(list))
	case len(sub.blob(0)) > 0:
		e.Bytes = append(e.Bytes, sub.blob(0)...)
	default:
		e.Bytes = append(e.Bytes, s.packer.noBuffers...)
	}
}

func (s *substreams) loadItem(list int, sub *substream, d *state.Decoder) {
	if list > 0 {
		s.graphOf(sub).stateful[list-1].Load(state.Reader{d})
		return
	}
	sub.loadTimes(d)
	loadByOutput(d, s.graphOf(sub).buffers)
}

// loadList reads a checkpoint's list. Keys go to disk as they come, if they must.
func (s *substreams) loadList(list int, segments []state.Segment, layout spill.Layout) error {
	n := 0
	return spill.LoadEach(segments, layout, func(r state.Reader) {
		s.loadEach(r, func(sub *substream, d *state.Decoder) {
			s.loadItem(list, sub, d)
			s.packer.walked.rows++
			s.packSometimes(n)
			n++
		})
		s.packIfOver()
	})
}

func (s *substreams) loadEach(r state.Reader, load func(*substream, *state.Decoder)) {
	for d := range r.List() {
		s.key.Load(d)
		key, double := string(s.key.Bytes), int(d.Uint())
		if double == 0 {
			load(s.findOrAdd(key), d)
			continue
		}
		s.doubles = append(s.doubles, make([]*substream, max(double-len(s.doubles), 0))...)
		if s.doubles[double-1] == nil {
			s.doubles[double-1] = s.newSubstream(key)
		}
		load(s.doubles[double-1], d)
	}
}

// saveWatermarks must come before the other lists are saved.
func (s *substreams) saveWatermarks() []state.Segment {
	const watermarkBytes = 100
	if s.spilled != nil {
		s.writeOut()
	}
	w := state.NewWriter(len(s.byKey)*watermarkBytes, 0)
	s.saveList(0, w)
	return append(s.spilledSegments(0, 0), w.Segments(0)...)
}

func (s *substreams) armAll() {
	s.packer.partitions = len(s.engine.partitions)
	for _, sub := range s.byKey {
		s.arm(sub)
	}
}

func (sub *substream) saveTimes(e *state.Encoder) {
	e.Len(len(sub.newest))
	for _, newest := range sub.newest {
		e.Uint(uint64(newest.partition.Code()))
		e.Time(newest.time)
	}
}

func (sub *substream) loadTimes(d *state.Decoder) {
	for range d.Len() {
		sub.newest = append(sub.newest, partitionTime{record.InputPartitionOf(uint32(d.Uint())), d.Time()})
	}
}
