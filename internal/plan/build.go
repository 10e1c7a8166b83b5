package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"tidemark/internal/function"
	"tidemark/internal/sql"
	"tidemark/internal/value"
)

// Limits on a query's size once its steps are put together. Steps that each read the one before twice
// would otherwise make work that doubles with every line.
const (
	maxSelects = 1000
	maxSources = 64 // in one FROM
	maxColumns = 2000
	maxWindows = 64 // in one Windows(...)
	maxRoutes  = 1024
	maxWork    = 20_000_000
	termCost   = 20 // of making a term, against 1 for looking at one
)

// builder holds what the passes share. They give up at the first error, through text.Refuse.
type builder struct {
	text    *sql.Text
	options Options
	scripts []*function.Function
	plan    *Plan

	// These are keyed by name in lower case.
	tables     map[string]sql.Table
	steps      map[string]*relation
	inputs     map[string]*input
	references map[string]*Reference

	label  string // the step or output being bound
	shards int    // the highest n of PARTITION BY ... INTO n

	identities    map[string]int
	spellings     spellings
	layouts       map[*node]*layout
	neededColumns map[Operator][][]int
	operatorNames map[string]int
	notNull       map[nodeTerm]bool
	// trustedKeys says which of a stateful node's keys is the declared partition_key.
	trustedKeys map[*node]int

	variables, selects, work, folded int
}

func newBuilder(query string, options Options) *builder {
	return &builder{
		text: &sql.Text{Query: query, File: options.File, FirstLine: options.FirstLine, Indent: options.Indent}, options: options, plan: &Plan{},
		tables: map[string]sql.Table{}, steps: map[string]*relation{}, inputs: map[string]*input{}, references: map[string]*Reference{},
		identities: map[string]int{}, spellings: spellings{}, layouts: map[*node]*layout{}, operatorNames: map[string]int{}, neededColumns: map[Operator][][]int{}, notNull: map[nodeTerm]bool{},
	}
}

// Build compiles a query. A refusal of the query is an *sql.Error.
func Build(query string, options Options) (built *Plan, err error) {
	b := newBuilder(query, options)
	script, err := sql.Parse(b.text)
	if err != nil {
		return nil, err
	}
	if b.scripts, err = function.CompileScripts(options.Scripts); err != nil {
		return nil, err
	}
	defer sql.Catch(&err)
	outputs := b.script(script)
	live := b.pruneGraph(outputs)
	b.limitRankings(live)
	b.checkSubstreams(live)
	b.chooseShape(live)
	lookback, reach := lookbacks(live, value.Never), lookbacks(live, 0)
	for _, n := range live {
		n.lookback = lookback[n]
	}
	b.plan.Reach = map[Operator]value.Time{}
	for _, output := range outputs {
		b.plan.Reach[b.lowered(output).op] = reach[output]
		b.plan.Lookback = max(b.plan.Lookback, lookback[output])
	}
	b.plan.keepWindowRowsInPlace()
	b.checkChanges(live)
	b.checkGathered()
	b.revise()
	b.identify()
	return b.plan, nil
}

// RowCondition compiles a SQL condition over the fields of one record. The result is for one goroutine.
func RowCondition(text string) (holds func(record value.Value) (bool, error), err error) {
	b := newBuilder(text, Options{})
	parsed, err := sql.ParseExpr(b.text)
	if err != nil {
		return nil, err
	}
	defer sql.Catch(&err)
	record := b.newVariable(facts{kind: value.KindRecord}, nil)
	fields := &source{relation: relation{columns: schema{{term: record}}, whole: record}}
	over := newLayout()
	over.add(PathText(nil), record)
	test := over.predicate(b.timeless(b.scope("a condition", fields).condition(parsed), "a condition on a record"))
	row := &Row{Values: make([]value.Value, 1)}
	return func(record value.Value) (bool, error) {
		row.Values[0] = record
		return test(row)
	}, nil
}

func (b *builder) spend(work int) {
	if b.work += work; b.work > maxWork {
		b.text.Refuse(sql.Span{}, "the query is too large once its steps are put together; split it into several jobs")
	}
}

// blame gives the function that adds an expression and its place to a run-time error.
func (b *builder) blame(span sql.Span) func(error) error {
	text, place := b.text, ""
	return func(err error) error {
		if place == "" {
			line, column := text.Position(span)
			place = fmt.Sprintf("%s at line %d, column %d", text.Quote(span), line, column)
		}
		return fmt.Errorf("%s: %w", place, err)
	}
}

// script binds every statement and gives the output nodes.
func (b *builder) script(script *sql.Script) []*node {
	for _, table := range script.Tables {
		b.declare(table, script.Queries)
	}
	for _, step := range script.Steps {
		key := strings.ToLower(step.Name.Text)
		if b.steps[key] != nil {
			b.text.Refuse(step.Name.Span, "there is already a step named %s", step.Name.Text)
		}
		b.label = step.Name.Text
		b.steps[key] = b.query(step.Query)
	}
	writers, aliases := map[string][]*relation{}, map[string]sql.Name{}
	for _, query := range script.Queries {
		alias := b.outputName(query[0])
		key := strings.ToLower(alias.Text)
		if !aliases[key].Given() {
			aliases[key] = alias
		}
		b.label = aliases[key].Text
		writers[key] = append(writers[key], b.query(query))
	}
	return mapped(slices.Sorted(maps.Keys(writers)), func(key string) *node {
		b.label = aliases[key].Text
		rows := b.fallingBack(b.unite(writers[key], aliases[key].Span), aliases[key].Span)
		return b.newNode(&output{builder: b, columns: rows.columns}, aliases[key].Span, rows.node)
	})
}

// lookbacks adds up the reach of the states along the longest path to each node. A state that
// remembers for ever counts as endless.
func lookbacks(live []*node, endless value.Time) map[*node]value.Time {
	upTo := map[*node]value.Time{}
	for _, n := range live {
		for _, source := range n.sources {
			upTo[n] = max(upTo[n], upTo[source])
		}
		// when_empty needs an earlier row only to know which groups to write, so it makes no row incomplete.
		if _, fallsBack := n.op.(*fallback); n.state != nil && (!fallsBack || endless > 0) {
			reach := n.state.reach
			if reach == value.Never {
				reach = endless
			}
			upTo[n] += min(reach, value.Never-upTo[n])
		}
	}
	return upTo
}
