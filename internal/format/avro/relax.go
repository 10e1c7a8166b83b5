package avro

import (
	"encoding/json"
	"strings"

	"github.com/twmb/avro"
)

// relaxAvro takes out of a schema what the Avro library refuses but Java's accepts, and so registries hold: a
// default that does not fit its type, and an invalid decimal, which the specification says to read as plain bytes.
// Text that is not JSON is left for the library to describe.
func relaxAvro(text string, withDefaults bool) string {
	var schema any
	decoder := json.NewDecoder(strings.NewReader(text))
	if decoder.UseNumber(); decoder.Decode(&schema) != nil {
		return text
	}
	relaxAvroNode(schema, withDefaults)
	relaxed, err := json.Marshal(schema)
	if err != nil {
		return text
	}
	return string(relaxed)
}

// relaxAvroNode takes a type, a field, or a list of either.
func relaxAvroNode(node any, withDefaults bool) {
	switch node := node.(type) {
	case []any:
		for _, item := range node {
			relaxAvroNode(item, withDefaults)
		}
	case map[string]any:
		if !withDefaults {
			delete(node, "default")
		}
		if node["logicalType"] == "decimal" && !isValidDecimal(node) {
			delete(node, "logicalType")
			delete(node, "precision")
			delete(node, "scale")
		}
		for _, inner := range []string{"type", "fields", "items", "values"} {
			relaxAvroNode(node[inner], withDefaults)
		}
	}
}

func isValidDecimal(node map[string]any) bool {
	text, err := json.Marshal(node)
	if err == nil {
		_, err = avro.Parse(string(text), avro.WithLaxNames(nil))
	}
	return err == nil
}
