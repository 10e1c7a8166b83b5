package operator

import (
	"cmp"
	"slices"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/container"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// Sorter holds rows until the watermark lets them out in order. Rows gather in an unsorted buffer, which becomes
// a sorted run when it is full or needed. Runs are merged as they drain. A run never changes, so a reader may keep its rows.
type Sorter struct {
	unsorted []unsortedBuffer // by side
	runs     container.Timers[*sortedRun]
	// The runs hold so many bytes and rows.
	bytes, rows int
	// partitions counts those of the one input whose rows reach the sorter, each at its own time. It is nil if
	// there is no such input.
	partitions *int

	account    *Account // nil if it cannot spill
	blockBytes int      // those of bytes that belong to spilled runs
}

type sortedRun struct {
	rows  record.Batch
	side  int
	next  int
	bytes int
	// A spilled run has more rows, in blocks on disk.
	spilled bool
	blocks  []state.File
}

// NewSorter makes a sorter for the rows that op reads.
func NewSorter(c *Context, op plan.Operator) Sorter {
	before := func(a, b *sortedRun) bool {
		return cmp.Or(a.rows.Orders[a.next].Compare(&b.rows.Orders[b.next]), a.side-b.side) < 0
	}
	return Sorter{runs: container.Timers[*sortedRun]{Before: before}, partitions: c.soleInputPartitions(op), account: c.Budget.Open(op.Base().Name)}
}

func (c *Context) soleInputPartitions(op plan.Operator) *int {
	for len(op.Base().Sources) == 1 {
		switch op = op.Base().Sources[0]; op := op.(type) {
		case *plan.Input:
			return &c.OpenPartitions[slices.Index(c.Plan.Inputs, op)]
		case *plan.Filter, *plan.Project, *plan.Apply, *plan.ReferenceJoin, *plan.Analytic, *plan.Deduplicate:
		default:
			return nil
		}
	}
	return nil
}

// reach is 1 tick if rows at the watermark itself may leave, and otherwise 0. They may when there is one partition:
// a later row with the same time has a higher offset, so it sorts after them. A second partition could still send
// one that sorts before them.
func (s *Sorter) reach() value.Time {
	if s.partitions == nil || *s.partitions > 1 {
		return 0
	}
	return value.Tick
}

// Due is the time that the watermark must pass before a row can leave, or value.Never.
func (s *Sorter) Due() value.Time {
	earliest := s.runs.Next()
	for i := range s.unsorted {
		earliest = min(earliest, s.unsorted[i].earliest())
	}
	if earliest == value.Never {
		return value.Never
	}
	return earliest - s.reach()
}

// Add copies in rows from one source.
func (s *Sorter) Add(side int, rows *record.Batch) {
	for side >= len(s.unsorted) {
		s.unsorted = append(s.unsorted, unsortedBuffer{})
	}
	in := &s.unsorted[side]
	if in.add(rows); in.rows.Len() >= runRows {
		s.sortSide(side)
		s.spillIfOver()
	}
}

// sortBefore sorts the buffers that hold a row before limit.
func (s *Sorter) sortBefore(limit value.Time) {
	for side := range s.unsorted {
		if in := &s.unsorted[side]; in.earliest() < limit {
			s.sortSide(side)
		}
	}
}

func (s *Sorter) sortSide(side int) {
	contents := s.unsorted[side].contents
	s.addRun(side, s.unsorted[side].drain(), contents)
}

func (s *Sorter) addRun(side int, rows record.Batch, contents int) {
	p := &sortedRun{rows: rows, side: side, bytes: contents + batchBytes(&rows)}
	s.bytes, s.rows = s.bytes+p.bytes, s.rows+rows.Len()
	s.runs.Add(rows.Orders[0].Time, p)
}

// Release hands take every row that the watermark has passed, in order.
func (s *Sorter) Release(watermark value.Time, take func(side int, row []value.Value, order *record.RowOrder)) {
	limit := min(watermark+s.reach(), value.Never)
	for s.sortBefore(limit); s.runs.Next() < limit; {
		p := s.runs.First()
		take(p.side, p.rows.Row(p.next), &p.rows.Orders[p.next])
		if p.next++; p.next < p.rows.Len() {
			s.runs.Postpone(p.rows.Orders[p.next].Time)
		} else if !p.spilled {
			s.bytes, s.rows = s.bytes-s.runs.Pop().bytes, s.rows-p.rows.Len()
		} else if s.readBlock(p) {
			s.runs.Postpone(p.rows.Orders[0].Time)
		} else {
			s.runs.Pop()
		}
	}
	s.spillIfOver()
}

// Save writes the waiting rows.
func (s *Sorter) Save(e *state.Encoder) {
	s.sortBefore(value.Never)
	blocks := s.blocks()
	e.Len(len(s.runs.Entries) + len(blocks))
	for _, entry := range s.runs.Entries {
		saveRun(entry.Item.side, &entry.Item.rows, entry.Item.next, e)
	}
	for _, block := range blocks {
		e.Bytes = append(e.Bytes, s.account.Read(block)...)
	}
}

func saveRun(side int, rows *record.Batch, from int, e *state.Encoder) {
	e.Uint(uint64(side))
	e.Len(rows.Len() - from)
	for i := from; i < rows.Len(); i++ {
		rows.Orders[i].Save(&e.Encoder)
	}
	e.Row(rows.Values[from*rows.Width:])
}

// Load adds the rows that Save wrote.
func (s *Sorter) Load(d *state.Decoder) {
	for range d.Len() {
		side, rows, contents := loadRun(d)
		if d.Err() != nil {
			return
		}
		s.addRun(side, rows, contents)
		s.spillIfOver()
	}
}

// loadRun gives the bytes that the rows point to as well.
func loadRun(d *state.Decoder) (side int, rows record.Batch, contents int) {
	side = int(d.Uint())
	rows.Orders = make([]record.RowOrder, d.Len())
	for i := range rows.Orders {
		rows.Orders[i] = record.LoadRowOrder(&d.Decoder)
	}
	if rows.Values = d.Rows(side, rows.Len()); rows.Len() == 0 || d.Err() != nil {
		d.Fail()
		return side, rows, 0
	}
	rows.Width = len(rows.Values) / rows.Len()
	return side, rows, value.Array(rows.Values).ContentSize() - len(rows.Values)*ValueBytes
}

// Size estimates the bytes in use.
func (s *Sorter) Size() int {
	size := s.bytes + container.SliceBytes(s.unsorted)
	for i := range s.unsorted {
		in := &s.unsorted[i]
		size += batchBytes(&in.rows) + in.contents + container.SliceBytes(in.order) + container.SliceBytes(in.ends)
	}
	return size
}

// Items counts the waiting rows.
func (s *Sorter) Items() int {
	items := s.rows
	for i := range s.unsorted {
		items += s.unsorted[i].rows.Len()
	}
	return items
}
