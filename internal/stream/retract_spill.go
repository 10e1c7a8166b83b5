package stream

import (
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"tidemark/internal/stream/container"
	"tidemark/internal/stream/operator"
	"tidemark/internal/stream/operator/spill"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// The provisional rows that an output has shown are as many as its window's groups, so they spill too. All are in
// memory or all are on disk, where each is due at its window's end.

func shownKey(key operator.ResultKey) string {
	var e value.Encoder
	e.Time(key.End)
	e.Word(uint64(key.Group))
	return string(e.Bytes)
}

func (r *provisionalRow) key() operator.ResultKey {
	return operator.ResultKey{End: r.order.Time, Group: r.order.Offset}
}

func (r *provisionalRow) bytes() int {
	return container.ObjectBytes(r) + container.Allocated(value.Array(r.row).ContentSize())
}

// get gives a row that is shown, or nil.
func (p *provisionalRows) get(key operator.ResultKey) *provisionalRow {
	if p.spilled == nil {
		return p.shown[key]
	}
	if data, found := p.spilled.Get(shownKey(key)); found {
		return p.decode(data)
	}
	return nil
}

func (p *provisionalRows) decode(data []byte) *provisionalRow {
	d := decoderOf(data)
	shown := p.loadRow(d)
	shown.round = d.Uint()
	return shown
}

func (p *provisionalRows) put(shown *provisionalRow) {
	key := shown.key()
	if p.spilled != nil {
		var e state.Encoder
		shown.save(&e)
		e.Uint(shown.round)
		p.spilled.Put(spill.Entry{Key: shownKey(key), Data: e.Bytes, Deadline: key.End})
		return
	}
	if old := p.shown[key]; old != nil {
		p.rowBytes -= old.bytes()
	} else {
		p.ending.Add(key.End, key)
	}
	if p.shown[key], p.rowBytes = shown, p.rowBytes+shown.bytes(); len(p.shown)%256 == 0 {
		p.place()
	}
}

func (p *provisionalRows) remove(shown *provisionalRow) {
	if p.spilled != nil {
		p.spilled.Take(shownKey(shown.key()))
		return
	}
	delete(p.shown, shown.key())
	p.rowBytes -= shown.bytes()
}

// place moves the rows to disk or back, as the budget allows.
func (p *provisionalRows) place() {
	const expansion = 16
	budget := p.output.engine.context.Budget
	if budget == nil {
		return
	}
	if p.budget != budget {
		p.budget, p.account = budget, budget.Open(p.output.op.Name)
	}
	over := p.account.Hold(p.size())
	if p.spilled != nil && p.spilled.Stored()*expansion < p.account.Share() {
		p.recall()
	} else if p.spilled == nil && over && len(p.shown) > 0 {
		all := p.shown
		p.spilled, p.shown, p.ending.Entries, p.rowBytes = spill.NewMap(p.account), map[operator.ResultKey]*provisionalRow{}, nil, 0
		for _, shown := range all {
			p.put(shown)
		}
	}
}

func (p *provisionalRows) recall() {
	if p.spilled == nil {
		return
	}
	var all []*provisionalRow
	p.spilled.Drain(func(e spill.Entry) { all = append(all, p.decode(e.Data)) })
	p.spilled = nil
	for _, shown := range all {
		p.shown[shown.key()], p.rowBytes = shown, p.rowBytes+shown.bytes()
		p.ending.Add(shown.order.Time, shown.key())
	}
}

// segmentID stands for an operator's ID on the segments of the spilled rows. An output is known by its name.
func (p *provisionalRows) segmentID() uint64 {
	return xxh3.HashString("shown by " + strings.ToLower(p.output.op.Alias))
}

// shownSegments gives the spilled rows of every output.
func (e *Engine) shownSegments() (segments []state.Segment) {
	for _, out := range e.outputs {
		if p := out.provisional; p != nil && p.spilled != nil {
			segments = append(segments, p.spilled.Segments(p.segmentID())...)
		}
	}
	return segments
}

// loadShown picks out what shownSegments gave.
func (e *Engine) loadShown(segments []state.Segment) error {
	for _, out := range e.outputs {
		p := out.provisional
		if p == nil || !p.wasSpilled {
			continue
		}
		own := slices.DeleteFunc(slices.Clone(segments), func(s state.Segment) bool { return s.Operator != p.segmentID() })
		if err := spill.EachStoredEntry(own, func(entry spill.Entry) { p.put(p.decode(entry.Data)) }); err != nil {
			return err
		}
		p.place()
	}
	return nil
}
