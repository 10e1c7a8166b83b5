package task

import (
	"context"
	"fmt"
	"slices"
	"time"

	"tidemark/internal/record"
	"tidemark/internal/retry"
	"tidemark/internal/sink"
	"tidemark/internal/value"
)

// blockedPause is how often a row that cannot be written is tried again.
const blockedPause = time.Second

func (t *attempt) waiting() bool {
	return t.engine.Waiting() || t.rejectedCount() > 0 || t.id.Sends() && t.engine.PostDue()
}

// flush gives out everything that is waiting. It must come between steps.
func (t *attempt) flush() (err error) {
	defer catchInterruption(&err)
	t.flushAt = time.Time{}
	if err := t.checkKeys(); err != nil {
		return err
	}
	t.engine.Flush()
	for i := range t.rejected {
		err := t.rejected[i].take(func(first uint64, letters []record.DeadLetter) error {
			return t.setAside("output "+t.status.Outputs[i].Name, first, letters)
		})
		if err != nil {
			return err
		}
	}
	if first, letters := t.engine.TakeDeadLetters(); len(letters) > 0 {
		if err := t.setAside("input", first, letters); err != nil {
			return err
		}
	}
	if t.id.Sends() && t.engine.PostDue() {
		return t.post()
	}
	return nil
}

// beforeGiving makes the steps so far durable. Nothing may leave the task until they are.
func (t *attempt) beforeGiving() error {
	if t.lease == nil {
		return nil
	}
	if err := t.checkKeys(); err != nil {
		return err
	}
	if len(t.unjournaled) > 0 {
		if t.plan.Stateful && !t.id.Sends() {
			if err := t.checkPartitions(); err != nil {
				return err
			}
		}
		if err := t.journal(); err != nil {
			return err
		}
	}
	return t.markStarted()
}

// checkPartitions voids the steps not yet journaled if there is a new partition: they may have moved the
// watermark past its events.
func (t *attempt) checkPartitions() error {
	if t.spec.Bounded {
		return nil
	}
	partitions, err := t.log.Partitions(t.working)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(t.id.concerns(t.plan, partitions), func(partition record.InputPartition) bool { return !t.knows(partition) }) {
		return errNewPartitions
	}
	return t.checkKeyedPartitions(partitions)
}

// journal appends the steps since the last entry. Even with none, it proves that the task is still ours.
func (t *attempt) journal() error {
	if err := t.checkKeyKinds(); err != nil {
		return err
	}
	var entry value.Encoder
	saveSteps(t.defining(t.unjournaled), &entry)
	err := t.retry("writing the journal", func(ctx context.Context) error { return t.lease.Append(ctx, t.head+1, entry.Bytes) })
	if err == nil {
		t.head, t.unjournaled = t.head+1, t.unjournaled[:0]
	}
	return err
}

// emit is the engine's way out.
func (t *attempt) emit(output int, results *record.Results) {
	t.pulse()
	interruptOn(t.beforeGiving())
	interruptOn(t.write(output, results))
}

func (t *attempt) write(output int, results *record.Results) error {
	status, drop := &t.status.Outputs[output], t.spec.Outputs[output].DropOnError
	for attempt := 0; ; attempt++ {
		var rejected []sink.Rejection
		err := t.retry("writing to output "+status.Name, func(ctx context.Context) (err error) {
			rejected, err = t.sinks[output].Write(ctx, results, !drop)
			return err
		})
		if err != nil {
			return err
		}
		if drop {
			status.Rejected += uint64(t.rejected[output].add(status.Name, results, rejected))
		} else if attempt == 0 {
			status.Rejected += uint64(len(rejected))
		}
		if drop || len(rejected) == 0 {
			t.unblock()
			status.note(results, len(rejected))
			return nil
		}
		if err := t.block(status.Name, results, rejected[0]); err != nil {
			return err
		}
	}
}

func (t *attempt) block(output string, results *record.Results, rejection sink.Rejection) error {
	t.status.Phase = Blocked
	t.status.Problem = fmt.Sprintf("output %s cannot write the row %.300s: %s", output, rowJSON(results, rejection.Row), rejection.Reason)
	t.warn("task is blocked; remove the cause, or restart it with on_error: drop", "output", output, "problem", t.status.Problem)
	t.publish(time.Now())
	return retry.Sleep(t.running, blockedPause)
}

func (t *attempt) unblock() {
	if t.status.Phase == Blocked {
		t.status.Phase, t.status.Problem = Running, ""
		t.logger.Info("task is no longer blocked")
	}
}

func (t *attempt) setAside(channel string, first uint64, letters []record.DeadLetter) error {
	if err := t.beforeGiving(); err != nil {
		return err
	}
	for _, letter := range letters {
		if t.spec.Broker {
			t.warn("records are going to the dead letters: "+string(letter.Reason),
				"origin", letter.Origin, "partition", letter.Partition, "offset", letter.Offset, "detail", letter.Detail)
		}
	}
	return t.retry("writing dead letters", func(ctx context.Context) error {
		return t.letters.Append(ctx, channel, first, letters)
	})
}

func rowJSON(results *record.Results, row int) []byte {
	return value.AppendJSON(nil, value.Record(results.AppendFields(nil, row)))
}
