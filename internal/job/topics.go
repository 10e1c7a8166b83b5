package job

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"tidemark/internal/record"
)

// readTopics reads `topic`, which is one topic or a list, or `topic_pattern`.
func readTopics(topic, pattern node) (string, *record.TopicSet) {
	set := new(record.TopicSet)
	if !pattern.absent() {
		if !topic.absent() {
			pattern.fail("cannot stand beside topic")
		}
		if set.Pattern = parse(pattern, parsePattern); set.Pattern == nil { // it is wrong, or offline a variable is not set
			return pattern.verbatim(), nil
		}
		return set.String(), set
	}
	for _, item := range topic.items() {
		set.Names = append(set.Names, splitTopics(item.checked(checkTopics))...)
	}
	slices.Sort(set.Names)
	if set.Names = slices.Compact(set.Names); len(set.Names) > 1 {
		return set.String(), set
	}
	if len(set.Names) == 0 && !topic.absent() && len(topic.items()) == 0 {
		topic.fail("is empty")
	}
	return set.String(), nil
}

func splitTopics(text string) (topics []string) {
	for topic := range strings.SplitSeq(text, ",") {
		topics = append(topics, strings.TrimSpace(topic))
	}
	return topics
}

func checkTopics(text string) error {
	if !slices.ContainsFunc(splitTopics(text), func(topic string) bool { return checkTopic(topic) != nil }) {
		return nil
	}
	return errors.New("expected a Kafka topic or a list of them, each of at most 249 letters, digits, dots, _ and -; for a regular expression, use topic_pattern")
}

func parsePattern(text string) (*regexp.Regexp, error) {
	pattern, err := record.WholeName(text)
	if wrong, ok := errors.AsType[*syntax.Error](err); ok {
		return nil, fmt.Errorf("expected a regular expression, such as orders-.*, but found: %s", wrong.Code)
	}
	return pattern, err
}

// keepOutputsOutOfPatterns stops the job's rows from coming back as events. An output's own cluster may be the job's by another name.
func (j *Job) keepOutputsOutOfPatterns() {
	for name, input := range j.Inputs {
		if input.Topics == nil || input.Topics.Pattern == nil {
			continue
		}
		for _, output := range j.Outputs {
			if output.Kafka != nil && input.Topics.Has(output.Kafka.Topic) {
				input.Topics.Except = append(input.Topics.Except, output.Kafka.Topic)
			}
		}
		slices.Sort(input.Topics.Except)
		input.Topic = input.Topics.String()
		j.Inputs[name] = input
	}
}

// names reports whether the job file names a topic as one of the input's.
func (in Input) names(topic string) bool {
	return in.Topic == topic || in.Topics != nil && slices.Contains(in.Topics.Names, topic)
}
