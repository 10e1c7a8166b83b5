// Package assign places a job's tasks on its instances, through a Kafka consumer group.
//
// A task is a set of partitions that one instance must read together. Every instance joins the group, and the
// group's leader runs our balancer, which moves only whole tasks. The group decides who runs what and nothing
// else: its client never fetches, and records are read by source/kafka.
package assign

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tidemark/internal/kafkaconn"
	"tidemark/internal/ratelog"
	"tidemark/internal/retry"
)

const (
	defaultSession   = 10 * time.Second
	eventHubsSession = 30 * time.Second       // the least that Event Hubs advises
	heartbeatEvery   = 500 * time.Millisecond // members learn of a rebalance only from a heartbeat
	partitionsEvery  = 3 * time.Second        // how often the group's leader looks for added partitions
	warnEvery        = 10 * time.Second
	coordinatorWait  = 3 * time.Second
)

// ErrNotHeld means that the group does not, or not certainly, give a task to this member.
var ErrNotHeld = errors.New("the consumer group does not confirm that this instance holds the task")

// Config describes a membership. The callbacks may run before Join returns.
type Config struct {
	Name           string
	Topics         []string
	SessionTimeout time.Duration
	// Data is shown to those who describe the group.
	Data []byte
	// TaskOf names the task that a partition belongs to, or gives "" for none.
	TaskOf func(topic string, partition int32) string
	// KindOf gives the kind of the tasks that read a topic. Each kind is spread evenly over the members, the lowest
	// first. All topics of one task must have the same kind. Nil means that there is one kind.
	KindOf func(topic string) int
	// Assigned is called once when the member gains a task, and must not block.
	Assigned func(task string)
	// Revoked returns once the task has stopped. If lost, another member may be running it already.
	// Calls for different tasks run at the same time. It may call Commit, but not Leave.
	Revoked func(task string, lost bool)
	Log     *slog.Logger
}

// Group is a membership of the consumer group that places tasks on instances. It never fetches.
type Group struct {
	cfg      Config
	cluster  *kafkaconn.Cluster
	client   *kgo.Client
	joined   atomic.Bool
	failed   chan error
	warnings *ratelog.Logger

	mu    sync.Mutex
	held  map[string]string  // task to the member id that it was given to
	owned map[string][]int32 // the member's partitions, by topic
}

// Join starts joining the group and returns at once. The member rejoins by itself after an outage.
func Join(ctx context.Context, cluster *kafkaconn.Cluster, cfg Config) (*Group, error) {
	if _, err := cluster.Partitions(ctx, cfg.Topics...); err != nil {
		return nil, err
	}
	session := cmp.Or(cfg.SessionTimeout, defaultSession)
	if cluster.EventHubs() {
		session = max(session, eventHubsSession)
	}
	g := &Group{cfg: cfg, cluster: cluster, failed: make(chan error, 1), held: map[string]string{}, owned: map[string][]int32{}}
	g.warnings = ratelog.New(cfg.Log, warnEvery)
	client, err := cluster.NewClient(
		kgo.ConsumerGroup(cfg.Name),
		kgo.Balancers(balancer{kgo.CooperativeStickyBalancer(), cfg.TaskOf, cfg.KindOf, cfg.Data}),
		kgo.SessionTimeout(session),
		kgo.HeartbeatInterval(min(heartbeatEvery, session/4)),
		kgo.MetadataMaxAge(partitionsEvery),
		kgo.DisableAutoCommit(),
		kgo.OnPartitionsAssigned(g.assigned),
		kgo.OnPartitionsRevoked(func(_ context.Context, _ *kgo.Client, gone map[string][]int32) { g.revoke(gone, false) }),
		kgo.OnPartitionsLost(func(_ context.Context, _ *kgo.Client, gone map[string][]int32) { g.revoke(gone, true) }),
		// With no offsets to start from, the client neither looks any up nor fetches.
		kgo.AdjustFetchOffsetsFn(func(context.Context, map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
			return nil, nil
		}),
		kgo.WithHooks(sessionHook(g.sessionFailed)),
	)
	if err != nil {
		return nil, retry.Permanent(fmt.Errorf("consumer group %q: %w", cfg.Name, err))
	}
	g.client = client
	client.AddConsumeTopics(cfg.Topics...) // only now, so that no callback finds g.client unset
	return g, nil
}

type sessionHook func(error)

// OnGroupManageError implements kgo.HookGroupManageError.
func (h sessionHook) OnGroupManageError(err error) { h(err) }

func (g *Group) sessionFailed(err error) {
	g.joined.Store(false)
	err = g.cluster.Classify(fmt.Errorf("consumer group %q: %w", g.cfg.Name, err))
	if !retry.IsPermanent(err) {
		g.warnings.Failure("out of the consumer group; joining again", err)
		return
	}
	select {
	case g.failed <- err:
	default:
	}
}

func (g *Group) assigned(_ context.Context, client *kgo.Client, gained map[string][]int32) {
	member, _ := client.GroupMetadata()
	g.joined.Store(true)
	// Not only the gained partitions count: a task is stopped when any of its partitions goes, as when the last member
	// that named a topic leaves, and must start again on those that are left.
	for task := range g.changeOwned(gained, nil) {
		g.mu.Lock()
		_, had := g.held[task]
		g.held[task] = member
		g.mu.Unlock()
		if !had {
			g.cfg.Assigned(task)
		}
	}
}

// changeOwned gives the tasks that the member then has partitions of.
func (g *Group) changeOwned(gained, gone map[string][]int32) map[string]map[string][]int32 {
	g.mu.Lock()
	defer g.mu.Unlock()
	for topic, partitions := range gained {
		g.owned[topic] = append(g.owned[topic], partitions...)
	}
	for topic, partitions := range gone {
		g.owned[topic] = slices.DeleteFunc(g.owned[topic], func(partition int32) bool { return slices.Contains(partitions, partition) })
	}
	return tasksOf(g.owned, g.cfg.TaskOf)
}

// Subscribe adds topics to those whose partitions the group gives out.
func (g *Group) Subscribe(topics []string) {
	known := g.client.GetConsumeTopics()
	if fresh := slices.DeleteFunc(slices.Clone(topics), func(topic string) bool { return slices.Contains(known, topic) }); len(fresh) > 0 {
		g.client.AddConsumeTopics(fresh...)
	}
}

func (g *Group) revoke(gone map[string][]int32, lost bool) {
	g.changeOwned(nil, gone)
	if lost {
		g.joined.Store(false)
	}
	var stopping sync.WaitGroup
	for task := range tasksOf(gone, g.cfg.TaskOf) {
		g.mu.Lock()
		_, had := g.held[task]
		if lost {
			delete(g.held, task)
		}
		g.mu.Unlock()
		if had {
			// A task that is given up stays ours until it has stopped, so that its last writes can be confirmed.
			stopping.Go(func() {
				g.cfg.Revoked(task, lost)
				g.mu.Lock()
				defer g.mu.Unlock()
				delete(g.held, task)
			})
		}
	}
	stopping.Wait()
}

// Confirm asks the coordinator whether this member still holds a task. Any error may pass with time.
//
// A task moves only after its member has revoked it or has been expelled, and an expelled member's id is never
// valid again. So it is enough that the coordinator knows the id that the task was given to, even during a rebalance.
func (g *Group) Confirm(ctx context.Context, task string) error {
	ctx, cancel := context.WithTimeout(ctx, coordinatorWait)
	defer cancel()
	request := kmsg.NewPtrHeartbeatRequest()
	request.Group = g.cfg.Name
	request.MemberID, request.Generation = g.client.GroupMetadata()
	if !g.holds(task, request.MemberID) {
		return ErrNotHeld
	}
	response, err := request.RequestWith(ctx, g.client)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil && !errors.Is(err, kerr.RebalanceInProgress) {
		return fmt.Errorf("%w: %v", ErrNotHeld, err) //nolint:errorlint // our own deadline must not pass for the caller's
	}
	if !g.holds(task, request.MemberID) {
		return ErrNotHeld
	}
	return nil
}

func (g *Group) holds(task, member string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	holder, held := g.held[task]
	return held && holder == member
}

// Commit stores offsets for lag tools. It may fail during a rebalance; the next commit makes up for that.
func (g *Group) Commit(ctx context.Context, offsets map[string]map[int32]int64) error {
	ctx, cancel := context.WithTimeout(ctx, coordinatorWait)
	defer cancel()
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group = g.cfg.Name
	request.MemberID, request.Generation = g.client.GroupMetadata()
	for name, partitions := range offsets {
		topic := kmsg.OffsetCommitRequestTopic{Topic: name}
		for number, offset := range partitions {
			partition := kmsg.NewOffsetCommitRequestTopicPartition()
			partition.Partition, partition.Offset = number, offset
			topic.Partitions = append(topic.Partitions, partition)
		}
		request.Topics = append(request.Topics, topic)
	}
	response, err := request.RequestWith(ctx, g.client)
	if err == nil {
		for _, topic := range response.Topics {
			for _, partition := range topic.Partitions {
				err = cmp.Or(err, kerr.ErrorForCode(partition.ErrorCode))
			}
		}
	}
	if err != nil {
		return fmt.Errorf("committing the offsets of consumer group %q: %w", g.cfg.Name, err)
	}
	return nil
}

// ID is the member's id in the group, once it has joined.
func (g *Group) ID() string {
	id, _ := g.client.GroupMetadata()
	return id
}

// Joined reports whether the instance is a member, with or without tasks.
func (g *Group) Joined() bool { return g.joined.Load() }

// Failed gives an error that joining again cannot cure.
func (g *Group) Failed() <-chan error { return g.failed }

// Leave revokes every task, waits for them to stop, and leaves the group, so that others take over at once.
func (g *Group) Leave() {
	g.client.Close()
	g.joined.Store(false)
}
