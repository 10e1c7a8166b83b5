package stream

import (
	"fmt"
	"maps"
	"sort"

	"tidemark/internal/function"
	"tidemark/internal/plan"
	"tidemark/internal/value"
)

// referenceTable is one snapshot of reference data, indexed for one join.
type referenceTable struct {
	from   value.Time
	rows   [][]value.Value
	byKey  map[string][]int
	shapes *function.ShapeIndex
}

// SetReference replaces the snapshots, in order of time, of one of the plan's references.
// On an error the old ones stay. They are not part of the saved state: set them again after Load.
func (e *Engine) SetReference(reference *plan.Reference, snapshots []value.Snapshot) error {
	replaced := map[*plan.ReferenceJoin][]*referenceTable{}
	for _, step := range e.config.Plan.Steps {
		join, ok := step.(*plan.ReferenceJoin)
		if !ok || join.Reference != reference || !e.runs(step) {
			continue
		}
		for _, snapshot := range snapshots {
			table, err := newReferenceTable(join, snapshot)
			if err != nil {
				return fmt.Errorf("reference data %s: %w", reference.Alias, err)
			}
			replaced[join] = append(replaced[join], table)
		}
	}
	maps.Copy(e.references, replaced)
	return nil
}

func newReferenceTable(step *plan.ReferenceJoin, snapshot value.Snapshot) (*referenceTable, error) {
	table := &referenceTable{from: snapshot.From, byKey: map[string][]int{}}
	var (
		key    rowKey
		arena  value.Arena
		shapes []value.Value
	)
	for i, record := range snapshot.Rows {
		record, err := declaredRecord(record, step.Reference.Declared)
		row := plan.Row{Values: arena.Values(len(step.Paths))}
		for column, path := range step.Paths {
			row.Values[column] = record.At(path...)
		}
		if err == nil {
			err = key.read(step.RightKeys, &row)
		}
		if err == nil && spatial(step) {
			shapes = append(shapes, value.Null)
			shapes[i], err = evaluate(step.RightShape, &row)
		}
		if err != nil {
			return nil, fmt.Errorf("row %d: %w", i+1, err)
		}
		table.rows = append(table.rows, row.Values)
		if !key.hasNull {
			table.byKey[string(key.Bytes)] = append(table.byKey[string(key.Bytes)], i)
		}
	}
	if spatial(step) {
		table.shapes = function.NewShapeIndex(shapes)
	}
	return table, nil
}

// spatial reports whether shapes, for want of keys, narrow the rows to try.
func spatial(step *plan.ReferenceJoin) bool {
	return step.RightShape != nil && len(step.RightKeys) == 0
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

// referenceJoin matches each row with the snapshot in force at its time.
type referenceJoin struct {
	matcher
	step       *plan.ReferenceJoin
	candidates []int
}

func (j *referenceJoin) push(rows *value.Batch) {
	tables := j.engine.references[j.step]
	for i := range rows.Places {
		row, place := rows.Row(i), &rows.Places[i]
		matches := 0
		if n := sort.Search(len(tables), func(n int) bool { return tables[n].from > place.Time }); n > 0 {
			var err error
			if matches, err = j.probe(tables[n-1], row, place); err != nil {
				j.fail(row, place, err)
				continue
			}
		}
		if matches == 0 {
			j.unmatched(row, *place)
		}
	}
	j.flush()
}

func (j *referenceJoin) probe(table *referenceTable, row []value.Value, place *value.Place) (matches int, err error) {
	candidates, err := j.lookUp(table, j.reading(row, place))
	for _, candidate := range candidates {
		if j.match(row, table.rows[candidate], place.Child(matches)) {
			if matches++; j.on.Kind == plan.LeftSemi {
				break
			}
		}
	}
	return matches, err
}

func (j *referenceJoin) lookUp(table *referenceTable, row *plan.Row) ([]int, error) {
	if table.shapes != nil {
		shape, err := evaluate(j.step.LeftShape, row)
		j.candidates = table.shapes.Candidates(shape, j.candidates[:0])
		return j.candidates, err
	}
	if err := j.key.read(j.on.LeftKeys, row); err != nil {
		return nil, err
	}
	return table.byKey[string(j.key.Bytes)], nil
}
