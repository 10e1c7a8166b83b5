package function

import (
	"strings"

	jsonformat "tidemark/internal/format/json"
	"tidemark/internal/value"
)

var nestedFamily = family{
	title: "Arrays and records",
	functions: []*Function{
		{Name: "GetArrayLength", Parameters: "(a)", MinArgs: 1, MaxArgs: 1, Returns: value.KindBigint,
			Help: "The number of elements.", scalar: plain(arrayLength, asArray)},
		{Name: "GetArrayElement", Parameters: "(a, i)", MinArgs: 2, MaxArgs: 2,
			Help: "Element i, counting from 0, or NULL if there is none.", scalar: plain(arrayElement, asArray, asBigint)},
		{Name: "GetArrayElements", Parameters: "(a)", MinArgs: 1, MaxArgs: 1,
			Help: "Only after APPLY: a row for each element, with ArrayIndex and ArrayValue."},
		{Name: "GetRecordProperties", Parameters: "(r)", MinArgs: 1, MaxArgs: 1,
			Help: "Only after APPLY: a row for each field, with PropertyName and PropertyValue."},
		{Name: "GetRecordPropertyValue", Parameters: "(r, name)", MinArgs: 2, MaxArgs: 2,
			Help:   "The field of that name, in any letter case, or else at that dotted path, or NULL.",
			scalar: plain(recordProperty, asRecord, asText)},
		// The planner takes the result for a record, and stored plans depend on that. An array has no fields, as NULL has none.
		{Name: "JSON_PARSE", Parameters: "(s)", MinArgs: 1, MaxArgs: 1, Returns: value.KindRecord,
			Help: "The JSON object in the text s as a record, or the JSON array as an array. Anything else gives NULL.", scalar: unbound(parseNested)},
	},
}

func asArray(v value.Value) (value.Value, error) { return Cast(v, value.KindArray) }

func asRecord(v value.Value) (value.Value, error) { return Cast(v, value.KindRecord) }

func arrayLength(args []value.Value) (value.Value, error) {
	return value.Bigint(int64(len(args[0].Elements()))), nil
}

func arrayElement(args []value.Value) (value.Value, error) {
	if elements, i := args[0].Elements(), args[1].Bigint(); i >= 0 && i < int64(len(elements)) {
		return elements[i], nil
	}
	return value.Null, nil
}

func recordProperty(args []value.Value) (value.Value, error) {
	v, path := args[0], args[1].Text()
	if field, found := v.Lookup(path); found {
		return field, nil
	}
	for name := range strings.SplitSeq(path, ".") {
		v = v.At(name)
	}
	return v, nil
}

func parseNested(args []value.Value) (value.Value, error) {
	if parsed, err := jsonformat.Parse([]byte(args[0].Text())); err == nil && (parsed.Kind() == value.KindRecord || parsed.Kind() == value.KindArray) {
		return parsed, nil
	}
	return value.Null, nil
}
