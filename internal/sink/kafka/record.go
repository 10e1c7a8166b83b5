package kafka

import (
	"fmt"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark/internal/record"
	"tidemark/internal/value"
)

// headerOverhead is more than what a record adds to a header's name and value.
const headerOverhead = 8

// record makes a row's record, or says why it cannot.
func (s *topicSink) record(results *record.Results, row int, position uint64) (rec kgo.Record, reason string) {
	start, firstHeader := len(s.bytes), len(s.headers)
	if reason = s.fill(&rec, results, row, position); reason == "" {
		rec.Headers = s.headers[firstHeader:len(s.headers):len(s.headers)]
		size, most := len(s.bytes)-start, s.session.limit-batchOverhead
		for _, header := range rec.Headers[1:] {
			size += len(header.Key) + headerOverhead
		}
		if size <= most {
			return rec, ""
		}
		s.tooLarge = true
		reason = fmt.Sprintf("the row has %d bytes, and topic %q takes at most %d (max.message.bytes)", size, s.cfg.Topic, most)
	}
	s.bytes, s.headers = s.bytes[:start], s.headers[:firstHeader]
	return rec, reason
}

// fill appends the record's parts to s.bytes, and its headers to s.headers.
func (s *topicSink) fill(rec *kgo.Record, results *record.Results, row int, position uint64) (reason string) {
	s.fields = results.AppendFields(s.fields[:0], row)
	document, at, mark := value.Record(s.fields), len(s.bytes), value.Null
	if !results.Versions[row].Deleted { // or it is a tombstone
		if s.schema == nil {
			s.bytes = value.AppendJSON(s.bytes, document)
		} else if s.bytes, mark, reason = s.schema.appendTo(s.bytes, s.fields); reason != "" {
			return reason
		}
		rec.Value = s.bytes[at:]
	}
	if at = len(s.bytes); len(s.cfg.Key) > 0 {
		if s.bytes, reason = s.cfg.Key.appendTo(s.bytes, document); reason != "" {
			return reason
		}
		rec.Key = s.bytes[at:]
	}
	if s.cfg.RowTime {
		t := results.Rows.Orders[row].Time
		if t < value.UnixEpoch || t >= lastTimestamp {
			return "a record's timestamp must lie in the years 1970 to 2261, and the row's time does not"
		}
		rec.Timestamp = t.Go()
	}
	at = len(s.bytes)
	s.bytes = strconv.AppendUint(append(s.bytes, s.idPrefix...), position, 10)
	s.headers = append(s.headers, kgo.RecordHeader{Key: IDHeader, Value: s.bytes[at:]})
	for _, name := range s.cfg.Headers {
		s.addHeader(name, document.At(name))
	}
	if !mark.IsNull() {
		s.addHeader(incompleteField, mark)
	}
	return ""
}

// lastTimestamp is the start of 2262, in which year the client's count of nanoseconds overflows.
var lastTimestamp = value.UnixMilli(9_214_646_400_000)

func (s *topicSink) addHeader(name string, v value.Value) {
	header := kgo.RecordHeader{Key: name}
	if at := len(s.bytes); !v.IsNull() {
		s.bytes = value.AppendPlain(s.bytes, v)
		header.Value = s.bytes[at:]
	}
	s.headers = append(s.headers, header)
}
