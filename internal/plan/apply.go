package plan

import (
	"tidemark/internal/sql"
	"tidemark/internal/value"
)

const (
	arrayElements    = "GetArrayElements"
	recordProperties = "GetRecordProperties"
)

// bindApply binds the argument of an APPLY, in which its own alias is not yet known.
func (f *fromClause) bindApply(from *source) {
	call := from.syntax.Apply
	if !call.Name.Is(arrayElements) && !call.Name.Is(recordProperties) || call.Prefix.Given() {
		f.text.Refuse(call.Span, "APPLY takes %s or %s, not %s", arrayElements, recordProperties, f.text.Quote(sql.Span{Start: call.Start, End: call.Name.End}))
	}
	if len(call.Args) != 1 || call.Over != nil || call.Distinct.Given() {
		f.text.Refuse(call.Span, "%s takes 1 argument and nothing else", call.Name.Text)
	}
	from.on = f.in("APPLY").bind(call.Args[0])
	key, item, kind := "ArrayIndex", "ArrayValue", value.KindBigint
	if call.Name.Is(recordProperties) {
		key, item, kind = "PropertyName", "PropertyValue", value.KindText
	}
	from.columns = schema{{name: key, term: f.newVariable(facts{kind: kind}, from)}, {name: item, term: f.newVariable(facts{}, from)}}
	from.whole = f.record(from.columns)
}

// application is an APPLY.
type application struct {
	*builder
	from *source
}

func (s *source) owns(v *variable) bool { return v.source == s }

func (a *application) prune(n *node) {
	n.needs[0].add(append(n.wanted.of(not(a.from.owns)), a.from.on)...)
}

func (a *application) trace(t *term, _ int) *term { return unless(t, a.from.owns) }

func (a *application) lower(n *node) *layout {
	from, entry := a.feed(n, 0), a.from.syntax
	to := from.clone()
	for _, c := range a.from.columns {
		to.add(c.name, c.term)
	}
	op := &Apply{Of: from.expr(a.from.on), Record: entry.Apply.Name.Is(recordProperties), Outer: entry.Link == sql.OuterApply}
	return a.emit(n, "apply", op, to, from)
}
