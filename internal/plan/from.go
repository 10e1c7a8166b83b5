package plan

import (
	"cmp"
	"slices"
	"strings"

	"tidemark/internal/nocase"
	"tidemark/internal/sql"
	"tidemark/internal/value"
)

// fromClause is a bound FROM.
type fromClause struct {
	*scope                 // the sources whose columns the SELECT can read, as written
	chain        []*source // all the sources, in the order that they are joined
	stream       *source   // the first of those
	node         *node
	joinsStreams bool
}

func (b *builder) from(entries []*sql.Source) *fromClause {
	if len(entries) > maxSources {
		b.text.Refuse(entries[maxSources].Span, "a FROM can hold at most %d sources", maxSources)
	}
	f := &fromClause{scope: b.scope("FROM")}
	f.allowsAnalytics = true
	for _, entry := range entries {
		f.add(entry, entries)
	}
	f.turnRightJoin()
	f.stream, f.node = f.chain[0], f.chain[0].node
	bounds := f.timeBounds()
	for _, from := range f.chain[1:] {
		switch {
		case from.syntax.Apply != nil:
			f.node = b.newNode(&application{b, from}, from.syntax.Span, f.node)
		case from.reference != nil:
			f.node = b.newNode(f.joinReference(from), from.syntax.Span, f.node)
		case from.syntax.On == nil:
			b.text.Refuse(from.syntax.Span, "CROSS JOIN needs reference data on its right; join two streams with JOIN ... ON DATEDIFF(...) BETWEEN 0 AND n")
		default:
			join := f.joinUnbounded(from, bounds)
			if join == nil {
				join = f.joinStream(from, bounds)
			}
			f.node = b.newNode(join, from.syntax.Span, f.node, from.node)
			f.joinsStreams = f.joinsStreams || from.syntax.Link != sql.SemiJoin
		}
	}
	f.analytics = &analytics{builder: b}
	f.node = b.newNode(f.analytics, entries[0].Span, f.node)
	return f
}

// add binds one source, with its ON clause.
func (f *fromClause) add(entry *sql.Source, all []*sql.Source) {
	from := &source{syntax: entry, name: sourceName(entry)}
	if from.name.Given() && slices.ContainsFunc(f.chain, func(other *source) bool { return other.name.Is(from.name.Text) }) {
		f.text.Refuse(from.name.Span, "%s names two sources of this FROM; give each an alias of its own", from.name.Text)
	}
	switch {
	case entry.Apply != nil:
		f.bindApply(from)
	case f.isReference(entry, all):
		f.bindReference(from)
	default:
		f.bindStream(from, len(all) > 1)
	}
	f.chain, f.sources = append(f.chain, from), append(f.sources, from)
	from.on = cmp.Or(from.on, f.in("ON").condition(entry.On))
	if entry.Link == sql.SemiJoin {
		f.sources = f.sources[:len(f.sources)-1]
	}
}

func sourceName(entry *sql.Source) sql.Name {
	if entry.Match != nil && entry.Match.Alias.Given() {
		return entry.Match.Alias
	}
	return cmp.Or(entry.Alias, entry.Name)
}

func (f *fromClause) isReference(entry *sql.Source, all []*sql.Source) bool {
	key := strings.ToLower(entry.Name.Text)
	if entry.Query != nil || f.steps[key] != nil || f.inputs[key] != nil {
		return false
	}
	if _, known := nocase.Spelling(f.options.References, key); known || f.references[key] != nil {
		return true
	}
	_, isStream := nocase.Spelling(f.inputNames(), key)
	joined := entry.Link != sql.First && entry.Link != sql.RightJoin || len(all) > 1 && entry == all[0] && all[1].Link == sql.RightJoin
	return f.options.Bare && !isStream && joined && entry.TimestampBy == nil && !hasTimeBound(sourceName(entry), all)
}

func (f *fromClause) bindReference(from *source) {
	entry, key := from.syntax, strings.ToLower(from.syntax.Name.Text)
	if entry.TimestampBy != nil || entry.Match != nil {
		f.text.Refuse(entry.Span, "%s is reference data, which has no time, so it takes no TIMESTAMP BY or MATCH_RECOGNIZE", entry.Name.Text)
	}
	if f.references[key] == nil {
		alias, _ := nocase.Spelling(append(slices.Clone(f.options.References), entry.Name.Text), key)
		f.references[key] = &Reference{Alias: alias, Declared: f.declared(key), Table: f.table(key)}
	}
	from.reference, from.row = f.references[key], f.newVariable(facts{kind: value.KindRecord}, from)
	from.relation = f.fieldsOf(from.row, from.reference.Declared)
}

func (f *fromClause) bindStream(from *source, oneOfSeveral bool) {
	entry := from.syntax
	f.shards = max(f.shards, entry.Shards)
	step := f.steps[strings.ToLower(entry.Name.Text)]
	if entry.Query != nil {
		step = f.query(entry.Query)
	}
	if step != nil && entry.TimestampBy != nil {
		f.text.Refuse(entry.TimestampBy.Where(), "TIMESTAMP BY is allowed only on an input; the rows of a step have their time already")
	}
	if step != nil {
		from.relation = *step
	} else {
		f.bindInput(from)
	}
	if entry.Match != nil {
		from.relation, from.input = f.recognize(unmatched(from)), nil
	}
	if oneOfSeveral {
		f.rename(from)
	}
	from.analytics, from.early = &analytics{builder: f.builder, source: from}, &filter{builder: f.builder}
	from.node = f.newNode(from.early, entry.Span, f.newNode(from.analytics, entry.Span, from.node))
}

func (f *fromClause) bindInput(from *source) {
	entry := from.syntax
	in := f.findInput(entry.Name)
	from.relation = in.rows
	if !entry.Alias.Given() || entry.Alias.Is(in.Name) {
		from.input = in
	}
	if entry.TimestampBy != nil {
		in.stamp(entry, unmatched(from))
	}
}

// unmatched is a source under the name that it has ahead of its MATCH_RECOGNIZE.
func unmatched(from *source) *source {
	before := *from
	before.name = cmp.Or(from.syntax.Alias, from.syntax.Name)
	return &before
}

// rename gives a source variables of its own, which tells the two sides of a self-join apart.
func (f *fromClause) rename(from *source) {
	p := f.newProjection()
	renamed := map[int]*term{}
	own := func(t *term) *term {
		if t == nil {
			return nil
		}
		if renamed[t.id] == nil {
			renamed[t.id] = p.define(t, from)
		}
		return renamed[t.id]
	}
	from.columns = from.columns.withTerms(mapped(from.columns.terms(), own))
	from.whole, from.time = own(from.whole), own(f.now())
	copy(from.metadata[:], mapped(from.metadata[:], own))
	from.iotHub = own(from.iotHub)
	from.node = f.newNode(p, from.syntax.Span, from.node)
}

// turnRightJoin makes a LEFT JOIN of reference RIGHT JOIN stream, and refuses any other place for either.
func (f *fromClause) turnRightJoin() {
	if first := f.chain[0]; len(f.chain) > 1 && first.reference != nil && f.chain[1].reference == nil && f.chain[1].syntax.Link == sql.RightJoin {
		stream := f.chain[1]
		turned, leading := *first.syntax, *stream.syntax
		turned.Link, leading.Link = sql.LeftJoin, sql.First
		first.syntax, stream.syntax = &turned, &leading
		first.on, stream.on = stream.on, nil
		f.chain[0], f.chain[1] = stream, first
	}
	if first := f.chain[0]; first.reference != nil {
		f.text.Refuse(first.syntax.Span, "%s is reference data, which gives no events; put it after the JOIN of a stream", first.syntax.Name.Text)
	}
	for _, from := range f.chain {
		if from.syntax.Link == sql.RightJoin {
			f.text.Refuse(from.syntax.Span, "RIGHT JOIN needs reference data on its left and a stream on its right; swap the sources and use LEFT JOIN")
		}
	}
}

// pushWhere tests the conditions of WHERE ahead of the stream joins too, unless an analytic function over
// the joined rows has to see those that they remove.
func (f *fromClause) pushWhere(conditions []*term) {
	if f.joinsStreams && len(f.analytics.calls) == 0 {
		f.testEarly(conditions, (*source).inEveryRow)
	}
}

// inEveryRow reports whether each row of the FROM holds a row of the source.
func (s *source) inEveryRow() bool {
	return s.syntax.Link == sql.First || s.syntax.Link == sql.InnerJoin
}

// partitionKeys binds the PARTITION BY of the sources that every row has.
func (f *fromClause) partitionKeys() (keys []*term) {
	for _, from := range f.chain {
		s := f.builder.scope("PARTITION BY", from)
		for _, key := range from.syntax.PartitionBy {
			name, _ := bareName(key)
			lost := name.Is(metadataColumns[PartitionID].name) && s.column(name.Text) == nil
			if !lost && from.syntax.Match == nil && from.inEveryRow() {
				keys = append(keys, s.bind(key))
			}
		}
	}
	return keys
}
