package app

import (
	"tidemark/internal/task"
	"tidemark/internal/value"
)

// spec describes the job's live run.
func (p *Prepared) spec() *task.Spec {
	j := p.Job
	spec := &task.Spec{
		Job: j.Name, Run: j.Name, NewPlan: p.newPlan, Definition: j.Definition(), Rules: task.RulesOf(j.Ordering),
		Broker: true, From: j.Start.Time, StartNow: j.Start.Now, To: value.Never, CheckpointInterval: j.CheckpointInterval,
	}
	spec.Revision, spec.AllowIncomplete = j.Revision, j.AllowIncomplete
	if p.options.Settled {
		spec.Rules = spec.Rules.Settled()
	}
	for _, output := range p.Plan.Outputs {
		settings := j.Outputs[output.Alias]
		traits := settings.Sink().Traits()
		spec.Outputs = append(spec.Outputs, task.OutputSpec{
			Appends: traits.Appends, ID: traits.ID, RowID: traits.RowID, DropOnError: settings.DropOnError, Provisional: settings.Provisional,
			Destination: settings.Destination(),
		})
	}
	return spec
}

// InternalTopic names the topic through which a Repartitioned job regroups its events.
func (p *Prepared) InternalTopic() string { return "tidemark." + p.Job.Name + ".shuffle" }
