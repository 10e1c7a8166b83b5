package kafka

import (
	"cmp"
	"context"
	"net"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tidemark/internal/kafkaconn"
)

// Isolation levels, and the timestamps that stand for a log's two ends.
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

func partitionIn(topic kmsg.MetadataResponseTopic, number int32) (kmsg.MetadataResponseTopicPartition, error) {
	for i := range topic.Partitions {
		if topic.Partitions[i].Partition == number {
			return topic.Partitions[i], nil
		}
	}
	return kmsg.MetadataResponseTopicPartition{}, kerr.UnknownTopicOrPartition
}

func leaderOf(cluster *kafkaconn.Cluster, metadata *kmsg.MetadataResponse, topic kmsg.MetadataResponseTopic, number int32) (leader, error) {
	partition, err := partitionIn(topic, number)
	if err != nil {
		return leader{}, err
	}
	i := slices.IndexFunc(metadata.Brokers, func(b kmsg.MetadataResponseBroker) bool { return b.NodeID == partition.Leader })
	if i < 0 {
		return leader{}, kerr.LeaderNotAvailable
	}
	return leader{metadata.Brokers[i], topicPartition{*topic.Topic, number}, partition.LeaderEpoch, cluster}, nil
}

func (l leader) broker() *kgo.Broker { return l.cluster.Client().Broker(int(l.NodeID)) }

func (l leader) address() string { return net.JoinHostPort(l.Host, strconv.Itoa(int(l.Port))) }

// offset gives the first offset stamped at or after a time in milliseconds, or -1 if there is none.
func (l leader) offset(ctx context.Context, timestamp int64, isolation int8) (int64, error) {
	found, err := l.lookUp(ctx, timestamp, isolation)
	return found.Offset, err
}

// lookUp is offset, with the timestamp of the record there.
func (l leader) lookUp(ctx context.Context, timestamp int64, isolation int8) (found kmsg.ListOffsetsResponseTopicPartition, err error) {
	partition := kmsg.NewListOffsetsRequestTopicPartition()
	partition.Partition, partition.CurrentLeaderEpoch, partition.Timestamp = l.partition, l.epoch, timestamp
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel = isolation
	request.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: l.topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{partition}}}
	response, err := request.RequestWith(ctx, l.broker())
	if err != nil {
		return found, err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return found, kerr.UnknownServerError
	}
	found = response.Topics[0].Partitions[0]
	if found.ErrorCode == 0 && found.Offset < 0 && timestamp < 0 {
		return found, kerr.OffsetNotAvailable
	}
	return found, kerr.ErrorForCode(found.ErrorCode)
}

// epochQuestion asks a leader where an epoch ends in its log.
type epochQuestion struct {
	leader
	about int32
}

// epochEnd is the answer.
type epochEnd struct {
	known  bool
	epoch  int32 // the latest that the log has, up to the one asked about
	offset int64 // past that epoch's last record
	err    error
}

// tellsEpochEnds reports whether the leader takes such questions. Before Kafka 2.3 only brokers may ask.
func (l leader) tellsEpochEnds(ctx context.Context) (bool, error) {
	return l.cluster.Supports(ctx, l.broker(), kmsg.OffsetForLeaderEpoch, 3)
}

func (l leader) endOfEpoch(ctx context.Context, epoch int32) (epochEnd, error) {
	if can, err := l.tellsEpochEnds(ctx); err != nil || !can {
		return epochEnd{}, err
	}
	ends, err := askEpochEnds(ctx, []epochQuestion{{l, epoch}})
	return ends[l.topicPartition], cmp.Or(err, ends[l.topicPartition].err)
}

// askEpochEnds puts questions to one broker, in one request.
func askEpochEnds(ctx context.Context, questions []epochQuestion) (map[topicPartition]epochEnd, error) {
	request := kmsg.NewPtrOffsetForLeaderEpochRequest()
	request.ReplicaID = -1 // a consumer
	ends := make(map[topicPartition]epochEnd, len(questions))
	for _, q := range questions {
		if _, asked := ends[q.topicPartition]; asked {
			continue
		}
		ends[q.topicPartition] = epochEnd{err: kerr.UnknownServerError} // unless it is answered
		i := slices.IndexFunc(request.Topics, func(t kmsg.OffsetForLeaderEpochRequestTopic) bool { return t.Topic == q.topic })
		if i < 0 {
			i, request.Topics = len(request.Topics), append(request.Topics, kmsg.OffsetForLeaderEpochRequestTopic{Topic: q.topic})
		}
		request.Topics[i].Partitions = append(request.Topics[i].Partitions,
			kmsg.OffsetForLeaderEpochRequestTopicPartition{Partition: q.partition, CurrentLeaderEpoch: q.epoch, LeaderEpoch: q.about})
	}
	response, err := request.RequestWith(ctx, questions[0].broker())
	if err != nil {
		return nil, err
	}
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			ends[topicPartition{topic.Topic, p.Partition}] = epochEnd{p.EndOffset >= 0, p.LeaderEpoch, p.EndOffset, kerr.ErrorForCode(p.ErrorCode)}
		}
	}
	return ends, nil
}
