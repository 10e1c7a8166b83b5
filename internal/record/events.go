package record

import "tidemark/internal/value"

// NoStamp is the Stamp of a message that has no arrival time.
const NoStamp = value.Beginning

// Message is one Kafka record, or one event of a file.
type Message struct {
	Offset  int64      // rises within a partition; in a file, the byte position
	Stamp   value.Time // the record's timestamp, or NoStamp
	Payload []byte
	Key     []byte
	Headers value.Value // a record of texts; filled only when the query reads headers

	BrokerStamped bool // Stamp is the broker's append time, not the producer's claim
	Tombstone     bool // the record has no value

	// The decoder sets these two.
	Events int32 // how many rows of Events.Values came from this message
	Err    error // why the rest of the message could not be decoded
}

// Events is a run of messages from one partition, and the rows decoded from them in the same order.
type Events struct {
	Messages []Message
	Width    int
	Values   []value.Value
	Scratch  any // the decoder's memory behind Values, reused when these Events are decoded into again
	// Allowance, if not 0, is about how many bytes the decoder may fill. It cuts Messages short, perhaps to
	// nothing, before the first that does not fit.
	Allowance int
}

// Split cuts the events in two, before the first message at or past offset.
func (e Events) Split(offset int64) (before, rest Events) {
	messages, rows := 0, 0
	for ; messages < len(e.Messages) && e.Messages[messages].Offset < offset; messages++ {
		rows += int(e.Messages[messages].Events)
	}
	before = Events{Messages: e.Messages[:messages], Width: e.Width, Values: e.Values[:rows*e.Width]}
	rest = Events{Messages: e.Messages[messages:], Width: e.Width, Values: e.Values[rows*e.Width:]}
	return before, rest
}

// Snapshot is one version of a set of reference data.
type Snapshot struct {
	From value.Time    // when it takes effect; Beginning unless its name carries a date
	Rows []value.Value // records
}
