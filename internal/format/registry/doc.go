// Package registry reads messages that are framed for a Confluent Schema Registry:
//
//	0x00 | schema id, 4 bytes, big-endian | Avro, Protobuf or JSON
//
// Each id's schema is fetched and compiled once for an input. An id that the registry lacks makes the message a
// dead letter. An outage is waited for, and a schema that cannot be compiled stops the job, so that neither
// loses a good message.
package registry
