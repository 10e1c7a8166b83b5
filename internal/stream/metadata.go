package stream

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/value"
)

// fillMetadata sets the columns that come from the message rather than from its payload.
func (in *input) fillMetadata(row []value.Value, message *record.Message, order *record.RowOrder, arrival, now value.Time) {
	row = row[len(in.op.Paths):]
	for i, column := range in.op.Metadata {
		switch column {
		case plan.EnqueuedTime:
			if arrival != record.NoStamp {
				row[i] = value.Datetime(arrival)
			}
		case plan.ProcessedTime:
			row[i] = value.Datetime(now)
		case plan.PartitionID:
			row[i] = value.Bigint(int64(record.InputPartitionOf(order.Partition).Partition))
		case plan.Offset:
			row[i] = value.Bigint(message.Offset)
		case plan.MessageKey:
			if message.Key != nil {
				row[i] = value.Text(value.SpellBytes(value.UnsafeText(message.Key).Text()))
			}
		case plan.Headers:
			row[i] = spelledHeaders(message.Headers)
		case plan.EventID:
			row[i] = in.eventID(order)
		case plan.Topic:
			if config := &in.engine.config; config.Broker {
				row[i] = value.Text(config.Plan.TopicOf(record.InputPartitionOf(order.Partition)))
			}
		}
	}
}

// spelledHeaders gives the headers with their names and values, which are any bytes, as text.
func spelledHeaders(headers value.Value) value.Value {
	fields, copied := headers.Fields(), false
	for i, field := range fields {
		name, text := value.SpellBytes(field.Name), value.SpellBytes(field.Value.Text())
		if name == field.Name && text == field.Value.Text() {
			continue
		}
		if !copied {
			fields, copied = slices.Clone(fields), true
			headers = value.Record(fields)
		}
		if fields[i].Name = name; !field.Value.IsNull() {
			fields[i].Value = value.Text(text)
		}
	}
	return headers
}

// eventID is a GUID that is the same whenever the event is read.
func (in *input) eventID(order *record.RowOrder) value.Value {
	var origin value.Encoder
	origin.Text(strings.ToLower(in.op.Alias))
	partition := record.InputPartitionOf(order.Partition)
	if partition.Topic != 0 {
		origin.Text(in.engine.config.Plan.TopicOf(partition))
	}
	origin.Int(int64(partition.Partition))
	origin.Int(order.Offset)
	origin.Uint(uint64(order.Index))
	id := xxh3.Hash128(origin.Bytes).Bytes()
	return value.Text(fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:]))
}
