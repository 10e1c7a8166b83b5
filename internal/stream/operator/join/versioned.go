package join

import (
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/operator"
	"tidemark/internal/value"
)

// Versions is a table whose rows change one by one. The caller of the engine supplies it, and must give the same
// answers on replay.
type Versions interface {
	// Find sets the Row of each lookup. It may wait, and may panic as Context.Pulse does.
	Find(lookups []Lookup)
}

// Lookup asks for the version of a row that held at a time.
type Lookup struct {
	Key  string // the bytes of an operator.Key, which last only for the call
	Time value.Time
	Row  string // the table's columns as value.Encoder.Row writes them, or "" if no version held
}

// UseVersions gives the joins of a reference their table.
func UseVersions(c *operator.Context, reference *plan.Reference, versions Versions) {
	*versionsOf(c, reference) = versions
}

func versionsOf(c *operator.Context, reference *plan.Reference) *Versions {
	return operator.Shared(c, reference, func() *Versions { return new(Versions) })
}

// versionedJoin matches each row with at most one of a plan.Table. It asks for a batch at a time.
type versionedJoin struct {
	matcher
	op       *plan.ReferenceJoin
	versions *Versions

	staged         []stagedRow
	lookups        []Lookup
	keys           []byte
	decoder        value.Decoder
	columns, right []value.Value
}

// stagedRow says what became of a row's key.
type stagedRow struct {
	lookup int // -1 if the key is NULL or failed
	err    error
}

func newVersionedJoin(op *plan.ReferenceJoin, out *operator.Collector) *versionedJoin {
	return &versionedJoin{matcher: newMatcher(&op.Matching, out), op: op, versions: versionsOf(out.Context, op.Reference)}
}

func (j *versionedJoin) Push(rows *record.Batch) {
	if j.stage(rows); len(j.lookups) > 0 {
		(*j.versions).Find(j.lookups)
	}
	for i, staged := range j.staged {
		row, order := rows.Row(i), &rows.Orders[i]
		switch {
		case staged.err != nil:
			j.Fail(row, order, staged.err)
		case staged.lookup < 0 || j.lookups[staged.lookup].Row == "" || !j.match(row, j.decode(j.lookups[staged.lookup].Row), order.Child(0)):
			j.unmatched(row, *order)
		}
	}
	j.Flush()
}

func (j *versionedJoin) stage(rows *record.Batch) {
	j.staged, j.lookups, j.keys = j.staged[:0], j.lookups[:0], j.keys[:0]
	for i := range rows.Len() {
		order := &rows.Orders[i]
		staged := stagedRow{lookup: -1, err: j.key.Read(j.op.Lookup.Keys, j.Reading(rows.Row(i), order))}
		if staged.err == nil && !j.key.HasNull {
			start := len(j.keys)
			staged.lookup, j.keys = len(j.lookups), append(j.keys, j.key.Bytes...)
			j.lookups = append(j.lookups, Lookup{Key: value.UnsafeText(j.keys[start:]).Text(), Time: order.Timestamp()})
		}
		j.staged = append(j.staged, staged)
	}
}

// decode gives the join's columns of a stored row. Text points into it, which is safe since it never changes.
func (j *versionedJoin) decode(stored string) []value.Value {
	d := &j.decoder
	d.Bytes, j.columns, j.right = value.UnsafeBytes(stored), j.columns[:0], j.right[:0]
	for range d.Len() {
		if value.Kind(d.Bytes[0]) == value.KindText {
			d.Bytes = d.Bytes[1:]
			j.columns = append(j.columns, value.UnsafeText(d.Blob()))
		} else {
			j.columns = append(j.columns, d.Value())
		}
	}
	for _, column := range j.op.Lookup.Columns {
		j.right = append(j.right, j.columns[column])
	}
	return j.right
}

func (*versionedJoin) Stateless() {}
