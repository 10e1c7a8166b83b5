package aggregate

import (
	"tidemark/internal/record"
	"tidemark/internal/stream/container"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// TwoStacks aggregates one group over a moving stretch of time, at a constant cost for each pane that enters
// or leaves, however many it holds. Hopping and sliding windows and aggregates with OVER all use it.
//
// Fixed-size aggregates use two stacks. Each of the first `folded` panes has been merged with the folded
// panes after it, and `rest` is the total of the others, so the answer is the first pane merged with rest.
// Growing aggregates would square their memory that way: for them, panes stay apart and rest is the total of all.
type TwoStacks struct {
	Panes  container.Queue[Pane]
	folded int
	rest   ID
}

// Pane is the rows up to end that no earlier pane holds.
type Pane struct {
	End value.Time
	id  ID
}

// NewTwoStacks makes one with no panes.
func NewTwoStacks(p *Accumulators) TwoStacks { return TwoStacks{rest: p.Acquire()} }

// Empty reports whether there are no panes.
func (s *TwoStacks) Empty() bool { return s.Panes.Len() == 0 }

// Absorb appends a finished pane and takes over its accumulator.
func (s *TwoStacks) Absorb(p *Accumulators, end value.Time, c ID) {
	s.Panes.Push(Pane{end, c})
	p.Merge(s.rest, c)
}

// Add appends the row that p has prepared. Rows come in order.
func (s *TwoStacks) Add(p *Accumulators, order *record.RowOrder) {
	if n := s.Panes.Len(); n == s.folded || s.Panes.At(n-1).End != order.Time {
		s.Panes.Push(Pane{order.Time, p.Acquire()})
	}
	p.Add(s.Panes.At(s.Panes.Len()-1).id, order)
	p.Add(s.rest, order)
}

// Evict drops the panes that end at or before cutoff.
func (s *TwoStacks) Evict(p *Accumulators, cutoff value.Time) {
	for !s.Empty() && s.Panes.At(0).End <= cutoff {
		if s.folded == 0 {
			s.fold(p)
		}
		oldest := s.Panes.Pop()
		s.folded--
		for i := range p.Calls {
			if growing := p.Calls[i].Growing; growing != nil {
				growing.Remove(s.rest, oldest.id)
			}
		}
		p.Release(oldest.id)
	}
}

// fold makes every pane a folded one.
func (s *TwoStacks) fold(p *Accumulators) {
	panes := s.Panes.All()
	for i := range p.Calls {
		if a := &p.Calls[i]; a.Growing == nil {
			for j := len(panes) - 2; j >= s.folded; j-- {
				a.Merge(panes[j].id, panes[j+1].id)
			}
			for _, pane := range panes[:s.folded] {
				a.Merge(pane.id, s.rest)
			}
			a.Clear(s.rest)
		}
	}
	s.folded = len(panes)
}

// Merge takes over the panes of another TwoStacks. Once both are folded, a pane lacks only the other's later
// rows, and the first of the other's panes that has not been taken yet holds just those.
func (s *TwoStacks) Merge(p *Accumulators, other *TwoStacks) {
	s.fold(p)
	other.fold(p)
	a, b := s.Panes.All(), other.Panes.All()
	s.Panes, s.folded = container.Queue[Pane]{}, len(a)+len(b)
	for len(a)+len(b) > 0 {
		if len(a) == 0 || len(b) > 0 && b[0].End < a[0].End {
			a, b = b, a
		}
		for i := range p.Calls {
			if fixed := &p.Calls[i]; fixed.Growing == nil && len(b) > 0 {
				fixed.Merge(a[0].id, b[0].id)
			}
		}
		s.Panes.Push(a[0])
		a = a[1:]
	}
	p.Merge(s.rest, other.rest)
	p.Release(other.rest)
}

// Result gives one aggregate over all the panes, using scratch.
func (s *TwoStacks) Result(a *Call, scratch ID) (value.Value, error) {
	if a.Growing != nil || s.folded == 0 {
		return a.Result(s.rest)
	}
	a.Clear(scratch)
	a.Merge(scratch, s.Panes.At(0).id)
	a.Merge(scratch, s.rest)
	return a.Result(scratch)
}

// MergeAfter merges into c the panes that end after cutoff, and reports whether there were any.
func (s *TwoStacks) MergeAfter(p *Accumulators, c ID, cutoff value.Time) (found bool) {
	for i, pane := range s.Panes.All() {
		if pane.End <= cutoff {
			continue
		}
		for j := range p.Calls {
			if a := &p.Calls[j]; a.Growing != nil || !found || i >= s.folded {
				a.Merge(c, pane.id)
			}
		}
		found = true
	}
	return found
}

// Release frees all the accumulators.
func (s *TwoStacks) Release(p *Accumulators) {
	for _, pane := range s.Panes.All() {
		p.Release(pane.id)
	}
	p.Release(s.rest)
}

// Save writes the panes.
func (s *TwoStacks) Save(p *Accumulators, e *state.Encoder) {
	e.Uint(uint64(s.folded))
	p.Save(s.rest, e)
	e.Len(s.Panes.Len())
	previous := value.Time(0)
	for _, pane := range s.Panes.All() {
		e.Int(int64(pane.End - previous))
		p.Save(pane.id, e)
		previous = pane.End
	}
}

// LoadTwoStacks reads what Save wrote.
func LoadTwoStacks(p *Accumulators, d *state.Decoder) TwoStacks {
	s := TwoStacks{folded: int(d.Uint()), rest: p.Load(d)}
	end := value.Time(0)
	for range d.Len() {
		end += value.Time(d.Int())
		s.Panes.Push(Pane{end, p.Load(d)})
	}
	return s
}
