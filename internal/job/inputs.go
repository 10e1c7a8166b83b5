package job

import (
	"errors"
	"regexp"
	"strings"
	"unicode/utf8"

	"tidemark/internal/format"
	"tidemark/internal/format/formats"
	"tidemark/internal/value"
)

func readInputs(n node, triggers []Trigger) map[string]Input {
	inputs, streams := map[string]Input{}, 0
	for _, e := range n.entries() {
		input := readInput(e.node, feeds(triggers, e.name))
		if inputs[e.name] = input; input.Reference == nil {
			streams++
		}
	}
	if streams == 0 && n.isBlock() {
		n.fail("needs at least one input with a topic")
	}
	return inputs
}

func readInput(n node, takesFiles bool) Input {
	s := n.sectionOr("topic")
	defer s.close()
	if namesTopic(s.get("reference")) {
		return readTable(s)
	}
	if !s.get("reference").absent() {
		s.refuse("does not apply to reference data", "topic", "topic_pattern", "kafka", "partition_key", "deduplicate", "tombstones")
		return Input{Reference: readReference(s), Format: readFormat(s, s.get("format").choice("json", "csv", "parquet"))}
	}
	s.refuse("applies only to reference data", "refresh", "date_format", "time_format")
	topic, pattern, name := s.get("topic"), s.get("topic_pattern"), s.get("format")
	if pattern.absent() && !takesFiles {
		topic = s.need("topic")
	}
	fromKafka := !topic.absent() || !pattern.absent()
	if fromKafka || !takesFiles {
		name = name.or("json")
	}
	if fromKafka && formats.Seeks(strings.ToLower(name.essentially().text())) {
		name.fail("is a format of files, and cannot be read from a topic")
	}
	input := Input{
		Kafka:        readKafka(s.get("kafka")),
		Format:       readFormat(s, name.choice(formats.Names()...)),
		PartitionKey: s.get("partition_key").essentially().text(),
		Deduplicate:  readDeduplicate(s.get("deduplicate")),
	}
	input.Topic, input.Topics = readTopics(topic, pattern)
	input.Format.TombstoneRows = s.get("tombstones").choice("skip", "rows") == "rows"
	return input
}

var topicName = regexp.MustCompile(`^[\w.-]{1,249}$`)

func checkTopic(topic string) error {
	if !topicName.MatchString(topic) || topic == "." || topic == ".." {
		return errors.New("expected one Kafka topic: at most 249 letters, digits, dots, _ and -")
	}
	return nil
}

func readFormat(s *section, name string) format.Options {
	options := format.Options{
		Name:        name,
		Compression: strings.TrimPrefix(s.get("compression").choice("none", "gzip", "deflate"), "none"),
		Delimiter:   readDelimiter(s.get("delimiter")),
		Columns:     s.get("columns").list(),
		HeaderRow:   int(s.get("header_row").integer(1, MaxHeaderRow)),
		SchemaFile:  s.get("schema_file").file(),
		MessageType: s.get("message_type").text(),
		Prefix:      s.get("length_prefix").choice("none", "base128", "fixed32", "fixed32-big-endian"),
		Registry:    readRegistry(s.get("schema_registry")),
	}
	if name != "csv" && name != "" {
		s.refuse("needs format: csv", "delimiter", "columns", "header_row")
	} else if options.Columns != nil {
		s.refuse("cannot stand beside columns, which says that there is no header", "header_row")
	}
	if name != "avro" && name != "protobuf" {
		s.refuse("needs format: avro or protobuf", "schema_file")
	}
	if name != "protobuf" {
		s.refuse("needs format: protobuf", "message_type", "length_prefix")
	} else if options.SchemaFile == "" && options.Registry == nil {
		s.fail("protobuf needs schema_file or schema_registry")
	}
	if name == "csv" || name == "" || formats.Seeks(name) {
		s.refuse("does not apply to this format", "schema_registry")
	}
	return options
}

var delimiterNames = map[string]string{"comma": ",", "semicolon": ";", "tab": "\t", `\t`: "\t", "space": " ", "pipe": "|"}

// MaxHeaderRow is the last line that a CSV header may be on.
const MaxHeaderRow = 1000

// ParseDelimiter reads a CSV delimiter, or its name.
func ParseDelimiter(text string) (string, error) {
	if named, ok := delimiterNames[strings.ToLower(text)]; ok {
		return named, nil
	}
	if utf8.RuneCountInString(text) != 1 || strings.ContainsAny(text, "\"\r\n") {
		return text, errors.New("expected one character, or comma, semicolon, tab, space or pipe")
	}
	return text, nil
}

func readDelimiter(n node) string {
	text, known := n.expanded()
	delimiter, err := ParseDelimiter(text)
	if known && err != nil {
		n.fail("%v", err)
	}
	return delimiter
}

func readDeduplicate(n node) *Deduplicate {
	if n.absent() {
		return nil
	}
	s := n.section()
	defer s.close()
	deduplicate := &Deduplicate{By: s.need("by").essentially().list(), Within: value.Never}
	if within := s.get("within"); !within.absent() {
		deduplicate.Within = within.essentially().span(value.Millisecond, maxSpan)
	}
	return deduplicate
}

// readReference reads `reference: PATH`, `reference: {url: URL, ...}` or `reference: {redis: PREFIX}`, and the settings beside it.
func readReference(input *section) *Reference {
	s := input.get("reference").sectionOr("path")
	defer s.close()
	reference := &Reference{
		RedisPrefix: s.get("redis").text(),
		DateFormat:  input.get("date_format").or("yyyy-MM-dd").text(),
		TimeFormat:  input.get("time_format").or("HH-mm").text(),
		Refresh:     input.get("refresh").or("1m").duration(10*value.Millisecond, maxSpan),
	}
	if reference.RedisPrefix != "" {
		s.refuse("cannot stand beside redis", "path", "url")
		input.refuse("applies only to files", "format", "compression", "delimiter", "columns", "header_row", "date_format", "time_format")
		return reference
	}
	if url := s.get("url"); !url.absent() {
		s.refuse("cannot stand beside url", "path")
		reference.Path, reference.Storage = readPlace(s, url)
	} else {
		reference.Path, reference.Storage = readPlace(s, s.need("path"))
	}
	if strings.Contains(reference.Path, "{time}") && !strings.Contains(reference.Path, "{date}") {
		s.fail("a path with {time} needs {date} too")
	}
	return reference
}
