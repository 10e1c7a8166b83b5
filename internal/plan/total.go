package plan

import (
	"slices"

	"tidemark/internal/function"
	"tidemark/internal/value"
)

// Total is GROUP BY with no window. Its rows are the Keys followed by the Aggregates.
type Total struct {
	Node
	Keys       []Expr
	Aggregates []AggregateCall
	Retain     value.Time // how long a group is kept after its last row, or 0 for ever
}

// Updates implements Updater.
func (t *Total) Updates() Updates {
	return Updates{Cause: "GROUP BY with no window keeps running totals", Running: true}
}

// total is the node of a Total. It is bound as a window is.
type total struct{ *window }

func (t total) prune(n *node) {
	t.window.prune(n)
	n.state = &state{what: "the GROUP BY in " + n.label, keys: [][]*term{t.keys}, reach: value.Never, buffers: true}
}

func (t total) lower(n *node) *layout {
	from, to, op := t.feed(n, 0), newLayout(), &Total{Retain: t.options.Retain}
	op.Keys, op.Aggregates = t.columns(n, from, to)
	return t.emit(n, "total", op, to, from)
}

// checkRetractable refuses an aggregate that could follow changing rows only by going over them all at each change.
func (t total) checkRetractable(n *node, updates Updates) {
	for _, result := range t.wanted(n) {
		a := t.aggregations[result.of]
		if grows(a.function) {
			t.text.Refuse(t.span, "%s cannot read rows that change, and these do because %s. It would go over all of a group's rows at each change; "+
				"to count distinct values, GROUP BY the value in an earlier step and use COUNT(*)", a.call.op, updates.Cause)
		}
	}
}

func grows(aggregate function.Aggregate) bool {
	_, growing := aggregate.NewAccumulators().(function.GrowingAccumulators)
	return growing
}

func totalRows(t *Total, from *rows) *rows {
	keys := from.ids(t.Keys...)
	id := idOf("total", from.id(), keys, UpdatesOf(t.Sources[0]).Possible())
	t.State = &State{ID: id, Parts: mapped(t.Aggregates, func(a AggregateCall) ID { return idOf(id, a.bound.meaning(from.columns).id()) })}
	return &rows{origin: id, columns: opaque(slices.Concat(mapped(keys, func(key ID) ID { return idOf(id, key) }), t.State.Parts)...)}
}
