package plan

import (
	"slices"
	"strings"

	"tidemark/internal/sql"
	"tidemark/internal/value"
)

// relation is the rows of an input, a step or a query.
type relation struct {
	node     *node
	columns  schema
	whole    *term                       // the row as one record
	metadata [len(metadataColumns)]*term // nil where a step has lost it
	iotHub   *term                       // the record that IoT Hub adds to an event; nil where a step has lost it
	lenient  bool                        // a column that it lacks is NULL, not a mistake
}

// source is one entry of a FROM.
type source struct {
	relation
	syntax    *sql.Source
	name      sql.Name   // what the query calls it
	input     *input     // if it is an input under its own name
	reference *Reference // if it is reference data
	row       *term      // a row of that reference data

	time      *term // the row's own timestamp, in a FROM with several sources
	analytics *analytics
	early     *filter // conditions that are tested ahead of the joins
	on        *term   // the ON clause, or the argument of APPLY
}

// scope is what the names in an expression can mean.
type scope struct {
	*builder
	clause  string // for messages
	sources []*source

	allowsAnalytics bool
	analytics       *analytics   // takes the analytic calls that belong to no one source; nil where there can be none
	grouping        *grouping    // takes the aggregates; nil where there can be none
	ranking         *ranking     // takes the ROW_NUMBER of a select list
	aliases         schema       // the select list, in HAVING
	pattern         *recognition // in DEFINE and MEASURES
}

func (b *builder) scope(clause string, sources ...*source) *scope {
	return &scope{builder: b, clause: clause, sources: sources}
}

// in is the same scope for another clause.
func (s scope) in(clause string) *scope {
	s.clause = clause
	return &s
}

func (s *scope) sourceNamed(name sql.Name) *source {
	if at := slices.IndexFunc(s.sources, func(from *source) bool { return from.name.Is(name.Text) }); at >= 0 {
		return s.sources[at]
	}
	return nil
}

// sourceNamedBy is the source whose bare name e is, or nil.
func (s *scope) sourceNamedBy(e sql.Expr) *source {
	if name, ok := bareName(e); ok {
		return s.sourceNamed(name)
	}
	return nil
}

func bareName(e sql.Expr) (sql.Name, bool) {
	if path, ok := e.(*sql.Path); ok && len(path.Parts) == 1 {
		return path.Parts[0], true
	}
	return sql.Name{}, false
}

func texts(names []sql.Name) []string {
	return mapped(names, func(n sql.Name) string { return n.Text })
}

// columnOf is a source's column of that name, or nil if no row can have one.
func (b *builder) columnOf(from *source, name string) *term {
	if t := b.lookup(from.columns, name); t != nil {
		return t
	}
	return from.metadataColumn(name)
}

// column reads a name that no source qualifies: from the first source that has a value for it.
func (s *scope) column(name string) *term {
	var candidates []*term
	for _, from := range s.sources {
		t := s.columnOf(from, name)
		if t != nil && from.syntax != nil && from.syntax.Apply != nil {
			return t
		}
		if t != nil {
			candidates = append(candidates, t)
		}
	}
	if candidates == nil {
		return nil
	}
	return s.coalesce(candidates...)
}

func (s *scope) path(path *sql.Path) *term {
	first, rest := path.Parts[0], texts(path.Parts[1:])
	if s.pattern != nil {
		return s.pattern.field(path)
	}
	if at := s.aliases.index(first.Text); at >= 0 && !s.isGroupKey(first.Text) && (len(rest) == 0 || s.sourceNamed(first) == nil) {
		return s.at(s.reuse(s.aliases[at].term), rest...)
	}
	named := s.sourceNamed(first)
	if named != nil && len(rest) == 0 {
		return s.wholeOrField(named)
	}
	if named != nil {
		if t := s.columnOf(named, rest[0]); t != nil {
			if named.input != nil && named.columns.open() {
				named.input.qualified[strings.ToLower(rest[0])] = true
			}
			return s.at(t, rest[1:]...)
		}
	}
	if t := s.column(first.Text); t != nil && (named == nil || s.mayHoldRecord(named)) {
		return s.at(t, rest...)
	}
	if named != nil {
		return s.missing(path.Parts[1], named)
	}
	return s.missing(first, s.sources...)
}

// mayHoldRecord reports whether a source's name is also that of a column, as far as can be told before the query runs.
func (s *scope) mayHoldRecord(named *source) bool {
	return named.syntax.Apply != nil || slices.ContainsFunc(s.sources, func(from *source) bool { return from.columns.index(named.name.Text) >= 0 })
}

func (s *scope) isGroupKey(name string) bool {
	t := s.column(name)
	return t != nil && s.grouping != nil && slices.ContainsFunc(s.grouping.keys, t.same)
}

// missing is the value of a column that none of the sources has. A step's columns are known, so there it is a mistake.
func (s *scope) missing(name sql.Name, sources ...*source) *term {
	var known []string
	for _, from := range sources {
		if from.lenient {
			return s.constant(value.Null)
		}
		known = append(known, from.columns.names()...)
	}
	s.text.Refuse(name.Span, "unknown column %s%s", name.Text, hint(name.Text, "columns", known))
	return nil
}

// wholeOrField is a source's name alone: the whole row, unless the row has a field of that name.
func (s *scope) wholeOrField(from *source) *term {
	name := from.name.Text
	if at := from.columns.index(name); at >= 0 {
		return from.columns[at].term
	}
	if field := s.column(name); field != nil && from.syntax.Apply != nil {
		return s.coalesce(field, from.whole)
	}
	if !from.columns.open() {
		return s.reuse(from.whole)
	}
	return s.unary(term{op: "ROW", salt: strings.ToLower(name)}, s.reuse(from.whole), func(row value.Value) (value.Value, error) {
		if field, ok := row.Lookup(name); ok {
			return field, nil
		}
		return row, nil
	})
}

// wholeRow is the event that TopOne(), Collect() and LAG(*) give.
func (s *scope) wholeRow() *term {
	if len(s.sources) == 1 {
		return s.reuse(s.sources[0].whole)
	}
	var all schema
	for _, from := range s.sources {
		all = spreadInto(all, from.columns)
	}
	return s.reuse(s.record(all))
}

// spreadInto adds columns as * does: those whose name is taken are skipped.
func spreadInto(list, columns schema) schema {
	afterOpen := list.open()
	for _, c := range columns {
		switch {
		case c.spread() && slices.ContainsFunc(list, func(earlier column) bool { return earlier.spread() && earlier.term.same(c.term) }):
		case c.spread():
			list = append(list, c)
		case list.index(c.name) < 0:
			list = append(list, column{name: c.name, term: c.term, yields: c.yields || afterOpen})
		}
	}
	return list
}
