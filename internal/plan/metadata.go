package plan

import (
	"strings"

	"tidemark/internal/sql"
	"tidemark/internal/value"
)

var metadataColumns = [...]struct {
	name string
	kind value.Kind
}{
	EnqueuedTime:  {"EventEnqueuedUtcTime", value.KindDatetime},
	ProcessedTime: {"EventProcessedUtcTime", value.KindDatetime},
	PartitionID:   {"PartitionId", value.KindBigint},
	Offset:        {"Offset", value.KindBigint},
	MessageKey:    {"PartitionKey", value.KindText},
	Headers:       {"Headers", value.KindRecord},
	EventID:       {"EventId", value.KindText},
	Topic:         {"Topic", value.KindText},
}

const iotHubRecord = "IoTHub"

// plainMetadata can be read as columns, and * appends them in this order.
var plainMetadata = []Metadata{ProcessedTime, PartitionID, EnqueuedTime}

// Label names the column in normalised text.
func (m Metadata) Label() string { return "@" + metadataColumns[m].name }

func (in *input) addMetadata() {
	for m, known := range metadataColumns {
		read := in.newVariable(facts{kind: known.kind}, nil)
		in.rows.metadata[m], in.metadata[read.of] = read, Metadata(m)
	}
	in.rows.iotHub = in.at(in.event, iotHubRecord)
	closed := !in.rows.columns.open()
	for _, m := range plainMetadata {
		name := metadataColumns[m].name
		switch at := in.rows.columns.index(name); {
		case !in.options.Broker:
			in.rows.metadata[m] = in.at(in.event, name)
		case at >= 0:
			in.rows.columns[at].term = in.rows.metadata[m]
		case !closed:
			in.rows.columns = append(in.rows.columns, column{name: name, term: in.rows.metadata[m]})
		}
	}
}

// metadataColumn is the metadata of that name that came along with the rows, or nil.
func (r *relation) metadataColumn(name string) *term {
	for _, m := range plainMetadata {
		if strings.EqualFold(name, metadataColumns[m].name) {
			return r.metadata[m]
		}
	}
	return nil
}

// metadataProperty binds GetMetadataPropertyValue.
func (s *scope) metadataProperty(call *sql.Call) *term {
	from := s.sourceNamedBy(call.Args[0])
	if from == nil || from.metadata[EventID] == nil {
		s.text.Refuse(call.Args[0].Where(), "%s needs the name or alias of a stream input in this FROM, not %s", call.Name.Text, s.text.Quote(call.Args[0].Where()))
	}
	path := s.bind(call.Args[1])
	if !path.constant || path.kind != value.KindText {
		s.text.Refuse(path.span, "%s needs the property's path as a string, such as '[User].[name]'", call.Name.Text)
	}
	names := propertyPath(path.literal.Text())
	if strings.EqualFold(names[0], iotHubRecord) {
		return s.at(from.iotHub, names[1:]...)
	}
	of := from.metadata
	columns := schema{
		{name: "EventEnqueuedUtcTime", term: of[EnqueuedTime]},
		{name: "EventProcessedUtcTime", term: of[ProcessedTime]},
		{name: "PartitionId", term: of[PartitionID]},
		{name: "Offset", term: s.cast(of[Offset], value.KindText, false, call.Span)},
		{name: "SequenceNumber", term: of[Offset]},
		{name: "PartitionKey", term: of[MessageKey]},
	}
	if len(names) > 1 { // the whole record has the fields of Event Hubs, and stored state rests on that
		columns = append(columns, column{name: "Topic", term: of[Topic]})
	}
	record := s.record(columns)
	all := schema{{name: "EventId", term: of[EventID]}, {name: "User", term: of[Headers]}, {name: "EventHub", term: record}, {name: "Kafka", term: record}}
	return s.at(s.record(all), names...)
}

// propertyPath splits a.[b.c] at the dots outside brackets.
func propertyPath(text string) (path []string) {
	for more := true; more; {
		var name string
		if bracketed, ok := strings.CutPrefix(text, "["); ok {
			name, text, _ = strings.Cut(bracketed, "]")
			_, text, more = strings.Cut(text, ".")
		} else {
			name, text, more = strings.Cut(text, ".")
		}
		path = append(path, name)
	}
	return path
}
