package formattest

const attachedRow = `[{"field":"cost","type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"3"}},
	{"field":"big","type":"struct","name":"io.debezium.data.VariableScaleDecimal"},
	{"field":"day","type":"int32","name":"io.debezium.time.Date"},
	{"field":"ms","type":"int64","name":"org.apache.kafka.connect.data.Timestamp"},
	{"field":"us","type":"int64","name":"io.debezium.time.MicroTimestamp"},
	{"field":"ns","type":"int64","name":"io.debezium.time.NanoTimestamp"},
	{"field":"zoned","type":"string","name":"io.debezium.time.ZonedTimestamp"},
	{"field":"iso","type":"string","name":"io.debezium.time.IsoDate"},
	{"field":"clock","type":"int64","name":"io.debezium.time.MicroTime"},
	{"field":"days","type":"array","items":{"type":"int32","name":"io.debezium.time.Date"}}]`

// WithAttachedSchema wraps a change event as Connect's JSON converter does.
func WithAttachedSchema(payload string) string {
	return `{"schema":{"type":"struct","fields":[{"field":"before","fields":` + attachedRow + `},{"field":"after","fields":` + attachedRow +
		`}]},"payload":` + payload + "}"
}
