package stream

import (
	"tidemark/internal/matchrecognize"
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// recognizer runs a MATCH_RECOGNIZE over each PARTITION BY key.
type recognizer struct {
	*outlet
	op   *plan.Match
	keys keyed[matchrecognize.Matcher]

	key    rowKey
	fields []value.Value
	spare  *attempts // serves the keys that have no attempt open
}

// attempts is the partial matches of one key.
type attempts = keyState[matchrecognize.Matcher]

func newRecognizer(op *plan.Match, out *outlet) *recognizer {
	return &recognizer{
		outlet: out, op: op, keys: newKeyed[matchrecognize.Matcher](op.Program.Duration),
		fields: make([]value.Value, len(op.Fields)), spare: &attempts{},
	}
}

func (r *recognizer) take(_ int, values []value.Value, order *record.RowOrder) {
	if err := r.feed(r.reading(values, order), order); err != nil {
		r.fail(values, order, err)
	}
}

func (r *recognizer) feed(row *plan.Row, order *record.RowOrder) error {
	err := r.key.read(r.op.Keys, row)
	for i := 0; err == nil && i < len(r.fields); i++ {
		r.fields[i], err = evaluate(&r.op.Fields[i], row)
	}
	if err != nil {
		return err
	}
	open := r.keys.byKey[string(r.key.Bytes)]
	if open == nil {
		open = r.spare
	}
	matches := 0
	err = r.op.Program.Feed(&open.state, order.Time, r.fields, func(match []value.Value) {
		r.put(match...)
		child := order.Child(matches)
		child.Moved = 0 // a match is many events, and ranks by its timestamp
		r.finish(child)
		matches++
	})
	open.last = order.Time
	if open == r.spare && !open.state.Idle() {
		open.key, r.spare = string(r.key.Bytes), &attempts{}
		r.keys.add(open)
	}
	return err
}

func (r *recognizer) expire(now value.Time) {
	r.keys.expire(now, func(*matchrecognize.Matcher) {})
}

func (r *recognizer) due() value.Time { return r.keys.due() }

func (r *recognizer) save(w state.Writer) {
	r.keys.save(w, func(m *matchrecognize.Matcher, e *state.Encoder) { r.op.Program.Save(m, &e.Encoder) })
}

func (r *recognizer) load(from state.Reader) {
	r.keys.load(from, &r.key, func(m *matchrecognize.Matcher, d *state.Decoder) {
		r.op.Program.Load(m, &d.Decoder)
	}, func(_, _ *matchrecognize.Matcher) {
		// The older attempts go: they missed the newer events, which might have ended them.
	})
}
