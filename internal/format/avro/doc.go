// Package avro reads Avro: bare datums, object containers, and the containers that Event Hubs Capture writes.
//
// The writer's schema is compiled once (schema.go), with the aliases and defaults of the reader's schema applied.
// It is then joined with the query's paths into a tree of instructions, which say of each field whether to skip it
// or build it (datum.go). The Avro library parses schemas and decompresses blocks, but decodes no event.
package avro
