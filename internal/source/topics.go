package source

import "tidemark/internal/record"

// Numbered is what a Log adds if its inputs can have several topics. Its Partitions numbers each topic that has no number.
type Numbered interface {
	// SetTopics gives the numbers that are already taken. It comes before any other call.
	SetTopics(record.TopicNumbers)
	// Topics gives those, and the ones that Partitions has added.
	Topics() record.TopicNumbers
}

// SetTopics is Numbered.SetTopics, for a Log that needs it.
func SetTopics(log Log, topics record.TopicNumbers) {
	if numbered, ok := log.(Numbered); ok {
		numbered.SetTopics(topics)
	}
}

// TopicsOf is Numbered.Topics, or nil.
func TopicsOf(log Log) record.TopicNumbers {
	if numbered, ok := log.(Numbered); ok {
		return numbered.Topics()
	}
	return nil
}
