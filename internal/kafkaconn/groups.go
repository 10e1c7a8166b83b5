package kafkaconn

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// GroupMembers counts the members of a consumer group. One that does not exist has none.
func (c *Cluster) GroupMembers(ctx context.Context, group string) (int, error) {
	described, err := c.Admin().DescribeGroups(ctx, group)
	if err == nil {
		err = described.Error()
	}
	return len(described[group].Members), c.groupError(group, err)
}

// GroupOffsets gives a group's committed offsets by topic and partition. It is empty if there are none.
func (c *Cluster) GroupOffsets(ctx context.Context, group string) (map[string]map[int32]int64, error) {
	fetched, err := c.Admin().FetchOffsets(ctx, group)
	if err == nil {
		err = fetched.Error()
	}
	offsets := map[string]map[int32]int64{}
	for _, offset := range fetched.Sorted() {
		if offset.At < 0 {
			continue
		}
		if offsets[offset.Topic] == nil {
			offsets[offset.Topic] = map[int32]int64{}
		}
		offsets[offset.Topic][offset.Partition] = offset.At
	}
	return offsets, c.groupError(group, err)
}

// DeleteGroup forgets a group that has no members, and its offsets. One that does not exist is no error.
func (c *Cluster) DeleteGroup(ctx context.Context, group string) error {
	can, err := c.Supports(ctx, c.client, kmsg.DeleteGroups, 0)
	if err != nil {
		return c.groupError(group, err)
	}
	if !can {
		return c.clearOffsets(ctx, group)
	}
	_, err = c.Admin().DeleteGroup(ctx, group)
	return c.groupError(group, err)
}

// clearOffsets stands in for DeleteGroups, which came with Kafka 1.1. It commits -1, which is how a broker says "no offset".
func (c *Cluster) clearOffsets(ctx context.Context, group string) error {
	committed, err := c.GroupOffsets(ctx, group)
	if err != nil || len(committed) == 0 {
		return err
	}
	var none kadm.Offsets
	for topic, partitions := range committed {
		for partition := range partitions {
			none.AddOffset(topic, partition, -1, -1)
		}
	}
	return c.groupError(group, c.Admin().CommitAllOffsets(ctx, group, none))
}

func (c *Cluster) groupError(group string, err error) error {
	if err == nil || errors.Is(err, kerr.GroupIDNotFound) {
		return nil
	}
	return c.Classify(fmt.Errorf("consumer group %q: %w", group, err))
}
