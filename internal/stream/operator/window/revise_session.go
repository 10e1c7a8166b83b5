package window

import (
	"cmp"
	"slices"
	"sort"
	"strings"

	"tidemark/internal/stream/container"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// revisedSession keeps the bursts of the sessions that it closes. A late row within a session changes only its own
// group. Any other can start a session, stretch one, join two or move a cut, so the bursts around it are chained again
// until a session starts as it did before. With a timeout of 5 minutes:
//
//	10:00, 10:08          sessions end at 10:05 and 10:13
//	10:04 comes late      both are retracted, and one that ends at 10:13 is added, with all three events
//
// The output then deletes the document for 10:05, and rewrites that for 10:13.
type revisedSession struct {
	*session
	histories map[string]*sessionHistory
	expiring  container.Timers[*sessionHistory] // each history once
	packed    int                               // sessions in all of them
	encoder   state.Encoder
}

// sessionHistory holds the closed sessions of one OVER (PARTITION BY ...) key, in order.
type sessionHistory struct {
	key     string
	running value.Time // when the timeout before the first of them ended
	closed  []closedSession
	// packed holds those after them, as bytes until a late row comes for the key: each a timeout, and a blob of bursts.
	packed []byte
}

type closedSession struct {
	bursts       []burst
	end, timeout value.Time
}

func (c *closedSession) first() value.Time { return c.bursts[0].first }
func (c *closedSession) last() value.Time  { return c.bursts[len(c.bursts)-1].last }

// runningBefore is when the timeout before session i ended.
func (h *sessionHistory) runningBefore(i int) value.Time {
	if i == 0 {
		return h.running
	}
	return h.closed[i-1].timeout
}

// endingFrom is the position of the first session that ends at or after t.
func (h *sessionHistory) endingFrom(t value.Time) int {
	return sort.Search(len(h.closed), func(i int) bool { return h.closed[i].end >= t })
}

func (s *session) keeping() revisable {
	r := &revisedSession{session: s, histories: map[string]*sessionHistory{}}
	s.closing = r.keep
	return r
}

func (r *revisedSession) stopKeeping() { r.closing = nil }

func (r *revisedSession) keep(v *sessionKey, c closedSession) { r.pack(r.historyOf(v.key), c) }

func (r *revisedSession) pack(h *sessionHistory, c closedSession) {
	r.encoder.Bytes = r.encoder.Bytes[:0]
	r.saveBursts(c.bursts, &r.encoder)
	all := value.Encoder{Bytes: h.packed}
	all.Time(c.timeout)
	all.Blob(r.encoder.Bytes)
	h.packed = all.Bytes
	r.packed++
}

// unpack appends copies of a history's packed bursts.
func (r *revisedSession) unpack(bursts []burst, h *sessionHistory) (_ []burst, sessions int) {
	var one state.Decoder
	for all := (value.Decoder{Bytes: h.packed}); len(all.Bytes) > 0; sessions++ {
		all.Time()
		one.Bytes = all.Blob()
		bursts = r.loadBursts(bursts, h.key, &one)
	}
	return bursts, sessions
}

// unpacked gives a key's history with all of its sessions in closed. Chaining the bursts gives the same ones again.
func (r *revisedSession) unpacked(key string) *sessionHistory {
	h := r.historyOf(key)
	bursts, sessions := r.unpack(nil, h)
	for v := (sessionKey{bursts: bursts, running: h.runningBefore(len(h.closed))}); len(v.bursts) > 0; {
		h.closed = append(h.closed, r.takeFirst(&v))
	}
	h.packed, r.packed = nil, r.packed-sessions
	return h
}

func (r *revisedSession) releaseBursts(bursts []burst) {
	for i := range bursts {
		r.releaseGroups(&bursts[i].groups)
	}
}

func (r *revisedSession) takeFirst(v *sessionKey) closedSession {
	n, end, timeout := r.firstSession(v.bursts, v.running)
	c := closedSession{v.bursts[:n:n], end, timeout}
	v.bursts, v.running = v.bursts[n:], timeout
	return c
}

func (r *revisedSession) historyOf(key string) *sessionHistory {
	h := r.histories[key]
	if h == nil {
		h = &sessionHistory{key: key, running: value.Beginning}
		if v := r.byKey[key]; v != nil {
			h.running = v.running
		}
		r.histories[key] = h
		r.expiring.Add(value.Beginning, h) // forget then gives it its time
	}
	return h
}

func (r *revisedSession) emitClosed(key string, c *closedSession) {
	v := sessionKey{key: key}
	if len(c.bursts) == 1 {
		r.emitGroups(&v, &c.bursts[0].groups, c.end)
		return
	}
	var total groupList
	for i := range c.bursts {
		r.mergeGroups(&total, &c.bursts[i].groups)
	}
	r.emitGroups(&v, &total, c.end)
	r.releaseGroups(&total)
}

// emitOne emits one group of a closed session, if it has that group.
func (r *revisedSession) emitOne(e *edit, c *closedSession) {
	total, found := r.newGroup(), false
	for i := range c.bursts {
		if group := c.bursts[i].groups.find(e.key); group != nil {
			r.mergeGroup(&total, *group)
			found = true
		}
	}
	if r.salt = e.session; found {
		r.emitGroup(e.key, total, c.end)
	}
	r.accumulators.Release(total.Id)
}

func (*revisedSession) paneOf(t value.Time) (pane, firstResult value.Time, ok bool) {
	return t, t, true
}

func (r *revisedSession) openKey(key string) *sessionKey {
	r.partitionBy.Bytes = append(r.partitionBy.Bytes[:0], key...)
	v := r.currentKey()
	v.changed = true
	return v
}

func (r *revisedSession) editOpen(e *edit) {
	v := r.openKey(e.session)
	v.bursts = r.edited(v.bursts, e)
	r.arm(v)
}

func (r *revisedSession) edited(bursts []burst, e *edit) []burst {
	v := sessionKey{bursts: bursts}
	groups := &r.burstAt(&v, e.time).groups
	if !e.removes {
		group := r.groupIn(groups, e.key, "")
		if e.replaces {
			r.accumulators.Release(group.Id)
			*group = r.newGroup()
		}
		r.mergeGroup(group, e.group)
		return v.bursts
	}
	var others groupList
	for _, named := range groups.list {
		if named.key == e.key {
			r.accumulators.Release(named.Id)
		} else {
			r.addGroup(&others, named)
		}
	}
	*groups = others
	return slices.DeleteFunc(v.bursts, func(b burst) bool { return len(b.groups.list) == 0 })
}

func (r *revisedSession) correct(edits []edit, closedTo, at value.Time) {
	slices.SortFunc(edits, func(a, b edit) int {
		return cmp.Or(strings.Compare(a.session, b.session), strings.Compare(a.key, b.key), cmp.Compare(a.time, b.time))
	})
	for len(edits) > 0 {
		first := &edits[0]
		h := r.unpacked(first.session)
		i := h.endingFrom(first.time)
		within := leading(edits, func(e *edit) bool {
			return i < len(h.closed) && e.session == first.session && e.key == first.key && !e.removes &&
				h.closed[i].first() <= e.time && e.time <= h.closed[i].last()
		})
		switch {
		case within > 0:
			r.correctWithin(&h.closed[i], edits[:within], at)
		case i < len(h.closed):
			r.chainAgain(h, i, first, closedTo, at)
		default:
			v := r.openKey(h.key)
			v.bursts, v.running = r.edited(v.bursts, first), h.runningBefore(i)
			r.closeBefore(v, closedTo, at)
		}
		edits = edits[max(within, 1):]
	}
}

// correctWithin applies edits to one group that move neither end of a session.
func (r *revisedSession) correctWithin(c *closedSession, edits []edit, at value.Time) {
	r.retractAt(at)
	r.emitOne(&edits[0], c)
	for i := range edits {
		c.bursts = r.edited(c.bursts, &edits[i])
	}
	r.addAt(at)
	r.emitOne(&edits[0], c)
}

// chainAgain applies an edit that lies before the end of closed session i, and after that of the one before.
func (r *revisedSession) chainAgain(h *sessionHistory, i int, e *edit, closedTo, at value.Time) {
	loose, next := sessionKey{running: h.runningBefore(i)}, i
	reopen := func() {
		r.retractAt(at)
		r.emitClosed(h.key, &h.closed[next])
		loose.bursts = append(loose.bursts, h.closed[next].bursts...)
		next++
	}
	reopen()
	loose.bursts = r.edited(loose.bursts, e)
	var chained []closedSession
	for next < len(h.closed) {
		following := h.closed[next].first()
		if len(loose.bursts) == 0 {
			// All that a session takes from those before it is whether their timeout was still running at its start.
			if (following <= loose.running) == (following <= h.runningBefore(next)) {
				h.closed = slices.Replace(h.closed, i, next, chained...)
				return
			}
			reopen()
		} else if _, end, _ := r.firstSession(loose.bursts, loose.running); following <= end {
			reopen()
		} else {
			chained = append(chained, r.takeFirst(&loose))
			r.addAt(at)
			r.emitClosed(h.key, &chained[len(chained)-1])
		}
	}
	// The last of them may run on into the bursts that are still open.
	h.closed = slices.Replace(h.closed, i, next, chained...)
	v := r.openKey(h.key)
	v.bursts, v.running = slices.Concat(loose.bursts, v.bursts), loose.running
	r.closeBefore(v, closedTo, at)
}

// closeBefore adds, as changes, those of a key's open sessions that the watermark has already passed.
func (r *revisedSession) closeBefore(v *sessionKey, closedTo, at value.Time) {
	for r.addAt(at); len(v.bursts) > 0 && r.deadline(v) < closedTo; {
		r.closeFirst(v)
	}
	r.arm(v)
}

func (r *revisedSession) forget(floor value.Time) {
	for r.expiring.Next() < floor {
		if next := r.forgetIn(r.expiring.First(), floor); next >= floor {
			r.expiring.Postpone(next)
		} else {
			delete(r.histories, r.expiring.Pop().key)
		}
	}
}

// forgetIn drops the sessions whose timeouts ended before floor, and gives the next timeout, or else the last.
func (r *revisedSession) forgetIn(h *sessionHistory, floor value.Time) value.Time {
	for ; len(h.closed) > 0; h.closed = h.closed[1:] {
		if h.closed[0].timeout >= floor {
			return h.closed[0].timeout
		}
		r.releaseBursts(h.closed[0].bursts)
		h.running, h.closed[0] = h.closed[0].timeout, closedSession{}
	}
	for all := (value.Decoder{Bytes: h.packed}); len(all.Bytes) > 0; r.packed-- {
		timeout := all.Time()
		if timeout >= floor {
			return timeout
		}
		all.Blob()
		h.running, h.packed = timeout, all.Bytes
	}
	return h.running
}

// saveClosed lists for each key when the timeout before its history ended, and the bursts of all its sessions.
func (r *revisedSession) saveClosed(w state.Writer) {
	var bursts []burst
	w.List(func() {
		for _, h := range r.histories {
			bursts = bursts[:0]
			for _, c := range h.closed {
				bursts = append(bursts, c.bursts...)
			}
			kept, e := len(bursts), w.Item(h.key)
			bursts, _ = r.unpack(bursts, h)
			e.Text(h.key)
			e.Time(h.running)
			r.saveBursts(bursts, e)
			r.releaseBursts(bursts[kept:])
		}
	})
}

func (r *revisedSession) loadClosed(from state.Reader) {
	for d := range from.List() {
		h := r.historyOf(string(d.Blob()))
		h.running = d.Time()
		for v := (sessionKey{running: h.running, bursts: r.loadBursts(nil, h.key, d)}); len(v.bursts) > 0; {
			c := r.takeFirst(&v)
			r.pack(h, c)
			r.releaseBursts(c.bursts)
		}
	}
}

func (r *revisedSession) Items() int { return r.session.Items() + r.packed }

func (r *revisedSession) Size() int {
	size := r.session.Size() + container.MapBytes(r.histories, cap(r.expiring.Entries)) + container.SliceBytes(r.expiring.Entries)
	for _, h := range r.histories {
		size += container.ObjectBytes(h) + container.Allocated(len(h.key)) + container.SliceBytes(h.closed) + container.SliceBytes(h.packed)
		for _, c := range h.closed {
			size += container.SliceBytes(c.bursts) + groupBytes(c.bursts, h.key)
		}
	}
	return size
}
