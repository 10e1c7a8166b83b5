package stream

import (
	"fmt"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/operator/join"
)

// ReferenceIndex is one version of reference data, indexed for each join that reads it. It never changes, so
// engines that have the same query and role may share it.
type ReferenceIndex struct{ joins []indexedJoin }

type indexedJoin struct {
	position int // in the plan's operators
	table    *join.Table
	bytes    int
}

// IndexReference indexes a version of one of the plan's references, or says why it does not fit the query.
func (e *Engine) IndexReference(reference *plan.Reference, snapshot record.Snapshot) (*ReferenceIndex, error) {
	index := &ReferenceIndex{}
	for i, op := range e.config.Plan.Operators {
		joining, ok := op.(*plan.ReferenceJoin)
		if !ok || joining.Reference != reference || !e.Runs(op) {
			continue
		}
		table, err := join.NewTable(joining, snapshot)
		if err != nil {
			return nil, fmt.Errorf("reference data %s: %w", reference.Alias, err)
		}
		index.joins = append(index.joins, indexedJoin{i, table, table.Size()})
	}
	return index, nil
}

// UseReference replaces the versions of a reference with one or more, in order of time.
// They are not part of the saved state: set them again after Load.
func (e *Engine) UseReference(indexes ...*ReferenceIndex) {
	for i, indexed := range indexes[0].joins {
		tables := make([]*join.Table, len(indexes))
		for n, index := range indexes {
			tables[n] = index.joins[i].table
		}
		join.UseTables(&e.context, e.config.Plan.Operators[indexed.position].(*plan.ReferenceJoin), tables)
	}
}

// AddShare adds to each join's size its part of the index and of extra bytes, as one of several users.
func (x *ReferenceIndex) AddShare(operators []OperatorStats, extra, users int) {
	for _, indexed := range x.joins {
		operators[indexed.position].StateBytes += (indexed.bytes + extra/len(x.joins)) / users
	}
}
