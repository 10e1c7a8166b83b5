package function

import (
	"strings"
	"testing"

	"tidemark/internal/value"
)

func TestCast(t *testing.T) {
	examples(t, `
		bigint(-2.9) => -2
		bigint(1e19) => !cannot convert float 10000000000000000000.0 to bigint
		bigint(" +12 ") => 12
		bigint("1.5") => !nvarchar(max) "1.5"
		bigint("") => null
		bigint("9007199254740993.00") => 9007199254740993
		bigint(".0") => !to bigint
		bigint("@2024-01-01") => !datetime
		bigint(true) => 1
		FLOAT("1e-3") => 0.001
		float("NaN") => !to float
		float("0x1p2") => !to float
		float("1e999") => !to float
		float(null) => null
		nvarchar(3.0) => "3"
		nvarchar(100.0) => "100"
		nvarchar(true) => "true"
		nvarchar({"a":[6.0]}) => "{\"a\":[6.0]}"
		datetime("2024-06-01 01:30:00+02:00") => "2024-05-31T23:30:00.0000000Z"
		datetime(5) => !bigint 5
		bit("TRUE") => true
		bit("0") => false
		bit(0.25) => true
		bit("yes") => !to bit
		array({}) => !record {}
		record("{}") => !to record
		bit("ééééééééééééééééééééééééééééééééééééééééééééééé") => !é... to bit
	`, func(name string, args []value.Value) (value.Value, error) {
		kind, _ := TypeNamed(strings.Replace(name, "nvarchar", "nvarchar(max)", 1))
		return Cast(args[0], kind)
	})
}

func TestOperations(t *testing.T) {
	type binary = func(a, b value.Value) (value.Value, error)
	test := func(holds func(a, b value.Value) (bool, error)) binary {
		return func(a, b value.Value) (value.Value, error) {
			held, err := holds(a, b)
			return value.Bit(held), err
		}
	}
	unary := func(operation conversion) binary {
		return func(a, _ value.Value) (value.Value, error) { return operation(a) }
	}
	operations := map[string]binary{
		"+": Add, "-": Subtract, "*": Multiply, "/": Divide, "%": Modulo, "&": BitAnd, "|": BitOr, "^": BitXor,
		"~": unary(BitNot), "minus": unary(Negate), "plus": unary(Plus), "like": test(NewLike()),
		"=": test(Equal), "<>": test(NotEqual), "<": test(Less), "<=": test(LessOrEqual), ">": test(Greater), ">=": test(GreaterOrEqual),
		"if": test(func(a, _ value.Value) (bool, error) { return Truth(a) }),
	}
	examples(t, `
		+(1, 2.0) => 3.0
		+("1", "2") => "12"
		+("1", true) => 2
		+("x", 1) => !expected a number, got nvarchar(max) "x"
		+("x", null) => null
		+(9223372036854775807, 1) => !overflows
		+(9223372036854775807, 0) => 9223372036854775807
		-(-9223372036854775808, 1) => !overflows
		-(5, 0) => 5
		*(-1, -9223372036854775808) => !overflows
		*(4294967296, 2147483648) => !overflows
		*(1e308, 10) => !not a finite float
		/(-7, 2) => -3
		/(1.0, 0) => !float 1.0 / bigint 0: division by zero
		/(-9223372036854775808, -1) => !overflows
		%(-7, 2) => -1
		%(7.5, -2) => 1.5
		minus(-9223372036854775808) => !overflows
		minus(2.5) => -2.5
		plus("7") => 7
		&(170, 75) => 10
		&(true, 3) => 1
		|(false, true) => true
		^(true, true) => false
		&(1.0, 1) => !float 1.0
		~(170) => -171
		~(true) => false
		=(1, 1.0) => true
		=(true, 1) => true
		=("TRUE", true) => true
		=("7", 7.0) => true
		=("a", "a ") => false
		=(null, null) => false
		<>(null, 1) => false
		<>(2, 1) => true
		<>("x", 1) => !cannot compare nvarchar(max) "x" with bigint 1
		=({"a":1,"b":[null]}, {"b":[null],"a":1.0}) => true
		=([1], ["1"]) => false
		=([1], {}) => !cannot compare
		<([1], [2]) => !cannot compare
		>(9007199254740993, 9007199254740992.0) => true
		<(9223372036854775807, 9223372036854775808.0) => true
		<("10", "9") => true
		<("10", 9) => false
		<=("2024-01-01", "@2024-01-01") => true
		>=(1, "@2024-01-01") => !cannot compare
		if(2) => true
		if(null) => false
		if("x") => !nvarchar(max)
		like(123, "1_3") => true
		like("abc", "A%") => false
		like(null, "%") => false
	`, func(name string, args []value.Value) (value.Value, error) {
		return operations[name](args[0], args[len(args)-1])
	})
}
