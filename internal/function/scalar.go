package function

import (
	"fmt"

	"tidemark/internal/value"
)

// scalarBinder prepares one call of a scalar function.
type scalarBinder = func(Call) (Scalar, error)

// conversion makes a non-NULL argument into what a function needs.
type conversion = func(value.Value) (value.Value, error)

// strict makes body give NULL for a NULL argument, and converts the arguments for it.
// The last conversion serves any further arguments.
func strict(body Scalar, conversions ...conversion) Scalar {
	return func(args []value.Value) (value.Value, error) {
		for _, arg := range args {
			if arg.IsNull() {
				return value.Null, nil
			}
		}
		for i, arg := range args {
			converted, err := conversions[min(i, len(conversions)-1)](arg)
			if err != nil || converted.IsNull() {
				return value.Null, err
			}
			args[i] = converted
		}
		return body(args)
	}
}

// plain binds a strict function that keeps nothing between calls.
func plain(body Scalar, conversions ...conversion) scalarBinder {
	return unbound(strict(body, conversions...))
}

// unbound binds a function that has no use for what is known of its arguments.
func unbound(body Scalar) scalarBinder {
	return func(Call) (Scalar, error) { return body, nil }
}

func asIs(v value.Value) (value.Value, error) { return v, nil }

// constant gives an argument that must be known before the query runs.
func constant(arg Arg, what string, convert conversion) (value.Value, error) {
	if !arg.Constant || arg.Value.IsNull() {
		return value.Null, fmt.Errorf("%s must be a constant", what)
	}
	converted, err := convert(arg.Value)
	if err != nil {
		return value.Null, fmt.Errorf("%s: %w", what, err)
	}
	return converted, nil
}
