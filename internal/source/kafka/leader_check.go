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

// leaderCheck asks brokers who leads the partitions of some topics, each broker at most once.
//
// No single broker can be trusted with that question, since one that is cut off from the controller repeats what it
// last heard. But a new leader is one of the partition's replicas, and it takes no record before it knows that it
// leads. So if no live replica has heard of a successor, no record has gone to one.
type leaderCheck struct {
	ctx     context.Context
	cluster *kafkaconn.Cluster
	topics  []string
	began   time.Time // before every question

	mu      sync.Mutex
	answers map[int32]func() (*kmsg.MetadataResponse, error)
}

func newLeaderCheck(ctx context.Context, cluster *kafkaconn.Cluster, topics ...string) *leaderCheck {
	return &leaderCheck{
		ctx: ctx, cluster: cluster, topics: topics, began: time.Now(),
		answers: map[int32]func() (*kmsg.MetadataResponse, error){},
	}
}

// staleLeader is the error for a broker that answers as a partition's leader after another has replaced it.
type staleLeader struct {
	old      leader
	metadata *kmsg.MetadataResponse // names the successor
}

func (d staleLeader) Error() string {
	return fmt.Sprintf("broker %d answers as its leader, but has been replaced", d.old.NodeID)
}

// concerns reports whether the error is about that leader. It may be about an earlier one, which we no longer fetch from.
func (d staleLeader) concerns(l leader) bool {
	return d.old.NodeID == l.NodeID && d.old.epoch == l.epoch
}

func (c *leaderCheck) ask(node int32) (*kmsg.MetadataResponse, error) {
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

// confirm gives nil if l still led its partition when the check began, and staleLeader if a replica knows of a successor.
func (c *leaderCheck) confirm(l leader) error {
	replicas, err := c.askAbout(l.NodeID, l)
	for _, node := range replicas {
		if _, problem := c.askAbout(node, l); isStaleLeader(problem) {
			return problem
		} else if problem != nil {
			err = problem
		}
	}
	return err
}

// askAnyBroker gives staleLeader if some broker, a replica or not, knows of a successor to l.
func (c *leaderCheck) askAnyBroker(l leader) error {
	_, err := c.askAbout(anyBroker, l)
	return err
}

// askAbout asks one broker whether l leads. If it agrees, askAbout gives the replicas that it lists as alive.
func (c *leaderCheck) askAbout(node int32, l leader) (replicas []int32, err error) {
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
		return nil, staleLeader{l, metadata}
	}
	for _, broker := range metadata.Brokers {
		if slices.Contains(partition.Replicas, broker.NodeID) {
			replicas = append(replicas, broker.NodeID)
		}
	}
	return replicas, nil
}

func isStaleLeader(err error) bool { return errors.As(err, new(staleLeader)) }
