package plan

import (
	"slices"

	"tidemark/internal/record"
)

// HasSeveralTopics reports whether some input has a list or a pattern.
func (p *Plan) HasSeveralTopics() bool {
	return slices.ContainsFunc(p.Inputs, func(in *Input) bool { return in.Topics != nil })
}

// Reads reports whether a topic is one of the input's.
func (in *Input) Reads(topic string) bool {
	if in.Topics != nil {
		return in.Topics.Has(topic)
	}
	return in.Topic == topic
}

// TopicOf names the topic of an input's partition.
func (p *Plan) TopicOf(partition record.InputPartition) string {
	if in := p.Inputs[partition.Input]; in.Topics == nil {
		return in.Topic
	}
	return p.Topics[partition.Topic]
}
