package join

import (
	"fmt"
	"unsafe"

	"tidemark/internal/function"
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/operator"
	"tidemark/internal/value"
)

// Table is one version of reference data, indexed for one join.
// It is packed tight, since a lookup costs little but its cache misses.
type Table struct {
	from   value.Time
	rows   record.Batch        // with no Orders
	byKey  operator.GroupTable // a key's ID is the number of its first row
	next   []int32             // for each row, the next with its key, or 0
	shapes *function.ShapeIndex
	key    operator.Key // which read the rows' keys
}

// touch reads a row's memory ahead of its use, and gives something of it.
func (t *Table) touch(i int) (read uint8) {
	for _, v := range t.rows.Row(i) {
		if v.Kind() == value.KindText && v.Text() != "" {
			read += v.Text()[0]
		}
	}
	return read
}

// NewTable indexes a version of reference data, or says which row does not fit the join.
func NewTable(op *plan.ReferenceJoin, snapshot record.Snapshot) (*Table, error) {
	count, width := len(snapshot.Rows), len(op.Paths)
	table := &Table{from: snapshot.From, rows: record.Batch{Width: width, Values: make([]value.Value, count*width)}, next: make([]int32, count)}
	table.key.Strict = op.Strict
	var (
		key    = &table.key
		packed value.Arena // so that the table holds on to nothing else of the version
		shapes []value.Value
		last   = make([]int32, count) // for the first row of a key, its latest
	)
	for i, rec := range snapshot.Rows {
		rec, err := declaredRecord(rec, op.Reference.Declared)
		row := plan.Row{Values: table.rows.Row(i)}
		for column, path := range op.Paths {
			row.Values[column] = packed.Clone(rec.At(path...))
		}
		if err == nil {
			err = key.Read(op.RightKeys, &row)
		}
		if err == nil && spatial(op) {
			shapes = append(shapes, value.Null)
			shapes[i], err = operator.Evaluate(op.RightShape, &row)
		}
		if err != nil {
			return nil, fmt.Errorf("row %d: %w", i+1, err)
		}
		if key.HasNull {
			continue
		}
		entry, added := table.byKey.Enter(key.View(), operator.HashKey(key.View()))
		if added {
			entry.Id = int32(i)
		} else {
			table.next[last[entry.Id]] = int32(i)
		}
		last[entry.Id] = int32(i)
	}
	if spatial(op) {
		table.shapes = function.NewShapeIndex(shapes)
	}
	return table, nil
}

// spatial reports whether shapes, for want of keys, narrow the rows to try.
func spatial(op *plan.ReferenceJoin) bool {
	return op.RightShape != nil && len(op.RightKeys) == 0
}

func declaredRecord(record value.Value, declared []plan.Declared) (value.Value, error) {
	if len(declared) == 0 {
		return record, nil
	}
	fields := make([]value.Field, len(declared))
	for i, column := range declared {
		cast, err := operator.CastColumn(record.At(column.Name), &column)
		if err != nil {
			return value.Null, err
		}
		fields[i] = value.Field{Name: column.Name, Value: cast}
	}
	return value.Record(fields), nil
}

// UseTables gives a join the versions of its reference data, in order of time.
func UseTables(c *operator.Context, op *plan.ReferenceJoin, tables []*Table) {
	*tablesOf(c, op) = tables
}

func tablesOf(c *operator.Context, op *plan.ReferenceJoin) *[]*Table {
	return operator.Shared(c, op, func() *[]*Table { return new([]*Table) })
}

// indexedShapeBytes is about what a shape's box costs in an R-tree.
const indexedShapeBytes = 64

// Size estimates the bytes in use.
func (t *Table) Size() int {
	size := value.Array(t.rows.Values).Size() + t.byKey.Size() + len(t.next)*int(unsafe.Sizeof(int32(0)))
	if t.shapes != nil {
		size += len(t.next) * indexedShapeBytes
	}
	return size
}
