package plan

import (
	"fmt"

	"tidemark/internal/function"
	"tidemark/internal/value"
)

// noticingTextNumbers wraps +, < or the like, to say once if it is given two numbers that are text, as all of a
// CSV's are. ASA then works on the text, so 9 > 10 and 9 + 10 is 910. A constant or a cast shows what was meant.
func noticingTextNumbers[T any](b *builder, left, right *term, apply func(x, y value.Value) (T, error)) func(x, y value.Value) (T, error) {
	if left.kind != value.KindNull || right.kind != value.KindNull || left.constant || right.constant {
		return apply
	}
	p, query, told := b.plan, b.text, false
	return func(x, y value.Value) (T, error) {
		if !told && x.Kind() == value.KindText && function.NumbersInText(x, y) && p.Notify != nil {
			told = true
			one, other := query.Quote(left.span), query.Quote(right.span)
			p.Notify("text numbers "+min(one, other)+" "+max(one, other), fmt.Sprintf(
				"%[1]s and %[2]s hold numbers as text, so they compare by character ('9' is above '10') and + joins them ('910'). "+
					"For numbers write CAST(%[1]s AS float) and CAST(%[2]s AS float); to keep them as text, cast one to nvarchar(max)", one, other))
		}
		return apply(x, y)
	}
}
