package plan

import (
	"fmt"
	"strings"

	"tidemark/internal/sql"
	"tidemark/internal/value"
)

// maxRememberedNames bounds a cache that data could otherwise fill without end.
const maxRememberedNames = 4096

// exposedName is a column's name as an output shows it. Queries match names in any letter case, so a level that
// puts them in lower case shows only where they leave the query: in outputs and in the arguments of scripts.
func (b *builder) exposedName(name string) string {
	if b.options.CompatibilityLevel.LowersNames() {
		return strings.ToLower(name)
	}
	return name
}

// exposed is exposedName for the fields inside values, at any depth.
func (b *builder) exposed(terms []*term, span sql.Span) []*term {
	if !b.options.CompatibilityLevel.LowersNames() {
		return terms
	}
	return mapped(terms, func(t *term) *term {
		if t.kind != value.KindNull && t.kind != value.KindRecord && t.kind != value.KindArray {
			return t
		}
		return b.unary(term{op: "LOWER NAMES OF", span: span, facts: t.facts}, t, (&nameLowerer{lowered: map[string]string{}, taken: map[string]bool{}}).lower)
	})
}

type nameLowerer struct {
	arena   value.Arena
	lowered map[string]string
	taken   map[string]bool
}

func (l *nameLowerer) lower(v value.Value) (_ value.Value, err error) {
	switch v.Kind() {
	case value.KindArray:
		elements := l.arena.Values(len(v.Elements()))
		for i, element := range v.Elements() {
			if elements[i], err = l.lower(element); err != nil {
				return value.Null, err
			}
		}
		return value.Array(elements), nil
	case value.KindRecord:
		fields := l.arena.Fields(len(v.Fields()))
		for i, field := range v.Fields() {
			fields[i].Name = l.name(field.Name)
			if fields[i].Value, err = l.lower(field.Value); err != nil {
				return value.Null, err
			}
		}
		return value.Record(fields), l.refuseRepeats(fields)
	}
	return v, nil
}

func (l *nameLowerer) name(name string) string {
	lowered, known := l.lowered[name]
	if !known {
		if len(l.lowered) == maxRememberedNames {
			clear(l.lowered)
		}
		name = strings.Clone(name)
		lowered = strings.ToLower(name)
		l.lowered[name] = lowered
	}
	return lowered
}

func (l *nameLowerer) refuseRepeats(fields []value.Field) error {
	defer func() {
		for _, field := range fields {
			delete(l.taken, field.Name)
		}
	}()
	for _, field := range fields {
		if l.taken[field.Name] {
			return fmt.Errorf("two fields are both named %q in lower case, which compatibility level 1.0 puts them in", field.Name)
		}
		l.taken[field.Name] = true
	}
	return nil
}
