package plan

import (
	"slices"
	"strings"

	"tidemark/internal/function"
	"tidemark/internal/nocase"
	"tidemark/internal/sql"
	"tidemark/internal/suggest"
	"tidemark/internal/value"
)

// foreignFunctions are those that people bring from other dialects, with what to write instead.
var foreignFunctions = map[string]string{
	"IFNULL": "COALESCE", "NVL": "COALESCE", "IF": "IIF", "CONVERT": "CAST", "LENGTH": "LEN",
	"GETDATE": "System.Timestamp()", "GETUTCDATE": "System.Timestamp()", "NOW": "System.Timestamp()",
	"DATETRUNC": "DATE_TRUNC, whose weeks begin on Monday", "FORMAT": "DATE_FORMAT for a datetime", "TO_CHAR": "DATE_FORMAT for a datetime",
	"RANK": "ROW_NUMBER, which breaks ties", "DENSE_RANK": "ROW_NUMBER, which breaks ties",
	"HASHBYTES": "MD5, SHA1, SHA256 or SHA512", "SPLIT_PART": "SPLIT_INDEX, which counts from 0",
}

func (s *scope) call(call *sql.Call) *term {
	if s.pattern != nil {
		if t := s.pattern.call(call, s.clause); t != nil {
			return t
		}
	}
	if t := s.elapsed(call); t != nil {
		return t
	}
	f := s.function(call)
	switch {
	case f.Name == "ROW_NUMBER":
		return s.rowNumber(f, call)
	case isAnalytic(f, call):
		return s.analytic(f, call)
	case f.Class() == function.ClassAggregate:
		return s.aggregate(f, call)
	case call.Over != nil:
		s.text.Refuse(call.Over.Span, "%s takes no OVER", call.Name.Text)
	case f.Class() == function.ClassScalar:
		return s.scalar(f, call)
	}
	s.checkArity(f, call)
	switch f.Name {
	case "COALESCE", "ISNULL":
		return s.coalesce(s.bindAll(call.Args)...)
	case "IIF":
		return s.choice(&sql.Case{Span: call.Span, Whens: call.Args[:1], Thens: call.Args[1:2], Else: call.Args[2]})
	case "GetMetadataPropertyValue":
		return s.metadataProperty(call)
	}
	s.text.Refuse(call.Name.Span, "%s stands only after CROSS APPLY or OUTER APPLY", call.Name.Text)
	return nil
}

// function finds what a call names.
func (s *scope) function(call *sql.Call) *function.Function {
	name, span := call.Name.Text, sql.Span{Start: call.Start, End: call.Name.End}
	f, builtIn := function.Lookup(name)
	switch {
	case call.Prefix.Is("udf"), call.Prefix.Is("uda"):
		return s.scriptFunction(call, span)
	case call.Prefix.Given() && builtIn:
		s.text.Refuse(span, "%s.%s: a built-in function takes no prefix; write %[2]s(...)", call.Prefix.Text, name)
	case call.Prefix.Is("System"):
		s.text.Refuse(span, "unknown function %s.%s; there are System.Timestamp() and System.Window().Id, and your own functions start with udf. or uda.", call.Prefix.Text, name)
	case call.Prefix.Given():
		s.text.Refuse(span, "unknown function %s.%s; your own functions start with udf. or uda.", call.Prefix.Text, name)
	case isWindow(call):
		s.text.Refuse(span, "%s stands only as an entry of GROUP BY", name)
	case foreignFunctions[strings.ToUpper(name)] != "":
		s.text.Refuse(span, "unknown function %s; use %s", name, foreignFunctions[strings.ToUpper(name)])
	case !builtIn:
		s.text.Refuse(span, "unknown function %s%s", name, suggest.Hint(name, slices.Concat(function.Names(), windowNames)))
	}
	return f
}

func (s *scope) scriptFunction(call *sql.Call, span sql.Span) *function.Function {
	name := call.Prefix.Text + "." + call.Name.Text
	if at := nocase.IndexBy(s.scripts, name, func(f *function.Function) string { return f.Name }); at >= 0 {
		return s.scripts[at]
	}
	if !s.options.Bare {
		known := mapped(s.scripts, func(f *function.Function) string { return f.Name })
		s.text.Refuse(span, "unknown function %s%s", name, hint(name, "job's functions", known))
	}
	// A bare query is checked and never run, so any body will do.
	const body = "function main() { this.init = this.accumulate = this.computeResult = function () {} }"
	assumed, err := function.CompileScripts([]function.Script{{Name: call.Name.Text, Source: body, Aggregate: call.Prefix.Is("uda")}})
	s.check(err, call)
	s.spend(1000 * termCost)
	s.scripts = append(s.scripts, assumed...)
	return assumed[0]
}

// check refuses a call for the function table's reason, with the function spelt as the query spells it.
func (s *scope) check(err error, call *sql.Call) {
	if err == nil {
		return
	}
	message, name := err.Error(), call.Name.Text
	if len(message) >= len(name) && strings.EqualFold(message[:len(name)], name) {
		message = name + message[len(name):]
	}
	s.text.Refuse(call.Span, "%s", message)
}

func (s *scope) checkArity(f *function.Function, call *sql.Call) {
	s.check(f.Check(function.Call{Args: make([]function.Arg, len(call.Args)), Distinct: call.Distinct.Given()}), call)
}

func describeArgs(args []*term) []function.Arg {
	return mapped(args, func(t *term) function.Arg {
		return function.Arg{Constant: t.constant, Value: t.literal, Kind: t.kind, CastToText: t.castToText}
	})
}

// word reads a date part or unit, which is a bare name or a string.
func (b *builder) word(e sql.Expr) string {
	if name, ok := bareName(e); ok {
		return name.Text
	}
	if literal, ok := e.(*sql.Literal); ok && literal.Value.Kind() == value.KindText {
		return literal.Value.Text()
	}
	return b.text.Quote(e.Where())
}

// dateArgs binds the arguments of a function that starts with a date part.
func (s *scope) dateArgs(call *sql.Call) []*term {
	word := s.word(call.Args[0])
	part, ok := function.PartName(word)
	if !ok {
		s.text.Refuse(call.Args[0].Where(), "unknown date part %s%s", word, hint(word, "parts", function.PartNames()))
	}
	args := []*term{s.constant(value.Text(part))}
	for _, arg := range s.bindAll(call.Args[1:]) {
		if instant, ok := instantOf(arg); ok {
			arg = s.constant(instant)
		}
		args = append(args, arg)
	}
	return args
}

func (s *scope) scalar(f *function.Function, call *sql.Call) *term {
	s.checkArity(f, call)
	var args []*term
	if f.TakesPart {
		args = s.dateArgs(call)
	} else {
		args = s.bindAll(call.Args)
	}
	if call.Prefix.Given() {
		args = s.exposed(args, call.Span)
	}
	described := function.Call{Args: describeArgs(args)}
	body, err := f.BindScalar(described)
	s.check(err, call)
	if (f.Name == "GREATEST" || f.Name == "LEAST") && len(args) > 1 {
		compare, notice := body, noticingTextNumbers(s.builder, args[0], args[1], func(_, _ value.Value) (bool, error) { return false, nil })
		body = func(values []value.Value) (value.Value, error) {
			_, _ = notice(values[0], values[1])
			return compare(values)
		}
	}
	t := term{op: f.Name, volatile: call.Prefix.Given()}
	t.kind, t.neverNull = f.ResultKind(described), f.Name == "CONCAT" || f.Name == "CONCAT_WS"
	if t.volatile {
		t.op = strings.ToLower(t.op)
	}
	blame := s.blame(call.Span)
	t.compute = func(l *layout, args []*term) evaluator { return invoke(body, mapped(args, l.evaluator), blame) }
	return s.apply(t, args...)
}

func invoke(body function.Scalar, args []evaluator, blame func(error) error) evaluator {
	values := make([]value.Value, len(args))
	return func(row *Row) (result value.Value, err error) {
		for i, arg := range args {
			if values[i], err = arg(row); err != nil {
				return value.Null, err
			}
		}
		if result, err = body(values); err != nil {
			return value.Null, blame(err)
		}
		return result, nil
	}
}
