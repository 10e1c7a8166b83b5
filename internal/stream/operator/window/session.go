package window

import (
	"cmp"
	"slices"
	"sort"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/container"
	"tidemark/internal/stream/operator"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// session folds rows, in any order, into bursts: runs of events that no timeout separates and no check
// of the maximum duration falls inside. Only when the watermark passes are bursts chained into sessions.
type session struct {
	grouping
	byKey       map[string]*sessionKey
	ending      container.Timers[*sessionKey] // entries that are not at their key's alarm are stale
	partitionBy operator.Key
	closing     func(*sessionKey, closedSession) // if set, it sees each session before that is closed
}

// sessionKey holds the bursts of one OVER (PARTITION BY ...) key, in order.
type sessionKey struct {
	key     string
	bursts  []burst
	running value.Time // after a cut, when the timeout that was running ends
	alarm   value.Time // no later than the end of the first session

	changed     bool
	provisional []record.RowOrder // the provisional rows last given
}

type burst struct {
	first, last value.Time
	groups      groupList
}

func newSession(op *plan.Window, out *operator.Collector) *session {
	return &session{grouping: newGrouping(op, out), byKey: map[string]*sessionKey{}}
}

func (s *session) Push(rows *record.Batch) {
	for i := range rows.Orders {
		row, order := rows.Row(i), &rows.Orders[i]
		if !s.read(row, order, 0) {
			continue
		}
		if err := s.partitionBy.Read(s.op.SessionKeys, &s.Row); err != nil {
			s.Fail(row, order, err)
			continue
		}
		v := s.currentKey()
		into := s.groupIn(&s.burstAt(v, order.Time).groups, s.key.View(), v.key)
		into.Spelling = into.Spelling.And(s.key.Spelling)
		s.accumulators.Add(into.Id, order)
		v.changed = true
		if order.Time == v.bursts[0].first {
			s.arm(v)
		}
	}
}

// currentKey finds or adds the state of the PARTITION BY key last read.
func (s *session) currentKey() *sessionKey {
	v := s.byKey[string(s.partitionBy.Bytes)]
	if v == nil {
		v = &sessionKey{key: string(s.partitionBy.Bytes), running: value.Beginning, alarm: value.Never}
		s.byKey[v.key] = v
	}
	return v
}

// burstAt stretches, joins or starts bursts so that one holds t.
func (s *session) burstAt(v *sessionKey, t value.Time) *burst {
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
func (s *session) joinNext(v *sessionKey, i int) bool {
	if i+1 == len(v.bursts) || !s.unbroken(v.bursts[i].last, v.bursts[i+1].first) {
		return false
	}
	v.bursts[i].last = max(v.bursts[i].last, v.bursts[i+1].last)
	s.mergeGroups(&v.bursts[i].groups, &v.bursts[i+1].groups)
	s.releaseGroups(&v.bursts[i+1].groups)
	v.bursts = slices.Delete(v.bursts, i+1, i+2)
	return true
}

// unbroken reports whether rows at two times may share a burst. A burst cannot be split, so where rows can be
// withdrawn each instant has its own.
func (s *session) unbroken(earlier, later value.Time) bool {
	return later <= earlier || later-earlier <= s.op.Size && later <= s.checkAt(earlier) && !s.op.Revising().Retractions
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

// deadline is when the key's first session ends or, with none, when it can be forgotten.
func (s *session) deadline(v *sessionKey) value.Time {
	if len(v.bursts) == 0 {
		return v.running
	}
	_, end, _ := s.firstSession(v.bursts, v.running)
	return end
}

func (s *session) arm(v *sessionKey) {
	if at := s.deadline(v); at < v.alarm {
		v.alarm = at
		s.ending.Add(at, v)
	}
}

// Advance closes the sessions whose end the watermark has passed.
func (s *session) Advance(watermark value.Time) {
	for at := s.ending.Next(); at < watermark; at = s.ending.Next() {
		v := s.ending.Pop()
		if at != v.alarm {
			continue
		}
		v.alarm = value.Never
		if len(v.bursts) > 0 && s.deadline(v) == at {
			s.closeFirst(v)
		}
		if len(v.bursts) == 0 && v.running <= at {
			delete(s.byKey, v.key)
		} else {
			s.arm(v)
		}
	}
	s.Collector.Advance(watermark)
}

func (s *session) closeFirst(v *sessionKey) {
	n, end, timeout := s.firstSession(v.bursts, v.running)
	if s.closing != nil {
		s.closing(v, closedSession{v.bursts[:n], end, timeout})
	}
	total := &v.bursts[0].groups
	for i := 1; i < n; i++ {
		s.mergeGroups(total, &v.bursts[i].groups)
		s.releaseGroups(&v.bursts[i].groups)
	}
	s.emitGroups(v, total, end)
	s.releaseGroups(total)
	clear(v.bursts[:n])
	v.bursts, v.running = v.bursts[n:], timeout
}

func (s *session) emitGroups(v *sessionKey, groups *groupList, end value.Time) {
	s.salt = v.key
	for _, named := range groups.list {
		s.emitGroup(named.key, named.Group, end)
	}
}

func (s *session) Due() value.Time {
	for len(s.ending.Entries) > 0 {
		at, v := s.ending.Next(), s.ending.First()
		if at == v.alarm && at == s.deadline(v) {
			return at
		}
		if s.ending.Pop(); at == v.alarm {
			v.alarm = value.Never
			s.arm(v)
		}
	}
	return value.Never
}

func (s *session) Save(w state.Writer) {
	w.List(func() {
		for _, v := range s.byKey {
			s.saveKey(v, w.Item(v.key))
		}
	})
}

func (s *session) saveKey(v *sessionKey, e *state.Encoder) {
	e.Text(v.key)
	e.Time(v.running)
	e.Len(len(v.provisional))
	for i := range v.provisional {
		v.provisional[i].Save(&e.Encoder)
	}
	s.saveBursts(v.bursts, e)
}

func (s *session) saveBursts(bursts []burst, e *state.Encoder) {
	e.Len(len(bursts))
	for _, b := range bursts {
		e.Time(b.first)
		e.Int(int64(b.last - b.first))
		e.Len(len(b.groups.list))
		for _, named := range b.groups.list {
			e.Text(named.key)
			s.saveGroup(named.Group, e)
		}
	}
}

func (s *session) Load(r state.Reader) {
	stopRevising(r, &s.grouping, s.keeping)
	for d := range r.List() {
		s.partitionBy.Load(d)
		v := s.currentKey()
		v.running, v.changed = max(v.running, d.Time()), true
		for range d.Len() {
			v.provisional = append(v.provisional, record.LoadRowOrder(&d.Decoder))
		}
		merging := len(v.bursts) > 0
		v.bursts = s.loadBursts(v.bursts, v.key, d)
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

// loadBursts appends what saveBursts wrote for a PARTITION BY key.
func (s *session) loadBursts(bursts []burst, key string, d *state.Decoder) []burst {
	for range d.Len() {
		b := burst{first: d.Time()}
		b.last = b.first + value.Time(d.Int())
		for range d.Len() {
			saved := s.loadGroup(d)
			s.mergeGroup(s.groupIn(&b.groups, s.key.View(), key), saved)
			s.accumulators.Release(saved.Id)
		}
		bursts = append(bursts, b)
	}
	return bursts
}

func (s *session) Size() int {
	size := s.accumulators.Size() + container.MapBytes(s.byKey, cap(s.ending.Entries)) + container.SliceBytes(s.ending.Entries)
	for _, v := range s.byKey {
		size += container.ObjectBytes(v) + container.Allocated(len(v.key)) + container.SliceBytes(v.bursts) + container.SliceBytes(v.provisional)
		size += groupBytes(v.bursts, v.key)
	}
	return size
}

// groupBytes is the size of the bursts' lists of groups, whose keys may share the memory of key.
func groupBytes(bursts []burst, key string) (size int) {
	for i := range bursts {
		groups := &bursts[i].groups
		if size += container.SliceBytes(groups.list); groups.index != nil {
			size += container.MapBytes(groups.index, 0)
		}
		for _, named := range groups.list {
			if named.key != key {
				size += container.Allocated(len(named.key))
			}
		}
	}
	return size
}

func (s *session) RowKeys() []*operator.Key { return []*operator.Key{&s.partitionBy} }
