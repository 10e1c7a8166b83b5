package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tidemark/internal/kafkaconn"
)

// Ends gives the high watermark of each partition of an input, which lies past every record that all in-sync replicas
// had when the call began. It counts open transactions, since a committed record may lie behind one.
//
// It costs one round trip: the leaders of the last call are asked for their ends while their replicas are asked whether
// those still lead, and whether there are more partitions. Calls must not overlap.
func (l *Log) Ends(ctx context.Context, input int) (ends []int64, err error) {
	in := l.inputs[input]
	err = l.ask(ctx, func(ctx context.Context) (err error) {
		if l.endLeaders == nil {
			if l.endLeaders, err = leadersOf(ctx, in); err != nil {
				return err
			}
		}
		if ends, err = highWatermarks(ctx, l.endLeaders); err != nil {
			l.endLeaders = nil
			return in.Cluster.Classify(fmt.Errorf("finding the end of topic %q: %w", in.Topic, err))
		}
		return nil
	})
	return ends, err
}

// leadersOf lists the leaders by partition.
func leadersOf(ctx context.Context, in Input) ([]leader, error) {
	metadata, err := in.Cluster.Describe(ctx, in.Topic)
	if err != nil {
		return nil, err
	}
	topic, _ := kafkaconn.TopicIn(metadata, in.Topic) // Describe has checked it
	leaders := make([]leader, len(topic.Partitions))
	for i := range leaders {
		if leaders[i], err = leaderOf(in.Cluster, metadata, topic, int32(i)); err != nil {
			return nil, err
		}
	}
	return leaders, nil
}

var errMorePartitions = errors.New("it has new partitions")

func highWatermarks(ctx context.Context, leaders []leader) ([]int64, error) {
	if len(leaders) == 0 {
		return nil, kerr.LeaderNotAvailable
	}
	byBroker := map[int32][]leader{}
	for _, at := range leaders {
		byBroker[at.NodeID] = append(byBroker[at.NodeID], at)
	}
	check := newLeaderCheck(ctx, leaders[0].cluster, leaders[0].topic)
	ends, problems := slices.Repeat([]int64{-1}, len(leaders)), make([]error, 2*len(leaders))
	var asking sync.WaitGroup
	for _, led := range byBroker {
		first := 2 * led[0].partition
		asking.Go(func() { problems[first] = listEnds(ctx, led, ends) })
		asking.Go(func() { problems[first+1] = check.confirmAll(led, len(leaders)) })
	}
	if asking.Wait(); cmp.Or(problems...) == nil && slices.Min(ends) < 0 {
		return nil, kerr.OffsetNotAvailable
	}
	return ends, cmp.Or(problems...)
}

// confirmAll fails unless one broker still leads these partitions of a topic, and knows of no more than count.
func (c *leaderCheck) confirmAll(led []leader, count int) error {
	for _, at := range led {
		if err := c.confirm(at); err != nil {
			return err
		}
	}
	metadata, _ := c.ask(led[0].NodeID) // confirm has had this answer
	if topic, _ := kafkaconn.TopicIn(metadata, led[0].topic); len(topic.Partitions) > count {
		return errMorePartitions
	}
	return nil
}

// listEnds asks one broker about the partitions that it leads, and sets their ends.
func listEnds(ctx context.Context, led []leader, ends []int64) error {
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel, request.Topics = readUncommitted, []kmsg.ListOffsetsRequestTopic{{Topic: led[0].topic}}
	for _, at := range led {
		partition := kmsg.NewListOffsetsRequestTopicPartition()
		partition.Partition, partition.CurrentLeaderEpoch, partition.Timestamp = at.partition, at.epoch, logEnd
		request.Topics[0].Partitions = append(request.Topics[0].Partitions, partition)
	}
	response, err := request.RequestWith(ctx, led[0].broker())
	if err != nil {
		return err
	}
	for _, topic := range response.Topics {
		for _, found := range topic.Partitions {
			if err := kerr.ErrorForCode(found.ErrorCode); err != nil {
				return err
			}
			if slices.ContainsFunc(led, func(at leader) bool { return at.partition == found.Partition }) {
				ends[found.Partition] = found.Offset
			}
		}
	}
	return nil
}
