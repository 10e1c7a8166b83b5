package stream

import (
	"fmt"
	"unsafe"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/value"
)

// indexedShapeBytes is about what a shape's box costs in an R-tree.
const indexedShapeBytes = 64

// ReferenceIndex is one snapshot of reference data, indexed for each join that reads it. It never changes, so
// engines that have the same query and role may share it.
type ReferenceIndex struct{ joins []indexedJoin }

type indexedJoin struct {
	step  int // in the plan's steps
	table *referenceTable
	bytes int
}

// IndexReference indexes a snapshot of one of the plan's references, or says why it does not fit the query.
func (e *Engine) IndexReference(reference *plan.Reference, snapshot record.Snapshot) (*ReferenceIndex, error) {
	index := &ReferenceIndex{}
	for i, op := range e.config.Plan.Operators {
		join, ok := op.(*plan.ReferenceJoin)
		if !ok || join.Reference != reference || !e.runs(op) {
			continue
		}
		table, err := newReferenceTable(join, snapshot)
		if err != nil {
			return nil, fmt.Errorf("reference data %s: %w", reference.Alias, err)
		}
		index.joins = append(index.joins, indexedJoin{i, table, table.size()})
	}
	return index, nil
}

func (t *referenceTable) size() int {
	size := value.Array(t.rows.Values).Size() + t.byKey.size() + len(t.next)*int(unsafe.Sizeof(cell(0)))
	if t.shapes != nil {
		size += len(t.next) * indexedShapeBytes
	}
	return size
}

// UseReference replaces the snapshots of a reference with one or more, in order of time.
// They are not part of the saved state: set them again after Load.
func (e *Engine) UseReference(indexes ...*ReferenceIndex) {
	for i, join := range indexes[0].joins {
		tables := make([]*referenceTable, len(indexes))
		for n, index := range indexes {
			tables[n] = index.joins[i].table
		}
		e.references[e.config.Plan.Operators[join.step].(*plan.ReferenceJoin)] = tables
	}
}

// AddShare adds to each join's size its part of the index and of extra bytes, as one of several users.
func (x *ReferenceIndex) AddShare(operators []OperatorStats, extra, users int) {
	for _, join := range x.joins {
		operators[join.step].StateBytes += (join.bytes + extra/len(x.joins)) / users
	}
}
