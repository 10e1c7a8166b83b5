package task

import (
	"bytes"
	"fmt"
	"slices"

	"tidemark/internal/retry"
)

// A journal is replayed only under the definition that wrote it, which its first op after each checkpoint holds.
// Replay must give the same rows in the same order, since an appending output knows a row only by its position:
//
//  1. Under query A the task writes rows 0 to 19 to a stream, and is killed before its next checkpoint.
//  2. The job file gains a HAVING clause, which makes it query B.
//  3. Replayed under B, the journal would give 9 rows. The stream's position stands at 20, so B's next 11 rows
//     would be taken for repeats, and lost.
//
// So the new owner first replays the journal under A and saves a checkpoint. It then restores that checkpoint
// under B, with nothing left to replay.

// earlierDefinition ends a restore that has found the journal of another definition.
type earlierDefinition []byte

func (earlierDefinition) Error() string { return "the journal was written under an earlier job file" }

// checkDefinition gives an earlierDefinition if the journal's is not ours.
func (t *task) checkDefinition(o op) error {
	if o.name != string(t.spec.Definition) {
		return earlierDefinition(o.name)
	}
	return nil
}

// warnOfFormat1Journal is for a journal that does not begin with a defineOp, as only those of format 1 do. This release
// may give other rows for it than the one that wrote it, and such a journal has no count of rows to check them against.
func (t *task) warnOfFormat1Journal() {
	if !t.id.Sends() && slices.ContainsFunc(t.spec.Outputs, func(o OutputSpec) bool { return o.Appends }) {
		t.warn("the earlier release did not stop this task cleanly, so its last work is replayed under this one. If this release " +
			"treats those events differently, streams and topics may miss or repeat rows here; see Upgrading in CHANGELOG.md")
	}
}

// runAttempts runs one attempt, after one for any journal that an earlier definition has left.
func (t *task) runAttempts() error {
	err := t.runAttempt()
	if earlier, found := err.(earlierDefinition); found { //nolint:errorlint // it is never wrapped
		if err = t.finishEarlier(earlier); err == nil {
			err = t.runAttempt()
		}
	}
	return err
}

func (t *task) finishEarlier(definition earlierDefinition) error {
	spec, deps, err := t.deps.Under(definition)
	if err != nil {
		return retry.Permanent(fmt.Errorf("the job was not stopped cleanly, so its last work must be finished under the job file that it had then, but %w. "+
			"Start it with that file, stop it with SIGTERM, and then make the edit", err))
	}
	t.logger.Info("the job file has changed; finishing the journal under the earlier one")
	// A later release may spell the same definition otherwise, and then only the spelling has changed.
	if !bytes.Equal(spec.Definition, t.spec.Definition) {
		for i := range spec.Outputs {
			spec.Outputs[i].DropOnError = true // no edit can reach a row of the earlier query, so it would block for ever
		}
	}
	spec.Definition, spec.Revision = definition, t.spec.Revision
	deps.Publish = func(status Status) {
		own := t.status // whose counters fit today's plan
		own.Phase, own.Problem, own.At, own.Outputs = Restoring, status.Problem, status.At, slices.Clone(own.Outputs)
		t.deps.Publish(own)
	}
	earlier := newTask(t.running, t.working, spec, deps, t.id)
	earlier.finishing, earlier.pause = true, t.pause
	return earlier.runAttempt()
}
