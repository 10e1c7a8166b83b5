package record

import (
	"fmt"
	"maps"
	"testing"
)

func TestCodesKeepEveryPartitionApart(t *testing.T) {
	if code := (InputPartition{Input: 2, Partition: 5}).Code(); code != 5*256+2 {
		t.Errorf("a sole topic's stored code is now %d", code)
	}
	for _, p := range []InputPartition{
		{}, {Input: MaxInputs - 1, Partition: 1 << 22}, {Topic: 1}, {Input: 3, Topic: 77, Partition: 9},
		{Input: MaxInputs - 1, Topic: MaxTopics, Partition: MaxTopicPartitions - 1},
	} {
		if got := InputPartitionOf(p.Code()); got != p {
			t.Errorf("%v reads back as %v", p, got)
		}
	}
}

func TestEveryTopicKeepsANumberOfItsOwn(t *testing.T) {
	var numbers TopicNumbers
	for from := 0; from < MaxTopics; from += 512 {
		var topics []string
		for i := range from + 512 {
			topics = append(topics, fmt.Sprint("t", i))
		}
		before := maps.Clone(numbers)
		more, err := numbers.With(topics)
		if err != nil || len(more) != len(topics) || !maps.Equal(before, numbers) {
			t.Fatalf("%d topics have %d numbers: %v", len(topics), len(more), err)
		}
		for number, topic := range numbers {
			if more.Of(topic) != number {
				t.Fatalf("%s went from %d to %d", topic, number, more.Of(topic))
			}
		}
		numbers = more
	}
	if _, err := numbers.With([]string{"one more"}); err == nil {
		t.Error("a topic past the limit was taken")
	}
}
