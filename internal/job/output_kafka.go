package job

import (
	"cmp"
	"slices"

	"tidemark/internal/format/registry"
	kafkasink "tidemark/internal/sink/kafka"
)

func readKafkaOutput(block node, e *outputEntry) *kafkasink.Options {
	s := block.sectionOr("topic")
	defer s.close()
	output := &kafkasink.Options{Topic: s.need("topic").checked(checkTopic), Key: s.get("key").essentially().list()}
	output.AtLeastOnce = s.get("at_least_once").boolean()
	output.Subject, output.Headers = readSubject(s, output.Topic), s.get("headers").essentially().list()
	if slices.Contains(output.Headers, kafkasink.IDHeader) {
		s.get("headers").fail("%s is the header that tells rows apart, and cannot come from a column", kafkasink.IDHeader)
	}
	output.RowTime = s.get("timestamp").choice("write", "row") == "row"
	for _, key := range clusterKeys {
		if !s.get(key).absent() && output.Kafka == nil {
			output.Kafka = readCluster(s)
		}
	}
	warnOfLoop(e.node, output, e.inputs)
	return output
}

// readSubject gives nil for JSON.
func readSubject(s *section, topic string) *registry.Subject {
	name := s.get("format").choice("json", "avro", "protobuf")
	if name != "protobuf" {
		s.refuse("needs format: protobuf", "message_type")
	}
	if name != "avro" && name != "protobuf" {
		s.refuse("needs format: avro or protobuf", "schema_registry", "schema_file", "subject")
		return nil
	}
	return &registry.Subject{
		Format: name, Name: cmp.Or(s.get("subject").text(), topic+"-value"), Registry: readRegistry(s.need("schema_registry")),
		SchemaFile: s.get("schema_file").essentially().file(), MessageType: s.get("message_type").essentially().text(),
	}
}

func warnOfLoop(n node, output *kafkasink.Options, inputs map[string]Input) {
	for _, input := range inputs {
		if input.names(output.Topic) && input.Kafka == nil && output.Kafka == nil {
			n.warn("writes to a topic that the job also reads, so its rows come back as events")
			return
		}
	}
}
