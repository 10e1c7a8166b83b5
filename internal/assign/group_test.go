package assign

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tidemark/internal/kafkaconn"
	"tidemark/internal/kafkaconn/kafkatest"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fleet records which member runs which task, and fails the test if two ever run the same.
type fleet struct {
	*testing.T
	fake    *kfake.Cluster
	cluster *kafkaconn.Cluster

	mu            sync.Mutex
	running       map[string]string
	revoked, lost int
}

func newFleet(t *testing.T) *fleet {
	t.Parallel()
	f := &fleet{T: t, running: map[string]string{}}
	f.fake, f.cluster = kafkatest.StartAndConnect(t, kfake.SeedTopics(4, "left"), kfake.SeedTopics(3, "right"), kfake.GroupMinSessionTimeout(time.Second))
	return f
}

func (f *fleet) join(member string) *Group {
	g, err := Join(f.Context(), f.cluster, Config{
		Name: "job", Topics: []string{"left", "right"}, Log: kafkatest.Silent,
		TaskOf: func(_ string, partition int32) string { return fmt.Sprint("p", partition) },
		Assigned: func(task string) {
			f.mu.Lock()
			defer f.mu.Unlock()
			if other := f.running[task]; other != "" {
				f.Errorf("%s got %s while %s runs it", member, task, other)
			}
			f.running[task] = member
		},
		Revoked: func(task string, lost bool) {
			time.Sleep(50 * time.Millisecond) // a checkpoint, which the next owner must wait for
			f.mu.Lock()
			defer f.mu.Unlock()
			delete(f.running, task)
			if f.revoked++; lost {
				f.lost++
			}
		},
	})
	check(f, err)
	f.Cleanup(g.Leave)
	return g
}

// await waits for a state: the sorted owners of all tasks, and the counts of revocations and losses.
func (f *fleet) await(want string) {
	f.Helper()
	var got string
	for deadline := time.Now().Add(kafkatest.Patience); got != want; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatalf("got %s, want %s", got, want)
		}
		f.mu.Lock()
		got = fmt.Sprint(slices.Sorted(maps.Values(f.running)), f.revoked, f.lost)
		f.mu.Unlock()
	}
}

func TestOnlyTasksThatMoveAreRevoked(t *testing.T) {
	f := newFleet(t)
	fetches := f.fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch, kmsg.ListOffsets}, Observe: true, Count: -1})
	a := f.join("a")
	f.await("[a a a a] 0 0")
	b := f.join("b")
	f.await("[a a b b] 2 0")
	for task, owner := range maps.Clone(f.running) {
		if (a.Confirm(t.Context(), task) == nil) != (owner == "a") || (b.Confirm(t.Context(), task) == nil) != (owner == "b") {
			t.Errorf("Confirm disagrees that %s holds %s", owner, task)
		}
	}
	check(t, a.Commit(t.Context(), map[string]map[int32]int64{"left": {1: 42}}))
	a.Leave()
	f.await("[b b b b] 4 0")
	offsets, err := f.cluster.GroupOffsets(t.Context(), "job")
	if members, _ := f.cluster.GroupMembers(t.Context(), "job"); err != nil || fmt.Sprint(offsets) != "map[left:map[1:42]]" || members != 1 {
		t.Errorf("offsets %v, %v; %d members", offsets, err, members)
	}
	if a.Joined() || !b.Joined() || fetches.Hits() != 0 {
		t.Errorf("joined: %v and %v; %d fetches", a.Joined(), b.Joined(), fetches.Hits())
	}
}

func TestAddedPartitionsJoinTheirTasks(t *testing.T) {
	f := newFleet(t)
	f.join("a")
	f.await("[a a a a] 0 0")
	_, err := f.cluster.Admin().CreatePartitions(t.Context(), 2, "right")
	check(t, err)
	f.await("[a a a a a] 0 0")
}

func TestAnExpelledMemberIsNotConfirmed(t *testing.T) {
	f := newFleet(t)
	a := f.join("a")
	f.await("[a a a a] 0 0")
	rebalancing := f.fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Heartbeat}, Err: kerr.RebalanceInProgress, Count: -1})
	check(t, a.Confirm(t.Context(), "p0"))
	rebalancing.Remove()

	member, _ := a.client.GroupMetadata()
	_, err := (&kmsg.LeaveGroupRequest{Group: "job", Members: []kmsg.LeaveGroupRequestMember{{MemberID: member}}}).RequestWith(t.Context(), f.cluster.Client())
	check(t, err)
	if err := a.Confirm(t.Context(), "p0"); !errors.Is(err, ErrNotHeld) {
		t.Errorf("got %v", err)
	}
	f.await("[a a a a] 4 4")
	check(t, a.Confirm(t.Context(), "p0"))
}

func TestGroupRefusals(t *testing.T) {
	for name, test := range map[string]struct {
		prepare func(*fleet)
		want    string
	}{
		"a foreign consumer": {func(f *fleet) {
			kafkatest.Client(f, f.cluster, kgo.ConsumerGroup("job"), kgo.ConsumeTopics("left"))
			_, err := f.fake.WaitGroupStable(f.Context(), "job", 1)
			check(f, err)
		}, "another application"},
		"not authorized": {func(f *fleet) {
			f.fake.Fault(kfake.Fault{Group: "job", Err: kerr.GroupAuthorizationFailed, Count: -1})
		}, "grant"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t)
			test.prepare(f)
			select {
			case err := <-f.join("a").Failed():
				kafkatest.WantPermanent(t, err, `"job"`, test.want)
			case <-time.After(kafkatest.Patience):
				t.Fatal("no failure")
			}
		})
	}
}

func TestKindComesFromTheTopicAndNotTheName(t *testing.T) {
	b := balancer{kindOf: func(topic string) int { return len(topic) }}
	tasks := tasksOf(map[string][]int32{"in": {0, 2}, "x": {1, 3}}, func(_ string, partition int32) string { return fmt.Sprint("t", partition) })
	if got := fmt.Sprint(b.byKind(tasks)); got != "[[t1 t3] [t0 t2]]" {
		t.Errorf("got %s", got)
	}
}

// TestPlace starts from random owners and plays both rounds of a rebalance.
func TestPlace(t *testing.T) {
	for seed := range uint64(3000) {
		random := rand.New(rand.NewPCG(seed, 0))
		members, owners := 1+random.IntN(6), map[string]int{}
		kinds := make([][]string, 2)
		for k, kind := range "rs" {
			for i := range random.IntN(10) {
				task := fmt.Sprint(string(kind), i)
				if kinds[k] = append(kinds[k], task); random.IntN(4) > 0 {
					owners[task] = random.IntN(members)
				}
			}
		}
		first := place(kinds, owners, members)
		kept := maps.Clone(first)
		maps.DeleteFunc(kept, func(task string, member int) bool { owner, owned := owners[task]; return owned && owner != member })
		second := place(kinds, kept, members)
		counts := map[string][]int{"r": make([]int, members), "s": make([]int, members), "": make([]int, members)}
		for _, task := range slices.Concat(kinds...) {
			if owner, owned := kept[task]; owned && second[task] != owner {
				t.Fatalf("seed %d: the second round moves %s: %v, then %v", seed, task, kept, second)
			}
			counts[task[:1]][second[task]]++
			counts[""][second[task]]++
		}
		for kind, count := range counts {
			if slices.Max(count)-slices.Min(count) > 1 {
				t.Fatalf("seed %d: kind %q is spread as %v", seed, kind, count)
			}
		}
		if third := place(kinds, second, members); !maps.Equal(third, second) {
			t.Fatalf("seed %d: a balanced group moves from %v to %v", seed, second, third)
		}
	}
}
