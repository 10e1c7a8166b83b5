package task

// These tests use the simulation's servers with no random faults, and stage one mishap each.

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"tidemark/internal/oracle"
	kafkasink "tidemark/internal/sink/kafka"
	"tidemark/internal/value"
)

// steadyJob runs a scenario over one partition that gets an event every half second for a minute.
func steadyJob(t *testing.T, scenario oracle.Scenario, receivers int) *simulation {
	t.Helper()
	s := &simulation{scenario: scenario, rules: oracle.Rules{Late: value.Second}, faults: map[string]int{}}
	options := scenario.Options()
	options.Repartition, options.OneTask = receivers, receivers == 0
	if err := s.specify(options, OutputSpec{}, 4*time.Second); err != nil {
		t.Fatal(err)
	}
	for i := range int64(120) {
		at := oracle.Origin + value.Time(i)*value.Second/2
		s.log = append(s.log, &oracle.Event{Offset: i, ID: i, K: fmt.Sprint("k", i%20), Own: at, Arrival: at})
	}
	s.kafka, s.redis = newFakeKafka(s, nil, 1, false), newFakeRedis(s)
	return s
}

func windowsOf(window string) oracle.Scenario {
	return oracle.Scenario{Inputs: 1, Query: "SELECT System.Timestamp() AS t, k, COUNT(*) AS n FROM a TIMESTAMP BY ts GROUP BY k, " + window}
}

// play runs a simulation beside a script, which starts when the first event arrives.
func (s *simulation) play(t *testing.T, script func()) {
	synctest.Test(t, func(*testing.T) {
		s.incarnated.Go(func() {
			time.Sleep(time.Until(oracle.Origin.Go()))
			script()
		})
		s.run()
	})
}

// after waits, and then acts on the servers.
func (s *simulation) after(pause time.Duration, act func()) {
	time.Sleep(pause)
	s.Lock()
	defer s.Unlock()
	act()
}

// watchStatus keeps every status that is published.
func (s *simulation) watchStatus() *[]Status {
	var published []Status
	s.adapt = func(_ *owner, deps *Dependencies) {
		deps.Publish = func(status Status) { s.after(0, func() { published = append(published, status) }) }
	}
	return &published
}

type watchedShuffle struct {
	Shuffle
	sent func()
}

func (w watchedShuffle) Send(ctx context.Context, fragments []kafkasink.Fragment) error {
	defer w.sent()
	return w.Shuffle.Send(ctx, fragments)
}

// A sender freezes, and its successor sends some rows. Redis then loses the takeover in a failover, and the first
// sender wakes to find its claim standing. Receivers skip its partial aggregates, which overlap those rows.
func TestSenderThatWakesAfterRedisForgotItsSuccessorLeavesNoGap(t *testing.T) {
	sender := ID{Kind: Sender}
	stage := func(without safeguard, shuffleBatches int) []string {
		s := steadyJob(t, oracle.Makers[0](rand.New(rand.NewPCG(1, 1))), 2)
		s.without = without
		var first *owner
		var beforeTakeover int
		s.adapt = func(o *owner, deps *Dependencies) {
			sent := 0
			deps.Shuffle = watchedShuffle{o, func() {
				s.after(0, func() {
					switch sent++; {
					case first == nil && sent == 3:
						first, beforeTakeover, o.frozenUntil = o, len(s.redis.writes), time.Now().Add(15*time.Second)
						o.leave()
						time.AfterFunc(35*time.Second, func() { o.cancel(ErrLost) })
					case o != first && sent == shuffleBatches && beforeTakeover > 0:
						s.redis.writes, beforeTakeover, o.frozenUntil = s.redis.writes[:beforeTakeover], 0, time.Now().Add(40*time.Second)
						s.redis.rebuild()
					}
				})
			}}
		}
		if s.play(t, func() {}); first == nil || first.id != sender || beforeTakeover != 0 {
			t.Fatal("the takeover was not staged")
		}
		return s.problems
	}
	gaps := 0
	for shuffleBatches := 1; shuffleBatches <= 3; shuffleBatches++ {
		if problems := stage("", shuffleBatches); len(problems) > 0 {
			t.Errorf("after %d shuffle batches: %s", shuffleBatches, problems[0])
		}
		if problems := stage(theConfirmation, shuffleBatches); len(problems) > 0 && strings.Contains(problems[0], "is missing") {
			gaps++
		}
	}
	if gaps == 0 {
		t.Error("there is no gap even when the group confirms every sender, so this test no longer stages one")
	}
}

func TestRestartOfABlockedTaskWritesNoLaterRow(t *testing.T) {
	s := steadyJob(t, windowsOf("Tumbling(second, 1)"), 0)
	s.unchecked, s.rejects, s.mendedAt = true, true, oracle.Origin.Go().Add(time.Hour)
	published := s.watchStatus()
	watch := s.adapt
	s.adapt = func(o *owner, deps *Dependencies) {
		watch(o, deps)
		deps.EmitRows = func() int { return 1000 }
	}
	blocked := func() bool { return (*published)[len(*published)-1].Phase == Blocked }
	s.play(t, func() {
		var written int
		s.after(30*time.Second, func() { written = len(s.redis.data.documents) })
		for _, restart := range []func(*owner){(*owner).crash, func(o *owner) { o.cancel(errors.New("SIGTERM")) }} {
			s.after(0, func() { restart(s.kafka.owners[ID{}]) })
			s.after(20*time.Second, func() {
				if now := len(s.redis.data.documents); now != written || !blocked() {
					t.Errorf("%d documents before the restart and %d after; blocked: %v", written, now, blocked())
				}
			})
		}
	})
}

func TestOutageThatEndsInARestoreLeavesTheStatus(t *testing.T) {
	s := steadyJob(t, oracle.Makers[0](rand.New(rand.NewPCG(1, 1))), 0)
	published := s.watchStatus()
	s.play(t, func() {
		s.after(10*time.Second, func() { s.down = true })
		s.after(10*time.Second, func() {
			s.down, s.redis.writes = false, nil
			s.redis.rebuild()
		})
	})
	if !slices.ContainsFunc(*published, func(status Status) bool { return status.Problem != "" }) {
		t.Error("the outage was never shown")
	}
	if last := (*published)[len(*published)-1]; last.Restores == 0 || last.Problem != "" || len(s.problems) > 0 {
		t.Errorf("after %d restores the status says %q; %v", last.Restores, last.Problem, s.problems)
	}
}
