package join

import (
	"sort"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/operator"
	"tidemark/internal/value"
)

// referenceJoin matches each row with the version in force at its time. Like a slicer, it works in stages.
type referenceJoin struct {
	matcher
	op         *plan.ReferenceJoin
	tables     *[]*Table
	candidates []int
	expansion  operator.Expansion

	lookups    []lookup
	stagedKeys []byte
	touched    uint8 // keeps the compiler from dropping the reads ahead
}

// lookup is one row's search of a version.
type lookup struct {
	table  *Table // nil before the first version
	err    error
	keyEnd int
	hash   uint32
	found  *operator.TableEntry
}

// BuildReference builds a join with reference data, which UseTables or UseVersions supplies.
func BuildReference(op *plan.ReferenceJoin, out *operator.Collector) ([]operator.Input, operator.Stateful) {
	if op.Lookup != nil {
		return []operator.Input{newVersionedJoin(op, out)}, nil
	}
	return []operator.Input{&referenceJoin{matcher: newMatcher(&op.Matching, out), op: op, tables: tablesOf(out.Context, op)}}, nil
}

func (j *referenceJoin) Push(rows *record.Batch) {
	for start := 0; start < rows.Len(); start += operator.StagedRows {
		j.stage(rows, start, min(start+operator.StagedRows, rows.Len()))
		j.findStaged()
		for n := range j.lookups {
			row, order := rows.Row(start+n), &rows.Orders[start+n]
			if err := j.join(&j.lookups[n], row, order); err != nil {
				j.Fail(row, order, err)
			}
		}
	}
	clear(j.lookups[:cap(j.lookups)]) // they would keep a replaced version alive
	j.Flush()
}

func (j *referenceJoin) stage(rows *record.Batch, start, end int) {
	tables := *j.tables
	j.lookups, j.stagedKeys = j.lookups[:0], j.stagedKeys[:0]
	for i := start; i < end; i++ {
		var l lookup
		order := &rows.Orders[i]
		if n := sort.Search(len(tables), func(n int) bool { return tables[n].from > order.Timestamp() }); n > 0 {
			l.table, l.err = tables[n-1], j.key.Read(j.on.LeftKeys, j.Reading(rows.Row(i), order))
			l.hash, j.stagedKeys = operator.HashKey(j.key.View()), append(j.stagedKeys, j.key.Bytes...)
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
			touched += l.table.byKey.Touch(l.hash)
		}
	}
	for n := range lookups {
		l := &lookups[n]
		if l.table != nil {
			l.found = l.table.byKey.Find(value.UnsafeText(j.stagedKeys[keyStart:l.keyEnd]).Text(), l.hash)
		}
		keyStart = l.keyEnd
	}
	for n := range lookups {
		if l := &lookups[n]; l.found != nil {
			touched += l.table.touch(int(l.found.Id))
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
	if len(j.candidates) <= few || j.Context.DryRun.Active {
		return !j.Context.DryRun.Over
	}
	bound := float64(len(j.candidates)) * float64(operator.RowSize(row)+operator.RowSize(l.table.rows.Row(j.candidates[0])))
	return j.expansion.Admit(j.Collector, row, order, bound, func() { j.matchCandidates(l, row, order) })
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
	if run := &j.Context.DryRun; run.Active && matches > 1 {
		run.Count(matches)
	}
}

func (j *referenceJoin) listCandidates(l *lookup, row []value.Value, order *record.RowOrder) error {
	j.candidates = j.candidates[:0]
	if l.table != nil && l.table.shapes != nil {
		shape, err := operator.Evaluate(j.op.LeftShape, j.Reading(row, order))
		j.candidates = l.table.shapes.Candidates(shape, j.candidates)
		return err
	}
	if l.found != nil {
		j.candidates = append(j.candidates, int(l.found.Id))
		for i := l.table.next[l.found.Id]; i != 0; i = l.table.next[i] {
			j.candidates = append(j.candidates, int(i))
		}
	}
	return l.err
}

func (*referenceJoin) Stateless() {}
