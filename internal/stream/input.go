package stream

import (
	"errors"
	"fmt"
	"strings"

	"tidemark/internal/function"
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/operator"
	"tidemark/internal/value"
)

// input turns decoded events into timestamped rows.
type input struct {
	engine    *Engine
	op        *plan.Input
	index     int
	stats     *InputStats
	watermark value.Time // the last one passed on
	ceiling   value.Time // the highest that it may pass on
	row       plan.Row
	orders    []record.RowOrder
	times     value.TimeParser
}

// feed stamps the events and passes on those that are kept, moving them up over the others in place.
func (in *input) feed(c *partitionWatermark, events record.Events, now value.Time) {
	width, unread := events.Width, events.Values
	kept := record.Batch{Width: width, Values: unread[:0], Orders: in.orders[:0]}
	for i := range events.Messages {
		message := &events.Messages[i]
		rows := unread[:int(message.Events)*width]
		unread = unread[len(rows):]
		arrival, ok := in.admit(c, message, now)
		if !ok {
			continue
		}
		order := record.RowOrder{Arrival: c.arrival, Offset: message.Offset, Partition: c.partition.Code()}
		if c.arrival == record.NoStamp {
			// With nothing to say when they came, events keep their order in the file.
			order.Arrival = 1 + value.Time(message.Offset)
		}
		for ; order.Index < uint32(message.Events); order.Index++ {
			row := rows[int(order.Index)*width:][:width]
			if len(in.op.Metadata) > 0 {
				in.fillMetadata(row, message, &order, arrival, now)
			}
			if !in.stamp(c, row, message, &order, arrival, now) {
				continue
			}
			if next := len(kept.Values); width > 0 && &kept.Values[:next+1][next] != &row[0] {
				copy(kept.Values[next:next+width], row)
			}
			kept.Values, kept.Orders = kept.Values[:len(kept.Values)+width], append(kept.Orders, order)
		}
		if kept.Len() >= operator.BatchRows || in.engine.substreams != nil {
			in.pass(&kept)
			kept.Values, kept.Orders = unread[:0], kept.Orders[:0]
		}
	}
	in.pass(&kept)
	in.orders = kept.Orders
}

func (in *input) pass(rows *record.Batch) {
	if in.engine.config.Rules.Revise {
		markLate(rows.Orders)
	}
	if in.engine.substreams != nil {
		in.engine.substreams.push(in.index, rows)
	} else {
		in.engine.graph.entries[in.index].Push(rows)
	}
}

// admit counts a message and gives its arrival time, or makes a dead letter of the whole of it.
func (in *input) admit(c *partitionWatermark, message *record.Message, now value.Time) (arrival value.Time, ok bool) {
	in.stats.Messages++
	in.stats.Events += uint64(message.Events)
	in.stats.Bytes += uint64(len(message.Payload))
	arrival, ok = in.arrive(c, message, now)
	switch {
	case message.Tombstone:
		in.stats.Tombstones++
	case !ok:
		in.deadLetter(c, message, record.Early, fmt.Sprintf("the record is stamped %s, over 5 minutes ahead of our clock", arrival))
	case message.Err != nil:
		in.deadLetter(c, message, record.Undecodable, message.Err.Error())
	}
	return arrival, ok
}

// stamp is where an event gets its time and moves the watermark; see partitionWatermark for the rules.
// If the event becomes a dead letter instead, it reports false.
func (in *input) stamp(c *partitionWatermark, row []value.Value, message *record.Message, order *record.RowOrder, arrival, now value.Time) bool {
	if in.op.Complete != nil && !message.Tombstone {
		if err := in.op.Complete(row); err != nil {
			return in.deadLetter(c, message, record.Undecodable, err.Error())
		}
	}
	if err := castDeclared(row, in.op.Declared); err != nil {
		return in.deadLetter(c, message, record.Undecodable, err.Error())
	}
	if in.op.TimestampBy == nil {
		order.Time = in.arrivalTimestamp(c, arrival)
		return in.accept(c, order.Time)
	}
	in.row.Values = row
	own, err := in.ownTime()
	if err != nil && message.Tombstone {
		own, err = in.tombstoneTime(c, arrival), nil
	}
	if err != nil {
		return in.deadLetter(c, message, record.NoTimestamp, err.Error())
	}
	newest := &c.newest
	if in.engine.substreams != nil {
		if newest, err = in.engine.substreams.find(c, in.op.Over, &in.row); err != nil {
			return in.deadLetter(c, message, record.NoTimestamp, err.Error())
		}
	}
	order.Time = own
	if rules := &in.engine.config.Rules; !rules.Off {
		var reason record.Reason
		if order.Time, reason = in.applyRules(c, *newest, own, arrival, now); reason != "" {
			if rules.Revise && reason != record.Early {
				return in.deadLetter(c, message, reason, in.explainTooLate(c, own))
			}
			return in.deadLetter(c, message, reason, explainDrop(reason, own, arrival, max(*newest-rules.OutOfOrder, c.watermark)))
		}
		*newest, order.Moved = max(*newest, order.Time), order.Time-own
		if in.engine.substreams == nil {
			c.watermark = max(c.watermark, order.Time-rules.OutOfOrder)
		}
	}
	return in.accept(c, order.Time)
}

func (in *input) accept(c *partitionWatermark, t value.Time) bool {
	c.newest = max(c.newest, t)
	if c.trimmed {
		in.engine.firstHeard(c, t)
	}
	if in.engine.substreams != nil {
		in.engine.substreams.accept()
	}
	return true
}

// ownTime evaluates TIMESTAMP BY. A field that it names directly becomes a datetime.
func (in *input) ownTime() (value.Time, error) {
	by := in.op.TimestampBy
	v, err := operator.Evaluate(by, &in.row)
	if err != nil {
		return 0, err
	}
	t, ok := v.Datetime(), v.Kind() == value.KindDatetime
	if !ok {
		t, ok = in.times.Parse(v.Text())
	}
	if !ok {
		return 0, explainTimestamp(v)
	}
	if by.Column >= 0 {
		in.row.Values[by.Column] = value.Datetime(t)
	}
	if in.op.SetTime != nil {
		in.op.SetTime(in.row.Values, t)
	}
	return t, nil
}

// tombstoneTime is the time of a row that has no fields to give it one. It is that of the partition's newest event,
// so that the row follows all that were written before it, and makes none late that are written after it.
func (in *input) tombstoneTime(c *partitionWatermark, arrival value.Time) value.Time {
	t := max(c.newest, c.watermark, earlier(arrival, in.engine.config.Rules.LateArrival), value.UnixEpoch)
	if column := in.op.TimestampBy.Column; column >= 0 {
		in.row.Values[column] = value.Datetime(t)
	}
	return t
}

func explainTimestamp(v value.Value) error {
	if digits := v.Text(); digits != "" && strings.Trim(digits, "0123456789.") == "" {
		kind := value.KindBigint
		if strings.Contains(digits, ".") {
			kind = value.KindFloat
		}
		if number, err := function.Cast(v, kind); err == nil {
			span := strings.Replace(epochSpan(number), "field", fmt.Sprintf("CAST(field AS %s)", kind), 1)
			return fmt.Errorf("TIMESTAMP BY is the text %s; for epoch times write DATEADD(%s, '1970-01-01T00:00:00Z')", v, span)
		}
	}
	switch v.Kind() {
	case value.KindNull:
		return errors.New("TIMESTAMP BY is missing or null")
	case value.KindBigint, value.KindFloat:
		return fmt.Errorf("TIMESTAMP BY is the number %s; for epoch times write DATEADD(%s, '1970-01-01T00:00:00Z')", v, epochSpan(v))
	default:
		return fmt.Errorf("TIMESTAMP BY is %.60s, not an ISO 8601 datetime such as 2026-01-31T08:00:00Z", v)
	}
}

// epochSpan is the first arguments of a DATEADD that makes the number a date between 1973 and 5138.
func epochSpan(v value.Value) string {
	number, _ := function.Cast(v, value.KindFloat) // every number is a float
	switch size := number.Float(); {
	case size < 1e11 && v.Kind() == value.KindFloat:
		return "microsecond, field * 1000000" // DATEADD drops a fraction
	case size < 1e11:
		return "second, field"
	case size < 1e14:
		return "millisecond, field"
	case size < 1e17:
		return "microsecond, field"
	default:
		return "microsecond, field / 1000"
	}
}

func explainDrop(reason record.Reason, own, arrival, oldest value.Time) string {
	switch {
	case reason == record.OutOfOrder:
		return fmt.Sprintf("its time %s is before the watermark %s (out_of_order)", own, oldest)
	case reason == record.Late:
		return fmt.Sprintf("its time %s is too long before its arrival at %s (late_arrival)", own, arrival)
	case arrival == record.NoStamp:
		return fmt.Sprintf("its time %s is over 5 minutes ahead of our clock", own)
	default:
		return fmt.Sprintf("its time %s is over 5 minutes after its arrival at %s", own, arrival)
	}
}

func castDeclared(row []value.Value, declared []plan.Declared) error {
	for i := range declared {
		column := &declared[i]
		cast, err := operator.CastColumn(row[column.Column], column)
		if err != nil {
			return err
		}
		row[column.Column] = cast
	}
	return nil
}

// deadLetter makes a dead letter of a message. It returns false, for "not kept".
func (in *input) deadLetter(c *partitionWatermark, message *record.Message, reason record.Reason, detail string) bool {
	in.stats.SetAside[reasonIndex(reason)]++
	in.engine.letters.add(record.DeadLetter{
		Reason: reason, Detail: detail, Origin: in.op.Alias, Topic: in.engine.config.Plan.Topics[c.partition.Topic],
		Partition: c.partition.Partition, Offset: message.Offset, Payload: message.Payload,
	})
	return false
}
