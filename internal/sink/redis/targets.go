package redis

import (
	"tidemark/internal/record"
	"tidemark/internal/value"
)

// Target is what writing a row would do.
type Target struct {
	Key, Member string
	Deletes     bool
	Rejection   string // why the row cannot be written, or ""
}

// NewTargets gives a function that says where an output's rows would go, with no server.
// Its texts last until it is next called.
func NewTargets(cfg Options, deleteWhen func(record value.Value) (bool, error)) func(*record.Results) []Target {
	u := newUpsert(new(pipeline), "", cfg, deleteWhen)
	if cfg.Type == "stream" {
		u.form.check = checkWidth
	}
	return func(results *record.Results) []Target {
		u.begin(results)
		u.distinct = false
		u.chooseEdits()
		targets := make([]Target, results.Rows.Len())
		for _, e := range u.edits {
			targets[e.row] = Target{Key: e.key, Member: e.member, Deletes: e.deletes}
		}
		for _, rejection := range u.rejections {
			targets[rejection.Row].Rejection = rejection.Reason
		}
		return targets
	}
}
