// Package connect converts the logical types of Kafka Connect, and so of Debezium, to SQL values.
//
// Connect writes a date as a count of days and a decimal as bytes, and says so only by a name in the schema. A Type
// converts one such value. A Schema says where they lie in a JSON event.
package connect
