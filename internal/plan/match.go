package plan

import (
	"slices"
	"strings"

	"tidemark/internal/function"
	"tidemark/internal/matchrecognize"
	"tidemark/internal/nocase"
	"tidemark/internal/sql"
	"tidemark/internal/value"
)

var patternAggregates = []string{matchrecognize.First: "First", matchrecognize.Last: "Last", matchrecognize.Min: "Min", matchrecognize.Max: "Max"}

// recognition is a MATCH_RECOGNIZE. It provides a variable for each register, from which a projection makes the measures.
type recognition struct {
	*builder
	syntax     *sql.Match
	events     *scope
	keys       []*term
	duration   value.Time
	variables  []sql.Name // in the order that the pattern first names them
	conditions []*term    // of each variable; nil where it has no DEFINE
	registers  []*register
	classifier *term
	undefined  []sql.Item // the DEFINEs below the one being bound
}

type register struct {
	matchrecognize.Register
	field, result *term
}

// recognize binds the MATCH_RECOGNIZE of a source, and gives the rows of its matches.
func (b *builder) recognize(from *source) relation {
	syntax := from.syntax.Match
	r := &recognition{
		builder: b, syntax: syntax, events: b.scope("MATCH_RECOGNIZE", from),
		duration: b.duration(syntax.Limit), classifier: b.newVariable(facts{kind: value.KindArray}, nil),
	}
	r.keys = distinct(r.events.bindAll(syntax.PartitionBy))
	r.collectVariables(syntax.Pattern)
	s := r.events.in("DEFINE")
	s.pattern = r
	r.define(s)

	p, rows := b.newProjection(), relation{}
	b.limitColumns(len(syntax.Measures), syntax.Span)
	for _, measure := range syntax.Measures {
		if rows.columns.index(measure.Alias.Text) >= 0 {
			b.text.Refuse(measure.Alias.Span, "the measure %s appears twice", measure.Alias.Text)
		}
		rows.columns = append(rows.columns, column{name: measure.Alias.Text, term: p.define(s.in("MEASURES").bind(measure.Expr), nil)})
	}
	rows.node, rows.whole = b.newNode(p, syntax.Span, b.newNode(r, syntax.Span, from.node)), b.record(rows.columns)
	return rows
}

func (r *recognition) variable(name sql.Name) int {
	return slices.IndexFunc(r.variables, func(v sql.Name) bool { return v.Is(name.Text) })
}

func (r *recognition) collectVariables(p *sql.Pattern) {
	if p.Name.Given() && r.variable(p.Name) < 0 {
		if r.variables = append(r.variables, p.Name); len(r.variables) > matchrecognize.MaxVariables {
			r.text.Refuse(p.Name.Span, "a pattern can have at most %d variables", matchrecognize.MaxVariables)
		}
	}
	for _, part := range p.Parts {
		r.collectVariables(part)
	}
}

func (r *recognition) define(s *scope) {
	r.conditions = make([]*term, len(r.variables))
	for i, definition := range r.syntax.Defines {
		name := definition.Alias
		v := r.variable(name)
		if v < 0 {
			r.text.Refuse(name.Span, "%s is not in the PATTERN%s", name.Text, hint(name.Text, "variables", texts(r.variables)))
		}
		if r.conditions[v] != nil {
			r.text.Refuse(name.Span, "%s is defined twice", name.Text)
		}
		r.undefined = r.syntax.Defines[i+1:]
		r.conditions[v] = s.condition(definition.Expr)
	}
}

// field binds a path in DEFINE or MEASURES: in a variable's last event or, if it names none, in the latest of all.
func (r *recognition) field(path *sql.Path) *term {
	if r.variable(path.Parts[0]) < 0 {
		return r.add(matchrecognize.Register{Variable: matchrecognize.Any, Keep: matchrecognize.Last}, r.events.bind(path))
	}
	return r.follow(matchrecognize.Register{Keep: matchrecognize.Last}, path)
}

// follow gives the register for variable.field.
func (r *recognition) follow(kept matchrecognize.Register, path *sql.Path) *term {
	name := path.Parts[0]
	kept.Variable = r.variable(name)
	if r.conditions[kept.Variable] == nil && slices.ContainsFunc(r.undefined, func(later sql.Item) bool { return later.Alias.Is(name.Text) }) {
		r.text.Refuse(name.Span, "%s is defined further down; a DEFINE may mention only its own variable and those above it", name.Text)
	}
	if len(path.Parts) == 1 {
		return r.add(kept, r.events.wholeRow())
	}
	field := r.events.column(path.Parts[1].Text)
	if field == nil {
		field = r.events.missing(path.Parts[1], r.events.sources...)
	}
	field = r.at(field, texts(path.Parts[2:])...)
	if kept.Keep >= matchrecognize.Min {
		kept.Convert = r.ranking(field, path.Span)
	}
	return r.add(kept, field)
}

// ranking converts values as the aggregates MIN and MAX do.
func (r *recognition) ranking(field *term, span sql.Span) func(value.Value) (value.Value, error) {
	minimum, _ := function.Lookup("MIN")
	bound, _ := minimum.BindAggregate(function.Call{Args: describeArgs([]*term{field})}) // one argument always binds
	aggregate, args := blamedAggregate{bound, r.blame(span)}, make([]value.Value, 1)
	return func(v value.Value) (value.Value, error) {
		args[0] = v
		err := aggregate.Prepare(args)
		return args[0], err
	}
}

func (r *recognition) add(kept matchrecognize.Register, field *term) *term {
	r.spend(len(r.registers))
	for _, other := range r.registers {
		if other.Variable == kept.Variable && other.Keep == kept.Keep && other.field.same(field) {
			return other.result
		}
	}
	known := field.facts
	if kept.Convert != nil {
		known = facts{}
	}
	r.registers = append(r.registers, &register{kept, field, r.newVariable(known, nil)})
	r.limitColumns(len(r.registers), r.syntax.Span)
	return r.registers[len(r.registers)-1].result
}

// call binds First, Last, Min, Max and Classifier, and gives nil for any other call.
func (r *recognition) call(call *sql.Call, clause string) *term {
	if call.Prefix.Given() || call.Over != nil || call.Filter != nil {
		return nil
	}
	if call.Name.Is("Classifier") {
		if len(call.Args) > 0 || clause != "MEASURES" {
			r.text.Refuse(call.Span, "%s takes no arguments, and stands only in MEASURES", call.Name.Text)
		}
		return r.classifier
	}
	keep := nocase.Index(patternAggregates, call.Name.Text)
	if keep < 0 {
		return nil
	}
	if len(call.Args) == 1 && !call.Distinct.Given() {
		if path, ok := call.Args[0].(*sql.Path); ok && len(path.Parts) > 1 && r.variable(path.Parts[0]) >= 0 {
			return r.follow(matchrecognize.Register{Keep: matchrecognize.Keep(keep)}, path)
		}
	}
	r.text.Refuse(call.Span, "in a pattern, %s takes one field of a variable, as in %[1]s(a.speed); the variables are: %s", call.Name.Text, strings.Join(texts(r.variables), ", "))
	return nil
}
