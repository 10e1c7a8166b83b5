package assign

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// protocol names our balancer, and is written into each assignment that it makes. A group on the newer consumer protocol
// (KIP-848) accepts any member and assigns partitions on the broker, which we detect because the name is then missing.
const protocol = "tidemark-tasks-1"

// balancer places whole tasks. From the embedded cooperative balancer it takes only the members' join
// metadata, which lists what each one owns.
type balancer struct {
	kgo.GroupBalancer
	taskOf func(topic string, partition int32) string
	kindOf func(topic string) int // may be nil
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
	for task, member := range place(b.byKind(tasks), owners, len(group.Members())) {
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

// byKind lists the tasks of each kind. Kinds and names are sorted, so that every leader places them alike.
func (b balancer) byKind(tasks map[string]map[string][]int32) (kinds [][]string) {
	names := map[int][]string{}
	for task, topics := range tasks {
		kind := 0
		if b.kindOf != nil {
			kind = b.kindOf(slices.Min(slices.Collect(maps.Keys(topics))))
		}
		names[kind] = append(names[kind], task)
	}
	for _, kind := range slices.Sorted(maps.Keys(names)) {
		kinds = append(kinds, slices.Sorted(slices.Values(names[kind])))
	}
	return kinds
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
			if task == "" {
				continue
			}
			if tasks[task] == nil {
				tasks[task] = map[string][]int32{}
			}
			tasks[task][topic] = append(tasks[task][topic], number)
		}
	}
	return tasks
}

// place gives each task a member, so that members differ by at most one task of each kind and one in all,
// and tasks stay with their owners where that allows.
func place(kinds [][]string, owners map[string]int, members int) map[string]int {
	placed := map[string]int{}
	load, owned := make([]int, members), make([]int, members)
	for _, owner := range owners {
		owned[owner]++
	}
	for _, kind := range kinds {
		room := quotas(kind, owners, load, owned)
		var unplaced []string
		for _, task := range kind {
			if owner, ok := owners[task]; ok && room[owner] > 0 {
				placed[task] = owner
				room[owner]--
			} else {
				unplaced = append(unplaced, task)
			}
		}
		for _, task := range unplaced {
			member := slices.Index(room, slices.Max(room))
			placed[task] = member
			room[member]--
		}
	}
	return placed
}

// quotas says how many tasks of one kind each member gets, and adds that to its load. Owned counts the tasks of this
// and later kinds that each member runs now; quotas subtracts those of this kind. When the tasks do not divide evenly,
// the remainder goes to the least loaded members. Among equals it goes to those that already run an extra one, and
// then to those that run the fewest tasks of later kinds, so that as few tasks as possible move.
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
