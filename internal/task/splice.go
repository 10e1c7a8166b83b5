package task

import (
	"slices"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/revision"
	"tidemark/internal/stream"
	"tidemark/internal/value"
)

// counterparts gives the old tasks whose keys a new task may take.
func (r *rebuild) counterparts(id ID, old []*oldTask) []*oldTask {
	if r.change.Placement != revision.SameTasks || len(old) == 1 {
		return old
	}
	if id.Sends() {
		id.Input = r.change.Inputs[id.Input].Old
	}
	if i := slices.IndexFunc(old, func(o *oldTask) bool { return o.id == id }); i >= 0 {
		return old[i : i+1]
	}
	if id.Kind == Gatherer { // the old revision had none
		return old
	}
	return nil
}

// newInputs gives the new position of each old input, or -1.
func (r *rebuild) newInputs() []int {
	positions := make([]int, len(r.oldPlan.Inputs))
	for old := range positions {
		positions[old] = slices.IndexFunc(r.change.Inputs, func(in revision.Input) bool { return in.Old == old })
	}
	return positions
}

// limit holds a task's operators at the watermarks of the old ones, so that kept and rebuilt state stand at one time,
// and tells its outputs what has been written.
func (r *rebuild) limit(t *attempt, old []*oldTask) error {
	own := r.counterparts(t.id, old)
	lowest, _ := passed(r.oldPlan, own)
	if lowest < r.lowest[t.id] {
		return errOldWentBack
	}
	r.lowest[t.id] = lowest
	for i := range r.change.Inputs {
		t.engine.Limit(i, r.ceiling(own, i))
	}
	for i := range t.plan.Outputs {
		t.engine.SetCut(i, r.cut(t, i, old))
	}
	return nil
}

// ceiling is the watermark that the old tasks have passed on for an input of the new plan.
func (r *rebuild) ceiling(old []*oldTask, input int) value.Time {
	if in := r.change.Inputs[input]; in.SameTime {
		return frontier(old, []int{in.Old})
	}
	lowest, _ := passed(r.oldPlan, old)
	return lowest
}

// frontier is the lowest watermark that the tasks have passed on for any of those inputs.
func frontier(old []*oldTask, inputs []int) value.Time {
	lowest := value.Never
	for _, o := range old {
		for _, input := range inputs {
			lowest = min(lowest, o.Passed(input))
		}
	}
	return lowest
}

// cut says which of an output's results, among those that a new task may give, the old revision has written.
func (r *rebuild) cut(t *attempt, output int, old []*oldTask) stream.Cut {
	out, op := r.change.Outputs[output], r.plan.Outputs[output]
	cut := stream.Cut{From: value.Never, Rewritten: out.Rewritten, Partitions: map[record.InputPartition]stream.PartitionCut{}}
	if out.Old < 0 {
		for _, input := range revision.InputsOf(r.plan, op) {
			cut.From = min(cut.From, r.ceiling(r.counterparts(t.id, old), input))
		}
		return cut
	}
	oldOp, immediate := r.oldPlan.Outputs[out.Old], r.change.Old.Immediate(out.Old)
	writes := func(o *oldTask) bool { return o.Runs(o.Output(out.Old)) }
	writers := r.counterparts(t.id, old)
	if !slices.ContainsFunc(writers, writes) { // the output has crossed the shuffle
		writers = old
	}
	oldInputs, positions := revision.InputsOf(r.oldPlan, oldOp), r.newInputs()
	for _, o := range writers {
		// A sender that reads another input has no say.
		if !writes(o) || o.id.Sends() && !slices.Contains(oldInputs, o.id.Input) {
			continue
		}
		earlier := cutOf(o.readers.cuts, oldOp)
		own := max(frontier([]*oldTask{o}, oldInputs), earlier.From)
		cut.From, cut.Rewritten = min(cut.From, own), cut.Rewritten || earlier.Rewritten && plan.UpdatesOf(op).Running
		if r.change.Feeds(op, func(s revision.Step) bool { return s.Kept || r.salvaged(s) }) {
			cut.IncompleteBefore = max(cut.IncompleteBefore, earlier.IncompleteBefore, o.IncompleteBefore(out.Old))
		}
		// Rows that are single events can be told apart more finely than by one time, and may have gone out sooner.
		byEvent := !revision.Combines(op) || oldOp.Rows == op.Rows
		for _, reader := range o.readers.all {
			was := reader.partition()
			if !byEvent || !slices.Contains(oldInputs, was.Input) {
				continue
			}
			now, shared := carry(was, r.oldPlan, r.plan, positions[was.Input])
			if !shared || !r.change.Inputs[now.Input].SameTime {
				continue
			}
			p := earlier.Partitions[was]
			if p.Before = max(p.Before, own); immediate {
				_, p.Through = o.Partition(was)
				p.Offset = reader.next
			} else if o.Eager(o.Output(out.Old)) && own >= p.Through && own == frontier([]*oldTask{o}, oldInputs) {
				p.Through, p.Offset = own, reader.next
			}
			cut.Partitions[now] = p
		}
		if o.id.Receives() && byEvent {
			for was, p := range earlier.Partitions {
				if now, shared := carry(was, r.oldPlan, r.plan, positions[was.Input]); shared {
					cut.Partitions[now] = p
				}
			}
		}
	}
	// Where each event is written as it is read, the offsets are the cut, whatever time the events now get.
	if cut.From == value.Never || immediate && revision.Stateless(op) && out.Lookback == revision.Nothing {
		cut.From = 0
	}
	return cut
}

// salvaged reports whether a step keeps the aggregates that it had, because the log is too short to rebuild it.
func (r *rebuild) salvaged(step revision.Step) bool {
	return !step.Kept && step.Salvageable && slices.Contains(r.Short, step.Operator)
}

// splice gives a rebuilt task what it keeps of the old ones, and its cuts.
func (r *rebuild) splice(t *attempt, old []*oldTask) error {
	own := r.counterparts(t.id, old)
	var states []*stream.Saved
	for _, o := range own {
		states = append(states, o.Saved)
	}
	for _, step := range r.change.Steps {
		if step.Kept || r.salvaged(step) {
			if err := t.engine.TakeState(step.Index, states); err != nil {
				return damaged(err)
			}
		}
	}
	t.readers.cuts = nil
	for i, out := range r.change.Outputs {
		op, cut := r.plan.Outputs[i], r.cut(t, i, old)
		if out.Old >= 0 && r.change.Placement == revision.SameTasks && r.change.ByKey == (len(r.oldPlan.Inputs[0].Over)+len(r.plan.Inputs[0].Over) > 0) &&
			(out.Kept || slices.Contains(r.Short, plan.Operator(op))) {
			t.engine.TakeWaitingRows(i, own[0].Saved, out.Old)
		}
		if r.reachesShort(op) && plan.UpdatesOf(op).Running {
			cut.IncompleteBefore = value.Never
		} else if r.reachesShort(op) {
			cut.IncompleteBefore = max(cut.IncompleteBefore, r.lostUntil(r.change.Feeds(op, r.salvaged))+r.plan.Reach[op]+value.Tick)
		}
		t.readers.cuts = append(t.readers.cuts, cutOps(op.Alias, cut)...)
	}
	return nil
}

// spliceAll completes the rebuilt tasks' state.
func (r *rebuild) spliceAll(old []*oldTask) (err error) {
	err = inParallel(len(r.tasks), func(i int) (err error) {
		defer catchInterruption(&err)
		return r.splice(r.tasks[i], old)
	})
	defer catchInterruption(&err)
	for i, out := range r.change.Outputs {
		if out.Rewritten && err == nil {
			err = damaged(r.rewrite(i, old))
		}
	}
	return err
}

// rewrite queues all of an output's running results, and the deletion of those that only the old query gave.
func (r *rebuild) rewrite(output int, old []*oldTask) error {
	out, rewrite := r.change.Outputs[output], stream.Rewrite{Output: output}
	writers := slices.DeleteFunc(slices.Clone(r.tasks), func(t *attempt) bool { return !t.engine.Runs(t.plan.Outputs[output]) })
	for _, t := range writers {
		if err := rewrite.Add(t.engine); err != nil {
			return err
		}
	}
	// Where the log is short, a row may be missing only because its events are.
	if out.Old < 0 || out.Redirected || !plan.UpdatesOf(r.oldPlan.Outputs[out.Old]).Running || r.reachesShort(r.plan.Outputs[output]) {
		return nil
	}
	for _, o := range old {
		heir := slices.IndexFunc(writers, func(t *attempt) bool { return slices.Contains(r.counterparts(t.id, old), o) })
		if o.Runs(o.Output(out.Old)) {
			if err := rewrite.DeleteRest(writers[max(heir, 0)].engine, o.Saved, out.Old); err != nil {
				return err
			}
		}
	}
	return nil
}

// lostUntil is the latest time of an event that the new state lacks. A salvaged step's new aggregates lack all so far.
func (r *rebuild) lostUntil(salvaged bool) value.Time {
	latest := value.Beginning
	for _, c := range r.cursors {
		switch {
		case !salvaged && !c.Trimmed:
		case !salvaged && c.lostUntil != 0:
			latest = max(latest, c.lostUntil)
		case c.old != nil && c.sameTime:
			_, newest := c.old.Partition(c.oldReader.partition())
			latest = max(latest, newest)
		default:
			latest = max(latest, r.LostUntil)
		}
	}
	return latest
}
