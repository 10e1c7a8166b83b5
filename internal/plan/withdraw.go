package plan

import (
	"slices"

	"tidemark/internal/nocase"
)

// instability says what late events can do to the rows that an operator has given.
type instability struct {
	vanishes bool   // a row can be withdrawn, with none in its place
	columns  []bool // that can take another value; it may be shorter than the row
}

// CanDelete reports whether late events can delete one of an output's documents, which the id columns name.
func CanDelete(output *Output, id []string) bool {
	rows := instabilityOf(output, map[Operator]instability{})
	return rows.vanishes || slices.ContainsFunc(id, func(name string) bool { return rows.changes(max(nocase.Index(output.Columns, name), 0)) })
}

func instabilityOf(op Operator, known map[Operator]instability) (rows instability) {
	if rows, found := known[op]; found {
		return rows
	}
	var from instability
	for _, source := range op.Base().Sources {
		own := instabilityOf(source, known)
		from.vanishes, from.columns = from.vanishes || own.vanishes, append(from.columns, make([]bool, max(len(own.columns)-len(from.columns), 0))...)
		for i, changes := range own.columns {
			from.columns[i] = from.columns[i] || changes
		}
	}
	rows = from
	switch op := op.(type) {
	case *Project:
		rows.columns = mapped(op.Columns, from.reaches)
	case *Filter:
		rows.vanishes = from.vanishes || from.reachesTerm(op.Where.bound)
	case *Apply:
		rows.vanishes = from.vanishes || from.reaches(op.Of)
	case *ReferenceJoin:
		rows.vanishes = from.vanishes || slices.ContainsFunc(op.LeftKeys, from.reaches) || op.Residual != nil && from.reachesTerm(op.Residual.bound)
	case *Fallback:
		rows = instability{vanishes: true}
	case *Window:
		revised := op.revising.Within > 0
		rows.vanishes = from.vanishes || revised && op.Kind == Session || slices.ContainsFunc(op.Keys, from.reaches)
		rows.columns = append(make([]bool, len(op.Keys)), slices.Repeat([]bool{revised}, len(op.Aggregates))...)
	}
	known[op] = rows
	return rows
}

func (s instability) changes(column int) bool { return column < len(s.columns) && s.columns[column] }

func (s instability) reaches(e Expr) bool {
	if e.Column >= 0 {
		return s.changes(e.Column)
	}
	return s.reachesTerm(e.bound)
}

func (s instability) reachesTerm(b boundTerm) bool {
	switch t := b.term; {
	case t.constant:
		return false
	case t.of != nil:
		return s.changes(b.over.find(t).column)
	default:
		return slices.ContainsFunc(t.args, func(arg *term) bool { return s.reachesTerm(boundTerm{arg, b.over}) })
	}
}
