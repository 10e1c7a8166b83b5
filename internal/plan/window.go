package plan

import (
	"slices"
	"strings"

	"tidemark/internal/sql"
	"tidemark/internal/value"
)

var windowNames = []string{"TumblingWindow", "HoppingWindow", "SlidingWindow", "SessionWindow", "Windows"}

// maxHopsPerWindow bounds the rows that one event can give. Seven days that hop every second are 604,800.
const maxHopsPerWindow = 1_000_000

// windowForm is how one kind of window is written.
type windowForm struct {
	kind     WindowKind
	lengths  []string // the required arguments, by the names of their long forms
	offset   bool     // one more is allowed
	examples string
}

var windowForms = map[string]windowForm{
	"tumbling": {Hopping, []string{"Duration"}, true, "(unit, size [, offset])"},
	"hopping":  {Hopping, []string{"Duration", "Hop"}, true, "(unit, size, hop [, offset])"},
	"sliding":  {Sliding, []string{"Duration"}, false, "(unit, size)"},
	"session":  {Session, []string{"Timeout", "MaxDuration"}, false, "(unit, timeout, maximum)"},
}

func formOf(call *sql.Call) (windowForm, bool) {
	form, ok := windowForms[strings.TrimSuffix(strings.ToLower(call.Name.Text), "window")]
	return form, ok && !call.Prefix.Given()
}

func isWindow(e sql.Expr) bool {
	call, ok := e.(*sql.Call)
	if !ok {
		return false
	}
	_, ok = formOf(call)
	return ok || call.Name.Is("Windows") && !call.Prefix.Given()
}

// window is one window of a grouping.
type window struct {
	*grouping
	op          Window // all but its expressions
	span        sql.Span
	id          value.Value // System.Window().Id
	sessionKeys []*term
}

// windowList binds the window entry of a GROUP BY.
func (g *grouping) windowList(s *scope, e sql.Expr) []*window {
	call, ok := e.(*sql.Call)
	if !ok || !call.Name.Is("Windows") {
		return []*window{g.window(s, e)}
	}
	if len(call.Args) == 0 || len(call.Args) > maxWindows || call.Over != nil {
		g.text.Refuse(call.Span, "%s takes from 1 to %d windows, and no OVER", call.Name.Text, maxWindows)
	}
	var list []*window
	for _, member := range call.Args {
		w := g.member(s, member)
		if len(list) > 0 && w.id.IsNull() != list[0].id.IsNull() {
			g.text.Refuse(member.Where(), "in %s either every window has an id, as in Window('id', ...), or none has", call.Name.Text)
		}
		if !w.id.IsNull() && slices.ContainsFunc(list, func(other *window) bool { return strings.EqualFold(other.id.Text(), w.id.Text()) }) {
			g.text.Refuse(member.Where(), "two windows of %s have the id %s", call.Name.Text, w.id.Text())
		}
		list = append(list, w)
	}
	return list
}

// member binds an argument of Windows(...).
func (g *grouping) member(s *scope, e sql.Expr) *window {
	named, ok := e.(*sql.Call)
	if !ok || !named.Name.Is("Window") {
		return g.window(s, e)
	}
	if len(named.Args) != 2 || s.bind(named.Args[0]).literal.Kind() != value.KindText {
		g.text.Refuse(named.Span, "%s takes an id that is a string, not NULL, and a window", named.Name.Text)
	}
	w := g.window(s, named.Args[1])
	w.id = s.bind(named.Args[0]).literal
	return w
}

func (g *grouping) window(s *scope, e sql.Expr) *window {
	w := &window{grouping: g, span: e.Where(), op: Window{Kind: Snapshot}}
	if isTimestamp(e) {
		return w
	}
	call, ok := e.(*sql.Call)
	if !ok || !isWindow(e) || call.Name.Is("Windows") {
		g.text.Refuse(e.Where(), "expected a tumbling, hopping, sliding or session window, or System.Timestamp(), found %s", g.text.Quote(e.Where()))
	}
	form, _ := formOf(call)
	lengths, offset := g.windowLengths(call, form)
	if form.kind != Hopping && slices.ContainsFunc(lengths, func(l Length) bool { return l.Months != 0 }) {
		g.text.Refuse(call.Span, "%s needs a fixed length, and months and years vary; write it in days", call.Name.Text)
	}
	w.op = Window{Kind: form.kind, Size: g.positive(lengths[0].longest(), call)}
	switch last := g.positive(lengths[len(lengths)-1].longest(), call); form.kind {
	case Hopping:
		w.op.Hop, w.op.Offset, w.op.IncludesStart = last, offset.Fixed, g.options.IncludesStart
		w.op.Calendar = g.calendar(call, lengths[0], lengths[len(lengths)-1], offset)
		if shortest := (w.op.Size + maxHopsPerWindow - 1) / maxHopsPerWindow; last < shortest {
			g.text.Refuse(call.Span, "%s would put each event in %d windows, and the limit is %d; use a longer hop, or SlidingWindow for a row at each change",
				call.Name.Text, (w.op.Size+last-1)/last, maxHopsPerWindow)
		}
	case Session:
		w.op.MaxDuration = last
	}
	if over := call.Over; over != nil {
		if form.kind != Session || over.Limit != nil || over.When != nil || over.OrderBy != nil {
			g.text.Refuse(over.Span, "only a session window takes OVER, and only with PARTITION BY")
		}
		w.sessionKeys = distinct(s.bindAll(over.PartitionBy))
	}
	return w
}

// windowLengths binds a window's arguments, in the short form (unit, n, ...) or the long one (Duration(unit, n), ...).
func (g *grouping) windowLengths(call *sql.Call, form windowForm) (lengths []Length, offset Length) {
	args, names := call.Args, append(slices.Clone(form.lengths), "Offset")
	short := len(args) > 0 && !is[*sql.Call](args[0])
	if short {
		args = args[1:]
	}
	if n := len(form.lengths); len(args) != n && (!form.offset || len(args) != n+1) {
		g.text.Refuse(call.Span, "%s has the wrong number of arguments; it is written %[1]s%s", call.Name.Text, form.examples)
	}
	for i, arg := range args {
		long, ok := arg.(*sql.Call)
		switch {
		case ok && long.Name.Is(names[i]):
			unit, n := g.unitAndNumber(long)
			lengths = append(lengths, g.windowLength(long, unit, n))
		case short:
			lengths = append(lengths, g.windowLength(call, call.Args[0], arg))
		default:
			g.text.Refuse(arg.Where(), "%s needs %s(unit, n) here, not %s", call.Name.Text, names[i], g.text.Quote(arg.Where()))
		}
	}
	if len(lengths) > len(form.lengths) {
		lengths, offset = lengths[:len(form.lengths)], lengths[len(form.lengths)]
	}
	return lengths, offset
}

// wanted is the aggregates that something reads.
func (w *window) wanted(n *node) []*term {
	return slices.DeleteFunc(slices.Clone(w.results), func(result *term) bool { return !n.wanted.has(result.of) })
}

func (w *window) prune(n *node) {
	n.needs[0].add(slices.Concat(w.keys, w.sessionKeys)...)
	for _, result := range w.wanted(n) {
		n.needs[0].add(w.aggregations[result.of].call)
	}
	n.state = &state{what: "the window in " + n.label, keys: [][]*term{w.keys}, reach: w.op.Longest(), buffers: w.op.Kind == Sliding}
	if w.op.Kind == Session {
		// Groups that share a session's boundaries have to meet.
		n.state.keys[0] = slices.DeleteFunc(slices.Clone(w.keys), func(key *term) bool { return !slices.ContainsFunc(w.sessionKeys, key.same) })
		n.state.what = "the session window in " + n.label + ", whose keys are those in both GROUP BY and its OVER (PARTITION BY ...),"
		n.state.reach += 2 * w.op.MaxDuration
	}
}

func (w *window) trace(t *term, _ int) *term {
	return w.substitute(t, func(read *term) *term {
		if key := w.keyTerms[read.of]; key != nil {
			return w.at(key, read.path...)
		}
		return nil
	})
}

func (w *window) lower(n *node) *layout {
	from, to, op := w.feed(n, 0), newLayout(), &w.op
	op.SessionKeys = from.exprs(sortedBy(w.sessionKeys, from.text))
	op.Keys, op.Aggregates = w.columns(n, from, to)
	return w.emit(n, "window", op, to, from)
}

// columns compiles the keys and the aggregates, and adds them to a layout.
func (w *window) columns(n *node, from, to *layout) (keys []Expr, aggregates []AggregateCall) {
	for _, key := range sortedBy(w.keys, from.text) {
		keys = append(keys, from.expr(key))
		to.add(from.text(key), w.keyReads[key.id])
	}
	for _, result := range sortedBy(w.wanted(n), func(result *term) string { return from.text(w.aggregations[result.of].call) }) {
		call := w.aggregations[result.of].lower(from, w.op.hasManyPanes())
		aggregates = append(aggregates, call)
		to.add(call.Text, result)
	}
	return keys, aggregates
}
