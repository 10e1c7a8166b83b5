package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"tidemark/internal/value"
)

// ID names state by what it means: the operator's kind and parameters, the expressions that it evaluates, and
// the rows that reach it. Aliases, formatting, the wording of `check`, where projections stand and which other
// fields are read play no part. IDs are stored, so all that goes into them here, a term's op included, is a
// stored format.
type ID uint64

// String spells the ID as checkpoints and messages do.
func (id ID) String() string { return fmt.Sprintf("%016x", uint64(id)) }

// State describes what an operator stores.
type State struct {
	ID ID
	// Parts has an ID for each aggregate or analytic call, in the operator's order.
	Parts []ID
	// Columns has, for an operator that stores rows, an ID for each column of each source.
	Columns [][]ID
	// Needed lists those of the Columns that this or a later operator reads. The others are stored only
	// because they are in the same row.
	Needed [][]int
}

// idOf hashes whole numbers, flags, texts, IDs and lists of IDs.
func idOf(parts ...any) ID {
	var e value.Encoder
	for _, part := range parts {
		switch part := part.(type) {
		case string:
			e.Text(part)
		case int:
			e.Int(int64(part))
		case value.Time:
			e.Time(part)
		case bool:
			e.Bool(part)
		case ID:
			e.Word(uint64(part))
		case []ID:
			e.Len(len(part))
			for _, id := range part {
				e.Word(uint64(id))
			}
		default:
			panic(fmt.Sprintf("plan: a %T has no place in an ID", part))
		}
	}
	return ID(xxh3.Hash(e.Bytes))
}

// meaning is what a column or expression holds: a path within some value. Keeping the path apart makes
// a.b the same whether an operator carries a or only a.b.
type meaning struct {
	of   ID
	path []string
}

func (m meaning) id() ID { return idOf(m.of, PathText(m.path)) }

// rows is what an operator gives: the rows of some origin that meet some conditions, as some columns.
type rows struct {
	origin     ID
	conditions []ID // sorted, so that splitting or merging filters changes nothing
	columns    []meaning
}

func (r *rows) id() ID { return idOf(r.origin, r.conditions) }

// boundTerm is a term and the layout that it was compiled over.
type boundTerm struct {
	term *term
	over *layout
}

func (b boundTerm) meaning(columns []meaning) meaning {
	switch t := b.term; {
	case t.constant:
		return meaning{of: idOf("constant", literalText(t.literal))}
	case t.of != nil:
		at := b.over.find(t)
		return meaning{columns[at.column].of, slices.Concat(columns[at.column].path, at.rest)}
	default:
		return meaning{of: idOf(t.op, mapped(t.args, func(arg *term) ID { return boundTerm{arg, b.over}.meaning(columns).id() }))}
	}
}

func (r *rows) meaning(e Expr) meaning {
	if e.Column >= 0 {
		return r.columns[e.Column]
	}
	return e.bound.meaning(r.columns)
}

func (r *rows) ids(exprs ...Expr) []ID {
	return mapped(exprs, func(e Expr) ID { return r.meaning(e).id() })
}

// conjuncts gives the parts of a condition, which may be nil, in no order of the query's.
func (r *rows) conjuncts(c *Condition) []ID {
	if c == nil {
		return nil
	}
	return sortedIDs(mapped(c.bound.term.conjuncts(), func(t *term) ID { return boundTerm{t, c.bound.over}.meaning(r.columns).id() }))
}

func sortedIDs(ids []ID) []ID { return slices.Compact(slices.Sorted(slices.Values(ids))) }

func opaque(ids ...ID) []meaning { return mapped(ids, func(id ID) meaning { return meaning{of: id} }) }

func declaredID(declared []Declared) ID {
	return idOf(sortedIDs(mapped(declared, func(d Declared) ID { return idOf(strings.ToLower(d.Name), int(d.Kind)) })))
}

// identify gives a State to each operator that stores something, and puts the operators in order of depth.
func (b *builder) identify() {
	p := b.plan
	byName := func(a, b string) int { return strings.Compare(strings.ToLower(a), strings.ToLower(b)) }
	slices.SortFunc(p.Inputs, func(a, b *Input) int { return byName(a.Alias, b.Alias) })
	slices.SortFunc(p.References, func(a, b *Reference) int { return byName(a.Alias, b.Alias) })
	given, depths := map[Operator]*rows{}, map[Operator]int{}
	for _, op := range p.Operators {
		node := op.Base()
		from := mapped(node.Sources, func(source Operator) *rows { return given[source] })
		given[op] = p.rowsOf(op, from)
		for side, source := range node.Sources {
			depths[op] = max(depths[op], depths[source]+1)
			if needed, stores := b.neededColumns[op]; stores {
				node.State.Columns, node.State.Needed = append(node.State.Columns, mapped(from[side].columns, meaning.id)), needed
			}
			if shuffle, ok := source.(*Shuffle); ok && node.State != nil { // the shuffle may carry this operator's partial aggregates, in the order of its Parts
				shuffle.State.ID = idOf(shuffle.State.ID, side, node.State.ID, node.State.Parts)
			}
			if gather, ok := source.(*Gather); ok && node.State != nil {
				gather.State.ID = idOf(gather.State.ID, side, node.State.ID)
			}
		}
	}
	p.distinguishGathers()
	rank := func(op Operator) int { return slices.IndexFunc(p.Inputs, func(in *Input) bool { return in == op }) }
	slices.SortStableFunc(p.Operators, func(a, b Operator) int { return cmp.Or(depths[a]-depths[b], rank(a)-rank(b)) })
}

// noteNeeded records which columns an operator that stores its sources' rows has a use for.
func (b *builder) noteNeeded(n *node, op Operator, from []*layout) {
	switch op.(type) {
	case *Project, *Shuffle, *Gather: // these lead up to the node's own operator
		return
	}
	for side := 0; n.state != nil && n.state.buffers && side < len(from); side++ {
		columns := mapped(n.needs[side].reads, func(read *term) int { return from[side].find(read).column })
		b.neededColumns[op] = append(b.neededColumns[op], slices.Compact(slices.Sorted(slices.Values(columns))))
	}
}

// rowsOf says what an operator gives, from what its sources give, and sets its State if it has one.
func (p *Plan) rowsOf(op Operator, sources []*rows) *rows {
	if in, ok := op.(*Input); ok {
		return p.inputRows(in)
	}
	from := sources[0]
	to := *from
	switch op := op.(type) {
	case *Filter:
		to.conditions = sortedIDs(slices.Concat(from.conditions, from.conjuncts(&op.Where)))
	case *Project:
		to.columns = mapped(op.Columns, from.meaning)
	case *Apply:
		id := idOf("apply", from.id(), from.ids(op.Of), op.Record, op.Outer)
		return &rows{origin: id, columns: slices.Concat(from.columns, opaque(idOf(id, 0), idOf(id, 1)))}
	case *Union:
		return unionRows(sources)
	case *Deduplicate:
		op.State = &State{ID: idOf("deduplicate", from.id(), from.ids(op.Keys...), op.Within, op.KeepNullKeys)}
		return &rows{origin: op.State.ID, columns: from.columns}
	case *Window:
		return windowRows(op, from)
	case *Total:
		return totalRows(op, from)
	case *TopN:
		return topRows(op, from)
	case *UnboundedJoin:
		return unboundedRows(op, from, sources[1])
	case *Fallback:
		return fallbackRows(op, from)
	case *Analytic:
		op.State = &State{ID: idOf("analytic", from.id()), Parts: mapped(op.Calls, func(c AnalyticCall) ID {
			return idOf(from.id(), c.bound.meaning(from.columns).id(), from.ids(c.Keys...), c.Duration, from.conjuncts(c.When), c.IncludesStart)
		})}
		to.columns = slices.Concat(from.columns, opaque(op.State.Parts...))
	case *Match:
		return matchRows(op, from)
	case *Join:
		joined := matchingRows(idOf("join", sources[1].id(), op.Lower, op.Upper), &op.Matching, from, sources[1])
		op.State = &State{ID: joined.origin}
		return joined
	case *ReferenceJoin:
		data := idOf("reference", strings.ToLower(op.Reference.Alias), declaredID(op.Reference.Declared))
		joined := matchingRows(data, &op.Matching, from, &rows{columns: mapped(op.Paths, func(path []string) meaning { return meaning{data, path} })})
		if UpdatesOf(op).Possible() { // it remembers what each row gave, to retract that
			op.State = &State{ID: idOf("remembered", joined.origin, mapped(joined.columns, meaning.id))}
		}
		return joined
	case *Shuffle: // its rows wait in the internal topic
		op.State = &State{ID: idOf("shuffle", from.id(), from.ids(op.Keys...), mapped(from.columns, meaning.id))}
		op.Route = idOf(from.ids(op.Keys...))
	case *Gather: // it holds the rows that the watermark has not passed
		op.State = &State{ID: idOf("gather", from.id(), mapped(from.columns, meaning.id))}
	case *Output:
		op.Rows = idOf(from.id(), mapped(from.columns, meaning.id), strings.Join(op.Columns, "\x00"))
	default:
		panic(fmt.Sprintf("plan: no identity for %T", op))
	}
	return &to
}

func (p *Plan) inputRows(in *Input) *rows {
	// Two inputs may read one topic, each at its own pace.
	earlier := slices.DeleteFunc(slices.Clone(p.Inputs[:slices.Index(p.Inputs, in)]), func(other *Input) bool { return other.Topic != in.Topic })
	var r *rows
	_, in.Stamping = eventRows(in, idOf("input"))
	r, in.Time = eventRows(in, idOf("input", in.Topic, len(earlier)))
	r.origin = idOf(in.Time, declaredID(in.Declared), in.Complete != nil)
	return r
}

// eventRows gives an input's columns, and the id of its events' times.
func eventRows(in *Input, event ID) (*rows, ID) {
	r := &rows{columns: slices.Concat(
		mapped(in.Paths, func(path []string) meaning { return meaning{event, path} }),
		opaque(mapped(in.Metadata, func(m Metadata) ID { return idOf(event, int(m)) })...),
	)}
	if in.TimestampBy == nil {
		return r, idOf(event)
	}
	return r, idOf(event, r.ids(*in.TimestampBy), r.ids(in.Over...))
}

func unionRows(sources []*rows) *rows {
	united := &rows{origin: idOf("union", mapped(sources, (*rows).id))}
	for i := range sources[0].columns {
		united.columns = append(united.columns, meaning{of: idOf(united.origin, mapped(sources, func(r *rows) ID { return r.columns[i].id() }))})
	}
	return united
}

func windowRows(w *Window, from *rows) *rows {
	keys := from.ids(w.Keys...)
	id := idOf("window", from.id(), int(w.Kind), w.Size, w.Hop, w.Offset, w.MaxDuration, w.IncludesStart, from.ids(w.SessionKeys...), keys)
	if w.Calendar != nil {
		id = idOf(id, w.Calendar.id())
	}
	w.State = &State{ID: id, Parts: mapped(w.Aggregates, func(a AggregateCall) ID { return idOf(id, a.bound.meaning(from.columns).id()) })}
	return &rows{origin: id, columns: opaque(slices.Concat(mapped(keys, func(key ID) ID { return idOf(id, key) }), w.State.Parts)...)}
}

func matchRows(m *Match, from *rows) *rows {
	var registers []ID
	for i, register := range m.registers {
		registers = append(registers, idOf(int(register.Keep), register.Variable, from.ids(m.Fields[i])))
	}
	if len(registers) < m.Width {
		registers = append(registers, idOf("classifier"))
	}
	kept := &rows{columns: opaque(registers...)}
	conditions := mapped(m.conditions, func(c *Condition) ID { return idOf(kept.conjuncts(c)) })
	m.State = &State{ID: idOf("match", from.id(), from.ids(m.Keys...), m.pattern, m.Program.Duration, registers, conditions)}
	return &rows{origin: m.State.ID, columns: opaque(mapped(registers, func(register ID) ID { return idOf(m.State.ID, register) })...)}
}

// matchingRows serves both kinds of join. Other says what the left rows are joined with, and how.
func matchingRows(other ID, on *Matching, left, right *rows) *rows {
	// In a self-join the two sides' columns would otherwise be one.
	both := &rows{columns: slices.Concat(left.columns, mapped(right.columns, func(m meaning) meaning { return meaning{idOf(other, m.of), m.path} }))}
	both.origin = idOf(other, left.id(), int(on.Kind), left.ids(on.LeftKeys...), right.ids(on.RightKeys...), both.conjuncts(on.Residual))
	if on.Kind == LeftSemi {
		both.columns = left.columns
	}
	return both
}
