package spill

import (
	"maps"
	"slices"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/operator"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// maxPanesByKey is the most slices that a revised window may keep of a key, and still be spilled by key.
const maxPanesByKey = 32

// BuildWindow is Build for a window. One that gives provisional rows, or that late events revise, has to find a key's
// state before it closes, so it is divided even if it could be added up.
//
// Each of a key's rows then rewrites all of its state. So a revised window that keeps many slices spills only those
// that have closed (archive.go), which are most of it.
func BuildWindow(build operator.Builder[plan.Operator], op *plan.Window, out *operator.Collector, provisional bool) ([]operator.Input, operator.Stateful, Spiller) {
	within := op.Revising().Within
	if op.Kind == plan.Sliding || within == 0 && !provisional || within > 0 && !fewPanes(op) {
		return Build(build, op, out)
	}
	w := &window{revised: within > 0, provisional: provisional}
	w.resident = resident{op: op, out: out, build: build, account: out.Context.Budget.Open(op.Name)}
	w.replace(w.newCopy(out))
	w.outer, w.advance = w, w.advanceBatch
	if w.revised && op.Kind != plan.Session {
		return []operator.Input{lateMerging{w}}, w, w
	}
	return []operator.Input{w}, w, w
}

func fewPanes(op *plan.Window) bool {
	return op.Kind == plan.Session || op.Kind == plan.Hopping && (op.Revising().Within+op.Longest())/maxPanesByKey <= op.Hop
}

// window is an unsorted operator with the further duties of such a window.
//
// A revised window has some state that belongs to no key, such as how far it has closed. The resident copy keeps that,
// and hands it to each worker as an operator.Continuing.
type window struct {
	unsorted
	revised, provisional bool
	advanced             instance // has gone on from every worker of this Advance

	// changed lists the records that have had work since the last provisional round, as long as listed is the
	// store. Otherwise all may have had.
	changed map[uint64]bool
	listed  *store
}

func (w *window) Push(rows *record.Batch) {
	if w.store == nil {
		w.unsorted.Push(rows)
		return
	}
	for i := range rows.Orders {
		w.fetchFor(0, rows.Row(i), &rows.Orders[i])
	}
	w.run(func(c instance) {
		c.goOnFrom(w.instance)
		c.input.Push(rows)
		w.noteChanged()
	})
}

func (w *window) Advance(watermark value.Time) {
	if w.store != nil {
		w.storePartials()
		if w.expire(watermark); w.advanced.own != nil {
			w.goOnFrom(w.advanced)
			w.advanced = instance{}
		}
	}
	w.input.Advance(watermark)
	w.place(0)
}

// advanceBatch starts every worker from where the last Advance ended, and not from where the worker before it did.
func (w *window) advanceBatch(c instance, now value.Time) {
	c.goOnFrom(w.instance)
	c.input.Advance(now)
	if w.noteChanged(); w.advanced.own == nil {
		w.advanced = w.worker()
	}
	w.advanced.goOnFrom(c)
}

// MergePartial serves the shuffle. Partial aggregates wait in the resident copy until the Advance that follows.
func (w *window) MergePartial(t value.Time, d *state.Decoder) {
	w.own.(interface {
		MergePartial(value.Time, *state.Decoder)
	}).MergePartial(t, d)
	w.gauge.rows++
}

// lateMerging is the input of a window that takes late partial aggregates too.
type lateMerging struct{ *window }

func (w lateMerging) MergeLatePartial(t, watermark value.Time, d *state.Decoder) {
	w.own.(interface {
		MergeLatePartial(t, watermark value.Time, d *state.Decoder)
	}).MergeLatePartial(t, watermark, d)
}

func (w *window) storePartials() {
	if !w.holdsKeys(w.instance) {
		return
	}
	saved, empty := state.NewWriter(w.own.Size(), w.parts()), w.newCopy(w.out)
	w.own.Save(saved)
	empty.goOnFrom(w.instance)
	w.replace(empty)
	for _, segment := range saved.Segments(0) {
		w.load(w, []state.Segment{segment})
	}
}

func (w *window) Load(r state.Reader) {
	if w.store == nil {
		w.own.Load(r)
		return
	}
	w.listed = nil
	w.run(func(c instance) {
		c.own.Load(r)
		w.goOnFrom(c)
	})
}

// stream does not keep a revised window's files as they are, since their deadlines depend on revise_within.
func (w *window) stream(segments []state.Segment, layout Layout) error {
	layout.Same = layout.Same && !w.revised
	return w.unsorted.stream(segments, layout)
}

// MarkRebuilt reaches only the resident copy, whose limits hold for every key when they are loaded together.
func (w *window) MarkRebuilt(rebuilt bool) {
	if revised, ok := w.own.(interface{ MarkRebuilt(bool) }); ok {
		revised.MarkRebuilt(rebuilt)
	}
}

func (w *window) noteChanged() {
	const listedBytes = 32
	if !w.provisional || w.listed != w.store {
		return
	}
	for i := range w.keys {
		w.changed[w.keys[i].before.id] = true
	}
	if len(w.changed)*listedBytes > w.account.Share() {
		w.changed, w.listed = nil, nil
	}
}

// EmitProvisional may repeat more rows than it would in memory, as it does after a restore.
func (w *window) EmitProvisional() {
	if w.store == nil {
		w.own.(operator.Provisional).EmitProvisional()
		w.changed, w.listed = nil, nil
		return
	}
	w.storePartials()
	round := &w.out.Context.Provisional
	for _, target := range w.out.Targets {
		round.Inputs[rowsOnly{target}] = round.Inputs[target]
	}
	emit := func() {
		w.run(func(c instance) { c.own.(operator.Provisional).EmitProvisional() })
		round.EndBatch()
	}
	emitEach := func(ids []uint64) {
		for _, id := range ids {
			if w.enter(w.store.get(id)); w.full() {
				emit()
			}
		}
	}
	if w.listed == w.store {
		emitEach(slices.Collect(maps.Keys(w.changed)))
	} else {
		w.store.flush()
		for group := range state.KeyGroups {
			var ids []uint64
			w.store.eachIn(group, func(r *keyRecord) { ids = append(ids, r.id) })
			emitEach(ids)
		}
	}
	emit()
	w.changed, w.listed = map[uint64]bool{}, w.store
}
