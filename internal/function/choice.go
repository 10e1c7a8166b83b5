package function

import (
	"tidemark/internal/value"
)

// furthest is GREATEST for direction 1 and LEAST for -1.
func furthest(direction int) scalarBinder {
	return unbound(func(args []value.Value) (best value.Value, _ error) {
		// Text is converted before any comparison, or '9', '10' and 5 would have no one order.
		var typed value.Value
		for _, arg := range args {
			if typed.IsNull() && arg.Kind() != value.KindText {
				typed = arg
			}
		}
		anyFloat := false
		for _, arg := range args {
			numbers := isNumber(arg.Kind()) && isNumber(typed.Kind()) // which need no check
			if !numbers && (arg.IsNull() || !typed.IsNull() && EitherMissing(arg, typed)) {
				continue
			}
			if !numbers && !typed.IsNull() && !isWide(arg) {
				if _, err := Compare(arg, typed); err != nil {
					return value.Null, err
				}
				arg = textAs(arg, typed.Kind())
			}
			if anyFloat = anyFloat || arg.Kind() == value.KindFloat; best.IsNull() {
				best = arg
			} else if order, err := Compare(arg, best); err != nil {
				return value.Null, err
			} else if order == direction {
				best = arg
			}
		}
		if anyFloat && best.Kind() != value.KindText {
			return AsFloat(best)
		}
		return best, nil
	})
}
