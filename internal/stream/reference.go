package stream

import (
	"fmt"

	"tidemark/internal/function"
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/value"
)

// referenceTable is one snapshot of reference data, indexed for one join.
// It is packed tight, since a lookup costs little but its cache misses.
type referenceTable struct {
	from   value.Time
	rows   record.Batch // with no places
	byKey  groupTable   // a key's cell is its first row
	next   []cell       // for each row, the next with its key, or 0
	shapes *function.ShapeIndex
	key    rowKey // which read the rows' keys
}

// touch reads a row's memory ahead of its use, and gives something of it.
func (t *referenceTable) touch(i int) (read uint8) {
	for _, v := range t.rows.Row(i) {
		if v.Kind() == value.KindText && v.Text() != "" {
			read += v.Text()[0]
		}
	}
	return read
}

func newReferenceTable(op *plan.ReferenceJoin, snapshot record.Snapshot) (*referenceTable, error) {
	count, width := len(snapshot.Rows), len(op.Paths)
	table := &referenceTable{from: snapshot.From, rows: record.Batch{Width: width, Values: make([]value.Value, count*width)}, next: make([]cell, count)}
	table.key.strict = op.Strict
	var (
		key    = &table.key
		packed value.Arena // so that the table holds on to nothing else of the snapshot
		shapes []value.Value
		last   = make([]cell, count) // for the first row of a key, its latest
	)
	for i, rec := range snapshot.Rows {
		rec, err := declaredRecord(rec, op.Reference.Declared)
		row := plan.Row{Values: table.rows.Row(i)}
		for column, path := range op.Paths {
			row.Values[column] = packed.Clone(rec.At(path...))
		}
		if err == nil {
			err = key.read(op.RightKeys, &row)
		}
		if err == nil && spatial(op) {
			shapes = append(shapes, value.Null)
			shapes[i], err = evaluate(op.RightShape, &row)
		}
		if err != nil {
			return nil, fmt.Errorf("row %d: %w", i+1, err)
		}
		if key.hasNull {
			continue
		}
		entry, added := table.byKey.enter(key.text(), hashKey(key.text()))
		if added {
			entry.cell = cell(i)
		} else {
			table.next[last[entry.cell]] = cell(i)
		}
		last[entry.cell] = cell(i)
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
		cast, err := castColumn(record.At(column.Name), &column)
		if err != nil {
			return value.Null, err
		}
		fields[i] = value.Field{Name: column.Name, Value: cast}
	}
	return value.Record(fields), nil
}
