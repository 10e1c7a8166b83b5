// Package spill keeps on disk the state of an operator that has outgrown its budget. It knows no operator: what goes
// to disk is what Save writes, and it comes back by Load into a short-lived copy of the operator, which does the work.
//
// Every Advance is complete, as it is in memory. So the rows, dead letters and positions after it do not depend on the
// budget, and a replay may have another. Only the order of rows between two watermarks differs, and none is promised.
//
// There are two ways, since operators have two habits:
//
//   - An [operator.Additive] one never reads. It folds rows in memory as usual, and is written out and emptied whenever
//     it is full. When a window closes, the files of one key group at a time are loaded together (additive.go).
//   - An [operator.Divisible] one reads a key's state for each row. Each key's state is a record in a log-structured
//     store (store.go, run.go). A batch of rows loads the records of its keys, and writes back those that change (divided.go).
//
// Either way a file never changes, holds one key group, and is a segment of the next checkpoint. A checkpoint
// therefore writes only the files that are new, and a restore reads only a small part of each before it goes on
// (adopt.go). Once the state is small again, it goes back to memory.
package spill

import (
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/operator"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// Spiller is the part of an operator that may be on disk. The operator's own Save writes only what is in memory.
type Spiller interface {
	// Segments gives the rest. It must be called before Save, and the files last only until the operator next has work.
	Segments() []state.Segment
	// Recall brings all of the state back to memory.
	Recall()

	// base is nil for an operator.Archiving, which spills by itself (archive.go).
	base() *resident
	// stream loads segments one at a time, and keeps them on disk.
	stream(segments []state.Segment, layout Layout) error
}

// Build builds an operator that spills under the budget that its context must have. The Spiller is nil if it cannot.
func Build(build operator.Builder[plan.Operator], op plan.Operator, out *operator.Collector) ([]operator.Input, operator.Stateful, Spiller) {
	inputs, whole := build(op, out)
	open := func() resident {
		r := resident{op: op, out: out, build: build, account: out.Context.Budget.Open(op.Base().Name)}
		r.replace(r.newCopy(out))
		return r
	}
	if archiving, ok := whole.(operator.Archiving); ok {
		archiving.ArchiveTo(out.Context.Budget.Open(op.Base().Name))
		return inputs, whole, archive{archiving, op}
	}
	additive, _ := whole.(operator.Additive)
	_, sortedDivides := operator.Sorted(whole).(operator.Divisible)
	_, divides := whole.(operator.Divisible)
	switch {
	case additive != nil && additive.Additive():
		a := &folding{resident: open(), due: value.Never}
		return []operator.Input{a}, a, a
	case sortedDivides:
		s := &sorted{divided: divided{resident: open(), outer: whole}}
		s.advance = func(c instance, now value.Time) { c.sequential.Expire(now) }
		operator.Replace(whole, s)
		return inputs, whole, s
	case divides && len(inputs) == 1:
		u := &unsorted{divided{resident: open()}}
		u.outer, u.advance = u, func(c instance, now value.Time) { c.input.Advance(now) }
		return []operator.Input{u}, u, u
	}
	return inputs, whole, nil
}

// instance is one copy of an operator.
type instance struct {
	whole      operator.Stateful   // as its builder gave it
	own        operator.Stateful   // without any sorter
	sequential operator.Sequential // nil unless it takes rows in order
	input      operator.Input
}

// resident is the copy of an operator that is in memory: all of it until it spills.
type resident struct {
	instance
	op      plan.Operator
	out     *operator.Collector
	quiet   *operator.Collector
	build   operator.Builder[plan.Operator]
	account *operator.Account

	emptyItems int // what Items counts in a new copy
	gauge      gauge
	// expansion is how many times its bytes on disk the state may take in memory, with room to spare.
	expansion int
}

func (r *resident) base() *resident { return r }

func (r *resident) newCopy(out *operator.Collector) instance {
	budget := out.Context.Budget
	out.Context.Budget = nil // a copy's sorter stays empty, and needs no account
	inputs, whole := r.build(r.op, out)
	out.Context.Budget = budget
	c := instance{whole: whole, own: whole, sequential: operator.Sorted(whole), input: inputs[0]}
	if c.sequential != nil {
		c.own = c.sequential
	}
	return c
}

// worker gives an empty copy that passes on rows but no watermark, since other keys may still have earlier rows.
func (r *resident) worker() instance {
	if r.sequential != nil {
		return r.newCopy(r.out) // only its sorter would pass one on
	}
	if r.quiet == nil {
		r.quiet = operator.NewCollector(r.out.Context, r.out.Stats, r.out.Rows.Width)
		for _, target := range r.out.Targets {
			r.quiet.Connect(rowsOnly{target})
		}
	}
	return r.newCopy(r.quiet)
}

type rowsOnly struct{ operator.Input }

func (rowsOnly) Advance(value.Time) {}

// replace makes an empty copy the resident one.
func (r *resident) replace(empty instance) {
	before := r.RowKeys()
	r.instance, r.emptyItems, r.gauge = empty, empty.own.Items(), gauge{}
	for i, key := range before {
		r.RowKeys()[i].Seen = key.Seen
	}
}

func (r *resident) holdsKeys(c instance) bool {
	return c.own.Items() > r.emptyItems || c.own.Due() != value.Never
}

func (r *resident) parts() int { return len(r.op.Base().State.Parts) }

// reader opens segments that this very operator wrote.
func (r *resident) reader(segments []state.Segment) state.Reader {
	return state.NewReader(segments, state.InOrder(r.parts()), nil)
}

func (r *resident) load(into operator.Stateful, segments []state.Segment) {
	if len(segments) > 0 {
		from := r.reader(segments)
		into.Load(from)
		r.account.Check(from.Err())
	}
}

// checkRoom stops the job if a copy that is loaded from so many bytes could not be saved again within memory. Those
// bytes are there three times meanwhile: as they were read, in the encoder, and as a segment.
func (r *resident) checkRoom(c instance, stored int) {
	if ceiling := r.account.Ceiling(); ceiling > 0 && stored*mostExpansion > ceiling {
		r.account.CheckLoaded(c.own.Size() + 3*stored)
	}
}

// mostExpansion is how many times its bytes on disk any state may take in memory.
const mostExpansion = 32

// noteExpansion learns how much larger the state is in memory, so that it is not recalled only to spill again.
func (r *resident) noteExpansion(inMemory, onDisk int) {
	r.expansion = max(r.expansion, 2*inMemory/max(onDisk, 1))
}

// fits reports whether state of that size on disk can go back to memory.
func (r *resident) fits(onDisk int) bool {
	const usual = 16
	return onDisk*max(r.expansion, usual) < r.account.Share()
}

func (r *resident) segment(group int, file state.File) state.Segment {
	return state.Segment{Operator: uint64(r.op.Base().State.ID), FirstGroup: uint8(group), LastGroup: uint8(group), Source: file}
}

func (r *resident) Items() int          { return r.own.Items() }
func (r *resident) Save(w state.Writer) { r.own.Save(w) }

func (r *resident) RowKeys() []*operator.Key {
	if keyed, ok := r.own.(operator.Keyed); ok {
		return keyed.RowKeys()
	}
	return nil
}

func (r *resident) KeptBytes(row []value.Value, order *record.RowOrder) int {
	if folding, ok := r.input.(operator.Folding); ok {
		return folding.KeptBytes(row, order)
	}
	return operator.RowSize(row)
}

// gauge knows the size of a state, and walks it again only when it may have grown by much.
type gauge struct {
	size, items int // at the last walk
	rows        int // since then
	perRow      int // the growth before it
}

// measure gives the size of the resident copy, which has taken so many more rows.
func (r *resident) measure(rows int) int {
	g, items, step := &r.gauge, r.own.Items(), 1
	if 2*g.size > r.account.Share() {
		step = 8 // it is near enough to matter
	}
	if g.rows += rows; items > g.items+g.items/step || g.rows*g.perRow > g.size/step || g.rows > 32*max(items, g.items, 64) {
		size := r.own.Size()
		*g = gauge{size: size, items: items, perRow: max(size-g.size, 0) / max(g.rows, 1)}
	}
	return g.size
}
