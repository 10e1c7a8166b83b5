package plan

import "tidemark/internal/sql"

type recognition struct{}

func (f *fromClause) recognize(from *source) relation {
	f.text.Refuse(from.syntax.Match.Span, "MATCH_RECOGNIZE cannot run yet")
	return relation{}
}

func (r *recognition) field(*sql.Path) *term { return nil }
func (r *recognition) call(*sql.Call) *term  { return nil }
