package testbed

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Place moves each partition of a topic to the brokers, and waits until all are in sync and the first leads.
func (c *KafkaCluster) Place(ctx context.Context, topic string, brokers ...*Broker) error {
	var ids []int32
	for _, b := range brokers {
		ids = append(ids, b.ID)
	}
	return await(ctx, func() error {
		partitions, err := c.partitions(ctx, topic)
		if err != nil {
			return err
		}
		var moves kadm.AlterPartitionAssignmentsReq
		var elections kadm.TopicsSet
		for _, p := range partitions {
			switch {
			case !slices.Equal(p.Replicas, ids):
				moves.Assign(topic, p.Partition, ids)
			case len(p.ISR) < len(ids):
				return fmt.Errorf("topic %s partition %d has only %v in sync", topic, p.Partition, p.ISR)
			case p.Leader != ids[0]:
				elections.Add(topic, p.Partition)
			}
		}
		if len(moves) > 0 {
			moved, err := c.Admin.AlterPartitionAssignments(ctx, moves)
			return errors.Join(fmt.Errorf("topic %s is not on %v yet", topic, ids), err, moved.Error())
		}
		if len(elections) > 0 {
			_, err := c.Admin.ElectLeaders(ctx, kadm.ElectPreferredReplica, elections)
			return errors.Join(fmt.Errorf("broker %d does not lead topic %s yet", ids[0], topic), err)
		}
		return nil
	})
}

// PlaceCoordinators is Place for the logs of groups and transactions, whose leader coordinates them all.
func (c *KafkaCluster) PlaceCoordinators(ctx context.Context, brokers ...*Broker) error {
	// Kafka makes each log when its coordinator is first asked for.
	err := await(ctx, func() error {
		return errors.Join(c.Admin.FindGroupCoordinators(ctx, "any").Error(), c.Admin.FindTxnCoordinators(ctx, "any").Error())
	})
	if err != nil {
		return err
	}
	return errors.Join(c.Place(ctx, "__consumer_offsets", brokers...), c.Place(ctx, "__transaction_state", brokers...))
}

// AwaitDropped waits until each partition of a topic has a leader, and does not count the broker as in sync.
func (c *KafkaCluster) AwaitDropped(ctx context.Context, topic string, b *Broker) error {
	return await(ctx, func() error {
		partitions, err := c.partitions(ctx, topic)
		for _, p := range partitions {
			if p.Leader < 0 || slices.Contains(p.ISR, b.ID) {
				return fmt.Errorf("topic %s partition %d has leader %d and %v in sync", topic, p.Partition, p.Leader, p.ISR)
			}
		}
		return err
	})
}

// partitions asks a broker, where Admin would answer from a cache.
func (c *KafkaCluster) partitions(ctx context.Context, topic string) ([]kmsg.MetadataResponseTopicPartition, error) {
	response, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}}).RequestWith(ctx, c.Client)
	if err != nil {
		return nil, err
	}
	return response.Topics[0].Partitions, kerr.ErrorForCode(response.Topics[0].ErrorCode)
}
