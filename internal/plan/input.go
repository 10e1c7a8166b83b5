package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"tidemark/internal/nocase"
	"tidemark/internal/record"
	"tidemark/internal/sql"
	"tidemark/internal/value"
)

// input is a stream that some FROM reads. Queries read its event variable, which a projection defines from
// the decoded one: see gives the difference.
type input struct {
	keepsRows
	*builder
	InputOptions
	rows           relation
	event, decoded *term
	metadata       map[*variable]Metadata
	qualified      map[string]bool // the fields, in lower case, that the query reads as input.field

	timestampBy *term
	over        []*term
}

func (b *builder) inputNames() []string {
	return mapped(b.options.Inputs, func(in InputOptions) string { return in.Name })
}

// declare takes note of a CREATE TABLE.
func (b *builder) declare(table sql.Table, queries []sql.Query) {
	name, key := table.Name, strings.ToLower(table.Name.Text)
	if _, repeated := b.tables[key]; repeated {
		b.text.Refuse(name.Span, "%s is declared twice", name.Text)
	}
	// Projects declare their outputs too, for tools that create tables. That has no effect here.
	known := slices.Concat(b.inputNames(), b.options.References)
	outputs := mapped(queries, func(query sql.Query) string { return b.outputName(query[0]).Text })
	b.spend(len(outputs))
	if _, ok := nocase.Spelling(slices.Concat(known, outputs), name.Text); !ok && !b.options.Bare {
		b.text.Refuse(name.Span, "CREATE TABLE names the unknown input %s%s", name.Text, hint(name.Text, "inputs", known))
	}
	b.limitColumns(len(table.Columns), name.Span)
	for i, c := range table.Columns {
		if slices.ContainsFunc(table.Columns[:i], func(earlier sql.Column) bool { return earlier.Name.Is(c.Name.Text) }) {
			b.text.Refuse(c.Name.Span, "the column %s is declared twice", c.Name.Text)
		}
	}
	b.tables[key] = table
}

// declared gives the columns of a CREATE TABLE, if there is one.
func (b *builder) declared(name string) []Declared {
	return mapped(b.tables[strings.ToLower(name)].Columns, func(c sql.Column) Declared { return Declared{Name: c.Name.Text, Kind: c.Kind} })
}

// fieldsOf is the relation whose rows are a record: its declared columns, or else whatever fields it has.
func (b *builder) fieldsOf(record *term, declared []Declared) relation {
	columns := schema{{term: record}}
	if declared != nil {
		columns = mapped(declared, func(d Declared) column {
			field := b.at(record, d.Name)
			field.kind, field.castToText = d.Kind, d.Kind == value.KindText
			return column{name: d.Name, term: field}
		})
	}
	return relation{columns: columns, whole: b.record(columns), lenient: true}
}

// findInput gives the stream of that name. An input that several FROMs read is made once.
func (b *builder) findInput(name sql.Name) *input {
	key := strings.ToLower(name.Text)
	if in := b.inputs[key]; in != nil {
		return in
	}
	options := InputOptions{Name: name.Text}
	if at := slices.IndexFunc(b.options.Inputs, func(in InputOptions) bool { return name.Is(in.Name) }); at >= 0 {
		options = b.options.Inputs[at]
	} else if !b.options.Bare {
		known := slices.Concat(b.inputNames(), b.options.References, slices.Sorted(maps.Keys(b.steps)))
		b.text.Refuse(name.Span, "unknown input %s%s", name.Text, hint(name.Text, "inputs and earlier steps", known))
	}
	if len(b.inputs) == record.MaxInputs {
		b.text.Refuse(name.Span, "a query can read at most %d inputs", record.MaxInputs)
	}
	b.inputs[key] = b.newInput(options, name.Span)
	return b.inputs[key]
}

func (b *builder) newInput(options InputOptions, span sql.Span) *input {
	defer func(label string) { b.label = label }(b.label)
	b.label = options.Name
	record := facts{kind: value.KindRecord}
	in := &input{
		builder: b, InputOptions: options, event: b.newVariable(record, nil), decoded: b.newVariable(record, nil),
		metadata: map[*variable]Metadata{}, qualified: map[string]bool{},
	}
	in.rows = b.fieldsOf(in.event, b.declared(in.Name))
	in.addMetadata()
	in.rows.node = b.newNode(&projection{builder: b, view: in}, span, b.newNode(in, span))
	if len(in.DeduplicateBy) > 0 {
		in.rows.node = b.newNode(&deduplication{
			builder: b, what: "the deduplication of " + in.Name, keys: distinct(mapped(in.DeduplicateBy, in.field)),
			op: Deduplicate{Within: in.DeduplicateWithin, KeepNullKeys: true},
		}, span, in.rows.node)
	}
	return in
}

// field reads a dotted name from the job's settings.
func (in *input) field(dotted string) *term {
	if t := in.rows.metadataColumn(dotted); t != nil {
		return t
	}
	return in.at(in.event, strings.Split(dotted, ".")...)
}

// stamp binds the TIMESTAMP BY of one FROM, which then holds for every reader of the input.
func (in *input) stamp(from *sql.Source, as *source) {
	fields := *as
	if !as.columns.open() { // CREATE TABLE need not declare the time
		fields.columns = append(slices.Clone(as.columns), column{term: in.event})
	}
	s := in.scope("TIMESTAMP BY", &fields)
	bind := func(e sql.Expr) *term { return in.timeless(s.bind(e), "TIMESTAMP BY") }
	by, over := bind(from.TimestampBy), mapped(from.Over, bind)
	if in.timestampBy != nil && (!by.same(in.timestampBy) || !slices.EqualFunc(over, in.over, (*term).same)) {
		in.text.Refuse(from.TimestampBy.Where(), "the input %s already has another TIMESTAMP BY; an event has one time, so read the topic as two inputs to give it two", from.Name.Text)
	}
	in.timestampBy, in.over = by, over
	for i, c := range in.rows.columns {
		if c.term.same(by) && by.kind != value.KindNull { // whatever CREATE TABLE says, it becomes a datetime
			retyped := *c.term
			retyped.facts = facts{kind: value.KindDatetime}
			in.rows.columns[i].term = &retyped
		}
	}
}

func (b *builder) timeless(t *term, where string) *term {
	if t.timed {
		b.text.Refuse(t.span, "%s cannot use System.Timestamp()", where)
	}
	return t
}

// decode restates a read of the event over the decoded fields. Where an input's name is also that of a
// record in its events, as with IoTHub, input.field falls back on the field of that record.
func (in *input) decode(read *term) *term {
	if read.of != in.event.of {
		return read
	}
	own := in.at(in.decoded, read.path...)
	if len(read.path) > 0 && in.qualified[strings.ToLower(read.path[0])] {
		return in.coalesce(own, in.at(in.at(in.decoded, in.Name), read.path...))
	}
	return own
}

// see is decode, with the field that TIMESTAMP BY names shown as a datetime, also inside a record.
func (in *input) see(read *term) *term {
	t := in.decode(read)
	if in.timestampBy == nil {
		return t
	}
	switch rest, holdsTime := in.timestampBy.within(read); {
	case holdsTime && len(rest) > 0:
		return in.replacing(t, rest, in.see(in.timestampBy))
	case holdsTime && t.of == nil: // the engine converts only a plain column
		return in.cast(t, value.KindDatetime, false, in.timestampBy.span)
	}
	return t
}

func (in *input) neverNull() []*term {
	sure := append(slices.Clone(in.over), in.timestampBy)
	if in.options.Broker {
		sure = append(sure, in.rows.metadata[PartitionID], in.rows.metadata[ProcessedTime], in.rows.metadata[Offset], in.rows.metadata[EventID], in.rows.metadata[Topic])
	}
	return sure
}

func (in *input) prune(*node) {}

func (in *input) lower(n *node) *layout {
	op := &Input{Alias: in.Name, Topic: in.Topic, Topics: in.Topics, Declared: in.declared(in.Name)}
	decode := func(t *term) *term { return in.substitute(t, in.decode) }
	over, declared := mapped(in.over, decode), mapped(op.Declared, func(d Declared) *term { return in.at(in.decoded, d.Name) })
	var by *term
	if in.timestampBy != nil {
		by = decode(in.timestampBy)
	}
	n.wanted.add(slices.Concat(over, declared, []*term{by})...)
	requires := in.options.CompatibilityLevel.Strict() && len(declared) > 0
	if requires { // only the whole event tells a field that is absent from one that is null
		n.wanted.add(in.decoded)
	}

	to, paths := pathLayout(&n.wanted, in.decoded.of)
	for _, v := range slices.SortedFunc(maps.Keys(in.metadata), func(a, b *variable) int { return a.id - b.id }) {
		if n.wanted.has(v) {
			op.Metadata = append(op.Metadata, in.metadata[v])
			to.add(in.metadata[v].Label(), in.read(v, nil))
		}
	}
	for i, read := range declared {
		op.Declared[i].Column = to.column(read)
	}
	if requires {
		op.Complete = requireColumns(op.Declared, to.column(in.decoded))
	}
	if by != nil && by.of == in.decoded.of && len(by.path) == 1 && slices.ContainsFunc(paths, func(path []string) bool { return len(path) == 0 }) {
		op.SetTime = settingTime(to.column(in.decoded), by.path[0])
	}
	op.Respelled = in.spellings.respelled()
	op.Paths, op.TimestampBy, op.Over = paths, to.optionalExpr(by), to.exprs(over)
	in.plan.Inputs = append(in.plan.Inputs, op)
	return in.emit(n, "input", op, to)
}

func settingTime(event int, name string) func(row []value.Value, t value.Time) {
	return func(row []value.Value, t value.Time) {
		fields := row[event].Fields()
		if at := value.FieldIndex(fields, name); at >= 0 {
			fields[at].Value = value.Datetime(t)
		}
	}
}

// requireColumns tests the record in the column event. Metadata columns come from the message, and are exempt.
func requireColumns(declared []Declared, event int) func(row []value.Value) error {
	required := slices.DeleteFunc(slices.Clone(declared), func(d Declared) bool {
		return slices.ContainsFunc(plainMetadata, func(m Metadata) bool { return strings.EqualFold(d.Name, metadataColumns[m].name) })
	})
	return func(row []value.Value) error {
		for _, column := range required {
			if row[column.Column].IsNull() && fieldIndex(row[event].Fields(), column.Name) < 0 {
				return fmt.Errorf("the event lacks the column %s of CREATE TABLE, which a job with a compatibility_level requires", column.Name)
			}
		}
		return nil
	}
}

// pathLayout gives a column to each path that is read in a record.
func pathLayout(reads *readSet, record *variable) (to *layout, paths [][]string) {
	to = newLayout()
	for _, read := range sortedBy(reads.of(func(v *variable) bool { return v == record }), func(read *term) string { return PathText(read.path) }) {
		to.add(PathText(read.path), read)
		paths = append(paths, read.path)
	}
	return to, paths
}
