package asa

import (
	"cmp"
	"io/fs"
	"strings"
)

func writeInput(p *page, s *settings) {
	kind := s.take("datasource.type", "dataSourceType")
	if s.ignore("type"); isReference(s) {
		writeReference(p, s, kind)
	} else {
		writeTopic(p, s, kind)
		if key := s.take("partitionKey"); !strings.EqualFold(key, "PartitionId") && key != "" {
			p.comment("ASA was told that all events with one value of this field share a partition. Remove it if that is not so in Kafka.")
			p.set("partition_key", key)
		}
	}
	writeFormat(p, s)
	p.leftovers(s)
}

// writeTopic names the topic of an input or output: the hub's or topic's own name, or else the alias.
func writeTopic(p *page, s *settings, kind string) {
	own := s.take("datasource.eventHubName", "datasource.kafkaTopic", "datasource.topic", "datasource.topicName", "datasource.queueName")
	switch {
	case mentions(kind, "eventhub"):
		p.comment("Was an event hub in the namespace %s.", cmp.Or(s.peek("datasource.serviceBusNamespace"), "(not given)"))
		s.ignore("datasource.serviceBusNamespace")
	case mentions(kind, "iothub"):
		own = s.take("datasource.iotHubNamespace")
		p.todo("Was the IoT hub %s. Under its Built-in endpoints, put the Event Hub-compatible endpoint in this variable, and check "+
			"the topic against the Event Hub-compatible name. If the query reads IoTHub.ConnectionDeviceId or the like, the events must carry that record.", own)
		p.under("kafka", func() { p.setVariable("event_hubs", "iot_hub", cmp.Or(own, s.name)) })
	case mentions(kind, "kafka"):
	case kind == "" || isLocal(s):
		p.todo("The definition does not say where this is in the cloud. Name its topic.")
	default:
		p.todo("Was %s, and is now a Kafka topic: something else must carry the data between the two.", kind)
	}
	s.ignore("localFile")
	name := cmp.Or(own, s.name)
	if losesLetters(name) {
		p.todo("A topic cannot be called %s, since Kafka takes only ASCII. Check the name below.", name)
	}
	p.set("topic", topicName(name))
}

func writeReference(p *page, s *settings, kind string) {
	pattern, local := s.take("datasource.pathPattern"), s.take("localFile", "filePath")
	file := topicName(s.name) + ".json"
	blob := strings.Trim(pattern, "/")
	isBlob := fs.ValidPath(blob) && blob != "." && !strings.ContainsAny(blob, "?@") && (strings.Contains(blob, "{date}") || !strings.Contains(blob, "{time}"))
	switch {
	case isBlob:
		file = blob
	case local != "":
		file = strings.ReplaceAll(local, `\`, "/")
		p.todo("This is the project's local sample. Name the real file.")
	default:
		if mentions(s.peek("serialization.type"), "csv") {
			file = topicName(s.name) + ".csv"
		}
		p.todo("Export this data, from %s, to the file below. It is read again when it changes.", strings.TrimSpace(cmp.Or(kind, "wherever it is")+" "+pattern))
	}
	if isBlob {
		p.under("reference", func() { writeContainer(p, s, file) })
	} else {
		p.set("reference", file)
	}
	if date := s.take("datasource.dateFormat"); strings.Contains(file, "{date}") {
		p.set("date_format", cmp.Or(date, "yyyy/MM/dd"))
	}
	if time := s.take("datasource.timeFormat"); strings.Contains(file, "{time}") {
		p.set("time_format", time)
	}
}

func writeFormat(p *page, s *settings) {
	name, delimiter := s.take("serialization.type", "format"), s.take("serialization.fieldDelimiter")
	s.ignore("serialization.encoding", "serialization.format") // always UTF-8; every JSON framing is read
	switch format := strings.ToLower(name); {
	case format == "":
	case format == "csv":
		p.set("format", format)
		if len(delimiter) == 1 && strings.Contains(",;\t |", delimiter) {
			p.set("delimiter", delimiter)
		} else if delimiter != "" {
			p.comment("The delimiter, given as %q, is taken from the header.", delimiter)
		}
	case format == "json", format == "avro" && !isReference(s), format == "parquet" && isReference(s):
		p.set("format", format)
	case format == "protobuf" && !isReference(s):
		p.todo("Name the .proto file, and add message_type and length_prefix as the job had them.")
		p.set("format", format)
		p.set("schema_file", topicName(s.name)+".proto")
	default:
		p.todo("The format %s cannot be read here. Supply this input as JSON.", name)
	}
	switch compression := strings.ToLower(s.take("compression.type", "compressionType")); compression {
	case "", "none":
	case "gzip", "deflate":
		p.set("compression", compression)
	default:
		p.todo("The compression %s cannot be read here.", compression)
	}
}
