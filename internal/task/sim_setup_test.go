package task

import (
	"math/rand/v2"
	"slices"
	"time"

	"tidemark/internal/oracle"
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream"
	"tidemark/internal/value"
)

// newSimulation draws a job, its log, and what will happen to its servers.
func newSimulation(seed int, without safeguard) (*simulation, error) {
	return newSimulationOf(oracle.Makers, seed, without)
}

func newSimulationOf(makers []func(*rand.Rand) oracle.Scenario, seed int, without safeguard) (*simulation, error) {
	rng := rand.New(rand.NewPCG(uint64(seed), 2))
	s := &simulation{
		seed: seed, without: without, scenario: oracle.RandomOf(makers, rng, seed), rules: oracle.RandomRules(rng),
		faultRate: []float64{0.002, 0.01, 0.03}[rng.IntN(3)], rollbacks: rng.IntN(2) == 0, faults: map[string]int{},
	}
	s.rules.Late = min(s.rules.Late, 9*value.Second)
	shape, partitions := plan.Shape(seed/len(makers)%3), 1+rng.IntN(3)
	if err := s.drawJob(rng, shape); err != nil {
		return nil, err
	}
	s.log = oracle.RandomLog(rng, 30+rng.IntN(60), s.scenario.Inputs, partitions, shape == plan.Partitioned)
	// After a rollback, receivers may remember what a sender's journal forgot, and no one answer is right.
	journalDecides := s.plan.Shape != plan.Repartitioned || !s.rollbacks
	if journalDecides && len(s.plan.References) > 0 {
		s.referenceChanges = []time.Time{s.someTime(rng), s.someTime(rng)}
		slices.SortFunc(s.referenceChanges, time.Time.Compare)
		s.faults["reference change"]++
	}
	// Without the journal or the fence, an op may name a partition that was never opened, and panic.
	if without == "" && partitions > 1 && !s.plan.KeyTrusted && rng.IntN(3) == 0 {
		s.addPartition(rng, int32(partitions-1))
	}
	// Events that turn up long after their stamp land behind quiet advances, which makes the journal matter.
	s.kafka, s.redis = newFakeKafka(s, rng, partitions, journalDecides && !s.rules.BrokerStamped), newFakeRedis(s)
	if rng.IntN(3) == 0 {
		s.kafka.stall(s.log[rng.IntN(len(s.log))], time.Duration(2+rng.IntN(15))*time.Second)
		s.faults["stalled high watermark"]++
	}
	if s.rejects = rng.IntN(2) == 0; s.rejects {
		s.mendedAt = s.someTime(rng)
	}
	return s, nil
}

func (s *simulation) chooseShape(rng *rand.Rand, shape plan.Shape, options *plan.Options) {
	switch {
	case shape == plan.Partitioned && s.scenario.Keyed:
		for i := range options.Inputs {
			options.Inputs[i].PartitionKey = "k"
		}
	case shape == plan.Repartitioned && s.scenario.Keyed && !s.scenario.PerKey:
		options.Repartition = 2 + rng.IntN(2)
	case shape == plan.Repartitioned && s.scenario.Global:
		options.Repartition = 1 + s.seed%3
	default:
		options.OneTask = true
	}
}

func (s *simulation) drawJob(rng *rand.Rand, shape plan.Shape) error {
	options := s.scenario.Options()
	s.chooseShape(rng, shape, &options)
	drawOutput := func() OutputSpec {
		return OutputSpec{Appends: rng.IntN(3) == 0, DropOnError: rng.IntN(3) > 0, ID: []string{"t", "k", "n"}}
	}
	output, interval := drawOutput(), time.Duration(1+rng.IntN(20))*time.Second
	if s.scenario.Provisional && !output.Appends && rng.IntN(2) == 0 {
		output.Provisional = time.Second
	}
	if s.scenario.DeduplicateWithin != 0 || rng.IntN(3) > 0 {
		return s.specify(options, output, interval)
	}
	s.second = s.scenario.Echo()
	s.faults["second output"]++
	err := s.specify(options, output, interval)
	s.spec.Outputs = append(s.spec.Outputs, drawOutput())
	return err
}

func (s *simulation) specify(options plan.Options, output OutputSpec, checkpointInterval time.Duration) (err error) {
	s.spec = &Spec{
		Job: "sim", Run: "sim", Broker: true, From: value.Beginning, To: value.Never,
		NewPlan: func() (*plan.Plan, error) { return plan.Build(s.query(), options) },
		Rules:   stream.Rules{OutOfOrder: s.rules.OutOfOrder, LateArrival: s.rules.Late, Drop: s.rules.Drop},
		Outputs: []OutputSpec{output}, CheckpointInterval: checkpointInterval,
	}
	if s.plan, err = s.spec.NewPlan(); err == nil && plan.UpdatesOf(s.plan.Outputs[0]).Possible() {
		// The oracle knows only the final rows, and not those that would be dropped on the way.
		s.spec.Outputs[0].RowID, s.spec.Outputs[0].DropOnError = output.ID, false
	}
	return err
}

func (s *simulation) query() string { return s.scenario.Query + "\n" + s.second.Query }

// someTime is a moment while events are arriving.
func (s *simulation) someTime(rng *rand.Rand) time.Time {
	return s.log[rng.IntN(len(s.log))].Arrival.Go()
}

// addPartition makes a partition of every input come into being partway through. Its events start late enough that
// no tolerance reaches back to a watermark from before then, so the oracle need not know.
func (s *simulation) addPartition(rng *rand.Rand, partition int32) {
	at := s.log[rng.IntN(len(s.log)/2)].Arrival
	log := slices.DeleteFunc(slices.Clone(s.log), func(e *oracle.Event) bool {
		return e.Partition.Partition == partition && e.Arrival < at+13*value.Second
	})
	if len(log) > 0 {
		s.log, s.added, s.addedAt = log, partition, at.Go()
		s.faults["added partition"]++
	}
}

// createdAt is when a partition comes into being.
func (s *simulation) createdAt(partition record.InputPartition) time.Time {
	if partition.Partition == s.added && partition.Input < len(s.plan.Inputs) {
		return s.addedAt
	}
	return time.Time{}
}
