package format

import (
	"fmt"
	"io"

	"tidemark/internal/credential"
	"tidemark/internal/fields"
)

// MaxSchemas bounds each cache of compiled schemas.
const MaxSchemas = 1024

// Limits on one message, or one event of a file. Anything past them is a data error.
const (
	MaxMessageBytes = 32 << 20 // before and after decompression
	MaxDecodedBytes = 48 << 20 // of the rows, records and arrays that are built from it
	MaxDepth        = 128      // records and arrays inside one another, the event included
)

// The errors for input past those limits.
var (
	ErrTooLarge = fmt.Errorf("larger than the limit of %d MiB", MaxMessageBytes>>20)
	ErrTooDeep  = fmt.Errorf("nested deeper than the limit of %d levels", MaxDepth)
)

// Options says how bytes become events. A job's stored definition holds it as JSON, so the names of its fields are a
// stored format. Those that are left out of the JSON are set by the program, and not by the job file.
type Options struct {
	Name        string   // json, csv, avro, protobuf, debezium or parquet; "" is JSON or, for a file, what its extension says
	Compression string   // "", gzip or deflate
	Delimiter   string   // csv; "" means the one that the header uses
	Columns     []string // csv: the names, for data with no header
	HeaderRow   int      // csv: the header's line, or 0 to find it
	SchemaFile  string   // avro (.avsc, for bare datums) or protobuf (.proto)
	MessageType string   // protobuf
	Prefix      string   // protobuf length prefix: none (or ""), base128, fixed32 or fixed32-big-endian
	Registry    *Registry
	// TombstoneRows makes each tombstone an event. ReadKey then gives the fields of its key.
	TombstoneRows bool      `json:",omitempty"`
	ReadKey       KeyReader `json:"-"`

	// Respelled lists the names that the query spells in more than one letter case. They are one name to the
	// query, so it cannot choose between two fields of an event that differ only in case.
	Respelled []string `json:"-"`
	// Watch, if set, is told which fields the events have.
	Watch *fields.Watch `json:"-"`
	// Bodies is the format of the messages inside an Avro file that Event Hubs Capture wrote. If it is nil,
	// they are JSON or Avro.
	Bodies *Options `json:"-"`
	// File is the whole file, for a format that does not read it from start to end.
	File *io.SectionReader `json:"-"`
	// FromConnect says that Kafka Connect wrote the messages.
	FromConnect bool `json:"-"`
}

// Registry is a Confluent Schema Registry; messages then carry its framing.
type Registry struct {
	URL      string
	Username string
	Password credential.Secret
	TLS      *credential.TLS // nil for the system's roots
}
