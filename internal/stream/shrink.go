package stream

import (
	"maps"
	"slices"

	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// fewItems is a state too small to be worth shrinking, or sparing a walk.
const fewItems = 4096

// peak is the most that the state has held since it was last built.
type peak struct {
	items int
	at    value.Time // the last watermark at which it held a quarter of that or more
}

// shrinkAfterBurst gives back the memory of a burst. Tables, accumulators and maps only ever grow, so once the state has
// stayed under a quarter of its peak it is saved and loaded into new ones, which changes no result. It must stay
// so for a window's length, up to a minute, or a steady tumbling window would be rebuilt each time that it closed.
func (e *Engine) shrinkAfterBurst(watermark value.Time) {
	items := e.items()
	if e.peak.items = max(e.peak.items, items); 4*items >= e.peak.items {
		e.peak.at = watermark
		return
	}
	if e.peak.items <= fewItems || watermark <= e.peak.at+min(e.reach, value.Minute) || watermark == value.Never || e.SpilledBytes() > 0 {
		return
	}
	for _, out := range e.outputs {
		if d := out.provisional; d != nil {
			d.recall() // its budget is about to be replaced
			d.shown, d.ending.Entries = maps.Collect(maps.All(d.shown)), slices.Clone(d.ending.Entries)
		}
	}
	var copied state.Encoder
	e.saveOperators(&copied)
	e.buildOperators()
	from := decoderOf(copied.Bytes)
	if e.loadOperators(from, e.config.Plan.Operators); from.Err() != nil {
		panic("stream: the operators cannot load what they saved")
	}
	e.peak, e.measurement = peak{items, watermark}, measurement{}
}
