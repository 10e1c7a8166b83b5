package function

import "tidemark/internal/value"

var syntaxFamily = family{
	title: "Conversion, choice and context",
	functions: []*Function{
		{Name: "CAST", Parameters: "(x AS type)", MinArgs: 1, MaxArgs: 1,
			Help: "Converts x. A value that does not convert is a run-time error."},
		{Name: "TRY_CAST", Parameters: "(x AS type)", MinArgs: 1, MaxArgs: 1,
			Help: "Converts x, or gives NULL."},
		{Name: "GetType", Parameters: "(x)", MinArgs: 1, MaxArgs: 1, Returns: value.KindText,
			Help: "The name of x's type.", scalar: plain(typeName, asIs)},
		{Name: "COALESCE", Parameters: "(a, b, ...)", MinArgs: 1, MaxArgs: Variadic,
			Help: "The first argument that is not NULL. Later ones are not evaluated."},
		{Name: "ISNULL", Parameters: "(a, b)", MinArgs: 2, MaxArgs: 2,
			Help: "COALESCE(a, b)."},
		{Name: "IIF", Parameters: "(condition, a, b)", MinArgs: 3, MaxArgs: 3,
			Help: "CASE WHEN condition THEN a ELSE b END."},
		{Name: "GREATEST", Parameters: "(a, b, ...)", MinArgs: 1, MaxArgs: Variadic,
			Help: "The highest argument that is not NULL; a float if any is one. Text beside a number or a datetime is converted, " +
				"and arguments that are all text compare as text.", scalar: furthest(1)},
		{Name: "LEAST", Parameters: "(a, b, ...)", MinArgs: 1, MaxArgs: Variadic,
			Help: "The lowest, by the same rules.", scalar: furthest(-1)},
		{Name: "NULLIF", Parameters: "(a, b)", MinArgs: 2, MaxArgs: 2, KeepsKind: true,
			Help: "NULL if a = b, otherwise a.", scalar: unbound(nullIf)},
		{Name: "GetMetadataPropertyValue", Parameters: "(input, 'path')", MinArgs: 2, MaxArgs: 2,
			Help: "A property of the Kafka record: `EventId`, a header as `[User].[name]`, or `[Kafka].[p]` (also `[EventHub].[p]`) " +
				"for EventEnqueuedUtcTime, EventProcessedUtcTime, PartitionId, Offset, SequenceNumber, PartitionKey and Topic. " +
				"`[IoTHub].[p]` reads the event's own record IoTHub."},
		{Name: "LAG", Parameters: "(x [, offset [, default]]) OVER (...)", MinArgs: 1, MaxArgs: 3,
			Help: "x in the event that lies offset (by default 1) events back within LIMIT DURATION, or default."},
		{Name: "LAST", Parameters: "(x [, default]) OVER (...)", MinArgs: 1, MaxArgs: 2,
			Help: "x in the latest event within LIMIT DURATION that satisfies WHEN, the current one included, or default."},
		{Name: "ROW_NUMBER", Parameters: "() OVER ([PARTITION BY ...] ORDER BY ...)", Returns: value.KindBigint,
			Help: "The row's place in its partition, from 1. The next step must keep only the first places; see [top N](updating.md#top-n)."},
		{Name: "ISFIRST", Parameters: "(unit, n) [OVER (...)]", MinArgs: 2, MaxArgs: 2, Returns: value.KindBigint, TakesPart: true,
			Help: "1 for the first event in each interval of n units, otherwise 0."},
	},
}

func typeName(args []value.Value) (value.Value, error) {
	return value.Text(args[0].Kind().String()), nil
}

func nullIf(args []value.Value) (value.Value, error) {
	if same, err := Equal(args[0], args[1]); same || err != nil {
		return value.Null, err
	}
	return args[0], nil
}
