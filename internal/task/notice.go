package task

import (
	"slices"
	"strings"

	"tidemark/internal/fields"
	"tidemark/internal/plan"
	"tidemark/internal/value"
)

// WatchFields gives a watch for each of a plan's inputs, and a function for Dependencies.Notices that speaks for them.
func WatchFields(p *plan.Plan) (watches []*fields.Watch, notices func() []string) {
	for _, input := range p.Inputs {
		watches = append(watches, fields.NewWatch(input.Alias, input.Paths))
	}
	return watches, func() (all []string) {
		for i, watch := range watches {
			all = append(all, watch.Notices("no event of input "+p.Inputs[i].Alias+" has had")...)
		}
		return all
	}
}

// missingColumns gives a notice for each column that the plan reads of some reference data and no row has.
func missingColumns(p *plan.Plan, reference *plan.Reference, rows []value.Value) (notices []string) {
	for _, op := range p.Operators {
		if join, ok := op.(*plan.ReferenceJoin); ok && join.Reference == reference {
			watch := fields.NewWatch("", join.Paths)
			for i := 0; i < len(rows) && watch.Looking(); i++ {
				watch.Learn(rows[i])
			}
			notices = MergeNotices(notices, watch.Notices("no row of reference data "+reference.Alias+" has"))
		}
	}
	return notices
}

// MergeNotices adds to notices those of more that it lacks. Tasks of one job mostly notice the same things.
func MergeNotices(notices, more []string) []string {
	for _, notice := range more {
		if !slices.Contains(notices, notice) {
			notices = append(notices, notice)
		}
	}
	return notices
}

// refreshNotices puts the notices that stand in the status, and logs those that are new.
func (t *attempt) refreshNotices() {
	notices := t.engine.Notices()
	if t.deps.Notices != nil {
		notices = append(notices, t.deps.Notices()...)
	}
	for _, reference := range t.plan.References {
		for _, shared := range t.references.held[strings.ToLower(reference.Alias)].indexes {
			notices = MergeNotices(notices, shared.notices)
		}
	}
	for _, joined := range t.tables.all {
		notices = MergeNotices(notices, joined.shared.Notices())
	}
	for _, notice := range notices {
		if !slices.Contains(t.status.Notices, notice) {
			t.logger.Warn(notice)
		}
	}
	t.status.Notices = notices
}
