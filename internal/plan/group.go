package plan

import (
	"slices"
	"strings"

	"tidemark/internal/sql"
	"tidemark/internal/value"
)

// grouping is a GROUP BY. Its windows all provide the same variables, one for each key and aggregate.
type grouping struct {
	*builder
	members  []*window
	windowID *term
	running  bool      // it has no window, and its one member stands for a total
	rank     *variable // the ROW_NUMBER over its rows, if there is one

	keys     []*term       // over the rows that are grouped
	keyReads map[int]*term // the variable of each key, by the key's id
	keyTerms map[*variable]*term

	results      []*term       // the variable of each aggregate
	resultReads  map[int]*term // the same, by the call's id
	aggregations map[*variable]*aggregation
}

func (f *fromClause) group(syntax *sql.Select) *grouping {
	g := &grouping{
		builder: f.builder, windowID: f.newVariable(facts{kind: value.KindText}, nil),
		keyReads: map[int]*term{}, keyTerms: map[*variable]*term{}, resultReads: map[int]*term{}, aggregations: map[*variable]*aggregation{},
	}
	s, entries := f.in("GROUP BY"), syntax.GroupBy
	f.limitColumns(len(entries), syntax.Group.Span)
	at := slices.IndexFunc(entries, isWindow)
	if at < 0 {
		at = slices.IndexFunc(entries, isTimestamp)
	}
	for i, entry := range entries {
		switch {
		case i == at:
			g.members = g.windowList(s, entry)
		case isWindow(entry):
			f.text.Refuse(entry.Where(), "%s BY takes one window, and %s is a second; put several in Windows(...)", syntax.Group.Text, f.text.Quote(entry.Where()))
		default:
			g.keys = append(g.keys, s.bind(entry))
		}
	}
	if at < 0 {
		g.running, g.members = true, []*window{{grouping: g, span: syntax.Group.Span, op: Window{Kind: Snapshot}}}
	}
	g.keys = distinct(append(g.keys, f.partitionKeys()...))
	for _, key := range g.keys {
		read := f.newVariable(key.facts, nil)
		g.keyReads[key.id], g.keyTerms[read.of] = read, key
	}
	return g
}

// windows gives the grouped rows: those of each window, with its id.
func (g *grouping) windows(rows *node) *node {
	each := mapped(g.members, func(w *window) *node {
		labelled := g.newProjection()
		labelled.definitions[g.windowID.of] = g.constant(w.id)
		if g.running {
			return g.newNode(labelled, w.span, g.newNode(total{w}, w.span, rows))
		}
		return g.newNode(labelled, w.span, g.newNode(w, w.span, rows))
	})
	if len(each) == 1 {
		return each[0]
	}
	return g.newNode(&union{builder: g.builder}, each[0].span, each...)
}

func (s *scope) windowID() *term {
	if s.grouping == nil {
		return s.constant(value.Null)
	}
	return s.grouping.windowID
}

// add gives the variable of an aggregate's result. Equal calls share one.
func (g *grouping) add(a *aggregation) *term {
	if g.resultReads[a.call.id] == nil {
		result := g.newVariable(a.call.facts, nil)
		g.results, g.resultReads[a.call.id], g.aggregations[result.of] = append(g.results, result), result, a
		g.limitColumns(len(g.results), g.members[0].span)
	}
	return g.resultReads[a.call.id]
}

// counts is the results of the functions that count, which are never NULL.
func (g *grouping) counts() []*term {
	return slices.DeleteFunc(slices.Clone(g.results), func(result *term) bool { return !isCount(g.aggregations[result.of].call) })
}

func isCount(call *term) bool {
	return strings.HasPrefix(call.op, "COUNT") || strings.HasPrefix(call.op, "APPROX_COUNT")
}

// keyFor is the variable of the key that t is, or nil. So may t be.
func (g *grouping) keyFor(t *term) *term {
	if t == nil {
		return nil
	}
	return g.keyReads[t.id]
}

// lift restates a term of the select list or HAVING over the grouped rows.
func (g *grouping) lift(t *term) *term { return g.liftWithin(t, t.span) }

func (g *grouping) liftWithin(t *term, span sql.Span) *term {
	if t.span.End > 0 && (t.span.Start >= span.Start && t.span.End <= span.End || span.End == 0) {
		span = t.span
	}
	// System.Timestamp() is the window's end here, even if the events' own is a key.
	onlyTime := !g.running && t.timed && !t.readsAny(func(*variable) bool { return true })
	if key := g.keyFor(t); key != nil && !onlyTime && !t.constant {
		return key
	}
	if t.of == nil {
		return g.mapArgs(t, func(arg *term) *term { return g.liftWithin(arg, span) })
	}
	if g.aggregations[t.of] != nil || t.of == g.windowID.of || t.of == g.rank {
		return t
	}
	for _, key := range g.keys {
		if rest, ok := t.within(key); ok {
			return g.at(g.keyFor(key), rest...)
		}
	}
	g.text.Refuse(span, "%s is neither in GROUP BY nor inside an aggregate", g.text.Quote(span))
	return nil
}
