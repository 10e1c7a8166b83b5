package function

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"tidemark/internal/record"
	"tidemark/internal/value"
)

type testRow struct {
	args  []value.Value
	order record.RowOrder
}

// aggregateForm is a call whose arguments are some constants and then copies of one value.
type aggregateForm struct {
	name, constants string
	copies          int
	call            Call
}

var (
	oneArg     = []Arg{{}}
	descending = []Arg{{Descending: true}}
	forms      = map[string]aggregateForm{
		"COUNT_DISTINCT": {"COUNT", "", 1, Call{Args: oneArg, Distinct: true}},
		"MAX_TEXT":       {"MAX", "", 1, Call{Args: []Arg{{CastToText: true}}}},
		"TopOne":         {"TopOne", "", 2, Call{Args: oneArg, OrderBy: descending}},
		"CollectTop":     {"CollectTop", "3", 2, Call{Args: oneArg, OrderBy: oneArg}},
		"CONT":           {"PERCENTILE_CONT", "0.95", 1, Call{OrderBy: oneArg}},
		"DISC":           {"PERCENTILE_DISC", "0.5", 1, Call{OrderBy: descending}},
		"DISC_P90":       {"PERCENTILE_DISC", "0.9", 1, Call{OrderBy: oneArg}},
		"APPROX_P90":     {"APPROX_PERCENTILE", "", 2, Call{Args: []Arg{{}, {Constant: true, Value: value.Float(0.9)}}}},
		"LAST_BY":        {"LAST_VALUE", "", 2, Call{Args: oneArg, OrderBy: descending}},
		"LAST_OR_NULL":   {"LAST_VALUE", "", 1, Call{Args: oneArg, RespectNulls: true}},
	}
	everyForm = []string{
		"COUNT", "SUM", "AVG", "MIN", "MAX", "STDEV", "VARP", "Collect",
		"COUNT_DISTINCT", "MAX_TEXT", "TopOne", "CollectTop", "CONT", "DISC",
		"APPROX_COUNT_DISTINCT", "APPROX_P90", "FIRST_VALUE", "LAST_VALUE", "LAST_BY",
	}
)

// prepare binds a form and makes it a row for each value, in time order.
func prepare(t testing.TB, name string, inputs []value.Value) (Aggregate, []testRow, error) {
	form, special := forms[name]
	if !special {
		form = aggregateForm{name, "", 1, Call{Args: oneArg}}
	}
	leading := values(t, form.constants)
	form.call.Args = append(constants(leading).Args, form.call.Args...)
	aggregate, err := builtin(t, form.name).BindAggregate(form.call)
	rows := make([]testRow, len(inputs))
	for i := 0; i < len(rows) && err == nil; i++ {
		v := inputs[i]
		if name == "MAX_TEXT" {
			v, _ = TryCast(v, value.KindText)
		}
		rows[i] = testRow{slices.Concat(leading, slices.Repeat([]value.Value{v}, form.copies)), record.RowOrder{Time: value.Time(i / 3), Offset: int64(i)}}
		err = aggregate.Prepare(rows[i].args)
	}
	return aggregate, rows, err
}

func fold(aggregate Aggregate, rows []testRow) (value.Value, error) {
	accumulators := aggregate.NewAccumulators()
	accumulators.Grow(1)
	for i := range rows {
		accumulators.Add(0, rows[i].args, &rows[i].order)
	}
	return accumulators.Result(0)
}

func TestAggregates(t *testing.T) {
	examples(t, `
		COUNT(1, null, "a") => 2
		COUNT_DISTINCT(1, 1.0, "1", null, {"a":1,"b":2}, {"b":2,"a":1}) => 2
		SUM(null) => null
		SUM(1, "2", true) => 4
		SUM(1, 2.0) => 3.0
		SUM(9223372036854775807, 1, -1) => 9223372036854775807
		SUM(9223372036854775807, 1) => !overflows
		SUM(-9223372036854775807, -1) => -9223372036854775808
		SUM(0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1) => 1.0
		SUM(1e308, 1e308) => !not a finite float
		SUM("x") => !nvarchar(max) "x"
		AVG(1e308, 1e308) => 1e+308
		AVG(4.5, 1.0, 4.5) => 3.3333333333333335
		MIN(1, 1.0, true, 2) => 1.0
		MAX(-0.0, 0.0, -1.5) => 0.0
		MAX("10", "9") => 10.0
		MAX("2024-01-01", 5) => "2024-01-01T00:00:00.0000000Z"
		MAX("x") => !cast it to nvarchar(max)
		MAX_TEXT("10", "9", null) => "9"
		VAR(2, 4, 4, 5, 9, 13) => 16.566666666666666
		VAR(1) => null
		VARP(1) => 0.0
		VARP(0.1, 0.1, 0.1) => 0.0
		STDEV(9000000000000000001, 9000000000000000002, 9000000000000000003) => 1.0
		STDEVP(-1e300, 1e300) => 1e+300
		Collect(2, null, 1) => [2,1]
		Collect(null) => null
		TopOne(1, 2.0, 2, null) => 2.0
		CollectTop(5, null, "3", 4) => [{"rank":1,"value":null},{"rank":2,"value":"3"},{"rank":3,"value":4}]
		CONT(0.98, 0.93, 0.78, 0.99, 0.89) => 0.988
		CONT(7) => 7.0
		DISC(1, 2, 3, 4) => 3
		DISC(1, 2, 3) => 2
		APPROX_COUNT_DISTINCT(1, 1.0, "1", null, "a") => 2
		APPROX_P90(null) => null
		APPROX_P90(255, "3", null) => 255.0
		APPROX_P90(-1001) => -1000.0
		APPROX_P90(1.7976931348623157e308) => 1.79067089605426e+308
		FIRST_VALUE(null, "b", "a") => "b"
		LAST_VALUE("b", "a", null) => "a"
		LAST_OR_NULL("b", null) => null
		LAST_BY(2, 1, 1.0, 3) => 1.0
	`, func(name string, inputs []value.Value) (value.Value, error) {
		aggregate, rows, err := prepare(t, name, inputs)
		if err != nil {
			return value.Null, err
		}
		return fold(aggregate, rows)
	})
}

func TestRefusedAggregateCalls(t *testing.T) {
	examples(t, `
		PERCENTILE_CONT(1.5) => !PERCENTILE_CONT: the percentile must lie from 0 to 1
		PERCENTILE_DISC(null) => !must be a constant
		CollectTop(0, 1) => !from 1
		SUM(1) => !SUM takes no ORDER BY
	`, func(name string, args []value.Value) (value.Value, error) {
		_, err := builtin(t, name).BindAggregate(Call{Args: constants(args).Args, OrderBy: oneArg})
		return value.Null, err
	})
}

func randomInputs(random *rand.Rand, n int) []value.Value {
	inputs := make([]value.Value, n)
	for i := range inputs {
		small := random.Int64N(21) - 10
		inputs[i] = []value.Value{
			value.Null, value.Bigint(small), value.Float(float64(small)), value.Bigint(small << 40),
			value.Float(random.NormFloat64() * float64(uint64(1)<<random.IntN(64)) / 1e9),
		}[random.IntN(5)]
	}
	return inputs
}

func restored(t testing.TB, aggregate Aggregate, accumulators Accumulators, n AccumulatorID) Accumulators {
	var e value.Encoder
	for c := range n {
		accumulators.Save(c, &e)
	}
	d, loaded := value.Decoder{Bytes: e.Bytes}, aggregate.NewAccumulators()
	loaded.Grow(int(n))
	for c := range n {
		loaded.Load(c, &d)
	}
	if clear(e.Bytes); d.Err() != nil || len(d.Bytes) > 0 {
		t.Fatalf("loading left %d bytes: %v", len(d.Bytes), d.Err())
	}
	return loaded
}

func TestOrderSplittingAndRestoringChangeNothing(t *testing.T) {
	const parts = 5
	for _, name := range everyForm {
		for seed := range uint64(200) {
			random := rand.New(rand.NewPCG(seed, 0))
			aggregate, rows, err := prepare(t, name, randomInputs(random, random.IntN(80)))
			must(t, err)
			accumulators := aggregate.NewAccumulators()
			accumulators.Grow(parts)
			for _, i := range random.Perm(len(rows)) {
				accumulators.Add(random.Int32N(parts), rows[i].args, &rows[i].order)
				switch c, other := random.Int32N(parts), random.Int32N(parts); random.IntN(12) {
				case 0:
					accumulators = restored(t, aggregate, accumulators, parts)
				case 1, 2:
					_, err = accumulators.Result(c)
					must(t, err)
				case 3:
					if c != other {
						accumulators.Merge(c, other)
						accumulators.Clear(other)
					}
				}
			}
			for c := AccumulatorID(1); c < parts; c++ {
				accumulators.Merge(0, c)
			}
			expect(t, fmt.Sprint(name, " with seed ", seed), outcome(accumulators.Result(0)), outcome(fold(aggregate, rows)))
		}
	}
}

func TestRunningTotalsMatchRecomputing(t *testing.T) {
	const perSlice, slicesInWindow, sliceCount = 4, 30, 150
	const total = sliceCount
	for _, name := range []string{"COUNT_DISTINCT", "Collect", "CONT", "DISC", "APPROX_P90"} {
		random := rand.New(rand.NewPCG(1, 0))
		aggregate, rows, err := prepare(t, name, randomInputs(random, perSlice*sliceCount))
		must(t, err)
		accumulators := aggregate.NewAccumulators()
		accumulators.Grow(total + 1)
		for slice := range AccumulatorID(sliceCount) {
			for _, i := range random.Perm(perSlice) {
				row := &rows[int(slice)*perSlice+i]
				accumulators.Add(slice, row.args, &row.order)
			}
			if accumulators.Merge(total, slice); slice >= slicesInWindow {
				accumulators.(GrowingAccumulators).Remove(total, slice-slicesInWindow)
				accumulators.Clear(slice - slicesInWindow)
			}
			window := rows[max(0, slice+1-slicesInWindow)*perSlice : (slice+1)*perSlice]
			expect(t, fmt.Sprint(name, " at slice ", slice), outcome(accumulators.Result(total)), outcome(fold(aggregate, window)))
			if random.IntN(20) == 0 {
				accumulators = restored(t, aggregate, accumulators, total+1)
			}
		}
	}
}

func TestClearingGivesBackEveryByte(t *testing.T) {
	for _, name := range everyForm {
		aggregate, rows, err := prepare(t, name, randomInputs(rand.New(rand.NewPCG(1, 0)), 50))
		must(t, err)
		accumulators := aggregate.NewAccumulators()
		accumulators.Grow(2)
		empty := accumulators.Size()
		for i := range rows {
			accumulators.Add(0, rows[i].args, &rows[i].order)
		}
		accumulators.Merge(1, 0)
		if _, grows := accumulators.(GrowingAccumulators); grows && accumulators.Size() <= empty {
			t.Errorf("%s does not count its rows", name)
		}
		accumulators.Clear(0)
		if accumulators.Clear(1); accumulators.Size() != empty {
			t.Errorf("%s has %d bytes after clearing, and had %d", name, accumulators.Size(), empty)
		}
	}
}

func TestAccumulatorsKeepNothingOfTheirArguments(t *testing.T) {
	for _, name := range []string{"COUNT_DISTINCT", "MAX_TEXT", "Collect", "TopOne"} {
		buffer := []byte("12")
		aggregate, rows, err := prepare(t, name, []value.Value{value.UnsafeText(buffer), value.Text("12")})
		must(t, err)
		want := outcome(fold(aggregate, rows))
		accumulators := aggregate.NewAccumulators()
		accumulators.Grow(1)
		accumulators.Add(0, rows[0].args, &rows[0].order)
		copy(buffer, "99")
		accumulators.Add(0, rows[1].args, &rows[1].order)
		expect(t, name, outcome(accumulators.Result(0)), want)
	}
}
