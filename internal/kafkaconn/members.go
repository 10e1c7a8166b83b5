package kafkaconn

import (
	"context"
	"errors"
	"slices"
	"strings"
)

// ErrRebalancing means that a group's members cannot be described for the moment.
var ErrRebalancing = errors.New("the consumer group is rebalancing")

// Member is another process in a consumer group.
type Member struct {
	ClientID string
	Data     []byte // what it gave when it joined
}

// OtherMembers describes a group's members, but for the one with that id. A broker gives their data only
// while the group is stable.
func (c *Cluster) OtherMembers(ctx context.Context, group, ownID string) ([]Member, error) {
	described, err := c.Admin().DescribeGroups(ctx, group)
	if err == nil {
		err = described.Error()
	}
	if err != nil {
		return nil, c.groupError(group, err)
	}
	var members []Member
	for _, member := range described[group].Members {
		if member.MemberID == ownID {
			continue
		}
		if described[group].State != "Stable" {
			return nil, ErrRebalancing
		}
		if joined, ok := member.Join.AsConsumer(); ok {
			members = append(members, Member{member.ClientID, joined.UserData})
		}
	}
	slices.SortFunc(members, func(a, b Member) int { return strings.Compare(a.ClientID, b.ClientID) })
	return members, nil
}
