package function

import (
	"testing"

	"tidemark/internal/record"
	"tidemark/internal/value"
)

func runScript(script Script, args []value.Value) (value.Value, error) {
	functions, err := CompileScripts([]Script{script})
	if err != nil {
		return value.Null, err
	}
	scalar, err := functions[0].BindScalar(constants(args))
	if err != nil {
		return value.Null, err
	}
	return scalar(args)
}

func TestScriptValues(t *testing.T) {
	for _, c := range [][3]string{
		{`x * 2`, `1.5`, `3`},
		{`x / 2`, `1`, `0.5`},
		{`[1 / 0, NaN, undefined, , !x, 1e19]`, `true`, `[null,null,null,null,false,10000000000000000000.0]`},
		{`new Date(x.getTime() + 1)`, `"@2024-01-01T00:00:00.0019"`, `"2024-01-01T00:00:00.0020000Z"`},
		{`x`, `{"b":["é",null],"__proto__":{"A":1}}`, `{"b":["é",null],"__proto__":{"A":1}}`},
		{`new Function("return " + x)()`, `"1 + 1"`, `2`},
		{`[typeof require, typeof fetch, typeof process]`, ``, `["undefined","undefined","undefined"]`},
		{`new Date(NaN)`, ``, `null`},
		{`new Date(1e15)`, ``, `!outside 1 to 9999`},
		{`main`, ``, `!of type Function`},
		{`new Error("no")`, ``, `!Error: no`},
		{`new Map()`, ``, `!of type Map`},
		{`1n`, ``, `!BigInt`},
		{`(x.self = x)`, `{}`, `!holds itself`},
		{`new Array(4e9)`, ``, `!over 1000000 values`},
		{`({get a() { throw "late" }})`, ``, `!threw late`},
		{"\nx.a.b", `{}`, `!line 2: the script threw TypeError`},
		{`main(x)`, `1`, `!nest over 1000 deep`},
	} {
		script := Script{Name: "f", Source: "function main(x) { return (" + c[0] + ") }"}
		expect(t, c[0], outcome(runScript(script, values(t, c[1]))), c[2])
	}
}

func TestScriptLoading(t *testing.T) {
	for source, want := range map[string]string{
		`function f() { return 1 } function main() { return 2 }`:        `2`,
		`function g() { return 1 } function f() { return 2 }`:           `2`,
		`function g() { return 1 } function h() { return 2 } // end`:    `1`,
		"\ufeffconst n = 3;\r\nconst main = () => n":                    `3`,
		`function (x) { return 4; };`:                                   `4`,
		`() => 5`:                                                       `5`,
		"function main() { return 6 }\n//# sourceMappingURL=absent.map": `6`,
		"function main() {\n return 1 +* 2 }":                           `!udf.f: line 2, column 12: syntax error`,
		"function main() {\n\n let a; let a }":                          `!udf.f: line 3`,
		"function main() {}\nmissing()":                                 `!udf.f: line 2: the script threw ReferenceError`,
		`var a = 1`:                                                     `!declares no function`,
		``:                                                              `!declares no function`,
	} {
		expect(t, source, outcome(runScript(Script{Name: "f", Source: source}, nil)), want)
	}
	for returns, want := range map[string]string{"Any": `2`, "float": `2.0`, "datetime": `!cannot convert`, "int": `!unknown result type`} {
		expect(t, returns, outcome(runScript(Script{Name: "f", Source: `() => 2`, Returns: returns}, nil)), want)
	}
}

func TestScriptAggregateRunsInTimeOrder(t *testing.T) {
	functions, err := CompileScripts([]Script{{Name: "trail", Aggregate: true, Source: `function main() {
		this.init = function () { this.seen = [] }
		this.accumulate = function (v, at) { this.seen.push(v + "@" + at.getUTCSeconds()) }
		this.computeResult = function () { return this.seen.join() }
	}`}, {Name: "other", Source: `function main() {}`}})
	must(t, err)
	aggregate, err := functions[0].BindAggregate(Call{Args: oneArg})
	must(t, err)
	accumulators := aggregate.NewAccumulators()
	accumulators.Grow(2)
	for i, second := range []value.Time{3, 1, 2} {
		accumulators.Add(AccumulatorID(i%2), values(t, `"a", "b", null`)[i:], &record.RowOrder{Time: second * value.Second})
	}
	accumulators = restored(t, aggregate, accumulators, 2)
	accumulators.Merge(0, 1)
	expect(t, "merging", outcome(accumulators.Result(0)), `"b@1,null@2,a@3"`)
	accumulators.(GrowingAccumulators).Remove(0, 1)
	expect(t, "removing", outcome(accumulators.Result(0)), `"null@2,a@3"`)

	_, err = CompileScripts([]Script{{Name: "half", Aggregate: true, Source: `function main() { this.init = () => {} }`}})
	expect(t, "a missing method", outcome(value.Null, err), "!uda.half: an aggregate's constructor must define this.accumulate")
}
