package spill

import (
	"bytes"
	"slices"

	"github.com/zeebo/xxh3"

	"tidemark/internal/record"
	"tidemark/internal/stream/operator"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// A batch is run once it has so many keys or rows, or so many bytes of records.
const (
	batchItems = 2048
	batchBytes = 256 << 10
)

// divided spills a Divisible operator. All of its keys are in the resident copy, or all are in the store.
type divided struct {
	resident
	outer   operator.Stateful // as the engine knows it
	advance func(c instance, now value.Time)
	store   *store // nil while the state is in memory

	// The batch: the keys that the next worker gets.
	keys    []batchKey
	index   places
	fetched []byte
	visit   func(key string)

	spare   instance // the last worker, if it could be emptied
	writer  state.Writer
	encoded []byte
}

type batchKey struct {
	before, after keyRecord
	held          bool // the worker ended with state for it
}

// enter adds a key's record to the batch.
func (d *divided) enter(r keyRecord) int {
	d.fetched = append(d.fetched, r.state...)
	r.state = d.fetched[len(d.fetched)-len(r.state):]
	d.index.put(r.id, len(d.keys))
	d.keys = append(d.keys, batchKey{before: r})
	return len(d.keys) - 1
}

// fetch adds a key to the batch unless it is there, and gives its position.
func (d *divided) fetch(key string) int {
	id := xxh3.HashString(key)
	if i, found := d.index.get(id); found {
		return i
	}
	return d.enter(d.store.get(id))
}

func (d *divided) fetchFor(side int, row []value.Value, order *record.RowOrder) {
	d.own.(operator.Divisible).KeysOf(side, row, order, d.visit)
}

func (d *divided) full() bool { return len(d.keys) >= batchItems || len(d.fetched) >= batchBytes }

// run gives the batch's keys to a worker, lets it work, and stores what has changed.
func (d *divided) run(work func(instance)) {
	c := d.spare
	if c.own == nil {
		c = d.worker()
	}
	loaded := 0
	loadRest := func() bool {
		var segments []state.Segment
		for ; loaded < len(d.keys); loaded++ {
			if stored := d.keys[loaded].before.state; len(stored) > 0 {
				segments = append(segments, state.Segment{Bytes: stored})
			}
		}
		d.load(c.whole, segments)
		d.checkRoom(c, len(d.fetched))
		return len(segments) > 0
	}
	loadRest()
	work(c)
	// Work that loads state brings keys that were not fetched. Any that the store has already are added to them.
	for d.findDeadlines(c); loadRest(); {
		d.findDeadlines(c)
	}
	d.save(c)
	if d.spare = (instance{}); len(d.keys) <= 4*batchItems {
		if reusable, ok := c.own.(operator.Reusable); ok {
			reusable.Empty()
			d.spare = c
		}
	}
	if d.keys, d.fetched = d.keys[:0], d.fetched[:0]; cap(d.keys) > 4*batchItems {
		d.keys, d.index, d.writer = nil, places{}, nil
	}
	d.index.reset()
	d.store.tidy()
}

// findDeadlines gives each key the first time at which it emits or, if there is none, the last at which state ends.
func (d *divided) findDeadlines(c instance) {
	c.own.(operator.Divisible).Deadlines(func(key string, at value.Time, emits bool) {
		i := d.fetch(key)
		k := &d.keys[i]
		if r := &k.after; !k.held || emits && (!r.emits || at < r.deadline) || !emits && !r.emits && at > r.deadline {
			k.held, r.deadline, r.emits = true, at, emits
		}
	})
}

func (d *divided) save(c instance) {
	if len(d.keys) == 0 {
		return
	}
	d.writer = d.writer.Routed(len(d.keys), d.parts(), func(key string) int {
		i, found := d.index.get(xxh3.HashString(key))
		if !found || !d.keys[i].held {
			panic("spill: an operator saved a key that Deadlines did not visit")
		}
		return i
	})
	c.whole.Save(d.writer)
	for i := range d.keys {
		before, after := &d.keys[i].before, &d.keys[i].after
		if after.id = before.id; d.keys[i].held {
			d.encoded = d.writer[i].AppendSegment(d.encoded[:0])
			after.state = d.encoded
		}
		if !bytes.Equal(before.state, after.state) || d.keys[i].held && before.deadline != after.deadline {
			d.store.put(after)
		}
	}
}

// expire does the work of every key that is due before now. The batch must be empty.
func (d *divided) expire(now value.Time) {
	for d.store.due() < now {
		d.store.popDue(now, func(id uint64) bool {
			if _, found := d.index.get(id); !found {
				if r := d.store.get(id); r.emits && r.deadline < now {
					d.enter(r)
				}
			}
			return !d.full()
		})
		if len(d.keys) > 0 {
			d.run(func(c instance) { d.advance(c, now) })
		}
	}
	d.store.settle(now)
}

// place moves the state to disk or back, as the budget allows. The resident copy has taken so many more rows.
func (d *divided) place(rows int) {
	if d.store != nil {
		if d.account.Hold(d.store.size()); d.fits(d.store.onDisk + len(d.store.buffer)) {
			d.Recall()
		}
		return
	}
	size := d.measure(rows)
	if !d.account.Hold(size) || !d.holdsKeys(d.instance) {
		return
	}
	w := state.NewWriter(size, d.parts())
	d.own.Save(w)
	empty := d.newCopy(d.out)
	empty.goOnFrom(d.instance)
	d.replace(empty)
	d.openStore()
	for i, e := range w {
		w[i] = nil
		d.load(d, []state.Segment{{Bytes: e.AppendSegment(nil)}})
	}
	d.noteExpansion(size, d.store.onDisk+len(d.store.buffer))
}

func (c instance) goOnFrom(earlier instance) {
	if continuing, ok := c.own.(operator.Continuing); ok {
		continuing.Continue(earlier.own)
	}
}

func (d *divided) openStore() {
	d.store, d.visit = newStore(d.account, d.runFlags()), func(key string) { d.fetch(key) }
}

// runFlags say how keys are made, since a join's depend on a setting that may change.
func (d *divided) runFlags() byte {
	if slices.ContainsFunc(d.RowKeys(), func(key *operator.Key) bool { return key.Strict }) {
		return hasIndex | strictKeys
	}
	return hasIndex
}

func (d *divided) Recall() {
	if d.store != nil {
		d.load(d.whole, d.store.drain())
		d.store, d.keys, d.index, d.fetched, d.writer, d.spare = nil, nil, places{}, nil, nil, instance{}
	}
}

func (d *divided) Segments() (segments []state.Segment) {
	if d.store == nil {
		return nil
	}
	d.store.flush()
	for group, runs := range &d.store.groups {
		for _, r := range runs {
			segments = append(segments, d.segment(group, r.File))
		}
	}
	return segments
}

func (d *divided) stream(segments []state.Segment, layout Layout) error {
	d.openStore()
	return eachStored(d.adopt(segments, layout, d.store.add), func(plain state.Segment) error {
		return layout.load(d.outer, []state.Segment{plain})
	}, func(group int, runs [][]byte) error {
		if layout.Same && runs[0][flagsAt] == d.store.flags {
			for _, data := range runs {
				if err := d.store.write(group, data); err != nil {
					return err
				}
			}
			return nil
		}
		keys, err := appendKeys(nil, runs)
		for some := range slices.Chunk(keys, batchItems) {
			if err == nil {
				err = layout.load(d.outer, some)
			}
		}
		return err
	})
}

func (d *divided) Load(r state.Reader) {
	if d.store == nil {
		d.own.Load(r)
	} else {
		d.run(func(c instance) { c.own.Load(r) })
	}
}

func (d *divided) Due() value.Time {
	if d.store == nil {
		return d.own.Due()
	}
	return d.store.due()
}

func (d *divided) Size() int {
	if d.store == nil {
		return d.own.Size()
	}
	return d.store.size()
}

// unsorted is a divided operator that takes rows as they come.
type unsorted struct{ divided }

// Push does its work at once, while the message behind a row that fails is at hand.
func (u *unsorted) Push(rows *record.Batch) {
	if u.store == nil {
		u.input.Push(rows)
		u.place(rows.Len())
		return
	}
	for i := range rows.Orders {
		u.fetchFor(0, rows.Row(i), &rows.Orders[i])
	}
	u.run(func(c instance) { c.input.Push(rows) })
}

func (u *unsorted) Advance(watermark value.Time) {
	if u.store != nil {
		u.expire(watermark)
	}
	u.input.Advance(watermark)
	u.place(0)
}

// sorted is a divided operator behind a sorter. After each batch every key has come to the same time, as in a checkpoint.
type sorted struct {
	divided
	rows   []sortedRow
	taken  int        // by the resident copy, since the last Settle
	latest value.Time // of the rows that went into a batch
}

type sortedRow struct {
	side   int
	values []value.Value
	order  record.RowOrder
}

func (s *sorted) Take(side int, row []value.Value, order *record.RowOrder) {
	if s.store == nil {
		s.taken++
		s.sequential.Take(side, row, order)
		return
	}
	if (s.full() || len(s.rows) >= batchItems) && (order.Time > s.latest || !operator.NeedsWholeTimes(s.outer)) {
		s.catchUp(order.Time)
	}
	s.fetchFor(side, row, order)
	s.rows, s.latest = append(s.rows, sortedRow{side, row, *order}), order.Time
}

func (s *sorted) Expire(now value.Time) { s.sequential.Expire(now) }

func (s *sorted) Settle(now value.Time) {
	if s.store != nil {
		s.catchUp(now)
	}
	s.place(s.taken)
	s.taken = 0
}

func (s *sorted) catchUp(now value.Time) {
	if len(s.rows) > 0 {
		s.run(func(c instance) {
			c.goOnFrom(s.instance)
			for i := range s.rows {
				row := &s.rows[i]
				c.sequential.Expire(row.order.Time)
				c.sequential.Take(row.side, row.values, &row.order)
			}
			c.sequential.Expire(now)
			s.goOnFrom(c)
		})
		clear(s.rows)
		s.rows = s.rows[:0]
	}
	if now == value.Never && operator.NeedsWholeTimes(s.outer) {
		now = s.latest // such an operator forgets nothing at the end of the input
	}
	s.expire(now)
}
