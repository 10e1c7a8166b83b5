// Package debezium reads Debezium change events as the rows that changed.
//
// It parses no bytes itself. It rewrites the query's paths into those of a change event, so that price becomes
// after.price and before.price, and has the JSON or registry parser read those. Each row then takes its columns
// from after or, for a delete, from before, and gains the fields _op, _before, _source and _ts.
package debezium
