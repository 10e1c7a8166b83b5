package plan

import (
	"slices"
	"strings"

	"tidemark/internal/nocase"
	"tidemark/internal/sql"
	"tidemark/internal/value"
)

// schema is the columns of a relation, in order.
type schema []column

// column is one named value or, if it has no name, all the fields of a record.
type column struct {
	name      string
	term      *term
	yields    bool // came from a *, so it gives way to a field of that name on its left
	generated bool // the query gave it no name
}

func (c column) spread() bool { return c.name == "" }

// open reports whether the columns vary from row to row.
func (s schema) open() bool { return slices.ContainsFunc(s, column.spread) }

func (s schema) index(name string) int {
	return nocase.IndexBy(s, name, func(c column) string { return c.name })
}

func (s schema) names() []string { return mapped(s, func(c column) string { return c.name }) }

func (s schema) terms() []*term { return mapped(s, func(c column) *term { return c.term }) }

func (s schema) withTerms(terms []*term) schema {
	s = slices.Clone(s)
	for i := range s {
		s[i].term = terms[i]
	}
	return s
}

// lookup is the column of that name, or nil if no row can have one.
func (b *builder) lookup(s schema, name string) *term {
	b.spend(len(s))
	var candidates schema
	for _, c := range s {
		named := strings.EqualFold(c.name, name)
		if named && !c.yields {
			return c.term
		}
		if named || c.spread() {
			candidates = append(candidates, c)
		}
		if named {
			break
		}
	}
	switch {
	case len(candidates) == 0:
		return nil
	case len(candidates) > 1: // only the row can tell which of them has it
		return b.fieldOf(b.record(candidates), []string{name})
	case candidates[0].spread():
		return b.at(candidates[0].term, name)
	}
	return candidates[0].term
}

// record puts the columns together as one value.
func (b *builder) record(s schema) *term {
	if len(s) == 1 && s[0].spread() && s[0].term.kind == value.KindRecord {
		return s[0].term
	}
	names := mapped(s, func(c column) string {
		switch {
		case c.spread():
			return "*"
		case c.yields && s.open():
			return sql.QuoteName(c.name) + "?"
		}
		return sql.QuoteName(c.name)
	})
	return b.apply(term{
		op: "RECORD{" + strings.Join(names, ", ") + "}", fields: s, facts: facts{kind: value.KindRecord, neverNull: true},
		compute: func(l *layout, args []*term) evaluator {
			return (&recordMaker{columns: s, parts: mapped(args, l.evaluator)}).make
		},
	}, s.terms()...)
}

type recordMaker struct {
	columns schema
	parts   []evaluator
	fields  []value.Field
	arena   value.Arena
}

func (m *recordMaker) make(row *Row) (value.Value, error) {
	fields, unsure := m.fields[:0], 0 // the first unsure fields may clash with a named column
	for i, part := range m.parts {
		v, err := part(row)
		if err != nil {
			return value.Null, err
		}
		if c := &m.columns[i]; c.spread() {
			earlier := fields
			for _, field := range v.Fields() {
				if fieldIndex(earlier, field.Name) < 0 {
					fields = append(fields, field)
				}
			}
			unsure = len(fields)
		} else if at := fieldIndex(fields[:unsure], c.name); at < 0 {
			fields = append(fields, value.Field{Name: c.name, Value: v})
		} else if !c.yields {
			fields[at] = value.Field{Name: c.name, Value: v}
		}
	}
	m.fields = fields
	return value.Record(copyFields(&m.arena, fields)), nil
}

func copyFields(arena *value.Arena, fields []value.Field) []value.Field {
	copied := arena.Fields(len(fields))
	copy(copied, fields)
	return copied
}

func fieldIndex(fields []value.Field, name string) int {
	for i := range fields {
		if strings.EqualFold(fields[i].Name, name) {
			return i
		}
	}
	return -1
}

// replacing is the record with another value at path, if it has that path.
func (b *builder) replacing(record *term, path []string, replacement *term) *term {
	return b.apply(term{op: "REPLACE " + PathText(path) + " IN", facts: record.facts, compute: func(l *layout, args []*term) evaluator {
		var arena value.Arena
		return combine(l, args, func(record, v value.Value) (value.Value, error) { return replace(&arena, record, path, v), nil }, nil)
	}}, record, replacement)
}

func replace(arena *value.Arena, record value.Value, path []string, v value.Value) value.Value {
	if len(path) == 0 {
		return v
	}
	at := value.FieldIndex(record.Fields(), path[0])
	if at < 0 || len(path) == 1 && record.Fields()[at].Value.SharesMemory(v) { // as after Input.SetTime
		return record
	}
	fields := copyFields(arena, record.Fields())
	fields[at].Value = replace(arena, fields[at].Value, path[1:], v)
	return value.Record(fields)
}
