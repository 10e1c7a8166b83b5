package function

import "tidemark/internal/value"

var aggregateFamily = family{
	title: "Aggregates",
	preface: "NULLs are skipped, and with no values left the result is NULL (0 for the counts). A result depends on which events " +
		"there were, never on the order in which they were read, to the last bit. A float sum keeps at least 64 bits below " +
		"the leading bit of its largest value and is rounded once.\n\n" +
		"MIN, MAX and ORDER BY read a text as a float, or else as a datetime, unless it is explicitly cast to `nvarchar(max)`. " +
		"A number that a float would round keeps every digit: as a bigint if it fits one, and otherwise as text " +
		"(PERCENTILE_DISC alone rounds that to a float). Blank text is NULL. " +
		"Where kinds are mixed, NULL sorts below numbers and numbers below datetimes.\n\n" +
		"Any aggregate may be followed by `FILTER (WHERE condition)`, before its OVER if it has one. It then sees only the rows that meet the condition, " +
		"and its arguments are not evaluated for the others.",
	functions: []*Function{
		{Name: "COUNT", Parameters: "(* | [ALL | DISTINCT] x)", MinArgs: 0, MaxArgs: 1, Returns: value.KindBigint,
			Help: "The number of events, of values, or of different values. It is exact.", aggregate: bindCount},
		{Name: "APPROX_COUNT_DISTINCT", Parameters: "(x)", MinArgs: 1, MaxArgs: 1, Returns: value.KindBigint,
			Help: "About the number of different values, from at most 17 kB for each group and pane. It is exact up to 1,024. Beyond that its standard error is 0.81%, " +
				"so 98 results in 100 are within 2%. In a sliding window, a window of over 4,096 hops or with OVER, it keeps every value, as COUNT(DISTINCT x) does, and is exact.",
			aggregate: bindApproxDistinct},
		{Name: "SUM", Parameters: "(x)", MinArgs: 1, MaxArgs: 1, KeepsKind: true,
			Help:      "The total: a bigint if every value is one, otherwise a float. A total that overflows is a run-time error.",
			aggregate: always(overNumbers(func() Accumulators { return &sumAccumulators{} }))},
		{Name: "AVG", Parameters: "(x)", MinArgs: 1, MaxArgs: 1, Returns: value.KindFloat,
			Help: "The mean.", aggregate: always(overNumbers(func() Accumulators { return &meanAccumulators{} }))},
		{Name: "MIN", Parameters: "(x)", MinArgs: 1, MaxArgs: 1, KeepsKind: true,
			Help: "The lowest value. Between 1 and 1.0, the float wins.", aggregate: bindExtreme(-1)},
		{Name: "MAX", Parameters: "(x)", MinArgs: 1, MaxArgs: 1, KeepsKind: true,
			Help: "The highest value. Between 1 and 1.0, the float wins.", aggregate: bindExtreme(1)},
		{Name: "STDEV", Parameters: "(x)", MinArgs: 1, MaxArgs: 1, Returns: value.KindFloat,
			Help: "The sample standard deviation; NULL for one value.", aggregate: bindSpread(spreadForm{sample: true, root: true})},
		{Name: "STDEVP", Parameters: "(x)", MinArgs: 1, MaxArgs: 1, Returns: value.KindFloat,
			Help: "The population standard deviation.", aggregate: bindSpread(spreadForm{root: true})},
		{Name: "VAR", Parameters: "(x)", MinArgs: 1, MaxArgs: 1, Returns: value.KindFloat,
			Help: "The sample variance; NULL for one value.", aggregate: bindSpread(spreadForm{sample: true})},
		{Name: "VARP", Parameters: "(x)", MinArgs: 1, MaxArgs: 1, Returns: value.KindFloat,
			Help: "The population variance.", aggregate: bindSpread(spreadForm{})},
		{Name: "Collect", Parameters: "([x])", MinArgs: 0, MaxArgs: 1, TakesEvent: true, Returns: value.KindArray,
			Help:      "The values of x, or the whole events, in time order.",
			aggregate: always(overAnything(func() Accumulators { return &collectAccumulators{} }))},
		{Name: "FIRST_VALUE", Parameters: "(x) [IGNORE NULLS | RESPECT NULLS] [OVER (ORDER BY key [ASC | DESC], ...)]", MinArgs: 1, MaxArgs: 1, Positional: true,
			Help: "x in the earliest event, or with ORDER BY in the one that sorts first. NULLs are skipped unless you write RESPECT NULLS.", aggregate: bindFirstOrLast(false)},
		{Name: "LAST_VALUE", Parameters: "(x) [IGNORE NULLS | RESPECT NULLS] [OVER (ORDER BY key [ASC | DESC], ...)]", MinArgs: 1, MaxArgs: 1, Positional: true,
			Help: "The same for the latest event, or the one that sorts last.", aggregate: bindFirstOrLast(true)},
		{Name: "TopOne", Parameters: "([x]) OVER (ORDER BY key [ASC | DESC], ...)", MinArgs: 0, MaxArgs: 1, TakesEvent: true, Ordered: true,
			Help: "x, even if NULL, or the whole event, for the event that sorts first. The earliest event wins a tie.", aggregate: bindTopOne},
		{Name: "CollectTop", Parameters: "(n [, x]) OVER (ORDER BY key [ASC | DESC], ...)", MinArgs: 1, MaxArgs: 2, TakesEvent: true, Ordered: true,
			Returns: value.KindArray,
			Help:    "The first n, a constant, in TopOne's order, as records `{rank, value}` ranked from 1.", aggregate: bindCollectTop},
		{Name: "PERCENTILE_CONT", Parameters: "(p) OVER (ORDER BY x [ASC | DESC])", MinArgs: 1, MaxArgs: 1, Ordered: true, WindowOnly: true,
			Returns: value.KindFloat,
			Help:    "The value at the fraction p, a constant from 0 to 1, of the way through, interpolated. It is exact.", aggregate: bindPercentile(true)},
		{Name: "PERCENTILE_DISC", Parameters: "(p) OVER (ORDER BY x [ASC | DESC])", MinArgs: 1, MaxArgs: 1, Ordered: true, WindowOnly: true,
			Help: "The first value whose cumulative share is at least p.", aggregate: bindPercentile(false)},
		{Name: "APPROX_PERCENTILE", Parameters: "(x, p)", MinArgs: 2, MaxArgs: 2, Returns: value.KindFloat,
			Help: "PERCENTILE_DISC(p) of x, always to within 0.4% of that value, and exact for whole numbers up to 256. It keeps at most 128 counts for each doubling of x, " +
				"however many events there are. The error is relative, so subtract a large constant part, such as that of an epoch time, first.",
			aggregate: bindApproxPercentile},
	},
}

func always(a Aggregate) func(Call) (Aggregate, error) {
	return func(Call) (Aggregate, error) { return a, nil }
}
