package function

import (
	"math/rand/v2"
	"testing"

	"tidemark/internal/record"
	"tidemark/internal/value"
)

// ascending is numbers that a float would confuse, as an event may spell them.
const ascending = `"-99999999999999999999999999999999999999", "-9223372036854775809", -9223372036854775808, "-9223372036854775807", -1.5,
	0, "0.1000000000000000000001", "0.1000000000000000000002", "9", 10, "9007199254740993", 1200000000000000000.0, "1200000000000000001",
	1200000000000000002, "1200000000000000002.5", "9223372036854775807", "9223372036854775808", "18446744073709551614", "18446744073709551615",
	1e20, "100000000000000000001", "99999999999999999999999999999999999998", "99999999999999999999999999999999999999"`

func TestLongNumbersInTextRankExactly(t *testing.T) {
	numbers, random := values(t, ascending), rand.New(rand.NewPCG(3, 4))
	for range 500 {
		picked := random.Perm(len(numbers))[:2+random.IntN(3)]
		low, high := len(numbers), 0
		for _, i := range picked {
			low, high = min(low, i), max(high, i)
		}
		for _, c := range []struct {
			name       string
			call       Call
			args, want int
		}{
			{"MIN", Call{Args: []Arg{{}}}, 1, low},
			{"MAX", Call{Args: []Arg{{}}}, 1, high},
			{"TopOne", Call{Args: []Arg{{}}, OrderBy: []Arg{{Descending: true}}}, 2, high},
		} {
			aggregate, err := builtin(t, c.name).BindAggregate(c.call)
			must(t, err)
			accumulators := aggregate.NewAccumulators()
			accumulators.Grow(2)
			for n, i := range picked {
				args := []value.Value{numbers[i], numbers[i]}[:c.args]
				must(t, aggregate.Prepare(args))
				accumulators.Add(AccumulatorID(n%2), args, &record.RowOrder{})
			}
			accumulators = restored(t, aggregate, accumulators, 2)
			accumulators.Merge(0, 1)
			got, err := accumulators.Result(0)
			if want := numbers[c.want]; err != nil || string(value.AppendKey(nil, got)) != string(value.AppendKey(nil, want)) {
				t.Fatalf("%s of %v gives %s, want %s: %v", c.name, picked, got, want, err)
			}
		}
	}
}

func TestLongNumbersInTextCompareExactly(t *testing.T) {
	numbers := values(t, ascending)
	for i, a := range numbers {
		for j, b := range numbers {
			if a.Kind() == value.KindText && b.Kind() == value.KindText && (!isWide(a) || !isWide(b)) {
				continue // ordinary text compares by code point
			}
			less, err := Less(a, b)
			must(t, err)
			if same, _ := Equal(a, b); less != (i < j) || same != (i == j) {
				t.Errorf("%s and %s: less is %v and equal is %v", a, b, less, same)
			}
		}
	}
}

func TestBlankIsNullWhereANumberIsNeeded(t *testing.T) {
	examples(t, `
		AVG("", "4", " ") => 4.0
		SUM("") => null
		MIN("3", "") => 3.0
		COUNT("", "4") => 2
	`, func(name string, inputs []value.Value) (value.Value, error) {
		aggregate, rows, err := prepare(t, name, inputs)
		must(t, err)
		return fold(aggregate, rows)
	})
	scalarExamples(t, `
		ROUND("", 1) => null
		LEFT("abc", "") => null
		LEN("") => 0
	`)
	blank, zero := value.Text(""), value.Bigint(0)
	for _, operation := range []func(a, b value.Value) (value.Value, error){Add, Divide, BitOr} {
		expect(t, "0 and a blank", outcome(operation(zero, blank)), "null")
	}
	for i, compare := range []func(a, b value.Value) (bool, error){Equal, NotEqual, Less, GreaterOrEqual} {
		if held, err := compare(blank, zero); held || err != nil {
			t.Errorf("comparison %d gives %v, %v", i, held, err)
		}
	}
}

func TestBytesToBigint(t *testing.T) {
	scalarExamples(t, `
		BytesToBigint("\\x00000000000000c8") => 200
		BytesToBigint("\u0000\u0000\u0000\u0007") => 7
		BytesToBigint("\\xfffe") => -2
		BytesToBigint("\\x8000000000000000") => -9223372036854775808
		BytesToBigint("1234") => 825373492
		BytesToBigint("123456789") => !1 to 8 bytes
	`)
}
