package job

import (
	"slices"
	"strings"

	"tidemark/internal/format/formats"
	"tidemark/internal/plan"
)

// readTable reads `reference: {topic: NAME, key: FIELDS}`, and the settings beside it.
func readTable(input *section) Input {
	input.refuse("does not apply to reference data", "topic", "partition_key", "deduplicate", "tombstones")
	input.refuse("does not apply to a table, which follows its topic", "refresh", "date_format", "time_format")
	s := input.get("reference").section()
	defer s.close()
	s.refuse("cannot stand beside topic", "path", "redis")
	// People write the key and the time on either level.
	either := func(key string) *section {
		if s.get(key).absent() && !input.get(key).absent() {
			return input
		}
		input.refuse("is already set under reference", key)
		return s
	}
	table := &plan.TableOptions{Key: either("key").need("key").essentially().list(), Time: either("time").get("time").essentially().text()}
	return Input{
		Reference: &Reference{Topic: s.need("topic").checked(checkTopic), Table: table},
		Kafka:     readKafka(input.get("kafka")),
		Format:    readFormat(input, either("format").get("format").or("json").choice(slices.DeleteFunc(formats.Names(), formats.Seeks)...)),
	}
}

// namesTopic reports whether a reference is a table.
func namesTopic(reference node) bool {
	reference.setting.key("topic")
	for i := 0; reference.isBlock() && i < len(reference.yaml.Content); i += 2 {
		if strings.EqualFold(reference.yaml.Content[i].Value, "topic") {
			return true
		}
	}
	return false
}

// IsTable reports whether the input is reference data that follows a topic.
func (in Input) IsTable() bool { return in.Reference != nil && in.Reference.Table != nil }

// tableOptions gives nil for a job with no table.
func (j *Job) tableOptions() (tables map[string]plan.TableOptions) {
	for name, input := range j.Inputs {
		if !input.IsTable() {
			continue
		}
		if tables == nil {
			tables = map[string]plan.TableOptions{}
		}
		tables[name] = *input.Reference.Table
	}
	return tables
}
