package kafka

import (
	"context"
	"errors"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tidemark/internal/kafkaconn"
	"tidemark/internal/value"
)

// The range of batch sizes that franz-go accepts with its other limits at their defaults.
const smallestBatch, largestBatch = 512, 64 << 20

// session is a producer from its start to its first failure.
type session struct {
	client     *kgo.Client
	positions  *positionStore // nil where the broker has no transactions
	limit      int            // bytes in a batch
	limitKnown bool
}

// openSession fences every earlier producer of the same name, and ends its transaction.
func openSession(ctx context.Context, cluster *kafkaconn.Cluster, topic, name string, generation value.Time) (*session, error) {
	if _, err := cluster.Describe(ctx, topic); err != nil {
		return nil, err
	}
	limit, known, err := batchLimit(ctx, cluster, topic)
	if err != nil {
		return nil, err
	}
	transactions, err := offersTransactions(ctx, cluster)
	if err != nil {
		return nil, err
	}
	s, sized := &session{limit: limit, limitKnown: known}, kgo.ProducerBatchMaxBytes(int32(limit))
	if transactions {
		if s.client, err = newClient(cluster, topic, sized, kgo.TransactionalID(name)); err != nil {
			return nil, err
		}
		if _, _, err = s.client.ProducerID(ctx); err == nil {
			s.positions = &positionStore{client: s.client, name: name, topic: topic, generation: generation}
			return s, nil
		}
		s.client.Close()
		if !lacksTransactions(cluster, err) {
			return nil, err
		}
	}
	if s.client, err = newClient(cluster, topic, sized); err != nil {
		return nil, err
	}
	return s, nil
}

func offersTransactions(ctx context.Context, cluster *kafkaconn.Cluster) (bool, error) {
	for _, key := range []kmsg.Key{kmsg.InitProducerID, kmsg.AddOffsetsToTxn, kmsg.TxnOffsetCommit, kmsg.EndTxn} {
		if offered, err := cluster.Supports(ctx, cluster.Client(), key, 0); err != nil || !offered {
			return false, err
		}
	}
	return true, nil
}

// lacksTransactions reads a refusal to start a transactional producer. Event Hubs does not document how its
// lower tiers refuse, so there any lasting refusal counts.
func lacksTransactions(cluster *kafkaconn.Cluster, err error) bool {
	answer, answered := errors.AsType[*kerr.Error](err)
	return answered && (answer == kerr.UnsupportedVersion || answer == kerr.UnsupportedForMessageFormat ||
		cluster.EventHubs() && !answer.Retriable)
}

func batchLimit(ctx context.Context, cluster *kafkaconn.Cluster, topic string) (limit int, known bool, err error) {
	setting, err := cluster.TopicSetting(ctx, topic, "max.message.bytes")
	if err != nil || setting == "" {
		return defaultBatch, false, err
	}
	limit, err = strconv.Atoi(setting)
	return min(max(limit, smallestBatch), largestBatch), true, err
}

// write sends records together with the position that follows them.
func (s *session) write(ctx context.Context, records []kgo.Record, position uint64) error {
	if s.positions == nil {
		return produce(ctx, s.client, records)
	}
	if err := s.client.BeginTransaction(); err != nil {
		return err
	}
	producer, err := s.positions.producer(ctx)
	if err != nil {
		return err
	}
	if err := produce(ctx, s.client, records); err != nil {
		return err
	}
	if err := s.positions.store(ctx, producer, position); err != nil {
		return err
	}
	return s.client.EndTransaction(ctx, kgo.TryCommit)
}
