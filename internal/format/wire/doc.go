// Package wire reads the binary encodings that Avro and Protobuf have in common: varints, fixed-width numbers and
// lengths. A Reader remembers its first failure and gives zeros from then on, so a decoder checks once for an event.
package wire
