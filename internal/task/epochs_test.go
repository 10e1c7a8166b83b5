package task

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"tidemark/internal/oracle"
	"tidemark/internal/record"
	"tidemark/internal/retry"
	"tidemark/internal/source"
	"tidemark/internal/value"
)

// brokers is the state of a Kafka that has epochs, quotas and unreplicated records.
type brokers struct {
	rewrittenFrom atomic.Int64 // records from this offset on are of a second epoch, if it is not 0
	unreplicated  int64
	throttled     atomic.Bool
}

type brokerLog struct {
	source.Log
	*brokers
	err error
}

func (b *brokers) serve(s *simulation) {
	earlier := s.adapt
	s.adapt = func(o *owner, deps *Dependencies) {
		if earlier != nil {
			earlier(o, deps)
		}
		plain := deps.NewLog
		deps.NewLog = func() source.Log { return &brokerLog{Log: plain(), brokers: b} }
	}
}

func (b *brokers) epochBefore(offset int64) source.Epoch {
	if from := b.rewrittenFrom.Load(); from > 0 && offset > from {
		return 2
	}
	return 1
}

func (l *brokerLog) Resume(partition record.InputPartition, offset int64, identity string, epoch source.Epoch) {
	if l.Open(partition, offset, identity); epoch != l.epochBefore(offset) {
		l.err = retry.Permanent(errors.New("the leader says that it was truncated"))
	}
}

func (l *brokerLog) Next(ctx context.Context, wanted []record.InputPartition, wait time.Duration) (*source.Chunk, error) {
	if l.err != nil {
		return nil, l.err
	}
	chunk, err := l.Log.Next(ctx, wanted, wait)
	if chunk != nil {
		chunk.Epoch = l.epochBefore(chunk.Next)
	}
	return chunk, err
}

func (l *brokerLog) TrueEnd(ctx context.Context, partition record.InputPartition) (int64, error) {
	extent, err := l.Locate(ctx, partition, value.Beginning)
	return extent.End + l.unreplicated, err
}

func (l *brokerLog) Throttled() bool { return l.throttled.Load() }

func TestLogRewrittenWhileTheTaskWasDownStopsIt(t *testing.T) {
	terminate := func(o *owner) { o.cancel(errors.New("SIGTERM")) }
	for name, test := range map[string]struct {
		stop     func(*owner)
		from     int64
		interval time.Duration
		want     string
	}{
		"before the checkpoint":     {terminate, 20, time.Hour, "the leader says"},
		"within the journal":        {(*owner).crash, 20, time.Hour, "was truncated to offset"},
		"not at all, after a stop":  {terminate, 0, time.Hour, ""},
		"not at all, after a crash": {(*owner).crash, 0, 4 * time.Second, ""},
	} {
		t.Run(name, func(t *testing.T) {
			s, b := steadyJob(t, oracle.Makers[0](rand.New(rand.NewPCG(1, 1))), 0), new(brokers)
			s.spec.CheckpointInterval = test.interval
			b.serve(s)
			s.play(t, func() {
				s.after(30*time.Second+time.Second/4, func() {
					b.rewrittenFrom.Store(test.from)
					test.stop(s.kafka.owners[ID{}])
				})
			})
			if got := strings.Join(s.problems, "\n"); !strings.Contains(got, test.want) || test.want == "" && got != "" {
				t.Errorf("got %.300q, want %q", got, test.want)
			}
		})
	}
}

func TestAQuotaShowsInTheStatusWhileItLasts(t *testing.T) {
	s, b := steadyJob(t, oracle.Makers[0](rand.New(rand.NewPCG(1, 1))), 0), new(brokers)
	published := s.watchStatus()
	b.serve(s)
	s.play(t, func() {
		s.after(10*time.Second, func() { b.throttled.Store(true) })
		s.after(10*time.Second, func() { b.throttled.Store(false) })
	})
	throttled := func(status Status) bool { return status.Throttled }
	if all := *published; !slices.ContainsFunc(all, throttled) || throttled(all[len(all)-1]) {
		t.Error("the quota was never shown, or still is")
	}
}

func TestBoundedRunTakesNoPartitionForQuietWhileRecordsAreOnTheirWay(t *testing.T) {
	for unreplicated := range int64(2) {
		s := steadyJob(t, windowsOf("Tumbling(second, 10)"), 0)
		s.spec.Bounded = true
		(&brokers{unreplicated: unreplicated}).serve(s)
		synctest.Test(t, func(t *testing.T) {
			time.Sleep(time.Until(s.kafka.lastVisible.Add(time.Minute)))
			o := &owner{simulation: s, id: ID{}}
			s.kafka.owners[o.id] = o
			status, err := Run(t.Context(), s.spec, o.deps(), o.id)
			if whole := status.CompleteBefore > value.TimeOf(s.kafka.lastVisible)+10*value.Second; err != nil || whole != (unreplicated == 0) {
				t.Errorf("with %d records not yet replicated, results are complete before %s: %v", unreplicated, status.CompleteBefore, err)
			}
		})
	}
}
