// Package protobuf reads Protobuf messages by a .proto file, with no generated code.
//
// The file is compiled at run time (source.go), and each message type becomes a table from field numbers to the
// fields that the query reads (schema.go). The reader skips all others (message.go). Well-known types, such as
// Timestamp, become plain SQL values (mapping.go).
package protobuf
