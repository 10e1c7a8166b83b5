package kafka

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tidemark/internal/kafkaconn"
)

// Isolation levels, and the stamps that stand for a log's two ends.
const (
	readUncommitted, readCommitted = 0, 1
	logStart, logEnd               = -2, -1
)

// leader is the broker that leads one partition.
type leader struct {
	kmsg.MetadataResponseBroker
	topicPartition
	epoch   int32
	cluster *kafkaconn.Cluster
}

func leaderOf(cluster *kafkaconn.Cluster, metadata *kmsg.MetadataResponse, topic kmsg.MetadataResponseTopic, number int32) (leader, error) {
	for _, partition := range topic.Partitions {
		if partition.Partition != number {
			continue
		}
		i := slices.IndexFunc(metadata.Brokers, func(b kmsg.MetadataResponseBroker) bool { return b.NodeID == partition.Leader })
		if i < 0 {
			return leader{}, kerr.LeaderNotAvailable
		}
		return leader{metadata.Brokers[i], topicPartition{*topic.Topic, number}, partition.LeaderEpoch, cluster}, nil
	}
	return leader{}, kerr.UnknownTopicOrPartition
}

// offset gives the first offset stamped at or after a time in milliseconds, or -1 if there is none.
func (l leader) offset(ctx context.Context, stamp int64, isolation int8) (int64, error) {
	partition := kmsg.NewListOffsetsRequestTopicPartition()
	partition.Partition, partition.CurrentLeaderEpoch, partition.Timestamp = l.partition, l.epoch, stamp
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel = isolation
	request.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: l.topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{partition}}}
	response, err := request.RequestWith(ctx, l.cluster.Client().Broker(int(l.NodeID)))
	if err != nil {
		return 0, err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return 0, kerr.UnknownServerError
	}
	answer := response.Topics[0].Partitions[0]
	if answer.ErrorCode == 0 && answer.Offset < 0 && stamp < 0 {
		return 0, kerr.OffsetNotAvailable
	}
	return answer.Offset, kerr.ErrorForCode(answer.ErrorCode)
}

// endOfEpoch gives the offset past the last record of a leader epoch, or -1 if the leader cannot tell.
func (l leader) endOfEpoch(ctx context.Context, epoch int32) (int64, error) {
	broker := l.cluster.Client().Broker(int(l.NodeID))
	// Before version 3 only brokers may ask.
	if can, err := l.cluster.Supports(ctx, broker, kmsg.OffsetForLeaderEpoch, 3); err != nil || !can {
		return -1, err
	}
	partition := kmsg.NewOffsetForLeaderEpochRequestTopicPartition()
	partition.Partition, partition.CurrentLeaderEpoch, partition.LeaderEpoch = l.partition, l.epoch, epoch
	request := kmsg.NewPtrOffsetForLeaderEpochRequest()
	request.ReplicaID = -1 // a consumer
	request.Topics = []kmsg.OffsetForLeaderEpochRequestTopic{{Topic: l.topic, Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{partition}}}
	response, err := request.RequestWith(ctx, broker)
	if err != nil {
		return 0, err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return 0, kerr.UnknownServerError
	}
	answer := response.Topics[0].Partitions[0]
	return answer.EndOffset, kerr.ErrorForCode(answer.ErrorCode)
}
