package stream

import (
	"errors"
	"maps"
	"slices"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/container"
	"tidemark/internal/stream/operator"
	"tidemark/internal/stream/operator/spill"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// substreams runs TIMESTAMP BY ... OVER. Every operator that keeps state is keyed by the OVER keys, so each
// key gets a small graph and a watermark of its own, and no operator needs to know.
type substreams struct {
	engine  *Engine
	byKey   map[string]*substream
	alarms  container.Timers[*substream] // entries that are not at their substream's alarm are stale
	touched []*substream                 // those with new rows since the last advance
	found   *substream                   // of the event being stamped
	pending []*substream                 // of each row stamped but not yet pushed
	key     operator.Key
	// doubles were loaded with the key of another substream, and are yet to be merged into it.
	doubles []*substream
	packer  packer
	spilled *spill.Lists // nil while every key is in byKey; see spilled_keys.go
}

type substream struct {
	key       string
	graph     *graph // nil while it is packed; see packed.go
	packed    string
	packedDue value.Time
	newest    []partitionTime
	alarm     value.Time
}

// partitionTime is the highest timestamp of a substream in one partition.
type partitionTime struct {
	partition record.InputPartition
	time      value.Time
}

func newSubstreams(e *Engine) *substreams {
	return &substreams{engine: e, byKey: map[string]*substream{}, packer: newPacker(e)}
}

// find gives the highest timestamp of the row's substream in a partition, for the caller to raise.
func (s *substreams) find(c *partitionWatermark, keys []plan.Expr, row *plan.Row) (*value.Time, error) {
	s.mergeDoubles()
	if err := s.key.Read(keys, row); err != nil {
		return nil, err
	}
	if s.key.HasNull {
		return nil, errors.New("a key of TIMESTAMP BY ... OVER is missing or null")
	}
	sub := s.byKey[string(s.key.Bytes)]
	if sub == nil {
		sub = s.findOrAdd(string(s.key.Bytes))
	}
	if s.found = sub; !s.graphOf(sub).touched {
		sub.graph.touched, s.touched = true, append(s.touched, sub)
	}
	return sub.newestIn(c.partition), nil
}

// findOrAdd may overwrite s.key.
func (s *substreams) findOrAdd(key string) *substream {
	sub := s.lookup(key)
	if sub == nil {
		sub = s.newSubstream(key)
		s.byKey[key] = sub
	}
	return sub
}

func (s *substreams) newSubstream(key string) *substream {
	sub := &substream{key: key, graph: newGraph(s.engine), alarm: value.Never}
	s.noteOpened(sub)
	return sub
}

func (sub *substream) newestIn(partition record.InputPartition) *value.Time {
	i := sub.indexOf(partition)
	if i < 0 {
		i, sub.newest = len(sub.newest), append(sub.newest, partitionTime{partition, value.Beginning})
	}
	return &sub.newest[i].time
}

func (sub *substream) indexOf(partition record.InputPartition) int {
	return slices.IndexFunc(sub.newest, func(n partitionTime) bool { return n.partition == partition })
}

// accept notes that the event last found is kept.
func (s *substreams) accept() { s.pending = append(s.pending, s.found) }

func (s *substreams) push(input int, rows *record.Batch) {
	all := *rows
	for i, sub := range s.pending {
		rows.Values, rows.Orders = all.Row(i), all.Orders[i:i+1]
		s.graphOf(sub).entries[input].Push(rows)
	}
	s.packer.walked.rows += len(s.pending)
	*rows, s.pending = all, s.pending[:0]
}

// advance moves on the substreams that had events, and the quiet ones that floor has reached.
// Their order is repeatable, since it is the order of the output.
func (s *substreams) advance(floor value.Time) {
	s.mergeDoubles()
	s.refreshDues()
	for _, sub := range s.touched {
		sub.graph.touched = false
		s.settle(sub, floor)
	}
	clear(s.touched)
	s.touched = s.touched[:0]
	reached := s.newKeySorter()
	for at := s.alarms.Next(); at < floor; at = s.alarms.Next() {
		if sub := s.alarms.Pop(); at == sub.alarm {
			if sub.alarm = value.Never; s.due(sub) < floor {
				reached.Add(sub.key)
			} else {
				s.arm(sub)
			}
		}
	}
	// A key that goes to disk while it waits its turn leaves a timer behind, so this may take a second round.
	for s.settleReached(&reached, floor); s.spilled != nil && !s.spilled.Settle(floor); s.settleReached(&reached, floor) {
		reached = s.newKeySorter()
	}
	s.packIfOver()
	s.recallIfSmall()
}

func (s *substreams) settleReached(reached *spill.SortedKeys, floor value.Time) {
	if s.spilled != nil {
		s.spilled.PopDue(floor, eachKey(reached.Add))
	}
	s.inOrder(reached, func(sub *substream) {
		if s.due(sub) < floor { // the disk's deadline is early if a partition has been added since
			s.settle(sub, floor)
		} else {
			s.arm(sub)
		}
	})
}

// settleAll brings every key up to its own watermark.
func (s *substreams) settleAll(floor value.Time) {
	all := s.newKeySorter()
	for key := range s.byKey {
		all.Add(key)
	}
	if s.spilled != nil {
		s.spilled.Each(eachKey(all.Add))
	}
	s.inOrder(&all, func(sub *substream) { s.settle(sub, floor) })
}

func (s *substreams) inOrder(keys *spill.SortedKeys, visit func(*substream)) {
	n := 0
	keys.Drain(func(key string) {
		if sub := s.lookup(key); sub != nil {
			visit(sub)
		}
		s.packSometimes(n)
		n++
	})
}

func (s *substreams) settle(sub *substream, floor value.Time) {
	if watermark := s.watermark(sub); s.graphOf(sub).due() < watermark {
		for _, entry := range sub.graph.entries {
			entry.Advance(watermark)
		}
	}
	if s.due(sub) < floor {
		sub.alarm = value.Never
		delete(s.byKey, sub.key)
		sub.graph = nil // a stale alarm may still point to it
	} else {
		s.arm(sub)
	}
}

func (s *substreams) watermark(sub *substream) value.Time {
	lowest := value.Never
	for _, c := range s.engine.partitions {
		watermark := c.watermark
		if i := sub.indexOf(c.partition); i >= 0 {
			watermark = max(watermark, sub.newest[i].time-s.engine.config.Rules.OutOfOrder)
		}
		lowest = min(lowest, watermark)
	}
	return lowest
}

// due is when the substream next has work or, with none, when it can be forgotten.
func (s *substreams) due(sub *substream) value.Time {
	if sub.graph == nil {
		return sub.packedDue
	}
	due := sub.graph.due()
	if due == value.Never && !slices.ContainsFunc(sub.graph.stateful, remembersForEver) {
		due = value.Beginning
		for _, newest := range sub.newest {
			due = max(due, newest.time)
		}
	}
	return due
}

func (s *substreams) arm(sub *substream) {
	if due := s.due(sub); due < sub.alarm {
		sub.alarm = due
		s.alarms.Add(due, sub)
	}
}

func (s *substreams) save(e *state.Encoder) {
	all := append(slices.Collect(maps.Values(s.byKey)), s.doubles...)
	e.Len(len(all))
	for _, sub := range all {
		e.Text(sub.key)
		sub.saveTimes(e)
		s.peek(sub).save(e)
	}
}

func (s *substreams) load(d *state.Decoder, order []plan.Operator) {
	for n := range d.Len() {
		s.packSometimes(n)
		s.key.Load(d)
		sub := s.newSubstream(string(s.key.Bytes))
		sub.loadTimes(d)
		if sub.graph.load(d, order); d.Err() != nil {
			return
		}
		if s.lookup(sub.key) != nil {
			s.doubles = append(s.doubles, sub)
			continue
		}
		s.byKey[sub.key] = sub
		s.arm(sub)
	}
}

// mergeDoubles makes one substream of those that the first release kept for 7 and '7'. Their watermarks differ, so
// both first go on to the later one. That gives rows, which load must not do.
func (s *substreams) mergeDoubles() {
	for _, double := range s.doubles {
		sub := s.lookup(double.key)
		for _, newest := range double.newest {
			into := sub.newestIn(newest.partition)
			*into = max(*into, newest.time)
		}
		for i, entry := range s.graphOf(sub).entries {
			entry.Advance(s.watermark(sub))
			s.graphOf(double).entries[i].Advance(s.watermark(sub))
		}
		var copied state.Encoder
		s.graphOf(double).save(&copied)
		sub.graph.load(decoderOf(copied.Bytes), s.engine.config.Plan.Operators)
		s.arm(sub)
	}
	s.doubles = nil
}

func remembersForEver(held statefulOperator) bool {
	unbounded, ok := held.Stateful.(operator.Unbounded)
	return ok && unbounded.RemembersForEver()
}
