package kafkaconn

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tidemark/internal/retry"
	"tidemark/internal/suggest"
)

// A broker that has just started, or has not heard of a new topic yet, says that it does not exist.
// We believe it after this many answers, which take about two seconds.
const missingAnswers = 8

// metadataRequest asks about the named topics only, and never creates one.
func metadataRequest(topics []string) *kmsg.MetadataRequest {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{} // nil would mean every topic
	for _, topic := range slices.Compact(slices.Sorted(slices.Values(topics))) {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	return request
}

// Metadata asks a broker about topics, never a cache. Errors of single topics stay in the response.
func (c *Cluster) Metadata(ctx context.Context, topics ...string) (*kmsg.MetadataResponse, error) {
	response, err := metadataRequest(topics).RequestWith(ctx, c.client)
	if err != nil {
		return nil, c.Classify(fmt.Errorf("asking %s about %s: %w", c, strings.Join(topics, ", "), err))
	}
	return response, nil
}

// MetadataFrom is Metadata as one broker knows it.
func (c *Cluster) MetadataFrom(ctx context.Context, node int32, topics ...string) (*kmsg.MetadataResponse, error) {
	return metadataRequest(topics).RequestWith(ctx, c.client.Broker(int(node)))
}

// Describe is Metadata for topics that must exist: a missing one is a permanent error.
func (c *Cluster) Describe(ctx context.Context, topics ...string) (*kmsg.MetadataResponse, error) {
	for n := 0; ; n++ {
		response, failed, err := c.askTopics(ctx, topics)
		if !errors.Is(err, kerr.UnknownTopicOrPartition) {
			return response, err
		}
		if n == missingAnswers-1 {
			return nil, c.missingTopic(ctx, failed)
		}
		if err := retry.Sleep(ctx, retry.Backoff(n)); err != nil {
			return nil, err
		}
	}
}

func (c *Cluster) askTopics(ctx context.Context, names []string) (response *kmsg.MetadataResponse, failed string, err error) {
	if response, err = c.Metadata(ctx, names...); err != nil {
		return nil, "", err
	}
	for _, name := range names {
		if _, err := TopicIn(response, name); err != nil {
			return nil, name, c.Classify(fmt.Errorf("topic %q: %w", name, err))
		}
	}
	return response, "", nil
}

// TopicIn finds a topic in a response, or gives the broker's error for it.
func TopicIn(response *kmsg.MetadataResponse, name string) (kmsg.MetadataResponseTopic, error) {
	for _, topic := range response.Topics {
		if topic.Topic != nil && *topic.Topic == name {
			return topic, kerr.ErrorForCode(topic.ErrorCode)
		}
	}
	return kmsg.MetadataResponseTopic{}, kerr.UnknownTopicOrPartition
}

// Partitions counts the partitions of topics as they stand. A missing topic is a permanent error.
func (c *Cluster) Partitions(ctx context.Context, names ...string) (map[string]int32, error) {
	response, err := c.Describe(ctx, names...)
	if err != nil {
		return nil, err
	}
	counts := make(map[string]int32, len(names))
	for _, name := range names {
		topic, _ := TopicIn(response, name) // Describe has checked each
		counts[name] = int32(len(topic.Partitions))
	}
	return counts, nil
}

// AllPartitions counts the partitions of every topic that we may describe.
func (c *Cluster) AllPartitions(ctx context.Context) (map[string]int32, error) {
	response, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, c.client)
	if err != nil {
		return nil, c.Classify(fmt.Errorf("asking %s for its topics: %w", c, err))
	}
	counts := make(map[string]int32, len(response.Topics))
	for _, topic := range response.Topics {
		if topic.Topic != nil && !topic.IsInternal && len(topic.Partitions) > 0 {
			counts[*topic.Topic] = int32(len(topic.Partitions))
		}
	}
	return counts, nil
}

func (c *Cluster) missingTopic(ctx context.Context, name string) error {
	all, _ := c.AllPartitions(ctx) // only for a hint
	known := slices.Sorted(maps.Keys(all))
	return c.refuse("has no topic %q: create it, or correct the name%s", name, suggest.Hint(name, known))
}

// TopicSetting gives one of a topic's settings, or "" if the broker cannot tell or will not tell us.
func (c *Cluster) TopicSetting(ctx context.Context, topic, name string) (string, error) {
	if can, err := c.Supports(ctx, c.client, kmsg.DescribeConfigs, 0); err != nil || !can || c.cfg.EventHubs {
		return "", err
	}
	described, err := c.Admin().DescribeTopicConfigs(ctx, topic)
	if errors.As(err, new(*kadm.AuthError)) {
		return "", nil
	}
	for _, resource := range described {
		for _, setting := range resource.Configs {
			if setting.Key == name {
				return setting.MaybeValue(), nil
			}
		}
	}
	return "", c.Classify(err)
}

// EnsureTopic creates the job's internal topic unless it exists, and checks its number of partitions.
func (c *Cluster) EnsureTopic(ctx context.Context, name string, partitions int32) error {
	// Look first: a user who may not create topics is refused even for one that exists.
	_, _, err := c.askTopics(ctx, []string{name})
	if errors.Is(err, kerr.UnknownTopicOrPartition) || errors.Is(err, kerr.TopicAuthorizationFailed) {
		err = c.createTopic(ctx, name, partitions)
	}
	if err != nil {
		return err
	}
	counts, err := c.Partitions(ctx, name)
	if err != nil || counts[name] >= partitions {
		return err
	}
	grown, err := c.Admin().UpdatePartitions(ctx, int(partitions), name)
	if err == nil {
		err = grown.Error()
	}
	// Another instance may have been first, and the brokers take a moment to agree.
	for n := 0; n < 8 && ctx.Err() == nil; n++ {
		if counts, _ := c.Partitions(ctx, name); counts[name] >= partitions {
			return nil
		}
		_ = retry.Sleep(ctx, retry.Backoff(n))
	}
	return c.refuse("has the job's internal topic %q with %d partitions, and would not add more (%v); raise it to %d partitions",
		name, counts[name], err, partitions)
}

func (c *Cluster) createTopic(ctx context.Context, name string, partitions int32) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	const brokersDefault = -1
	configs := map[string]*string{"cleanup.policy": new("delete")} // the broker's default may be to compact
	_, err := c.Admin().CreateTopic(ctx, partitions, brokersDefault, configs, name)
	if err == nil || errors.Is(err, kerr.TopicAlreadyExists) {
		return nil
	}
	if answer, ok := errors.AsType[*kerr.Error](err); ok && !answer.Retriable {
		return c.refuse("would not create the job's internal topic (%s); create topic %q with %d partitions "+
			"and cleanup.policy=delete, and let this user read and write it", answer.Message, name, partitions)
	}
	return c.Classify(fmt.Errorf("creating topic %q: %w", name, err))
}
