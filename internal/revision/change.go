// Package revision works out what an edit means for a job's state: what is kept, what must be rebuilt from the log,
// and what is dropped. It compares two plans and does no I/O. Package task carries the change out.
package revision

import (
	"fmt"
	"slices"
	"strings"

	"tidemark/internal/nocase"
	"tidemark/internal/plan"
	"tidemark/internal/stream"
	"tidemark/internal/value"
)

// Side is a job before or after an edit.
type Side struct {
	Plan    *plan.Plan
	Appends []bool // for each output
	// Destinations says where each output's rows go. It may be nil.
	Destinations []string
	// Tasks is how many tasks the Partitioned shape has, or 0 if that is not known.
	Tasks int
}

// Facts is what only the stored run can tell. The zero value suits a comparison of two files.
type Facts struct {
	// KeysMoved says that an input gained partitions while the job relied on its partition_key.
	KeysMoved bool
	// OtherRoutes says that the run sends keys to other receivers than a new run would.
	OtherRoutes bool
	// Lacks, if set, reports that the checkpoints lack something that the earlier plan implies.
	Lacks func(*plan.State) bool
}

// Placement says how the new tasks relate to the old.
type Placement uint8

// The placements.
const (
	SameTasks Placement = iota // each key stays in its task
	Merged                     // one task takes the keys of all
	Rekeyed                    // keys are spread anew, so no state can be kept
)

// Nothing is the lookback of what reads nothing from the log.
const Nothing value.Time = -1

// Change describes an edit.
type Change struct {
	Old, New Side
	Facts
	Placement Placement
	// SameKeyClocks says that both run under the same TIMESTAMP BY ... OVER, and ByKey that they do so in the same tasks.
	SameKeyClocks, ByKey bool
	Inputs               []Input  // as in the new plan
	Steps                []Step   // its operators that keep state
	Outputs              []Output // as in the new plan
	Dropped              []plan.Operator
}

// Input is an input of the new plan.
type Input struct {
	Old        int  // the old plan's input with some of the same topics, or -1
	SameTopics bool // it has them all, and no others
	SameTime   bool // which stamps its events in the same way
}

// Step is an operator that keeps state.
type Step struct {
	Operator plan.Operator
	Index    int // in the plan's operators
	Kept     bool
	// Salvageable says that the old state has this operator, if not every aggregate of it.
	Salvageable bool
}

// Output is an output of the new plan.
type Output struct {
	Old  int  // the old plan's output of that name, or -1
	Kept bool // it gets the same rows from the same state, so it goes on as it was
	// Lookback is how far before the cut the events lie that may be waiting at the output, or Nothing.
	Lookback value.Time
	// Rewritten says that it holds running results, all of which are written at the cut. Redirected says that they
	// go somewhere new.
	Rewritten, Redirected bool
}

// Compare describes the edit that makes one job of another.
func Compare(old, next Side, facts Facts) *Change {
	c := &Change{Old: old, New: next, Facts: facts}
	c.matchInputs()
	c.place()
	c.matchSteps()
	c.matchOutputs()
	if c.Placement == Merged {
		// The copy that feeds a rebuilt operator runs in one task, and may let rows go at another moment than the old ones did.
		fed := c.Fed()
		for i := range c.Steps {
			c.Steps[i].Kept = c.Steps[i].Kept && !fed[c.Steps[i].Index]
		}
	}
	return c
}

func (c *Change) matchInputs() {
	used := make([]bool, len(c.Old.Plan.Inputs))
	c.Inputs = slices.Repeat([]Input{{Old: -1}}, len(c.New.Plan.Inputs))
	for _, matches := range [...]func(old, in *plan.Input) bool{
		func(old, in *plan.Input) bool { return old.Topic == in.Topic },
		func(old, in *plan.Input) bool {
			return mayShareTopics(old, in) && strings.EqualFold(old.Alias, in.Alias)
		},
		mayShareTopics,
	} {
		for n, in := range c.New.Plan.Inputs {
			for i, old := range c.Old.Plan.Inputs {
				if c.Inputs[n].Old < 0 && !used[i] && matches(old, in) {
					used[i], c.Inputs[n] = true, Input{Old: i, SameTopics: old.Topic == in.Topic, SameTime: old.Stamping == in.Stamping}
				}
			}
		}
	}
}

func mayShareTopics(a, b *plan.Input) bool {
	switch {
	case a.Topics == nil:
		return b.Reads(a.Topic)
	case a.Topics.Pattern == nil:
		return slices.ContainsFunc(a.Topics.Names, b.Reads)
	default:
		return b.Topics != nil && b.Topics.Pattern != nil || mayShareTopics(b, a)
	}
}

func (s Side) oneTask() bool {
	return s.Plan.Shape == plan.Whole || s.Plan.Shape == plan.Partitioned && s.Tasks == 1
}

func (s Side) over() bool { return len(s.Plan.Inputs[0].Over) > 0 }

func (c *Change) place() {
	old, next := c.Old.Plan, c.New.Plan
	sameInputs := len(old.Inputs) == len(next.Inputs) && !slices.ContainsFunc(c.Inputs, func(in Input) bool { return !in.SameTime || !in.SameTopics })
	switch sharesTopic := slices.ContainsFunc(c.Inputs, func(in Input) bool { return in.Old >= 0 }); {
	case c.KeysMoved:
		c.Placement = Rekeyed
	case c.Old.oneTask() && c.New.oneTask(),
		old.Shape == plan.Partitioned && next.Shape == plan.Partitioned && c.Old.Tasks == c.New.Tasks && sharesTopic,
		old.Shape == plan.Repartitioned && old.Receivers == next.Receivers && sameInputs && !c.OtherRoutes:
		c.Placement = SameTasks
	case c.New.oneTask() && !c.Old.over():
		c.Placement = Merged
	default:
		c.Placement = Rekeyed
	}
	c.SameKeyClocks = c.Old.over() && sameInputs
	c.ByKey = c.SameKeyClocks && c.Placement == SameTasks
}

func keepsState(op plan.Operator) bool {
	_, isShuffle := op.(*plan.Shuffle)
	return op.Base().State != nil && !isShuffle
}

func isGather(op plan.Operator) bool {
	_, gathers := op.(*plan.Gather)
	return gathers
}

// canKeep reports whether what an old operator holds is in the tasks that will run the new one.
func (c *Change) canKeep(old, op plan.Operator) bool {
	// Rows may be waiting before a global step, in a Gather that one task has no place for.
	return c.Placement == Merged && !slices.ContainsFunc(Upstream(old), isGather) || c.Placement == SameTasks && c.ByKey == c.Old.over() && slices.Equal(routes(old), routes(op))
}

// routes lists the keys by which rows are sent to the task that runs an operator.
func routes(op plan.Operator) (keys []string) {
	for _, each := range Upstream(op) {
		if shuffle, ok := each.(*plan.Shuffle); ok {
			keys = append(keys, shuffle.Route.String())
		} else if isGather(each) {
			keys = append(keys, each.Base().State.ID.String())
		}
	}
	return keys
}

func (c *Change) matchSteps() {
	reused := map[plan.Operator]bool{}
	for index, op := range c.New.Plan.Operators {
		if !keepsState(op) {
			continue
		}
		step, wanted := Step{Operator: op, Index: index}, op.Base().State
		for _, old := range c.Old.Plan.Operators {
			if keepsState(old) && old.Base().State.ID == wanted.ID {
				reused[old] = true
				if c.canKeep(old, op) {
					step.Salvageable = true
					step.Kept = step.Kept || stream.Covers(old.Base().State, wanted) && (c.Lacks == nil || !c.Lacks(wanted))
				}
			}
		}
		c.Steps = append(c.Steps, step)
	}
	for _, old := range c.Old.Plan.Operators {
		if keepsState(old) && !reused[old] {
			c.Dropped = append(c.Dropped, old)
		}
	}
}

func (c *Change) matchOutputs() {
	for i, op := range c.New.Plan.Outputs {
		out := Output{Old: nocase.IndexBy(c.Old.Plan.Outputs, op.Alias, func(o *plan.Output) string { return o.Alias }), Lookback: Nothing}
		var old *plan.Output
		if out.Old >= 0 {
			old = c.Old.Plan.Outputs[out.Old]
			out.Kept = c.Placement == SameTasks && old.Rows == op.Rows && c.Old.Appends[out.Old] == c.New.Appends[i] &&
				c.canKeep(old, op) && !c.Feeds(op, func(s Step) bool { return !s.Kept })
		}
		out.Redirected = old != nil && c.New.Destinations != nil && c.Old.Destinations[out.Old] != c.New.Destinations[i]
		out.Rewritten = plan.UpdatesOf(op).Running && (old == nil || old.Rows != op.Rows || out.Redirected)
		switch {
		case out.Kept:
		case (old == nil && c.New.Immediate(i) || old != nil && c.Old.Immediate(out.Old)) && Stateless(op):
		case old != nil && old.Rows != op.Rows && !c.sameSources(old, op):
			// The old output may have stood further back in time than the steps that now feed it.
			out.Lookback = lookback(op)
		case bypassesState(op):
			out.Lookback = 0
		}
		c.Outputs = append(c.Outputs, out)
	}
}

// sameSources reports whether two outputs have the same watermark, and get rows as promptly after it.
func (c *Change) sameSources(old, op plan.Operator) bool {
	var mapped []int
	for _, input := range InputsOf(c.New.Plan, op) {
		mapped = append(mapped, c.Inputs[input].Old)
	}
	slices.Sort(mapped)
	return slices.Equal(mapped, InputsOf(c.Old.Plan, old)) && (Regroups(op) || !Regroups(old))
}

// Feeds reports whether a step that passes the test is op, or comes before it.
func (c *Change) Feeds(op plan.Operator, test func(Step) bool) bool {
	before := Upstream(op)
	return slices.ContainsFunc(c.Steps, func(s Step) bool { return test(s) && slices.Contains(before, s.Operator) })
}

// lookback allows for the closed windows that late events may still revise.
func lookback(op plan.Operator) value.Time {
	own := op.Base().Lookback
	return own + min(plan.UpdatesOf(op).Within, value.Never-own)
}

// Need is something that is rebuilt from the log.
type Need struct {
	Operator plan.Operator
	Lookback value.Time // how far before the cut its events lie, or value.Never
	Optional bool       // a new output's rows, which nobody has been promised
}

// Needs lists what is rebuilt.
func (c *Change) Needs() (needs []Need) {
	for _, step := range c.Steps {
		if !step.Kept {
			needs = append(needs, Need{Operator: step.Operator, Lookback: lookback(step.Operator)})
		}
	}
	for i, out := range c.Outputs {
		if out.Lookback != Nothing {
			needs = append(needs, Need{c.New.Plan.Outputs[i], out.Lookback, out.Old < 0})
		}
	}
	return needs
}

// Fed says which of the new plan's operators run during the rebuild, by position.
func (c *Change) Fed() []bool {
	fed := make([]bool, len(c.New.Plan.Operators))
	for _, need := range c.Needs() {
		for _, op := range Upstream(need.Operator) {
			fed[slices.Index(c.New.Plan.Operators, op)] = true
		}
	}
	// An output takes what a rebuilt step gives after the cut, where that step is ahead of the old output.
	for i, op := range c.New.Plan.Outputs {
		if !c.Outputs[i].Kept && c.Feeds(op, func(s Step) bool { return !s.Kept }) && !c.Feeds(op, func(s Step) bool { return s.Kept }) {
			for _, each := range Upstream(op) {
				fed[slices.Index(c.New.Plan.Operators, each)] = true
			}
		}
	}
	return fed
}

// NeedsOneCutTime reports whether the old tasks must first be brought to the same watermark, because their keys will
// share tasks. A window's row does not say which old task had its key, so nothing else could tell if it was written.
func (c *Change) NeedsOneCutTime() bool {
	if c.Old.Plan.Shape != plan.Partitioned || c.Placement == SameTasks || c.KeysMoved {
		return false
	}
	return slices.ContainsFunc(c.Steps, func(s Step) bool { return s.Salvageable }) ||
		slices.ContainsFunc(c.Outputs, func(o Output) bool { return o.Old >= 0 && !Stateless(c.Old.Plan.Outputs[o.Old]) })
}

// Obstacle says why the edit cannot be taken exactly, or is nil.
func (c *Change) Obstacle() error {
	const rename = "give that output another name, which starts it afresh and may repeat its latest rows"
	if c.KeysMoved && c.New.Plan.KeyTrusted {
		return fmt.Errorf("an input has gained partitions, so one key's events are on two of them. Remove partition_key in this revision " +
			"(repartition: N scales without it). Put it back in a later one, once the longest window and five minutes more have passed")
	}
	for i, out := range c.Outputs {
		op := c.New.Plan.Outputs[i]
		if out.Rewritten && (c.Old.over() || c.New.over()) {
			return fmt.Errorf("output %s holds running results, which under TIMESTAMP BY ... OVER cannot all be written at one time. "+
				"Run the new query as a job of another name, into another prefix", op.Alias)
		}
		switch {
		case out.Old < 0 || c.Old.Immediate(out.Old):
		case c.Old.over() && (!c.ByKey || Regroups(op) != Regroups(c.Old.Plan.Outputs[out.Old])):
			return fmt.Errorf("under TIMESTAMP BY ... OVER each key of output %s has come to a time of its own, which this edit cannot carry over; %s", op.Alias, rename)
		case c.KeysMoved && c.Old.Appends[out.Old] && !Stateless(c.Old.Plan.Outputs[out.Old]):
			return fmt.Errorf("the tasks stopped at different times when an input gained partitions, so some keys' rows would be added to output %s twice; %s", op.Alias, rename)
		}
	}
	return nil
}

// Rewrites reports whether some output of running results must be written anew, which only a takeover does.
func (c *Change) Rewrites() bool {
	return slices.ContainsFunc(c.Outputs, func(out Output) bool { return out.Rewritten })
}
