package debezium

import (
	"bytes"

	"tidemark/internal/format/connect"
	"tidemark/internal/format/json"
)

// attachedSchemas holds the latest schemas by their text. Each is repeated in every message of its table,
// where it is most of the bytes.
type attachedSchemas map[string]*connect.Schema

// split takes apart an envelope that is spelled as the converter writes it. For any other message the event is nil.
// The event is not checked.
func (known *attachedSchemas) split(message []byte) (_ *connect.Schema, event []byte) {
	const mostKept, longestKept = 16, 256 << 10
	rest, found := bytes.CutPrefix(message, []byte(`{"schema":`))
	if !found {
		return nil, nil
	}
	const separator = `,"payload":{`
	// A search for the comma or the quote would stop at every field of the schema.
	end := bytes.Index(rest, []byte(separator[2:])) - 2
	if end < 0 || end > longestKept || string(rest[end:end+2]) != separator[:2] || rest[len(rest)-1] != '}' {
		return nil, nil
	}
	schema, found := (*known)[string(rest[:end])]
	if !found {
		node, err := json.Parse(rest[:end])
		if err != nil {
			return nil, nil
		}
		if *known == nil || len(*known) >= mostKept {
			*known = attachedSchemas{}
		}
		schema = connect.AttachedSchema(node)
		(*known)[string(rest[:end])] = schema
	}
	return schema, rest[end+len(separator)-1 : len(rest)-1]
}
