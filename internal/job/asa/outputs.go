package asa

import (
	"cmp"
	"strings"

	"tidemark/internal/nocase"
)

// writeOutputs takes the columns of each output, by its name in lower case, where the query shows them.
func (d *Definition) writeOutputs(p *page, columns map[string][]string) {
	policy := "retry"
	switch given := strings.ToLower(d.config.take("outputErrorPolicy")); given {
	case "", "retry", "stop":
	case "drop":
		policy = given
	default:
		p.todo("The error policy %s is not known, so on_error is retry.", given)
	}
	prefixes := map[string]bool{"tidemark": true}
	for _, s := range d.outputs {
		p.under(s.name, func() {
			switch kind := s.take("datasource.type", "dataSourceType"); {
			case mentions(kind, "documentdb", "cosmos"):
				p.comment("Was a Cosmos DB container.")
				p.under("redis", func() {
					writePrefix(p, s, prefixes)
					d.writeDocuments(p, s, columns[strings.ToLower(s.name)])
				})
			case isStorage(kind):
				p.under("files", func() { writeFiles(p, s, columns[strings.ToLower(s.name)]) })
			case mentions(kind, "function"):
				p.under("http", func() { writeFunctionCall(p, s) })
			case mentions(kind, "sql", "synapse"):
				p.under("postgres", func() { writeTable(p, s, kind) })
			default:
				p.under("kafka", func() { writeRecords(p, s, kind) })
			}
			p.set("on_error", policy)
			p.leftovers(s)
		})
	}
}

func writePrefix(p *page, s *settings, taken map[string]bool) {
	container := s.take("datasource.containerName", "datasource.collectionNamePattern")
	name := cmp.Or(strings.ReplaceAll(container, "{partition}", ""), s.name)
	if losesLetters(name) {
		p.comment("The prefix is %s with only its ASCII letters.", name)
	}
	prefix := topicName(name)
	if taken[prefix] {
		p.comment("The prefix %s is taken, and outputs may not write each other's keys.", prefix)
	}
	for taken[prefix] {
		prefix += "-" + topicName(s.name)
	}
	taken[prefix] = true
	p.set("prefix", prefix)
}

func (d *Definition) writeDocuments(p *page, s *settings, columns []string) {
	id, partition := s.take("datasource.documentId"), strings.TrimPrefix(s.take("datasource.partitionKey"), "/")
	if at := nocase.Index(columns, "id"); id == "" && at >= 0 {
		id = columns[at]
		p.comment("It had no document id setting, so the column id names each document. A repeat, an error in ASA, replaces it.")
	}
	if id == "" {
		p.todo("It had no document id, so every row was an insert, and is now an entry of a stream that grows without limit. " +
			"Set max_len; or, for documents, type: hash and id: [COLUMN].")
		if partition != "" {
			p.comment("Its partition key, %s, has no part to play in a stream.", partition)
		}
		p.set("type", "stream")
		return
	}
	if partition != "" && !strings.EqualFold(partition, id) {
		p.comment("Cosmos DB tells documents apart by partition key and id together.")
		p.line("id: [%s, %s]", scalar(partition), scalar(id))
	} else {
		p.line("id: [%s]", scalar(id))
	}
	p.set("type", "hash")
	if level, _ := d.Level(); level < "1.2" {
		p.comment("Before level 1.2 an upsert kept the document's other fields.")
		p.set("merge", "true")
	}
}

func writeRecords(p *page, s *settings, kind string) {
	writeTopic(p, s, kind)
	if key := s.take("datasource.partitionKey"); !strings.EqualFold(key, "PartitionId") {
		p.set("key", key)
	} else {
		p.comment("It was partitioned by PartitionId. Records here have no key unless you name a column.")
	}
	s.ignore("serialization.encoding")
	if format := s.take("serialization.type"); format != "" && !strings.EqualFold(format, "json") {
		p.todo("Rows were written as %s. Here each is one record of JSON.", format)
	} else if mentions(s.take("serialization.format"), "array") {
		p.comment("Rows were batched in JSON arrays. Here each is one record.")
	}
}
