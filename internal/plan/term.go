package plan

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"tidemark/internal/sql"
	"tidemark/internal/value"
)

type (
	evaluator = func(*Row) (value.Value, error)
	predicate = func(*Row) (bool, error)
)

// facts is what is known of a value before the query runs.
type facts struct {
	kind       value.Kind // KindNull if unknown
	castToText bool
	neverNull  bool
}

// variable is a value that some node brings into being, such as an event, an aggregate or a select item.
type variable struct {
	facts
	id     int
	source *source // the entry of a FROM with several that it belongs to, or nil
}

// term is a bound expression: a constant, a read of a path in a variable, or an operation on other terms.
// Terms are immutable, and those that compute the same thing have the same id.
type term struct {
	facts
	id   int
	span sql.Span
	size int // of the tree, counting a shared term each time that it occurs

	constant bool
	literal  value.Value

	of   *variable
	path []string

	op    string
	infix bool
	salt  string // tells apart operations that print alike
	args  []*term
	// One of these two compiles the operation. They are handed the arguments, which rewriting may have replaced.
	compute func(l *layout, args []*term) evaluator
	test    func(l *layout, args []*term) predicate

	timed    bool   // reads the row's timestamp
	volatile bool   // calls a script, which may not be repeatable
	fields   schema // of a record that is put together from columns; args holds their terms
	gap      *gap   // of a DATEDIFF between two sources
}

// Folding stops at these sizes, since a short expression can make a very long text.
const (
	maxFoldedValue = 4 << 10
	maxFoldedTotal = 32 << 20
)

func (b *builder) intern(t *term, identity string) *term {
	b.spend(termCost + len(t.args) + len(t.path))
	id, seen := b.identities[identity]
	if !seen {
		id = len(b.identities) + 1
		b.identities[identity] = id
	}
	t.id, t.size = id, t.size+1
	return t
}

func (b *builder) newVariable(known facts, from *source) *term {
	b.variables++
	known.neverNull = false // an outer join may yet empty it
	return b.read(&variable{facts: known, id: b.variables, source: from}, nil)
}

func (b *builder) read(v *variable, path []string) *term {
	b.spellings.note(path)
	t := &term{of: v, path: path}
	if len(path) == 0 {
		t.facts = v.facts
	}
	return b.intern(t, "$"+strconv.Itoa(v.id)+"."+PathText(path))
}

func (b *builder) constant(v value.Value) *term {
	t := &term{constant: true, literal: v, facts: facts{kind: v.Kind(), neverNull: !v.IsNull()}}
	return b.intern(t, "="+literalText(v))
}

// now is System.Timestamp().
func (b *builder) now() *term {
	return b.apply(term{
		op: "System.Timestamp", timed: true, facts: facts{kind: value.KindDatetime, neverNull: true},
		compute: func(*layout, []*term) evaluator {
			return func(row *Row) (value.Value, error) { return value.Datetime(row.Time), nil }
		},
	})
}

// apply finishes an operation's term, and folds it if its operands are constants.
func (b *builder) apply(t term, args ...*term) *term {
	t.args, t.size = args, 0
	if t.test != nil {
		t.facts = facts{kind: value.KindBit, neverNull: true}
	}
	identity, foldable := []byte(t.op+"\x00"+t.salt), !t.timed && !t.volatile
	for _, arg := range args {
		identity = strconv.AppendInt(append(identity, 0), int64(arg.id), 36)
		t.size += arg.size
		t.timed, t.volatile = t.timed || arg.timed, t.volatile || arg.volatile
		foldable = foldable && arg.constant
	}
	if foldable && b.folded < maxFoldedTotal {
		// A failure is left for run time, where a CASE may keep it from happening.
		v, err := (&layout{}).evaluator(&t)(nil)
		if b.folded += v.Size(); err == nil && v.Size() <= maxFoldedValue {
			folded := b.constant(v)
			folded.castToText = t.castToText
			return folded
		}
	}
	return b.intern(&t, string(identity))
}

// reuse accounts for a term that is about to occur once more.
func (b *builder) reuse(t *term) *term {
	b.spend(termCost * t.size)
	return t
}

// at is a path within t. It looks through records that are put together, so only what it reaches stays in use.
func (b *builder) at(t *term, path ...string) *term {
	switch {
	case len(path) == 0:
		return t
	case t.of != nil:
		return b.read(t.of, slices.Concat(t.path, path))
	case t.fields != nil:
		if field := b.lookup(t.fields.withTerms(t.args), path[0]); field != nil {
			return b.at(field, path[1:]...)
		}
		return b.constant(value.Null)
	}
	return b.fieldOf(t, path)
}

func (b *builder) fieldOf(t *term, path []string) *term {
	b.spellings.note(path)
	return b.apply(term{op: "FIELD " + PathText(path) + " OF", compute: func(l *layout, args []*term) evaluator {
		record := l.evaluator(args[0])
		return func(row *Row) (value.Value, error) {
			v, err := record(row)
			return v.At(path...), err
		}
	}}, t)
}

// mapArgs is t with other arguments, or nil if change gives nil for one.
func (b *builder) mapArgs(t *term, change func(*term) *term) *term {
	if len(t.args) == 0 {
		return t
	}
	args := mapped(t.args, change)
	if slices.Contains(args, nil) {
		return nil
	}
	return b.apply(*t, args...)
}

// substitute is t with its reads replaced, or nil if replace gives nil for one.
func (b *builder) substitute(t *term, replace func(read *term) *term) *term {
	if t.of != nil {
		return replace(t)
	}
	return b.mapArgs(t, func(arg *term) *term { return b.substitute(arg, replace) })
}

func (t *term) eachRead(visit func(read *term)) {
	if t.of != nil {
		visit(t)
	}
	for _, arg := range t.args {
		arg.eachRead(visit)
	}
}

func (t *term) readsAny(matches func(*variable) bool) bool {
	return t.of != nil && matches(t.of) || slices.ContainsFunc(t.args, func(arg *term) bool { return arg.readsAny(matches) })
}

func (t *term) same(other *term) bool { return other != nil && t.id == other.id }

// within gives the path that leads from the read outer to the read t, if there is one.
func (t *term) within(outer *term) (rest []string, ok bool) {
	n := len(outer.path)
	if t.of == nil || t.of != outer.of || len(t.path) < n || !slices.EqualFunc(t.path[:n], outer.path, strings.EqualFold) {
		return nil, false
	}
	return t.path[n:], true
}

// conjuncts splits a condition, which may be nil, at its ANDs.
func (t *term) conjuncts() []*term {
	if t == nil {
		return nil
	}
	if t.op != "AND" {
		return []*term{t}
	}
	return slices.Concat(mapped(t.args, (*term).conjuncts)...)
}

// PathText spells a path in lower case, with brackets where a name needs them.
func PathText(path []string) string {
	if len(path) == 0 {
		return "*"
	}
	return strings.Join(mapped(path, func(name string) string { return sql.QuoteName(strings.ToLower(name)) }), ".")
}

func literalText(v value.Value) string {
	switch v.Kind() {
	case value.KindText:
		quoted := strconv.Quote(v.Text())
		return "'" + strings.ReplaceAll(quoted[1:len(quoted)-1], "'", "''") + "'"
	case value.KindDatetime:
		return fmt.Sprintf("datetime '%s'", v.Datetime())
	default:
		return v.String()
	}
}

func mapped[From, To any](items []From, change func(From) To) []To {
	if items == nil {
		return nil
	}
	changed := make([]To, len(items))
	for i, item := range items {
		changed[i] = change(item)
	}
	return changed
}

// distinct drops the terms that repeat an earlier one.
func distinct(terms []*term) []*term {
	seen := map[int]bool{}
	return slices.DeleteFunc(slices.Clone(terms), func(t *term) bool {
		repeated := seen[t.id]
		seen[t.id] = true
		return repeated
	})
}
