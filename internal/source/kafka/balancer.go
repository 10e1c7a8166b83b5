package kafka

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// protocol names our balancer, and marks its assignments. A group on the newer consumer protocol (KIP-848)
// accepts any member and assigns partitions on the broker; the mark's absence gives that away.
const protocol = "tidemark-tasks-1"

// balancer places whole tasks. From the embedded cooperative balancer it takes only the members' join
// metadata, which lists what each one owns.
type balancer struct {
	kgo.GroupBalancer
	taskOf func(topic string, partition int32) string
	data   []byte
}

// ProtocolName implements kgo.GroupBalancer.
func (balancer) ProtocolName() string { return protocol }

// JoinGroupMetadata implements kgo.GroupBalancer. The member's data takes the place of the sticky balancer's, which we never read.
func (b balancer) JoinGroupMetadata(topics []string, owned map[string][]int32, generation int32) []byte {
	var metadata kmsg.ConsumerMemberMetadata
	_ = metadata.ReadFrom(b.GroupBalancer.JoinGroupMetadata(topics, owned, generation)) // franz-go has just written it
	metadata.UserData = b.data
	return metadata.AppendTo(nil)
}

// MemberBalancer implements kgo.GroupBalancer.
func (b balancer) MemberBalancer(members []kmsg.JoinGroupResponseMember) (kgo.GroupMemberBalancer, map[string]struct{}, error) {
	group, err := kgo.NewConsumerBalancer(b, members)
	return group, group.MemberTopics(), err
}

// ParseSyncAssignment implements kgo.GroupBalancer.
func (balancer) ParseSyncAssignment(encoded []byte) (map[string][]int32, error) {
	var assignment kmsg.ConsumerMemberAssignment
	if err := assignment.ReadFrom(encoded); err == nil && string(assignment.UserData) != protocol {
		return nil, fmt.Errorf("its partitions were not assigned by this job: %w", kerr.InconsistentGroupProtocol)
	}
	return kgo.ParseConsumerSyncAssignment(encoded)
}

// Balance implements kgo.ConsumerBalancerBalance. A task that moves belongs to nobody for one round: its
// owner revokes it and joins again, and only then does the next owner get it.
func (b balancer) Balance(group *kgo.ConsumerBalancer, counts map[string]int32) kgo.IntoSyncAssignment {
	all := map[string][]int32{}
	for topic, count := range counts {
		for partition := range count {
			all[topic] = append(all[topic], partition)
		}
	}
	tasks := tasksOf(all, b.taskOf)
	owners := b.owners(group)

	given := make([]map[string][]int32, len(group.Members()))
	for i := range given {
		given[i] = map[string][]int32{}
	}
	for task, member := range place(slices.Sorted(maps.Keys(tasks)), owners, len(group.Members())) {
		if owner, owned := owners[task]; owned && owner != member {
			continue
		}
		for topic, partitions := range tasks[task] {
			given[member][topic] = append(given[member][topic], partitions...)
		}
	}
	var plan assignments
	for i, member := range group.Members() {
		plan = append(plan, kmsg.SyncGroupRequestGroupAssignment{MemberID: member.MemberID, MemberAssignment: encodeShare(given[i])})
	}
	return plan
}

// owners gives the index of the member that runs each task. Of two claims, the later generation's wins.
func (b balancer) owners(group *kgo.ConsumerBalancer) map[string]int {
	owners, generations := map[string]int{}, map[string]int32{}
	for member := range group.Members() {
		_, claims := group.MemberAt(member)
		for _, owned := range claims.OwnedPartitions {
			for _, partition := range owned.Partitions {
				task := b.taskOf(owned.Topic, partition)
				if generation, claimed := generations[task]; !claimed || claims.Generation > generation {
					owners[task], generations[task] = member, claims.Generation
				}
			}
		}
	}
	return owners
}

type assignments []kmsg.SyncGroupRequestGroupAssignment

// IntoSyncAssignment implements kgo.IntoSyncAssignment.
func (a assignments) IntoSyncAssignment() []kmsg.SyncGroupRequestGroupAssignment { return a }

func encodeShare(partitions map[string][]int32) []byte {
	share := kmsg.ConsumerMemberAssignment{UserData: []byte(protocol)}
	for _, topic := range slices.Sorted(maps.Keys(partitions)) {
		slices.Sort(partitions[topic])
		share.Topics = append(share.Topics, kmsg.ConsumerMemberAssignmentTopic{Topic: topic, Partitions: partitions[topic]})
	}
	return share.AppendTo(nil)
}

// tasksOf sorts partitions by task.
func tasksOf(partitions map[string][]int32, taskOf func(string, int32) string) map[string]map[string][]int32 {
	tasks := map[string]map[string][]int32{}
	for topic, numbers := range partitions {
		for _, number := range numbers {
			task := taskOf(topic, number)
			if tasks[task] == nil {
				tasks[task] = map[string][]int32{}
			}
			tasks[task][topic] = append(tasks[task][topic], number)
		}
	}
	return tasks
}

// place gives each task a member, so that members differ by at most one task of each kind and one in all,
// and tasks stay with their owners where that allows. Tasks are sorted; a kind is a first letter.
func place(tasks []string, owners map[string]int, members int) map[string]int {
	placed := make(map[string]int, len(tasks))
	load, owned := make([]int, members), make([]int, members)
	for _, owner := range owners {
		owned[owner]++
	}
	for len(tasks) > 0 {
		n := 1
		for n < len(tasks) && kindOf(tasks[n]) == kindOf(tasks[0]) {
			n++
		}
		room := quotas(tasks[:n], owners, load, owned)
		var homeless []string
		for _, task := range tasks[:n] {
			if owner, ok := owners[task]; ok && room[owner] > 0 {
				placed[task] = owner
				room[owner]--
			} else {
				homeless = append(homeless, task)
			}
		}
		for _, task := range homeless {
			member := slices.Index(room, slices.Max(room))
			placed[task] = member
			room[member]--
		}
		tasks = tasks[n:]
	}
	return placed
}

func kindOf(task string) string { return task[:min(1, len(task))] }

// quotas says how many tasks of one kind each member gets, and adds that to its load. Owned counts each member's
// present tasks of this and later kinds, and loses this kind's. The odd tasks go to the least loaded; among
// those, to members that have them already, and then to members with the least to lose of later kinds.
func quotas(kind []string, owners map[string]int, load, owned []int) []int {
	members := len(load)
	even, odd := len(kind)/members, len(kind)%members
	has, order := make([]int, members), make([]int, members)
	for _, task := range kind {
		if owner, ok := owners[task]; ok {
			has[owner]++
			owned[owner]--
		}
	}
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int {
		return cmp.Or(load[a]-load[b], max(even, min(has[b], even+1))-max(even, min(has[a], even+1)), owned[a]-owned[b])
	})
	room := make([]int, members)
	for rank, member := range order {
		room[member] = even
		if rank < odd {
			room[member]++
		}
		load[member] += room[member]
	}
	return room
}
