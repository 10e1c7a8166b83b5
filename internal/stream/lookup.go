package stream

import (
	"sort"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/value"
)

// referenceJoin matches each row with the snapshot in force at its time. Like a slicer, it works in stages.
type referenceJoin struct {
	matcher
	op         *plan.ReferenceJoin
	candidates []int
	expansion  expansion

	lookups    []lookup
	stagedKeys []byte
	touched    uint8 // keeps the compiler from dropping the reads ahead
}

// lookup is one row's search of a snapshot.
type lookup struct {
	table  *referenceTable // nil before the first snapshot
	err    error
	keyEnd int
	hash   uint32
	found  *tableEntry
}

func (j *referenceJoin) push(rows *record.Batch) {
	for start := 0; start < rows.Len(); start += stagedRows {
		j.stage(rows, start, min(start+stagedRows, rows.Len()))
		j.findStaged()
		for n := range j.lookups {
			row, order := rows.Row(start+n), &rows.Orders[start+n]
			if err := j.join(&j.lookups[n], row, order); err != nil {
				j.fail(row, order, err)
			}
		}
	}
	clear(j.lookups[:cap(j.lookups)]) // they would keep a replaced snapshot alive
	j.flush()
}

func (j *referenceJoin) stage(rows *record.Batch, start, end int) {
	tables := j.engine.references[j.op]
	j.lookups, j.stagedKeys = j.lookups[:0], j.stagedKeys[:0]
	for i := start; i < end; i++ {
		var l lookup
		order := &rows.Orders[i]
		if n := sort.Search(len(tables), func(n int) bool { return tables[n].from > order.Time }); n > 0 {
			l.table, l.err = tables[n-1], j.key.read(j.on.LeftKeys, j.reading(rows.Row(i), order))
			l.hash, j.stagedKeys = hashKey(j.key.text()), append(j.stagedKeys, j.key.Bytes...)
			j.noticeKinds(&l.table.key)
		}
		l.keyEnd = len(j.stagedKeys)
		j.lookups = append(j.lookups, l)
	}
}

func (j *referenceJoin) findStaged() {
	lookups, touched, keyStart := j.lookups, uint8(0), 0
	for n := range lookups {
		if l := &lookups[n]; l.table != nil {
			touched += l.table.byKey.touch(l.hash)
		}
	}
	for n := range lookups {
		l := &lookups[n]
		if l.table != nil {
			l.found = l.table.byKey.find(value.UnsafeText(j.stagedKeys[keyStart:l.keyEnd]).Text(), l.hash)
		}
		keyStart = l.keyEnd
	}
	for n := range lookups {
		if l := &lookups[n]; l.found != nil {
			touched += l.table.touch(int(l.found.cell))
		}
	}
	j.touched = touched
}

func (j *referenceJoin) join(l *lookup, row []value.Value, order *record.RowOrder) error {
	if err := j.listCandidates(l, row, order); err != nil {
		return err
	}
	if j.admits(l, row, order) {
		j.matchCandidates(l, row, order)
	}
	return nil
}

// admits keeps a message whose events each join many rows within the limits.
func (j *referenceJoin) admits(l *lookup, row []value.Value, order *record.RowOrder) bool {
	const few = 16
	if len(j.candidates) <= few || j.engine.dryRun.active {
		return !j.engine.dryRun.over
	}
	bound := float64(len(j.candidates)) * float64(rowSize(row)+rowSize(l.table.rows.Row(j.candidates[0])))
	return j.expansion.admit(j.outlet, row, order, bound, func() { j.matchCandidates(l, row, order) })
}

func (j *referenceJoin) matchCandidates(l *lookup, row []value.Value, order *record.RowOrder) {
	matches := 0
	for _, candidate := range j.candidates {
		if j.match(row, l.table.rows.Row(candidate), order.Child(matches)) {
			if matches++; j.on.Kind == plan.LeftSemi {
				break
			}
		}
	}
	if matches == 0 {
		j.unmatched(row, *order)
	}
	if run := &j.engine.dryRun; run.active && matches > 1 {
		run.count(matches)
	}
}

func (j *referenceJoin) listCandidates(l *lookup, row []value.Value, order *record.RowOrder) error {
	j.candidates = j.candidates[:0]
	if l.table != nil && l.table.shapes != nil {
		shape, err := evaluate(j.op.LeftShape, j.reading(row, order))
		j.candidates = l.table.shapes.Candidates(shape, j.candidates)
		return err
	}
	if l.found != nil {
		j.candidates = append(j.candidates, int(l.found.cell))
		for i := l.table.next[l.found.cell]; i != 0; i = l.table.next[i] {
			j.candidates = append(j.candidates, int(i))
		}
	}
	return l.err
}
