package asa

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tidemark/internal/suggest"
)

// overrideParameters lays NAME=VALUE pairs over the values of a parameter file. No message quotes a value.
func overrideParameters(declared, given any, pairs []string) (object, error) {
	values := without(given)
	for _, pair := range pairs {
		name, text, found := strings.Cut(pair, "=")
		if !found {
			return nil, errors.New("--parameter takes NAME=VALUE")
		}
		if field(declared, name) == nil {
			return nil, fmt.Errorf("the template has no parameter %s%s", name, suggest.Hint(name, slices.Sorted(maps.Keys(without(declared)))))
		}
		kind := strings.ToLower(textOf(field(declared, name, "type")))
		v, ok := parameterValue(kind, text)
		if !ok {
			return nil, fmt.Errorf("the parameter %s is of the type %s, so its value must be one, written as in JSON", name, kind)
		}
		values = without(values, strings.ToLower(name))
		values[name] = object{"value": v}
	}
	return values, nil
}

func parameterValue(kind, text string) (v any, ok bool) {
	switch kind {
	case "int":
		return wholeNumber(text)
	case "bool":
		return strings.EqualFold(text, "true"), strings.EqualFold(text, "true") || strings.EqualFold(text, "false")
	case "array", "object":
		tree, err := decodeTree([]byte(text))
		_, isArray := tree.([]any)
		_, isObject := tree.(object)
		return tree, err == nil && (isArray && kind == "array" || isObject && kind == "object")
	}
	return text, true
}
