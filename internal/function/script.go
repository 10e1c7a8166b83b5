package function

import (
	"fmt"
	"strings"

	"tidemark/internal/function/javascript"
	"tidemark/internal/value"
)

// Script is a user's JavaScript function, called as udf.Name(...) or, if it is an aggregate, uda.Name(...).
type Script struct {
	Name      string
	Source    string
	Aggregate bool
	Returns   string // the declared result type; "" or "any" leaves the result as it is
}

// CompileScripts loads the scripts into one runtime, which only one goroutine at a time may use. It gives
// an entry for each, in order, named udf.Name or uda.Name. An error names the function and the line.
func CompileScripts(scripts []Script) ([]*Function, error) {
	if len(scripts) == 0 {
		return nil, nil
	}
	runtime := javascript.NewRuntime(javascript.TimeLimit)
	functions := make([]*Function, len(scripts))
	for i, script := range scripts {
		functions[i] = script.entry()
		if err := script.load(runtime, functions[i]); err != nil {
			return nil, fmt.Errorf("%s: %w", functions[i].Name, err)
		}
	}
	return functions, nil
}

func (s Script) entry() *Function {
	if s.Aggregate {
		return &Function{Name: "uda." + s.Name, Parameters: "(x)", MinArgs: 1, MaxArgs: 1, WindowOnly: true}
	}
	return &Function{Name: "udf." + s.Name, Parameters: "(...)", MaxArgs: Variadic}
}

func (s Script) load(runtime *javascript.Runtime, f *Function) error {
	var declared bool
	if f.Returns, declared = TypeNamed(s.Returns); !declared && s.Returns != "" && !strings.EqualFold(s.Returns, "any") {
		return fmt.Errorf("unknown result type %q: use any, %s", s.Returns, strings.Join(TypeNames(), ", "))
	}
	loaded, err := runtime.Load(s.Name, s.Source)
	if err != nil {
		return err
	}
	script := typedScript{Function: loaded, returns: f.Returns}
	if !s.Aggregate {
		f.scalar = unbound(func(args []value.Value) (value.Value, error) { return script.typed(script.Call(args)) })
		return nil
	}
	f.aggregate = always(overAnything(func() Accumulators { return &scriptAccumulators{script: script} }))
	return loaded.CheckAggregate()
}

type typedScript struct {
	*javascript.Function
	returns value.Kind
}

func (s typedScript) typed(result value.Value, err error) (value.Value, error) {
	if err != nil || s.returns == value.KindNull {
		return result, err
	}
	return Cast(result, s.returns)
}

// scriptAccumulators keep rows and run the script only for a result, because a script's own state can be neither
// merged nor saved.
type scriptAccumulators struct {
	historyAccumulators
	script typedScript
}

func (p *scriptAccumulators) Result(c AccumulatorID) (value.Value, error) {
	return p.script.typed(p.script.Fold(func(yield func(value.Value, value.Time) bool) {
		for _, row := range p.at(c).inOrder() {
			if !yield(row.value, row.order.Time) {
				return
			}
		}
	}))
}
