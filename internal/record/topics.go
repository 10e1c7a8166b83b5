package record

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"
)

// TopicSet is the topics of an input that has several: a list, or those that match a pattern. It is stored as JSON.
type TopicSet struct {
	Names   []string       `json:",omitempty"` // sorted
	Pattern *regexp.Regexp `json:",omitempty"` // from WholeName
	Except  []string       `json:",omitempty"` // the job's own outputs that the pattern matches; sorted
}

const wholeStart, wholeEnd = "^(?:", ")$"

// WholeName compiles a pattern that must match all of a topic's name, as Kafka's own consumer has it.
func WholeName(pattern string) (*regexp.Regexp, error) {
	if _, err := regexp.Compile(pattern); err != nil { // or a)|(b would pass below
		return nil, err
	}
	return regexp.Compile(wholeStart + pattern + wholeEnd)
}

// Has reports whether a topic belongs to the set. No pattern takes the internal topics of Kafka or of a job.
func (s *TopicSet) Has(topic string) bool {
	if s.Pattern == nil {
		return slices.Contains(s.Names, topic)
	}
	internal := strings.HasPrefix(topic, "__") || strings.HasPrefix(topic, "tidemark.") &&
		(strings.HasSuffix(topic, ".shuffle") || strings.HasSuffix(topic, ".triggers"))
	return !internal && !slices.Contains(s.Except, topic) && s.Pattern.MatchString(topic)
}

// String describes the set. Stored state is filed under this text, so it must not be reworded.
func (s *TopicSet) String() string {
	if s.Pattern == nil {
		return strings.Join(s.Names, ", ")
	}
	text := "/" + strings.TrimSuffix(strings.TrimPrefix(s.Pattern.String(), wholeStart), wholeEnd) + "/"
	if len(s.Except) > 0 {
		text += " except " + strings.Join(s.Except, ", ")
	}
	return text
}

// TopicNumbers gives the topic that each InputPartition.Topic stands for. It is never changed once made.
type TopicNumbers map[int32]string

// Of gives a topic's number, or 0 if it has none.
func (n TopicNumbers) Of(topic string) int32 {
	for number, tries := firstNumber(topic), 0; tries < MaxTopics; number, tries = number%MaxTopics+1, tries+1 {
		if n[number] == topic {
			return number
		}
	}
	return 0
}

// With gives the numbers with those of more topics. A topic's number is a hash of its name, or the next that is free.
// So runs that meet topics in different orders still number them alike, unless two hashes are equal.
func (n TopicNumbers) With(topics []string) (TopicNumbers, error) {
	fresh := slices.DeleteFunc(slices.Clone(topics), func(topic string) bool { return n.Of(topic) != 0 })
	if len(fresh) == 0 {
		return n, nil
	}
	slices.Sort(fresh)
	if fresh = slices.Compact(fresh); len(n)+len(fresh) > MaxTopics {
		return nil, fmt.Errorf("the inputs have %d topics, and a job can read at most %d", len(n)+len(fresh), MaxTopics)
	}
	more := TopicNumbers{}
	maps.Copy(more, n)
	for _, topic := range fresh {
		number := firstNumber(topic)
		for more[number] != "" {
			number = number%MaxTopics + 1
		}
		more[number] = topic
	}
	return more, nil
}

func firstNumber(topic string) int32 { return int32(xxh3.HashString(topic)%MaxTopics) + 1 }
