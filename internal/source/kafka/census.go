package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"tidemark/internal/kafkaconn"
)

// anyBroker stands for whichever broker the client picks.
const anyBroker = -1

// census asks brokers who leads the partitions of some topics, each broker at most once.
//
// No single broker can be trusted with that question, since one that is cut off from the controller repeats what it
// last heard. But a new leader is one of the partition's replicas, and it takes no record before it knows that it
// leads. So if no live replica has heard of a successor, no record has gone to one.
type census struct {
	ctx     context.Context
	cluster *kafkaconn.Cluster
	topics  []string
	began   time.Time // before every question

	mu      sync.Mutex
	answers map[int32]func() (*kmsg.MetadataResponse, error)
}

func newCensus(ctx context.Context, cluster *kafkaconn.Cluster, topics ...string) *census {
	return &census{
		ctx: ctx, cluster: cluster, topics: topics, began: time.Now(),
		answers: map[int32]func() (*kmsg.MetadataResponse, error){},
	}
}

// deposed is the news that a partition has a later leader than the one that we know.
type deposed struct {
	old      leader
	metadata *kmsg.MetadataResponse // names the successor
}

func (d deposed) Error() string {
	return fmt.Sprintf("broker %d answers as its leader, but has been replaced", d.old.NodeID)
}

// concerns reports whether the news is about that leader, and not one that we have left since.
func (d deposed) concerns(l leader) bool { return d.old.NodeID == l.NodeID && d.old.epoch == l.epoch }

func (c *census) ask(node int32) (*kmsg.MetadataResponse, error) {
	c.mu.Lock()
	answer := c.answers[node]
	if answer == nil {
		answer = sync.OnceValues(func() (*kmsg.MetadataResponse, error) {
			ctx, cancel := context.WithTimeout(c.ctx, proofTimeout)
			defer cancel()
			if node == anyBroker {
				return c.cluster.Metadata(ctx, c.topics...)
			}
			return c.cluster.MetadataFrom(ctx, node, c.topics...)
		})
		c.answers[node] = answer
	}
	c.mu.Unlock()
	return answer()
}

// confirm gives nil if l still led its partition when the census began, and deposed if a replica knows better.
func (c *census) confirm(l leader) error {
	replicas, err := c.hear(l.NodeID, l)
	for _, node := range replicas {
		if _, objection := c.hear(node, l); isDeposed(objection) {
			return objection
		} else if objection != nil {
			err = objection
		}
	}
	return err
}

// lookAround gives deposed if some broker, a replica or not, knows of a successor to l.
func (c *census) lookAround(l leader) error {
	_, err := c.hear(anyBroker, l)
	return err
}

// hear asks one broker whether l leads. If it has no objection, hear gives the replicas that it lists as alive.
func (c *census) hear(node int32, l leader) (replicas []int32, err error) {
	metadata, err := c.ask(node)
	var topic kmsg.MetadataResponseTopic
	if err == nil {
		topic, err = kafkaconn.TopicIn(metadata, l.topic)
	}
	var partition kmsg.MetadataResponseTopicPartition
	if err == nil {
		partition, err = partitionIn(topic, l.partition)
	}
	if err != nil {
		return nil, fmt.Errorf("broker %d, which has a replica, does not say who leads it: %w", node, err)
	}
	// Before Kafka 2.1 there are no epochs to tell which of two brokers is out of date, so we try the other.
	if partition.LeaderEpoch > l.epoch && l.epoch >= 0 || l.epoch < 0 && partition.Leader != l.NodeID {
		return nil, deposed{l, metadata}
	}
	for _, broker := range metadata.Brokers {
		if slices.Contains(partition.Replicas, broker.NodeID) {
			replicas = append(replicas, broker.NodeID)
		}
	}
	return replicas, nil
}

func isDeposed(err error) bool { return errors.As(err, new(deposed)) }
