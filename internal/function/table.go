package function

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"tidemark/internal/value"
)

// Class says how a function is compiled.
type Class uint8

// The classes.
const (
	ClassSyntax    Class = iota // has a grammar of its own, which the planner compiles: CAST, COALESCE, LAG
	ClassScalar                 // BindScalar
	ClassAggregate              // BindAggregate
	ClassDetector               // BindDetector
)

// Variadic is the MaxArgs of a function with no limit.
const Variadic = math.MaxInt

// Function is one entry of the table.
type Function struct {
	Name             string
	Parameters       string // the signature after the name
	Help             string
	MinArgs, MaxArgs int        // in the parentheses; COUNT(*) has none
	Returns          value.Kind // the kind of every result but NULL; KindNull if it depends on the arguments
	KeepsKind        bool       // a bigint or float first argument gives a result of that kind

	TakesPart  bool // the first argument is a bare date part, passed as a constant text
	TakesEvent bool // with fewer than MaxArgs arguments, the planner adds the whole event as the last
	Ordered    bool // needs OVER (ORDER BY ...)
	Positional bool // picks a row by its position: may take OVER (ORDER BY ...), and IGNORE NULLS or RESPECT NULLS
	WindowOnly bool // an aggregate that cannot take LIMIT DURATION

	scalar    scalarBinder
	aggregate func(Call) (Aggregate, error)
	detector  func(Call) (func() Detector, error)
}

// Arg is what is known of an argument before the query runs.
type Arg struct {
	Constant bool
	Value    value.Value // if Constant
	Kind     value.Kind  // KindNull if unknown
	// CastToText marks an explicit cast to nvarchar(max), which makes MIN, MAX and ORDER BY keys compare as text.
	CastToText bool
	Descending bool // of an ORDER BY key
}

// Call describes one use of a function. When it runs it is given a value for every one of Args, constants
// included, followed by one for each of OrderBy.
type Call struct {
	Args         []Arg
	OrderBy      []Arg
	Distinct     bool
	RespectNulls bool
	// ManyPanes says that an aggregate will have thousands of accumulators for one group, most of them with a row or two.
	ManyPanes bool
}

// Scalar is a bound scalar function, for one goroutine. It may convert args in place. Its result may share
// what the arguments point to, but neither the args slice nor memory that a later call changes.
type Scalar func(args []value.Value) (value.Value, error)

// family is one section of the reference.
type family struct {
	title, preface string
	functions      []*Function
}

var families = []family{
	aggregateFamily, syntaxFamily, nestedFamily, dateFamily, mathFamily, trigonometryFamily, textFamily, regexpFamily, encodingFamily,
	geoFamily, anomalyFamily,
}

// Lookup finds a built-in function by name, in any letter case.
func Lookup(name string) (*Function, bool) {
	for _, group := range families {
		for _, f := range group.functions {
			if strings.EqualFold(f.Name, name) {
				return f, true
			}
		}
	}
	return nil, false
}

// Names lists the built-in functions, for suggestions.
func Names() []string {
	var names []string
	for _, group := range families {
		for _, f := range group.functions {
			names = append(names, f.Name)
		}
	}
	slices.Sort(names)
	return names
}

// Class says which of the Bind methods applies.
func (f *Function) Class() Class {
	switch {
	case f.scalar != nil:
		return ClassScalar
	case f.aggregate != nil:
		return ClassAggregate
	case f.detector != nil:
		return ClassDetector
	default:
		return ClassSyntax
	}
}

// ResultKind is the kind of every non-NULL result of the call, or KindNull if that is not known.
func (f *Function) ResultKind(call Call) value.Kind {
	if f.KeepsKind && len(call.Args) > 0 && isNumber(call.Args[0].Kind) {
		return call.Args[0].Kind
	}
	return f.Returns
}

// BindScalar checks a call of a ClassScalar function and prepares it to run. Its error names the function.
func (f *Function) BindScalar(call Call) (Scalar, error) { return bind(f, call, f.scalar) }

// BindAggregate is BindScalar for ClassAggregate.
func (f *Function) BindAggregate(call Call) (Aggregate, error) { return bind(f, call, f.aggregate) }

// BindDetector is BindScalar for ClassDetector. The planner evaluates only the first argument, and converts it with AsFloat.
func (f *Function) BindDetector(call Call) (func() Detector, error) { return bind(f, call, f.detector) }

func bind[T any](f *Function, call Call, binder func(Call) (T, error)) (bound T, err error) {
	if err = f.Check(call); err != nil {
		return bound, err
	}
	if bound, err = binder(call); err != nil {
		return bound, fmt.Errorf("%s: %w", f.Name, err)
	}
	return bound, nil
}

// Check refuses a wrong argument count, and a DISTINCT or ORDER BY that is missing or out of place.
func (f *Function) Check(call Call) error {
	switch n := len(call.Args); {
	case n < f.MinArgs || n > f.MaxArgs:
		return fmt.Errorf("%s takes %s, not %d: %s%s", f.Name, f.arity(), n, f.Name, f.Parameters)
	case call.Distinct && (f.Name != "COUNT" || n == 0):
		return fmt.Errorf("%s cannot take DISTINCT here: only COUNT(DISTINCT x) can", f.Name)
	case f.Ordered && len(call.OrderBy) == 0:
		return fmt.Errorf("%s needs OVER (ORDER BY ...)", f.Name)
	case !f.Ordered && !f.Positional && len(call.OrderBy) > 0:
		return fmt.Errorf("%s takes no ORDER BY", f.Name)
	}
	return nil
}

func (f *Function) arity() string {
	switch {
	case f.MaxArgs == Variadic:
		return fmt.Sprintf("%d or more arguments", f.MinArgs)
	case f.MinArgs != f.MaxArgs:
		return fmt.Sprintf("%d or %d arguments", f.MinArgs, f.MaxArgs)
	case f.MinArgs == 1:
		return "1 argument"
	default:
		return fmt.Sprintf("%d arguments", f.MinArgs)
	}
}
