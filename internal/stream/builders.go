package stream

import (
	"reflect"

	"tidemark/internal/plan"
	"tidemark/internal/stream/operator"
	"tidemark/internal/stream/operator/analytic"
	"tidemark/internal/stream/operator/deduplicate"
	"tidemark/internal/stream/operator/fallback"
	"tidemark/internal/stream/operator/join"
	"tidemark/internal/stream/operator/match"
	"tidemark/internal/stream/operator/stateless"
	"tidemark/internal/stream/operator/topn"
	"tidemark/internal/stream/operator/total"
	"tidemark/internal/stream/operator/window"
)

// builders has an entry for each kind of operator in a plan. A new operator is a package under operator/ and a line here.
var builders = builderTable(
	builderOf(stateless.BuildFilter),
	builderOf(stateless.BuildProject),
	builderOf(stateless.BuildApply),
	builderOf(stateless.BuildUnion),
	builderOf(window.Build),
	builderOf(fallback.Build),
	builderOf(join.BuildStream),
	builderOf(join.BuildRemembered),
	builderOf(analytic.Build),
	builderOf(match.Build),
	builderOf(deduplicate.Build),
	builderOf(total.Build),
	builderOf(topn.Build),
	builderOf(join.BuildUnbounded),
)

type builderEntry struct {
	kind  reflect.Type
	build operator.Builder[plan.Operator]
}

func builderOf[T plan.Operator](build operator.Builder[T]) builderEntry {
	return builderEntry{reflect.TypeFor[T](), func(op plan.Operator, out *operator.Collector) ([]operator.Input, operator.Stateful) {
		return build(op.(T), out)
	}}
}

func builderTable(entries ...builderEntry) map[reflect.Type]operator.Builder[plan.Operator] {
	table := map[reflect.Type]operator.Builder[plan.Operator]{}
	for _, entry := range entries {
		table[entry.kind] = entry.build
	}
	return table
}
