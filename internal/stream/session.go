package stream

import (
	"cmp"
	"slices"
	"sort"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// session folds rows, in any order, into bursts: runs of events that no timeout separates and no check
// of the maximum duration falls inside. Only when the watermark passes are bursts chained into sessions.
type session struct {
	grouping
	visitors map[string]*visitor
	ending   timers[*visitor] // entries that are not at their visitor's alarm are stale
	owner    rowKey
}

// visitor holds the bursts of one OVER (PARTITION BY ...) key, in order.
type visitor struct {
	key     string
	bursts  []burst
	running value.Time // after a cut, when the timeout that was running ends
	alarm   value.Time // no later than the end of the first session

	changed bool
	drafted []record.RowOrder // the provisional rows last given
}

type burst struct {
	first, last value.Time
	groups      groupList
}

func newSession(op *plan.Window, out *outlet) *session {
	return &session{grouping: newGrouping(op, out), visitors: map[string]*visitor{}}
}

func (s *session) push(rows *record.Batch) {
	for i := range rows.Orders {
		row, order := rows.Row(i), &rows.Orders[i]
		if !s.read(row, order, 0) {
			continue
		}
		if err := s.owner.read(s.op.SessionKeys, &s.row); err != nil {
			s.fail(row, order, err)
			continue
		}
		v := s.currentVisitor()
		into := s.groupIn(&s.burstAt(v, order.Time).groups, s.key.text(), v.key)
		into.spelling = into.spelling.and(s.key.spelling)
		s.pool.add(into.cell, order)
		v.changed = true
		if order.Time == v.bursts[0].first {
			s.arm(v)
		}
	}
}

// currentVisitor finds or adds the visitor of the owner last read.
func (s *session) currentVisitor() *visitor {
	v := s.visitors[string(s.owner.Bytes)]
	if v == nil {
		v = &visitor{key: string(s.owner.Bytes), running: value.Beginning, alarm: value.Never}
		s.visitors[v.key] = v
	}
	return v
}

// burstAt stretches, joins or starts bursts so that one holds t.
func (s *session) burstAt(v *visitor, t value.Time) *burst {
	i := len(v.bursts)
	if i > 0 && t < v.bursts[i-1].first {
		i = sort.Search(i, func(i int) bool { return v.bursts[i].first > t })
	}
	switch {
	case i > 0 && s.unbroken(v.bursts[i-1].last, t):
		i--
		v.bursts[i].last = max(v.bursts[i].last, t)
	case i < len(v.bursts) && s.unbroken(t, v.bursts[i].first):
		v.bursts[i].first = t
	default:
		v.bursts = slices.Insert(v.bursts, i, burst{first: t, last: t})
	}
	s.joinNext(v, i)
	return &v.bursts[i]
}

// joinNext makes one of burst i and the next if nothing separates them, and reports whether it did.
func (s *session) joinNext(v *visitor, i int) bool {
	if i+1 == len(v.bursts) || !s.unbroken(v.bursts[i].last, v.bursts[i+1].first) {
		return false
	}
	v.bursts[i].last = max(v.bursts[i].last, v.bursts[i+1].last)
	s.mergeGroups(&v.bursts[i].groups, &v.bursts[i+1].groups)
	s.releaseGroups(&v.bursts[i+1].groups)
	v.bursts = slices.Delete(v.bursts, i+1, i+2)
	return true
}

func (s *session) unbroken(earlier, later value.Time) bool {
	return later <= earlier || later-earlier <= s.op.Size && later <= s.checkAt(earlier)
}

// checkAt is the first check of the maximum duration at or after t.
func (s *session) checkAt(t value.Time) value.Time { return t.CeilTo(s.op.MaxDuration, 0) }

// firstSession gives how many bursts make up the first session, when it ends, and when its timeout does.
func (s *session) firstSession(bursts []burst, running value.Time) (n int, end, timeout value.Time) {
	cut := s.checkAt(bursts[0].first + s.op.MaxDuration)
	if reopened := bursts[0].first <= running; reopened {
		cut = s.checkAt(bursts[0].first)
	}
	for timeout = bursts[0].first; n < len(bursts) && bursts[n].first <= min(timeout, cut); n++ {
		timeout = bursts[n].last + s.op.Size
	}
	return n, min(timeout, cut), timeout
}

// deadline is when the visitor's first session ends or, with none, when it can be forgotten.
func (s *session) deadline(v *visitor) value.Time {
	if len(v.bursts) == 0 {
		return v.running
	}
	_, end, _ := s.firstSession(v.bursts, v.running)
	return end
}

func (s *session) arm(v *visitor) {
	if at := s.deadline(v); at < v.alarm {
		v.alarm = at
		s.ending.add(at, v)
	}
}

func (s *session) advance(watermark value.Time) {
	for at := s.ending.next(); at < watermark; at = s.ending.next() {
		v := s.ending.pop()
		if at != v.alarm {
			continue
		}
		v.alarm = value.Never
		if len(v.bursts) > 0 && s.deadline(v) == at {
			s.closeFirst(v)
		}
		if len(v.bursts) == 0 && v.running <= at {
			delete(s.visitors, v.key)
		} else {
			s.arm(v)
		}
	}
	s.outlet.advance(watermark)
}

func (s *session) closeFirst(v *visitor) {
	n, end, timeout := s.firstSession(v.bursts, v.running)
	total := &v.bursts[0].groups
	for i := 1; i < n; i++ {
		s.mergeGroups(total, &v.bursts[i].groups)
		s.releaseGroups(&v.bursts[i].groups)
	}
	s.giveGroups(v, total, end)
	s.releaseGroups(total)
	clear(v.bursts[:n])
	v.bursts, v.running = v.bursts[n:], timeout
}

func (s *session) giveGroups(v *visitor, groups *groupList, end value.Time) {
	s.salt = v.key
	for _, named := range groups.list {
		s.giveGroup(named.key, named.group, end)
	}
}

func (s *session) due() value.Time {
	for len(s.ending.entries) > 0 {
		at, v := s.ending.next(), s.ending.first()
		if at == v.alarm && at == s.deadline(v) {
			return at
		}
		if s.ending.pop(); at == v.alarm {
			v.alarm = value.Never
			s.arm(v)
		}
	}
	return value.Never
}

func (s *session) save(w state.Writer) {
	w.List(func() {
		for _, v := range s.visitors {
			s.saveVisitor(v, w.Item(v.key))
		}
	})
}

func (s *session) saveVisitor(v *visitor, e *state.Encoder) {
	e.Text(v.key)
	e.Time(v.running)
	e.Len(len(v.drafted))
	for i := range v.drafted {
		v.drafted[i].Save(&e.Encoder)
	}
	e.Len(len(v.bursts))
	for _, b := range v.bursts {
		e.Time(b.first)
		e.Int(int64(b.last - b.first))
		e.Len(len(b.groups.list))
		for _, named := range b.groups.list {
			e.Text(named.key)
			s.saveGroup(named.group, e)
		}
	}
}

func (s *session) load(r state.Reader) {
	for d := range r.List() {
		s.owner.load(d)
		v := s.currentVisitor()
		v.running, v.changed = max(v.running, d.Time()), true
		for range d.Len() {
			v.drafted = append(v.drafted, record.LoadRowOrder(&d.Decoder))
		}
		merging := len(v.bursts) > 0
		for range d.Len() {
			b := burst{first: d.Time()}
			b.last = b.first + value.Time(d.Int())
			for range d.Len() {
				saved := s.loadGroup(d)
				s.mergeGroup(s.groupIn(&b.groups, s.key.text(), v.key), saved)
				s.pool.release(saved.cell)
			}
			v.bursts = append(v.bursts, b)
		}
		if merging {
			slices.SortFunc(v.bursts, func(a, b burst) int { return cmp.Compare(a.first, b.first) })
			for i := len(v.bursts) - 2; i >= 0; i-- {
				for s.joinNext(v, i) {
					continue
				}
			}
		}
		s.arm(v)
	}
}
