// Package format turns messages into rows: JSON, CSV, Avro, Protobuf and Debezium change events.
package format

import (
	"context"

	"tidemark/internal/value"
)

// Decoder turns messages into rows of the fields that a query names. One goroutine uses it at a time.
type Decoder interface {
	// Decode fills events.Values, reusing its memory, with one row of events.Width for each event of
	// events.Messages, and sets each message's Events and Err. Column i is the value at the decoder's path i,
	// or NULL; columns past the paths are NULL. Tombstones give no row. Values may point into the payloads.
	//
	// A bad message is reported in its Err. Decode itself fails only when the context ends, or when the schema
	// registry refuses our credentials: an unreachable registry is waited for, so an outage drops nothing.
	Decode(ctx context.Context, events *value.Events) error
}
