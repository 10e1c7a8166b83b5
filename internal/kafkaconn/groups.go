package kafkaconn

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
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
	_, err := c.Admin().DeleteGroup(ctx, group)
	return c.groupError(group, err)
}

func (c *Cluster) groupError(group string, err error) error {
	if err == nil || errors.Is(err, kerr.GroupIDNotFound) {
		return nil
	}
	return c.Classify(fmt.Errorf("consumer group %q: %w", group, err))
}
