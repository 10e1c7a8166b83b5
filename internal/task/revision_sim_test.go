package task

// The simulation of revisions draws a query, an edit and a moment. The old revision runs on, is stopped or is killed,
// and instances of the next one take over, under the faults of the main simulation: every call of theirs too is a
// chance to crash, freeze, or take Redis back in time.

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"tidemark/internal/oracle"
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/retry"
	"tidemark/internal/stream"
	"tidemark/internal/value"
)

const (
	theMarks safeguard = "marks"
	theCut   safeguard = "cut"
	theSwap  safeguard = "compare-and-set"
)

type simRevision struct {
	scenario oracle.Scenario
	spec     *Spec
	plan     *plan.Plan
	deployed time.Time
	// manner is what becomes of the revision before it at that moment.
	manner string
	stop   context.CancelCauseFunc
}

type revisionSimulation struct {
	*simulation
	revisions []*simRevision
	sameQuery bool
	running   bool // the queries give running results
	refused   bool
	rebuilder *simRebuilder
}

// simRebuilder is one instance's try at a takeover.
type simRebuilder struct {
	owners []*owner
	ended  bool
}

func (r *simRebuilder) alive() bool {
	return r != nil && !r.ended && !slices.ContainsFunc(r.owners, func(o *owner) bool { return o.crashed || time.Now().Before(o.frozenUntil) })
}

func newRevisionSimulation(seed int, without safeguard, running bool) (*revisionSimulation, error) {
	return newRevisionSimulationOf(seed, without, running, running, func(rng *rand.Rand) oracle.Scenario {
		if running {
			return drawRunning(rng)
		}
		return oracle.Random(rng, rng.IntN(len(oracle.Makers)))
	})
}

// newRevisionSimulationOf draws each edit's query. Unless it draws the first too, that goes by the seed.
func newRevisionSimulationOf(seed int, without safeguard, running, drawsFirst bool, draw func(*rand.Rand) oracle.Scenario) (*revisionSimulation, error) {
	rng := rand.New(rand.NewPCG(uint64(seed), 5))
	s := &revisionSimulation{sameQuery: rng.IntN(2) == 0, running: running, simulation: &simulation{
		seed: seed, without: without, rules: oracle.RandomRules(rng), faults: map[string]int{},
		faultRate: []float64{0, 0.001, 0.003, 0.01}[rng.IntN(4)], rollbacks: rng.IntN(2) == 0,
	}}
	s.rules.Late = min(s.rules.Late, 9*value.Second)
	scenario, appends, inputs, shuffles := oracle.Random(rng, seed), rng.IntN(2) == 0, 1, false
	if drawsFirst {
		scenario = draw(rng)
	}
	for count := 2 + rng.IntN(2); len(s.revisions) < count && (s.sameQuery || len(s.revisions) < 2); {
		for perKey := scenario.PerKey; !s.sameQuery && len(s.revisions) > 0; {
			if scenario = draw(rng); scenario.PerKey == perKey {
				break
			}
		}
		r, err := s.drawRevision(rng, scenario, appends)
		if err != nil {
			return nil, err
		}
		s.revisions, inputs, shuffles = append(s.revisions, r), max(inputs, scenario.Inputs), shuffles || r.plan.Receivers > 0
	}
	partitions := 1 + rng.IntN(3)
	s.log = oracle.RandomLog(rng, 30+rng.IntN(60), inputs, partitions, true)
	s.plan, s.spec = &plan.Plan{Inputs: make([]*plan.Input, inputs)}, s.revisions[0].spec
	s.kafka, s.redis = newFakeKafka(s.simulation, rng, partitions, (!shuffles || !s.rollbacks) && !s.rules.BrokerStamped), newFakeRedis(s.simulation)
	moments := []time.Time{s.someTime(rng), s.someTime(rng)}
	slices.SortFunc(moments, time.Time.Compare)
	for i, r := range s.revisions[1:] {
		r.deployed, r.manner = moments[i], []string{"rolling", "rolling", "stopped", "killed"}[rng.IntN(4)]
	}
	return s, nil
}

func (s *revisionSimulation) drawRevision(rng *rand.Rand, scenario oracle.Scenario, appends bool) (r *simRevision, err error) {
	options := scenario.Options()
	for i := range options.Inputs {
		options.Inputs[i].Topic = options.Inputs[i].Name
	}
	switch shape := rng.IntN(3); {
	case shape == 0 && scenario.Keyed:
		for i := range options.Inputs {
			options.Inputs[i].PartitionKey = "k"
		}
	case shape == 1 && scenario.Keyed && !scenario.PerKey:
		options.Repartition = 2 + rng.IntN(2)
	case shape < 2 && scenario.Global:
		options.Repartition = 2 + shape*(len(s.revisions)%2)
	default:
		options.OneTask = true
	}
	output, number := OutputSpec{Appends: appends, ID: []string{"t", "k", "n"}}, len(s.revisions)+1
	if scenario.Provisional && !appends && rng.IntN(2) == 0 {
		output.Provisional = time.Second
	}
	if s.running {
		output.RowID = output.ID
	}
	if s.running && s.sameQuery {
		output.Destination = strconv.Itoa(number) // so that kept state is written again too
	}
	// One more aggregate changes no row, but the last window is rebuilt while the steps before it are kept.
	if last := strings.LastIndex(scenario.Query, "GROUP BY"); last >= 0 && !strings.Contains(scenario.Query[last:], "SELECT") && !s.running && rng.IntN(2) == 0 {
		joiner := map[bool]string{false: " HAVING ", true: " AND "}[strings.Contains(scenario.Query[last:], "HAVING")]
		scenario.Query += fmt.Sprintf("%sMAX(LEN(k) + %d) > 0", joiner, number)
	}
	r = &simRevision{scenario: scenario, spec: &Spec{
		Job: "sim", Run: "sim", Broker: true, From: value.Beginning, To: value.Never, Revision: number, Definition: []byte(strconv.Itoa(number)),
		NewPlan: func() (*plan.Plan, error) { return plan.Build(scenario.Query, options) },
		Rules:   stream.Rules{OutOfOrder: s.rules.OutOfOrder, LateArrival: s.rules.Late, Drop: s.rules.Drop},
		Outputs: []OutputSpec{output}, CheckpointInterval: time.Duration(1+rng.IntN(20)) * time.Second,
	}}
	r.plan, err = r.spec.NewPlan()
	return r, err
}

// standing is the revision that Redis names, or 0. The caller holds the lock.
func (s *revisionSimulation) standing() (revision int, paused bool) {
	m, _ := parseMetadata(s.redis.data.runMetadata)
	if s.redis.data.runMetadata.Bytes == nil {
		return 0, false
	}
	return max(m.Revision, 1), m.Pause != ""
}

func (s *revisionSimulation) run() {
	ctx, stop := context.WithCancel(context.Background())
	s.calmAt = s.kafka.lastVisible.Add(10 * time.Second)
	time.Sleep(time.Until(oracle.Origin.Go()))
	for i, r := range s.revisions {
		time.Sleep(time.Until(r.deployed))
		switch r.manner {
		case "stopped":
			s.revisions[i-1].stop(errors.New("SIGTERM"))
		case "killed":
			s.revisions[i-1].stop(ErrLost)
		}
		deployment, end := context.WithCancelCause(ctx)
		r.stop = end
		for n, id := range tasksOf(r.plan, s.partitionsOf(r)) {
			s.incarnated.Go(func() { s.place(deployment, r, id, rand.New(rand.NewPCG(uint64(s.seed), uint64(100*i+n)))) })
		}
		s.incarnated.Go(func() { s.takeOver(deployment, r, rand.New(rand.NewPCG(uint64(s.seed), uint64(100*i+99)))) })
	}
	time.Sleep(max(time.Until(s.calmAt), 0) + 100*time.Second)
	stop()
	s.incarnated.Wait()
	switch {
	case s.stopped || s.refused:
	case s.running:
		s.checkRunning()
	default:
		s.check()
	}
}

// place runs a task whenever its revision stands and its last owner has gone.
func (s *revisionSimulation) place(ctx context.Context, r *simRevision, id ID, rng *rand.Rand) {
	for ctx.Err() == nil {
		time.Sleep(time.Duration(rng.Int64N(int64(2 * time.Second))))
		s.Lock()
		if standing, _ := s.standing(); standing != r.spec.Revision && standing != 0 || ctx.Err() != nil {
			s.Unlock()
			continue
		}
		running, cancel := context.WithCancelCause(ctx)
		member := id
		member.Input += 10 * r.spec.Revision // revisions do not share tasks
		o := &owner{simulation: s.simulation, id: member, seed: rng.Uint64(), cancel: cancel, gone: make(chan struct{})}
		s.kafka.owners[member] = o
		s.Unlock()
		s.incarnated.Go(func() {
			_, err := Run(running, r.spec, s.deps(o, r), id)
			s.Lock()
			defer s.Unlock()
			if o.leave(); !o.crashed && !errors.Is(err, ErrOtherRevision) {
				s.judge(fmt.Sprint("task ", id), err)
			}
		})
		select {
		case <-o.gone:
		case <-ctx.Done():
		}
	}
}

func (s *revisionSimulation) judge(who string, err error) {
	switch {
	case err == nil || errors.Is(err, context.Canceled):
	case s.spec.Outputs[0].Appends && strings.Contains(err.Error(), "Redis lost the job's state"):
		s.stopped = true
	case s.revisions[0].scenario.PerKey && strings.Contains(err.Error(), "a time of its own"):
		s.refused = true
	default:
		s.complain("%s failed: %v", who, err)
	}
}

// takeOver starts a takeover whenever an earlier revision stands and nobody is at it.
func (s *revisionSimulation) takeOver(ctx context.Context, r *simRevision, rng *rand.Rand) {
	for ; ctx.Err() == nil; time.Sleep(time.Duration(rng.Int64N(int64(2 * time.Second)))) {
		s.Lock()
		if standing, _ := s.standing(); standing == 0 || standing >= r.spec.Revision || s.rebuilder.alive() || s.refused || s.stopped || len(s.problems) > 0 {
			s.Unlock()
			continue
		}
		rebuilder, seed := new(simRebuilder), rng.Uint64()
		s.rebuilder = rebuilder
		s.Unlock()
		running, cancel := context.WithCancelCause(ctx)
		opened := map[ID]uint64{}
		open := func(id ID) *owner {
			s.Lock()
			defer s.Unlock()
			opened[id]++
			o := &owner{simulation: s.simulation, id: ID{Input: -1}, cancel: cancel, disks: seed % 8}
			o.seed = seed + opened[id]<<32 + uint64(id.Kind)<<16 + uint64(id.Input)<<8 + uint64(id.Partition)
			rebuilder.owners = append(rebuilder.owners, o)
			return o
		}
		takeover := &Takeover{
			Spec: r.spec, Archive: simArchive{open(ID{})}, Report: func(Progress) {},
			Open: func(id ID) (*Dependencies, func(), error) { return s.deps(open(id), r), func() {}, nil },
			InputPartitions: func(_ context.Context, definition []byte, _ record.TopicNumbers) ([]record.InputPartition, record.TopicNumbers, error) {
				of := s.revisionOf(definition)
				return slices.DeleteFunc(s.partitionsOf(of), func(p record.InputPartition) bool { return p.Input == len(of.plan.Inputs) }), nil, nil
			},
			OldRunning: func(context.Context) bool { return r.manner == "rolling" && s.revisions[1].manner == "rolling" },
		}
		s.incarnated.Go(func() {
			err := takeover.Run(running)
			s.Lock()
			defer s.Unlock()
			rebuilder.ended = true
			s.judge("the takeover", err)
		})
		s.incarnated.Go(func() { s.resignOnceReplaced(running, rebuilder, cancel) })
	}
}

// resignOnceReplaced does what an instance does a moment after it wakes to find that another has been elected.
func (s *revisionSimulation) resignOnceReplaced(ctx context.Context, rebuilder *simRebuilder, cancel context.CancelCauseFunc) {
	for wasReplaced, ended := false, false; !ended && retry.Sleep(ctx, 200*time.Millisecond) == nil; {
		s.Lock()
		replaced := s.rebuilder != rebuilder && rebuilder.alive()
		if ended = rebuilder.ended; replaced && wasReplaced {
			cancel(context.Canceled)
		}
		wasReplaced = replaced
		s.Unlock()
	}
}

func (s *revisionSimulation) revisionOf(definition []byte) *simRevision {
	number, _ := strconv.Atoi(string(definition))
	return s.revisions[number-1]
}

func (s *revisionSimulation) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "seed %d, %+v, %d partitions, faults %v", s.seed, s.rules, len(s.kafka.partitions)/len(s.plan.Inputs), s.faults)
	for _, r := range s.revisions {
		fmt.Fprintf(&b, "\n%s %s %s %+v: %.40s ... %s", r.manner, r.plan.Shape, r.scenario.Name, r.spec.Outputs[0], r.scenario.Query, r.scenario.Query[max(len(r.scenario.Query)-90, 0):])
	}
	return b.String()
}

func simulateRevisions(t *testing.T, seed int, without safeguard) *revisionSimulation {
	s, err := newRevisionSimulation(seed, without, false)
	if err != nil {
		t.Fatalf("seed %d: %v", seed, err)
	}
	synctest.Test(t, func(*testing.T) { s.run() })
	return s
}

func TestRevisionsLeaveNoGapAndNoRepeat(t *testing.T) {
	faults, changes, unchecked, failed := map[string]int{}, map[string]int{}, 0, 0
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		s := simulateRevisions(t, seed, "")
		if len(s.problems) > 0 {
			t.Errorf("%s\n%s", s, s.problems[0])
			if failed++; failed == 5 {
				t.FailNow()
			}
		}
		for fault, n := range s.faults {
			faults[fault] += n
		}
		if changes[s.revisions[0].plan.Shape.String()+" to "+s.revisions[1].plan.Shape.String()]++; s.stopped || s.refused {
			unchecked++
		}
	}
	t.Logf("faults %v; %v; %d refused, or stopped because Redis lost the job's state", faults, changes, unchecked)
	if *seeds >= 300 && (len(changes) < 9 || unchecked > *seeds/5 || faults["both revisions wrote"] < *seeds/3 || faults["rollback"] == 0) {
		t.Error("the simulation has lost coverage")
	}
}

func TestKeysKeepTheirClocksThroughAChangeOfShape(t *testing.T) {
	const seed = 22863 // a stateless query under OVER, with an event out of order just after the cut
	if s := simulateRevisions(t, seed, ""); len(s.problems) > 0 || !s.revisions[0].scenario.PerKey {
		t.Errorf("%s\n%s", s, s.problems)
	}
}

func TestSimulationOfRevisionsCatchesEachMissingSafeguard(t *testing.T) {
	const tries = 400
	for _, without := range []safeguard{theCut, theMarks, theSwap} {
		seed := 0
		for ; seed < tries; seed++ {
			if s := simulateRevisions(t, seed, without); len(s.problems) > 0 {
				t.Logf("without the %s, seed %d: %.300s", without, seed, s.problems[0])
				break
			}
		}
		if seed == tries {
			t.Errorf("nothing went wrong without the %s", without)
		}
	}
}
