// Package match runs MATCH_RECOGNIZE. Package matchrecognize does the matching; this operator feeds it each key's rows
// in time order, and keeps the partial matches of a key until they are too old to finish.
package match

import (
	"tidemark/internal/matchrecognize"
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/operator"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// recognizer runs a MATCH_RECOGNIZE over each PARTITION BY key.
type recognizer struct {
	*operator.Collector
	op   *plan.Match
	keys operator.KeyedState[matchrecognize.Matcher]

	key    operator.Key
	fields []value.Value
	spare  *attempts // serves the keys that have no attempt open
}

// attempts is the partial matches of one key.
type attempts = operator.KeyState[matchrecognize.Matcher]

// Build builds the operator.
func Build(op *plan.Match, out *operator.Collector) ([]operator.Input, operator.Stateful) {
	return operator.InOrder(op, out, newRecognizer(op, out))
}

func newRecognizer(op *plan.Match, out *operator.Collector) *recognizer {
	return &recognizer{
		Collector: out, op: op, keys: operator.NewKeyedState[matchrecognize.Matcher](op.Program.Duration),
		fields: make([]value.Value, len(op.Fields)), spare: &attempts{},
	}
}

func (r *recognizer) Take(_ int, values []value.Value, order *record.RowOrder) {
	if err := r.feed(r.Reading(values, order), order); err != nil {
		r.Fail(values, order, err)
	}
}

func (r *recognizer) feed(row *plan.Row, order *record.RowOrder) error {
	err := r.key.Read(r.op.Keys, row)
	for i := 0; err == nil && i < len(r.fields); i++ {
		r.fields[i], err = operator.Evaluate(&r.op.Fields[i], row)
	}
	if err != nil {
		return err
	}
	open := r.keys.ByKey[string(r.key.Bytes)]
	if open == nil {
		open = r.spare
	}
	matches := 0
	err = r.op.Program.Feed(&open.State, order.Time, r.fields, func(match []value.Value) {
		r.Put(match...)
		child := order.Child(matches)
		child.Moved = 0 // a match is many events, and ranks by its timestamp
		r.Finish(child)
		matches++
	})
	open.Last = order.Time
	if open == r.spare && !open.State.Idle() {
		open.Key, r.spare = string(r.key.Bytes), &attempts{}
		r.keys.Add(open)
	}
	return err
}

func (r *recognizer) Expire(now value.Time) {
	r.keys.Expire(now, func(*matchrecognize.Matcher) {})
}

func (r *recognizer) Due() value.Time { return r.keys.Due() }

func (r *recognizer) Save(w state.Writer) {
	r.keys.Save(w, func(m *matchrecognize.Matcher, e *state.Encoder) { r.op.Program.Save(m, &e.Encoder) })
}

func (r *recognizer) Load(from state.Reader) {
	r.keys.Load(from, &r.key, func(m *matchrecognize.Matcher, d *state.Decoder) {
		r.op.Program.Load(m, &d.Decoder)
	}, func(_, _ *matchrecognize.Matcher) {
		// The older attempts go: they missed the newer events, which might have ended them.
	})
}

func (r *recognizer) Size() int { return r.keys.Size((*matchrecognize.Matcher).Size) }

func (r *recognizer) Items() int { return len(r.keys.ByKey) }

func (r *recognizer) RowKeys() []*operator.Key { return []*operator.Key{&r.key} }
