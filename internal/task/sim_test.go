package task

// The simulation runs real tasks, engines and plans against fake servers, on the fake clock of
// testing/synctest. Every call to a server is a chance to crash, freeze, move the task, lose the
// request or its reply, or take Redis back in time. Meanwhile sinks reject rows, partitions are added,
// reference data changes and high watermarks stall. What Redis holds in the end must be what the oracle
// computes from the log and from the journal that survived.

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"tidemark/internal/oracle"
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/sink"
	"tidemark/internal/source"
	"tidemark/internal/value"
)

var (
	seeds     = flag.Int("seeds", 400, "how many seeds to simulate")
	firstSeed = flag.Int("first-seed", 0, "the first seed to simulate")
)

// safeguard is a mechanism that a simulation can take out, to show that it would notice.
type safeguard string

const (
	theJournal      safeguard = "journal"
	theStamp        safeguard = "stamp"
	theFence        safeguard = "fence"
	thePosition     safeguard = "position"
	theConfirmation safeguard = "confirmation"
)

type simulation struct {
	seed     int
	without  safeguard
	scenario oracle.Scenario
	second   oracle.Scenario // of the second output, if there is one
	rules    oracle.Rules
	plan     *plan.Plan
	spec     *Spec
	log      []*oracle.Event

	added            int32 // the partition that does not exist before addedAt
	addedAt          time.Time
	referenceChanges []time.Time
	rejects          bool // some rows cannot be written: for good under drop, and until mendedAt under retry
	mendedAt         time.Time
	// adapt, if set, changes what each owner of a task is given.
	adapt func(*owner, *Dependencies)

	faultRate  float64
	rollbacks  bool
	unchecked  bool // the log is too long for the oracle
	calmAt     time.Time
	incarnated sync.WaitGroup

	sync.Mutex   // guards what follows, and the servers
	kafka        *fakeKafka
	redis        *fakeRedis
	faults       map[string]int
	problems     []string
	stopped      bool // as a job that appends must when Redis has lost its state
	down         bool // every request that can be lost is
	largestState int
	idleSpecs    []*Spec
}

func (s *simulation) complain(format string, args ...any) {
	s.problems = append(s.problems, fmt.Sprintf(format, args...))
}

func (s *simulation) run() {
	ctx, stop := context.WithCancel(context.Background())
	s.calmAt = s.kafka.lastVisible.Add(10 * time.Second)
	time.Sleep(time.Until(oracle.Origin.Go()) + time.Duration(s.seed%4)*15*time.Second)
	s.startTasks(ctx)
	time.Sleep(max(time.Until(s.calmAt), 0) + 90*time.Second)
	stop()
	s.incarnated.Wait()
	if !s.stopped && !s.unchecked {
		s.check()
	}
}

func (s *simulation) startTasks(ctx context.Context) {
	var tasks []ID
	for _, partition := range s.kafka.partitions {
		if id := Of(s.plan, partition); !slices.Contains(tasks, id) {
			tasks = append(tasks, id)
			rng := rand.New(rand.NewPCG(uint64(s.seed), uint64(10+len(tasks))))
			s.incarnated.Go(func() {
				time.Sleep(time.Until(s.createdAt(partition)))
				s.place(ctx, id, rng)
			})
		}
	}
}

// place does the consumer group's work: whenever the task's owner is gone, it starts another.
func (s *simulation) place(ctx context.Context, id ID, rng *rand.Rand) {
	for ctx.Err() == nil {
		time.Sleep(time.Duration(rng.Int64N(int64(3 * time.Second))))
		running, cancel := context.WithCancelCause(ctx)
		owner := &owner{simulation: s, id: id, seed: rng.Uint64(), cancel: cancel, gone: make(chan struct{})}
		s.Lock()
		s.kafka.owners[id] = owner
		spec := s.takeSpec()
		s.Unlock()
		s.incarnated.Go(func() {
			_, err := Run(running, spec, owner.deps(), id)
			s.Lock()
			defer s.Unlock()
			s.idleSpecs = append(s.idleSpecs, spec)
			switch {
			case err == nil || owner.crashed:
				owner.leave()
			case slices.ContainsFunc(s.spec.Outputs, func(o OutputSpec) bool { return o.Appends }) &&
				strings.Contains(err.Error(), "Redis lost the job's state"):
				s.stopped = true
			default:
				s.complain("task %s failed: %v", id, err)
			}
		})
		select {
		case <-owner.gone:
		case <-ctx.Done():
		}
	}
}

// takeSpec gives a spec whose plan is built once and handed from owner to owner, since planning would be a
// quarter of a seed's cost. Staged tests get the one spec that an instance's tasks share.
func (s *simulation) takeSpec() (spec *Spec) {
	if s.adapt != nil {
		return s.spec
	}
	if last := len(s.idleSpecs) - 1; last >= 0 {
		spec, s.idleSpecs = s.idleSpecs[last], s.idleSpecs[:last]
		return spec
	}
	spec = new(*s.spec)
	spec.NewPlan = sync.OnceValues(s.spec.NewPlan)
	return spec
}

// owner is one instance's hold on one task. It stands between the task and the servers, and injects the faults.
type owner struct {
	*simulation
	id          ID
	seed, calls uint64
	disks       uint64
	cancel      context.CancelCauseFunc
	gone        chan struct{}
	crashed     bool
	frozenUntil time.Time
}

func (o *owner) deps() *Dependencies {
	deps := &Dependencies{
		NewLog: func() source.Log { return &fakeLog{owner: o, readers: map[record.InputPartition]*fakeReader{}} },
		NewSink: func(output int, writer sink.Writer) (sink.Sink, error) {
			return &fakeSink{owner: o, output: output, writer: writer, receipt: writer.Owner + strconv.Itoa(output)}, nil
		},
		NewLetters: func(writer sink.Writer) sink.DeadLetterWriter {
			return &fakeSink{owner: o, writer: writer, receipt: writer.Owner + "letters"}
		},
		References: fakeReferences{o}, Log: slog.New(slog.DiscardHandler), Publish: func(Status) {},
		EmitRows: func() int { return 2 + int(o.seed%8) },
		Store:    o, Group: o, Shuffle: o, NewDisk: o.newDisk,
		Now: func(context.Context) (value.Time, error) { return value.TimeOf(time.Now()), nil },
	}
	if o.adapt != nil {
		o.adapt(o, deps)
	}
	return deps
}

func (o *owner) leave() {
	if o.kafka.owners[o.id] == o {
		delete(o.kafka.owners, o.id)
		close(o.gone)
	}
}

var errOutage = errors.New("connection reset")

// call takes a request to a server. Unless it is reliable, the request or its reply may be lost.
func (o *owner) call(ctx context.Context, reliable bool, serve func(*rand.Rand) error) error {
	o.Lock()
	o.calls++
	rng := rand.New(rand.NewPCG(o.seed, o.calls))
	o.Unlock()
	// Calls land at distinct instants, so a seed always gives the same order of them.
	time.Sleep(time.Duration(1 + rng.Int64N(int64(20*time.Millisecond))))
	o.Lock()
	defer o.Unlock()
	fault := o.injectFault(rng, reliable)
	if frozen := time.Until(o.frozenUntil); frozen > 0 {
		o.Unlock()
		time.Sleep(frozen + time.Duration(rng.Int64N(int64(time.Millisecond))))
		o.Lock()
	}
	switch {
	case o.crashed:
		return context.Canceled
	case ctx.Err() != nil:
		return ctx.Err()
	case fault == "lost request", o.down && !reliable:
		return errOutage
	}
	err := serve(rng)
	switch fault {
	case "lost reply":
		return errOutage
	case "crash after":
		o.crash()
		return context.Canceled
	}
	return err
}

func (o *owner) injectFault(rng *rand.Rand, reliable bool) string {
	rate := o.faultRate
	if !reliable {
		rate *= 4
	}
	if !time.Now().Before(o.calmAt) || rng.Float64() >= rate {
		return ""
	}
	fault := []string{"crash", "crash after", "freeze", "move", "rollback", "lost request", "lost reply"}[rng.IntN(7)]
	switch {
	case fault == "crash":
		o.crash()
	case fault == "freeze":
		pause := time.Duration(rng.Int64N(int64(20 * time.Second)))
		o.frozenUntil = time.Now().Add(pause)
		o.leave()
		time.AfterFunc(pause+time.Duration(rng.Int64N(int64(5*time.Second))), func() { o.cancel(ErrLost) })
	case fault == "move":
		o.cancel(errors.New("revoked"))
	case fault == "rollback" && o.rollbacks:
		o.redis.rollBack(rng)
	case fault == "rollback", reliable && strings.HasPrefix(fault, "lost"):
		return ""
	}
	o.faults[fault]++
	return fault
}

func (o *owner) crash() {
	o.crashed = true
	o.cancel(ErrLost)
	o.leave()
}

func simulate(t *testing.T, seed int, without safeguard) *simulation {
	s, err := newSimulation(seed, without)
	if err != nil {
		t.Fatalf("seed %d: %v", seed, err)
	}
	synctest.Test(t, func(*testing.T) { s.run() })
	return s
}

func TestSimulatedFaultsChangeNoResult(t *testing.T) {
	faults, shapes, stopped, failed := map[string]int{}, map[plan.Shape]int{}, 0, 0
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		s := simulate(t, seed, "")
		if len(s.problems) > 0 {
			t.Errorf("seed %d, shape %d, %+v, %+v, faults %v\n%s\n%s", seed, s.plan.Shape, s.rules, s.spec.Outputs, s.faults, s.query(), s.problems[0])
			if failed++; failed == 5 {
				t.FailNow()
			}
		}
		for fault, n := range s.faults {
			faults[fault] += n
		}
		if shapes[s.plan.Shape]++; s.stopped {
			stopped++
		}
	}
	t.Logf("faults %v; seeds by shape %v; %d stopped because Redis lost an appending job's state", faults, shapes, stopped)
	if *seeds >= 100 && (len(faults) < 14 || faults["spill"] < *seeds/4 || len(shapes) < 3 || stopped > *seeds/8) {
		t.Error("the simulation has lost coverage")
	}
}

func TestSimulationCatchesEachMissingSafeguard(t *testing.T) {
	for _, without := range []safeguard{theJournal, theStamp, theFence, thePosition} {
		seed := 0
		for ; seed < 400; seed++ {
			if s := simulate(t, seed, without); len(s.problems) > 0 {
				t.Logf("without the %s, seed %d: %s", without, seed, s.problems[0])
				break
			}
		}
		if seed == 400 {
			t.Errorf("nothing went wrong without the %s", without)
		}
	}
}
