package formats

import (
	"slices"

	"tidemark/internal/format/json"
	"tidemark/internal/value"
)

// readKey is the format.KeyReader for JSON objects, bare or in Kafka Connect's envelope.
func readKey(key []byte) []value.Field {
	parsed, err := json.Parse(key)
	if err != nil {
		return nil
	}
	if _, enveloped := parsed.Lookup("schema"); enveloped && parsed.At("payload").Kind() == value.KindRecord {
		parsed = parsed.At("payload")
	}
	return slices.Clip(parsed.Fields())
}
