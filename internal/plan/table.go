package plan

import (
	"slices"
	"strings"

	"tidemark/internal/nocase"
)

// TableOptions describes reference data that is read from a topic. Its names of fields are dotted.
type TableOptions struct {
	Key  []string // the fields that identify a row
	Time string   // the field from which a row holds, or "" for its record's timestamp
}

// Table is reference data whose rows change one by one, each version holding from a time of its own.
type Table struct {
	Key     [][]string
	Time    []string   // nil for the record's timestamp
	Columns [][]string // the paths that any join reads
}

// TableLookup is how a ReferenceJoin finds its one row of a Table.
type TableLookup struct {
	Keys    []Expr // over the left row, in the order of Table.Key
	Columns []int  // for each of the join's Paths, its place in Table.Columns
}

// table gives nil for reference data of another kind.
func (b *builder) table(alias string) *Table {
	options, found := b.options.Tables[nocase.Key(b.options.Tables, alias)]
	if !found {
		return nil
	}
	split := func(dotted string) []string { return strings.Split(dotted, ".") }
	table := &Table{Key: mapped(options.Key, split)}
	if options.Time != "" {
		table.Time = split(options.Time)
	}
	return table
}

func samePath(a, b []string) bool { return slices.EqualFunc(a, b, strings.EqualFold) }

// tableMatching takes as keys one equality for each field of the table's key, in that order. The rest of ON is tested
// on the row that they find.
func (f *fromClause) tableMatching(right *source) matching {
	m, rest := f.newMatching(right, nil), slices.Clone(right.on.conjuncts())
	for _, path := range right.reference.Table.Key {
		i := slices.IndexFunc(rest, func(condition *term) bool {
			_, field, ok := m.sides(condition.args)
			return ok && condition.op == "=" && field.of == right.row.of && samePath(field.path, path)
		})
		if i < 0 {
			f.text.Refuse(right.syntax.Span, "%s is a table whose rows are found by their key, so ON must set %s.%s, as it is, equal to a value of the stream",
				right.syntax.Name.Text, right.name.Text, strings.Join(path, "."))
		}
		left, field, _ := m.sides(rest[i].args)
		m.keys[0], m.keys[1], rest = append(m.keys[0], left), append(m.keys[1], field), slices.Delete(rest, i, i+1)
	}
	m.residual = rest
	return m
}

// lookup adds the paths that a join reads to the table's columns.
func (t *Table) lookup(keys []Expr, paths [][]string) *TableLookup {
	return &TableLookup{Keys: keys, Columns: mapped(paths, func(path []string) int {
		i := slices.IndexFunc(t.Columns, func(column []string) bool { return samePath(column, path) })
		if i < 0 {
			i, t.Columns = len(t.Columns), append(t.Columns, path)
		}
		return i
	})}
}
