package matchrecognize

import (
	"slices"
	"unsafe"

	"tidemark/internal/value"
)

// Matcher holds the open attempts of one partition. The zero Matcher has none.
type Matcher struct {
	threads   []thread      // oldest attempt first, and within an attempt best first
	registers []value.Value // those of each thread in turn
	bytes     int
}

type thread struct {
	began  value.Time
	opens  bool // it is the first of its attempt
	state  int32
	seen   uint64 // the variables that have had an event
	labels run
}

// run is the latest events of a thread that have one variable. Threads that split share their earlier runs.
type run struct {
	variable, events int32
	depth            int32 // how many runs there are, this one included
	earlier          *run
}

func (r run) extended(variable int) run {
	switch {
	case r.events > 0 && r.variable == int32(variable):
		r.events++
		return r
	case r.events > 0:
		return run{int32(variable), 1, r.depth + 1, new(r)}
	}
	return run{variable: int32(variable), events: 1, depth: 1}
}

// runs lists the runs from the first.
func (r *run) runs() (all []*run) {
	for ; r != nil && r.events > 0; r = r.earlier {
		all = append(all, r)
	}
	slices.Reverse(all)
	return all
}

// Idle reports whether no attempt is open.
func (m *Matcher) Idle() bool { return len(m.threads) == 0 }

// Size estimates the matcher's bytes.
func (m *Matcher) Size() int { return m.bytes }

func (m *Matcher) measure(width int) {
	m.bytes = 0
	for i := range m.threads {
		m.bytes += int(m.threads[i].labels.depth) * int(unsafe.Sizeof(run{}))
	}
	if !m.Idle() {
		m.bytes += len(m.threads) * (int(unsafe.Sizeof(thread{})) + value.Array(m.registers[:width]).Size())
	}
}

// Save writes a matcher.
func (p *Program) Save(m *Matcher, e *value.Encoder) {
	e.Len(len(m.threads))
	for i := range m.threads {
		t := &m.threads[i]
		e.Time(t.began)
		e.Bool(t.opens)
		e.Uint(uint64(t.state))
		e.Uint(t.seen)
		runs := t.labels.runs()
		e.Len(len(runs))
		for _, r := range runs {
			e.Uint(uint64(r.variable))
			e.Uint(uint64(r.events))
		}
	}
	e.Row(m.registers)
}

// Load reads what Save wrote into an idle matcher.
func (p *Program) Load(m *Matcher, d *value.Decoder) {
	below := func(limit int) int32 {
		n := d.Uint()
		if n >= uint64(limit) {
			d.Fail()
			return 0
		}
		return int32(n)
	}
	for range d.Len() {
		t := thread{began: d.Time(), opens: d.Bool(), state: below(len(p.states)), seen: d.Uint()}
		for range d.Len() {
			t.labels = t.labels.extended(int(below(Any + 1)))
			t.labels.events = below(1<<31 - 1)
		}
		m.threads = append(m.threads, t)
	}
	if m.registers = d.Row(); len(m.registers) != len(m.threads)*len(p.Registers) {
		d.Fail()
		*m = Matcher{}
	}
	m.measure(len(p.Registers))
}
