package function

import (
	"math"

	"tidemark/internal/value"
)

var trigonometryFamily = family{
	title:   "Trigonometry",
	preface: "Angles are in radians. An argument for which there is no finite result, as in `ASIN(2)`, is a run-time error.",
	functions: []*Function{
		{Name: "PI", Parameters: "()", Returns: value.KindFloat,
			Help: "3.141592653589793.", scalar: plain(func([]value.Value) (value.Value, error) { return value.Float(math.Pi), nil })},
		ofFloat("SIN", "The sine.", math.Sin),
		ofFloat("COS", "The cosine.", math.Cos),
		ofFloat("TAN", "The tangent.", math.Tan),
		ofFloat("COT", "The cotangent.", func(x float64) float64 { return 1 / math.Tan(x) }),
		ofFloat("ASIN", "The angle whose sine is x.", math.Asin),
		ofFloat("ACOS", "The angle whose cosine is x.", math.Acos),
		ofFloat("ATAN", "The angle whose tangent is x.", math.Atan),
		{Name: "ATAN2", Parameters: "(y, x)", MinArgs: 2, MaxArgs: 2, Returns: value.KindFloat,
			Help: "The angle from the positive x axis to the point (x, y), from -π to π.", scalar: plain(angle, asNumber)},
		{Name: "ATN2", Parameters: "(y, x)", MinArgs: 2, MaxArgs: 2, Returns: value.KindFloat,
			Help: "T-SQL's name for ATAN2.", scalar: plain(angle, asNumber)},
		ofFloat("SINH", "The hyperbolic sine.", math.Sinh),
		ofFloat("COSH", "The hyperbolic cosine.", math.Cosh),
		ofFloat("TANH", "The hyperbolic tangent.", math.Tanh),
		ofFloat("DEGREES", "x radians in degrees.", func(x float64) float64 { return x * (180 / math.Pi) }),
		ofFloat("RADIANS", "x degrees in radians.", func(x float64) float64 { return x * (math.Pi / 180) }),
	},
}

func angle(args []value.Value) (value.Value, error) {
	return finite(math.Atan2(floatOf(args[0]), floatOf(args[1])))
}
