// Package formats chooses a format by its name.
package formats

import "tidemark/internal/format"

// Names lists the formats.
func Names() []string { return []string{"json", "csv", "avro", "protobuf", "debezium"} }

// New prepares a format for reading the given paths.
var New = format.New
