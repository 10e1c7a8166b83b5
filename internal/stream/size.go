package stream

import (
	"reflect"
	"slices"
	"unsafe"

	"tidemark/internal/matchrecognize"
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/value"
)

// Sizes are those of the memory in use, spare capacity included. An operator finds its own by walking its
// state, which costs the events nothing, and measured keeps that from happening often.

// measurement is the last walk of the state.
type measurement struct {
	bytes []int // of each step
	items int
	rows  uint64
}

// measured gives the size of each step's state. It walks a large state again only once the number of its
// items has changed by a sixteenth, or enough rows have come to pay for the walk.
func (e *Engine) measured() []int {
	last, items, rows := &e.measurement, e.items(), uint64(0)
	for i := range e.stats.Operators {
		rows += e.stats.Operators[i].Rows
	}
	if items > fewItems && 16*max(items-last.items, last.items-items) < items && rows-last.rows < 4*uint64(items) {
		return last.bytes
	}
	*last = measurement{make([]int, len(e.stats.Operators)), items, rows}
	if e.substreams != nil {
		e.substreams.addSizes(last.bytes)
	} else {
		e.graph.addSizes(last.bytes)
	}
	if e.outbox != nil {
		for _, s := range e.outbox.shuffles {
			if s.partials != nil {
				last.bytes[slices.Index(e.config.Plan.Operators, plan.Operator(s.op))] += s.partials.size()
			}
		}
	}
	for _, out := range e.outputs {
		if out.drafts != nil {
			last.bytes[out.stepIndex] += out.drafts.size()
		}
	}
	return last.bytes
}

// items counts the keys, groups and rows in the state.
func (e *Engine) items() (items int) {
	if e.substreams != nil {
		return len(e.substreams.byKey)
	}
	for _, step := range e.graph.holders {
		items += step.items()
	}
	for _, gate := range e.graph.gates {
		items += gate.sorter.items()
	}
	return items
}

// allocated rounds a small object up as Go's allocator does.
func allocated(bytes int) int {
	if bytes <= 24 {
		return (bytes + 7) &^ 7
	}
	return (bytes + 15) &^ 15
}

func objectBytes[T any](object *T) int { return allocated(int(unsafe.Sizeof(*object))) }

func sliceBytes[T any](items []T) int { return allocated(cap(items) * int(unsafe.Sizeof(items[0]))) }

// mapBytes is the size of a map that has held up to about most entries. Go's maps double, and never shrink.
func mapBytes[K comparable, V any](m map[K]V, most int) int {
	const header, smallest = 48, 8
	var slot struct {
		key   K
		value V
	}
	if most = max(most, len(m)); most == 0 {
		return header
	}
	return header + max(most*3/2, smallest)*(1+int(unsafe.Sizeof(slot)))
}

func rowSize(row []value.Value) int { return placeBytes + value.Array(row).ContentSize() }

func batchBytes(rows *record.Batch) int { return sliceBytes(rows.Values) + sliceBytes(rows.Orders) }

func (g *graph) addSizes(steps []int) {
	for _, step := range g.holders {
		steps[step.index] += step.size()
	}
	for _, gate := range g.gates {
		steps[gate.output.stepIndex] += gate.sorter.size()
	}
}

// addSizes charges the input with the graphs themselves, which are most of it when each holds little.
func (s *substreams) addSizes(steps []int) {
	steps[0] += mapBytes(s.byKey, 0) + sliceBytes(s.alarms.entries)
	for _, sub := range s.byKey {
		g := sub.graph
		g.addSizes(steps)
		steps[0] += objectBytes(sub) + allocated(len(sub.key)) + sliceBytes(sub.newest) + objectBytes(g) + sliceBytes(g.holders)
		for _, entry := range g.entries {
			steps[0] += entry.wiringBytes()
		}
	}
}

// wiringBytes is the size of an outlet and of the operators after it, less their state.
func (o *outlet) wiringBytes() int {
	size := objectBytes(o) + sliceBytes(o.targets) + batchBytes(&o.rows)
	structBytes := func(operator any) int { return allocated(int(reflect.TypeOf(operator).Elem().Size())) }
	for _, target := range o.targets {
		switch target := target.(type) {
		case orderedPort:
			if target.side == 0 {
				size += structBytes(target.ordered) + structBytes(target.operator) + target.out.wiringBytes()
			}
		case stateless:
			size += structBytes(target) + target.next().wiringBytes()
		case *hopping:
			size += structBytes(target) + target.wiringBytes()
		case *session:
			size += structBytes(target) + target.wiringBytes()
		default:
			size += structBytes(target)
		}
	}
	return size
}

func (s *sorter) size() int {
	size := s.bytes + sliceBytes(s.intakes)
	for i := range s.intakes {
		in := &s.intakes[i]
		size += batchBytes(&in.rows) + in.contents + sliceBytes(in.order) + sliceBytes(in.ends)
	}
	return size
}

func (s *sorter) items() int {
	items := s.rows
	for i := range s.intakes {
		items += s.intakes[i].rows.Len()
	}
	return items
}

func (o *ordered) size() int  { return o.sorter.size() + o.operator.size() }
func (o *ordered) items() int { return o.sorter.items() + o.operator.items() }

func (p *pool) size() int {
	size := objectBytes(p) + sliceBytes(p.aggregates) + sliceBytes(p.free)
	for i := range p.aggregates {
		size += p.aggregates[i].Size() + sliceBytes(p.aggregates[i].staged)
	}
	return size
}

func (p *pool) items() int     { return int(p.cells) - len(p.free) }
func (g *grouping) items() int { return g.pool.items() }

func (t *groupTable) size() int {
	return sliceBytes(t.slots) + sliceBytes(t.entries) + sliceBytes(t.longKeys)
}

func (s *slicer) size() int {
	size := s.pool.size() + mapBytes(s.slices, cap(s.ends.entries)) + sliceBytes(s.ends.entries) + sliceBytes(s.staged)
	for _, open := range s.ends.entries {
		size += objectBytes(open.item) + open.item.groups.size()
	}
	for _, spare := range s.spare {
		size += objectBytes(spare) + spare.groups.size()
	}
	return size
}

func (k *keySpan) size() int {
	return objectBytes(k) + allocated(len(k.key)) + sliceBytes(k.parts.items)
}

func (h *hopping) size() int {
	size := h.slicer.size() + mapBytes(h.spans, cap(h.active)) + sliceBytes(h.active)
	for _, k := range h.active {
		size += k.size()
	}
	return size
}

func (s *sliding) size() int {
	size := s.pool.size() + mapBytes(s.spans, cap(s.leaving.entries)) + sliceBytes(s.leaving.entries) + sliceBytes(s.entered)
	for _, entry := range s.leaving.entries {
		size += entry.item.size()
	}
	return size
}

func (s *session) size() int {
	size := s.pool.size() + mapBytes(s.visitors, cap(s.ending.entries)) + sliceBytes(s.ending.entries)
	for _, v := range s.visitors {
		size += objectBytes(v) + allocated(len(v.key)) + sliceBytes(v.bursts) + sliceBytes(v.drafted)
		for i := range v.bursts {
			groups := &v.bursts[i].groups
			if size += sliceBytes(groups.list); groups.index != nil {
				size += mapBytes(groups.index, 0)
			}
			for _, named := range groups.list {
				if named.key != v.key {
					size += allocated(len(named.key))
				}
			}
		}
	}
	return size
}

func (k *keyed[T]) size(stateBytes func(*T) int) int {
	size := mapBytes(k.byKey, cap(k.expiring.entries)) + sliceBytes(k.expiring.entries)
	for _, entry := range k.expiring.entries {
		size += objectBytes(entry.item) + allocated(len(entry.item.key)) + stateBytes(&entry.item.state)
	}
	return size
}

func (a *analytic) size() (size int) {
	for _, c := range a.calls {
		if size += objectBytes(c) + c.partitions.size(func(h *history) int { return (*h).size() }); c.pool != nil {
			size += c.pool.size()
		}
	}
	return size
}

func (a *analytic) items() (items int) {
	for _, c := range a.calls {
		if items += len(c.partitions.byKey); c.pool != nil {
			items += c.pool.items()
		}
	}
	return items
}

func (h *lagHistory) size() int {
	size := objectBytes(h) + sliceBytes(h.recent.items)
	for _, entry := range h.recent.all() {
		size += allocated(entry.item.ContentSize())
	}
	return size
}

func (h *firstHistory) size() int     { return objectBytes(h) }
func (h *aggregateHistory) size() int { return objectBytes(h) + sliceBytes(h.span.parts.items) }
func (h anomalyHistory) size() int    { return objectBytes(&h) + h.detector.Size() }

func (r *recognizer) size() int  { return r.keys.size((*matchrecognize.Matcher).Size) }
func (r *recognizer) items() int { return len(r.keys.byKey) }

func (j *join) size() int {
	size := mapBytes(j.buckets, 0)
	for key, b := range j.buckets {
		size += objectBytes(b) + allocated(len(key))
	}
	for side := range j.sides {
		waiting := &j.sides[side].waiting
		size += sliceBytes(waiting.items)
		for i := range waiting.len() {
			size += value.Array(waiting.at(i).values).ContentSize()
		}
	}
	return size
}

func (j *join) items() int { return j.sides[leftSide].waiting.len() + j.sides[rightSide].waiting.len() }

func (u *deduplicate) size() int {
	return u.keyBytes + mapBytes(u.seen, cap(u.kept.items)) + sliceBytes(u.kept.items)
}

func (u *deduplicate) items() int { return len(u.seen) }

func (d *drafts) size() int {
	size := mapBytes(d.shown, cap(d.ending.entries)) + sliceBytes(d.ending.entries)
	for _, shown := range d.shown {
		size += objectBytes(shown) + allocated(value.Array(shown.row).ContentSize())
	}
	return size
}
