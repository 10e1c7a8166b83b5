package app

import (
	"slices"

	redisstore "tidemark/internal/checkpoint/redis"
	"tidemark/internal/plan"
	kafkasink "tidemark/internal/sink/kafka"
	redissink "tidemark/internal/sink/redis"
	"tidemark/internal/source"
	"tidemark/internal/source/kafka"
	"tidemark/internal/task"
)

// heldRows is how many results the tasks of an instance may hold back between them. The more a task
// writes at once, the more of them a later row replaces before they cost Redis anything.
const (
	heldRows    = 1 << 17
	minHeldRows = 1 << 10
)

// deps gives a task its servers, and a function that closes what was opened for it.
func (in *Instance) deps(id task.ID, running *runningTask) (*task.Dependencies, func(), error) {
	deps := &task.Dependencies{
		NewLog:     func() source.Log { return in.newLog(in.inputs(), in.servers.Log.With("task", id.String())) },
		Notices:    in.notices,
		NewSink:    in.newSink,
		NewLetters: redissink.NewDeadLetters(in.servers.Redis, in.Job.Name).For,
		References: in.references,
		Tables:     in.sharedTables,
		Indexes:    &in.indexes,
		Log:        in.servers.Log,
		Publish:    func(status task.Status) { running.status.Store(&status) },
		EmitRows:   in.emitRows,
		OverMemory: overMemory,
		NewDisk:    newDisk(),
		Store:      in.store,
		Now:        in.servers.Redis.Now,
		Group:      group{in},
		Keys:       in.store,
	}
	deps.Paused, deps.Rebuilding = func() bool { return in.Revision().standing.Paused }, in.rebuilding
	deps.Under = func(definition []byte) (*task.Spec, *task.Dependencies, error) {
		return in.under(definition, *deps, id)
	}
	if !id.Sends() && id.Kind != task.Receiver {
		return deps, func() {}, nil
	}
	producer, err := kafkasink.NewProducer(in.cluster, in.InternalTopic())
	if err != nil {
		return nil, nil, err
	}
	deps.Shuffle = struct {
		*kafkasink.Producer
		*redisstore.Store
	}{producer, in.store}
	return deps, producer.Close, nil
}

// under gives a task's spec and dependencies with the inputs and outputs of a stored definition.
func (in *Instance) under(definition []byte, deps task.Dependencies, id task.ID) (*task.Spec, *task.Dependencies, error) {
	j, err := in.Job.Under(definition)
	if err != nil {
		return nil, nil, err
	}
	p, err := prepare(j, in.options.Settled)
	if err != nil {
		return nil, nil, err
	}
	spec, own := *in.spec, p.spec()
	if spec.Bounded {
		own.WithoutProvisional()
	}
	spec.Definition, spec.NewPlan, spec.Rules, spec.Outputs = own.Definition, own.NewPlan, own.Rules, own.Outputs
	earlier := newInstance(p, in.servers, &spec)
	deps.NewLog = func() source.Log { return in.newLog(earlier.inputs(), in.servers.Log.With("task", id.String())) }
	deps.NewSink, deps.Notices, deps.Tables = earlier.newSink, nil, earlier.sharedTables
	return &spec, &deps, nil
}

func (in *Instance) emitRows() int {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	rows := heldRows
	if !slices.ContainsFunc(in.spec.Outputs, func(o task.OutputSpec) bool { return !o.Appends }) {
		rows /= 4 // no row replaces another, and fewer stay in the processor's cache
	}
	return max(rows/max(len(in.tasks), 1)/len(in.Plan.Outputs), minHeldRows)
}

func (in *Instance) inputs() []kafka.Input {
	inputs := in.Inputs(in.servers)
	if in.Plan.Shape == plan.Repartitioned {
		inputs = append(inputs, kafka.Input{Cluster: in.cluster, Topic: in.InternalTopic()})
	}
	return inputs
}

// Inputs describes the topics that the plan reads.
func (p *Prepared) Inputs(servers *Servers) []kafka.Input {
	var inputs []kafka.Input
	for i, input := range p.Plan.Inputs {
		settings := p.Job.Inputs[input.Alias]
		inputs = append(inputs, kafka.Input{
			Cluster: servers.Cluster(settings.Kafka), Topic: settings.Topic, Topics: settings.Topics, NewDecoder: p.decoders[i],
			Width: input.Width, Headers: slices.Contains(input.Metadata, plan.Headers),
		})
	}
	return inputs
}
