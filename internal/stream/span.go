package stream

import (
	"tidemark/internal/record"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// span aggregates one group over a moving stretch of time, at a constant cost for each part that enters
// or leaves, however many it holds. Hopping and sliding windows and aggregates with OVER all use it.
//
// Fixed-size aggregates use two stacks. Each of the first `folded` parts has been merged with the folded
// parts after it, and `rest` is the total of the others, so the answer is the first part merged with rest.
// Growing aggregates would square their memory that way: for them, parts stay apart and rest is the total of all.
type span struct {
	parts  queue[part]
	folded int
	rest   cell
}

// part is the rows up to end that no earlier part holds.
type part struct {
	end  value.Time
	cell cell
}

func newSpan(p *pool) span { return span{rest: p.acquire()} }

func (s *span) empty() bool { return s.parts.len() == 0 }

// absorb appends a finished part and takes over its cell.
func (s *span) absorb(p *pool, end value.Time, c cell) {
	s.parts.push(part{end, c})
	p.merge(s.rest, c)
}

// add appends the row that the pool has prepared. Rows come in order.
func (s *span) add(p *pool, order *record.RowOrder) {
	if n := s.parts.len(); n == s.folded || s.parts.at(n-1).end != order.Time {
		s.parts.push(part{order.Time, p.acquire()})
	}
	p.add(s.parts.at(s.parts.len()-1).cell, order)
	p.add(s.rest, order)
}

// evict drops the parts that end at or before cutoff.
func (s *span) evict(p *pool, cutoff value.Time) {
	for !s.empty() && s.parts.at(0).end <= cutoff {
		if s.folded == 0 {
			s.fold(p)
		}
		oldest := s.parts.pop()
		s.folded--
		for i := range p.aggregates {
			if growing := p.aggregates[i].growing; growing != nil {
				growing.Remove(s.rest, oldest.cell)
			}
		}
		p.release(oldest.cell)
	}
}

// fold makes every part a folded one.
func (s *span) fold(p *pool) {
	parts := s.parts.all()
	for i := range p.aggregates {
		if a := &p.aggregates[i]; a.growing == nil {
			for j := len(parts) - 2; j >= s.folded; j-- {
				a.Merge(parts[j].cell, parts[j+1].cell)
			}
			for _, part := range parts[:s.folded] {
				a.Merge(part.cell, s.rest)
			}
			a.Clear(s.rest)
		}
	}
	s.folded = len(parts)
}

// merge takes over the parts of another span. Once both are folded, a part lacks only the other span's later
// rows, and the first of the other's parts that has not been taken yet holds just those.
func (s *span) merge(p *pool, other *span) {
	s.fold(p)
	other.fold(p)
	a, b := s.parts.all(), other.parts.all()
	s.parts, s.folded = queue[part]{}, len(a)+len(b)
	for len(a)+len(b) > 0 {
		if len(a) == 0 || len(b) > 0 && b[0].end < a[0].end {
			a, b = b, a
		}
		for i := range p.aggregates {
			if fixed := &p.aggregates[i]; fixed.growing == nil && len(b) > 0 {
				fixed.Merge(a[0].cell, b[0].cell)
			}
		}
		s.parts.push(a[0])
		a = a[1:]
	}
	p.merge(s.rest, other.rest)
	p.release(other.rest)
}

// result gives one aggregate over the whole span, using scratch.
func (s *span) result(a *pooled, scratch cell) (value.Value, error) {
	if a.growing != nil || s.folded == 0 {
		return a.Result(s.rest)
	}
	a.Clear(scratch)
	a.Merge(scratch, s.parts.at(0).cell)
	a.Merge(scratch, s.rest)
	return a.Result(scratch)
}

// mergeAfter merges into c the parts that end after cutoff, and reports whether there were any.
func (s *span) mergeAfter(p *pool, c cell, cutoff value.Time) (found bool) {
	for i, part := range s.parts.all() {
		if part.end <= cutoff {
			continue
		}
		for j := range p.aggregates {
			if a := &p.aggregates[j]; a.growing != nil || !found || i >= s.folded {
				a.Merge(c, part.cell)
			}
		}
		found = true
	}
	return found
}

func (s *span) release(p *pool) {
	for _, part := range s.parts.all() {
		p.release(part.cell)
	}
	p.release(s.rest)
}

func (s *span) save(p *pool, e *state.Encoder) {
	e.Uint(uint64(s.folded))
	p.save(s.rest, e)
	e.Len(s.parts.len())
	previous := value.Time(0)
	for _, part := range s.parts.all() {
		e.Int(int64(part.end - previous))
		p.save(part.cell, e)
		previous = part.end
	}
}

func loadSpan(p *pool, d *state.Decoder) span {
	s := span{folded: int(d.Uint()), rest: p.load(d)}
	end := value.Time(0)
	for range d.Len() {
		end += value.Time(d.Int())
		s.parts.push(part{end, p.load(d)})
	}
	return s
}
