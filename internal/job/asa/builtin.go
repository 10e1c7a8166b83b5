package asa

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// builtin is one of ARM's template functions. It gives nil if its arguments do not suit it.
type builtin struct {
	args       int  // the least number
	takesDoubt bool // it keeps the unknown parts of its arguments as they are
	apply      func(args []any) any
}

// builtins are the functions that jobs use to build names, lists and queries. Those that ask Azure, such as
// listKeys and reference, are not among them.
var builtins = map[string]builtin{
	"concat":         {1, true, concat},
	"format":         {1, true, format},
	"replace":        {3, true, func(a []any) any { return strings.ReplaceAll(textOf(a[0]), textOf(a[1]), textOf(a[2])) }},
	"if":             {3, true, choose},
	"createarray":    {0, true, func(a []any) any { return append([]any{}, a...) }},
	"createobject":   {0, true, createObject},
	"string":         {1, true, func(a []any) any { return onlyScalar(a[0], textOf(a[0])) }},
	"trim":           {1, true, func(a []any) any { return strings.TrimSpace(textOf(a[0])) }},
	"tolower":        {1, false, func(a []any) any { return strings.ToLower(textOf(a[0])) }},
	"toupper":        {1, false, func(a []any) any { return strings.ToUpper(textOf(a[0])) }},
	"true":           {0, false, func([]any) any { return true }},
	"false":          {0, false, func([]any) any { return false }},
	"not":            {1, false, func(a []any) any { return a[0] == false }},
	"and":            {2, false, func(a []any) any { return !slices.Contains(a, any(false)) }},
	"or":             {2, false, func(a []any) any { return slices.Contains(a, any(true)) }},
	"equals":         {2, false, func(a []any) any { return onlyScalar(a[0], textOf(a[0]) == textOf(a[1])) }},
	"length":         {1, false, func(a []any) any { return length(a[0]) }},
	"empty":          {1, false, func(a []any) any { return length(a[0]) == 0 }},
	"int":            {1, false, func(a []any) any { return arithmetic(func(x, _ int) int { return x })([]any{a[0], 0}) }},
	"add":            {2, false, arithmetic(func(x, y int) int { return x + y })},
	"sub":            {2, false, arithmetic(func(x, y int) int { return x - y })},
	"mul":            {2, false, arithmetic(func(x, y int) int { return x * y })},
	"join":           {2, false, func(a []any) any { return joined(listOf(a[0]), textOf(a[1])) }},
	"json":           {1, false, parseJSON},
	"base64tostring": {1, false, fromBase64},
}

func (s *scope) call(name string, args []any) any {
	lower := strings.ToLower(name)
	f, known := builtins[lower]
	if unknown, ok := firstDoubt(args...); ok && known && !f.takesDoubt {
		return unknown
	}
	var result any
	switch {
	case lower == "null", lower == "json" && slices.Contains(args, any("null")):
		return nil
	case lower == "parameters" && len(args) == 1:
		result = s.parameter(plain(textOf(args[0])))
	case lower == "variables" && len(args) == 1:
		result = s.variable(plain(textOf(args[0])))
	case lower == "copyindex":
		result = s.copyIndex(args)
	case known && len(args) >= f.args && s.budget.charge(largestResult(lower, args)):
		if result = f.apply(args); lower == "if" {
			return result
		}
	}
	if result == nil {
		return doubt(name, name+"() is worked out only by a deployment")
	}
	return result
}

// largestResult bounds the size of a call's result before it is made.
func largestResult(name string, args []any) (size int) {
	for _, arg := range args {
		size += len(textOf(arg)) + 16*len(listOf(arg))
	}
	switch name {
	case "format":
		return size * (1 + strings.Count(textOf(args[0]), "{"))
	case "replace":
		return size + strings.Count(textOf(args[0]), textOf(args[1]))*len(textOf(args[2]))
	case "join":
		for _, item := range listOf(args[0]) {
			size += len(textOf(item)) + len(textOf(args[1]))
		}
	}
	return size
}

func concat(args []any) any {
	if !slices.ContainsFunc(args, func(arg any) bool { return listOf(arg) != nil }) {
		return joined(args, "")
	}
	all := []any{}
	for _, arg := range args {
		if list, ok := arg.([]any); ok {
			all = append(all, list...)
		} else {
			all = append(all, arg)
		}
	}
	return all
}

func joined(items []any, separator string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = textOf(item)
	}
	return strings.Join(texts, separator)
}

var formatItem = regexp.MustCompile(`\{\{|\}\}|\{\d+[^{}]*\}`)

func format(args []any) any {
	return formatItem.ReplaceAllStringFunc(textOf(args[0]), func(item string) string {
		if item == "{{" || item == "}}" {
			return item[:1]
		}
		if index, err := strconv.Atoi(item[1 : len(item)-1]); err == nil && index < len(args)-1 {
			return textOf(args[index+1])
		}
		return doubt("format", "format() has an item that is not a plain {N}")
	})
}

func choose(args []any) any {
	if unknown, ok := firstDoubt(args[0]); ok {
		return unknown
	}
	if args[0] == true {
		return args[1]
	}
	return args[2]
}

func createObject(args []any) any {
	members := object{}
	for pair := range slices.Chunk(args, 2) {
		members[textOf(pair[0])] = pair[len(pair)-1]
	}
	return members
}

func onlyScalar(argument, result any) any {
	switch argument.(type) {
	case object, []any:
		return nil
	}
	return result
}

func length(v any) int {
	members, _ := v.(object)
	return len(members) + len(listOf(v)) + len([]rune(textOf(v)))
}

func arithmetic(operate func(x, y int) int) func([]any) any {
	return func(args []any) any {
		x, xOK := wholeNumber(args[0])
		y, yOK := wholeNumber(args[1])
		if !xOK || !yOK {
			return nil
		}
		return operate(x, y)
	}
}

func parseJSON(args []any) any {
	tree, _ := decodeTree([]byte(textOf(args[0]))) // nil if it is not JSON
	return tree
}

func fromBase64(args []any) any {
	decoded, err := base64.StdEncoding.DecodeString(textOf(args[0]))
	if err != nil {
		return nil
	}
	return string(decoded)
}
