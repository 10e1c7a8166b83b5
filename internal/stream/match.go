package stream

import (
	"tidemark/internal/pattern"
	"tidemark/internal/plan"
	"tidemark/internal/value"
)

// recognizer runs a MATCH_RECOGNIZE over each PARTITION BY key.
type recognizer struct {
	*outlet
	step     *plan.Match
	keys     map[string]*attempts
	expiring timers[*attempts] // each key once, no later than it may be forgotten
	bytes    int

	key    rowKey
	fields []value.Value
	spare  *attempts // serves the keys that have no attempt open
}

// attempts is the partial matches of one key.
type attempts struct {
	pattern.Matcher
	key  string
	last value.Time // of its newest row
}

func newRecognizer(step *plan.Match, out *outlet) *recognizer {
	return &recognizer{outlet: out, step: step, keys: map[string]*attempts{}, fields: make([]value.Value, len(step.Fields)), spare: &attempts{}}
}

func (r *recognizer) take(_ int, values []value.Value, place *value.Place) {
	if err := r.feed(r.reading(values, place), place); err != nil {
		r.fail(values, place, err)
	}
}

func (r *recognizer) feed(row *plan.Row, place *value.Place) error {
	err := r.key.read(r.step.Keys, row)
	for i := 0; err == nil && i < len(r.fields); i++ {
		r.fields[i], err = evaluate(&r.step.Fields[i], row)
	}
	if err != nil {
		return err
	}
	open := r.keys[string(r.key.Bytes)]
	if open == nil {
		open = r.spare
	}
	before, matches := open.Size(), 0
	err = r.step.Program.Feed(&open.Matcher, place.Time, r.fields, func(match []value.Value) {
		r.put(match...)
		r.finish(place.Child(matches))
		matches++
	})
	open.last = place.Time
	r.bytes += open.Size() - before
	if open == r.spare && !open.Idle() {
		open.key, r.spare = string(r.key.Bytes), &attempts{}
		r.add(open)
	}
	return err
}

func (r *recognizer) add(open *attempts) {
	r.keys[open.key] = open
	r.expiring.add(r.deadline(open), open)
}

func (r *recognizer) deadline(open *attempts) value.Time { return open.last + r.step.Program.Duration }

func (r *recognizer) expire(now value.Time) {
	for r.due() < now {
		open := r.expiring.pop()
		r.bytes -= open.Size()
		delete(r.keys, open.key)
	}
}

func (r *recognizer) due() value.Time {
	for len(r.keys) > 0 && r.expiring.next() < r.deadline(r.expiring.first()) {
		r.expiring.postpone(r.deadline(r.expiring.first()))
	}
	return r.expiring.next()
}

func (r *recognizer) size() int { return r.bytes + len(r.keys)*partitionBytes }

func (r *recognizer) save(e *value.Encoder) {
	e.Len(len(r.expiring.entries))
	for _, entry := range r.expiring.entries {
		e.Text(entry.item.key)
		e.Time(entry.item.last)
		r.step.Program.Save(&entry.item.Matcher, e)
	}
}

func (r *recognizer) load(d *value.Decoder) {
	for range d.Len() {
		open := &attempts{key: d.Text(), last: d.Time()}
		r.step.Program.Load(&open.Matcher, d)
		r.bytes += open.Size()
		r.add(open)
	}
}
