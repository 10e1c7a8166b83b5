package runner

import (
	"context"
	"fmt"
	"slices"
	"time"

	"tidemark/internal/fault"
	"tidemark/internal/sink"
	"tidemark/internal/value"
)

// blockedPause is how often a row that cannot be written is tried again.
const blockedPause = time.Second

func (t *tenure) waiting() bool {
	return t.engine.Waiting() || t.id.Sends() && t.engine.PostDue()
}

// flush gives out everything that is waiting.
func (t *tenure) flush() error {
	t.flushAt = time.Time{}
	if t.engine.Flush(); t.writeErr != nil {
		return t.writeErr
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
func (t *tenure) beforeGiving() error {
	if t.lease == nil {
		return nil
	}
	if len(t.unjournaled) > 0 {
		if t.plan.Stateful && !t.id.Sends() {
			if err := t.checkLanes(); err != nil {
				return err
			}
		}
		if err := t.journal(); err != nil {
			return err
		}
	}
	return t.markStarted()
}

// checkLanes voids the steps not yet journaled if there is a new partition: they may have moved the
// watermark past its events.
func (t *tenure) checkLanes() error {
	if t.spec.Bounded {
		return nil
	}
	lanes, err := t.log.Lanes(t.working)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(t.id.concerns(t.plan, lanes), func(lane value.Lane) bool { return !t.knows(lane) }) {
		return errNewPartitions
	}
	return t.checkKeyedPartitions(lanes)
}

// journal appends the steps since the last entry. Even with none, it proves that the task is still ours.
func (t *tenure) journal() error {
	var entry value.Encoder
	saveSteps(t.unjournaled, &entry)
	err := t.retry("writing the journal", func(ctx context.Context) error { return t.lease.Append(ctx, t.head+1, entry.Bytes) })
	if err == nil {
		t.head, t.unjournaled = t.head+1, t.unjournaled[:0]
	}
	return err
}

// emit is the engine's way out. It cannot fail the engine, so after an error rows are dropped until
// the step ends; the tenure then ends too, and replay gives them again.
func (t *tenure) emit(output int, results *value.Results) {
	if t.writeErr == nil {
		t.writeErr = t.beforeGiving()
	}
	if t.writeErr == nil {
		t.writeErr = t.write(output, results)
	}
}

func (t *tenure) write(output int, results *value.Results) error {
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
		if attempt == 0 {
			status.Rejected += uint64(len(rejected))
		}
		if drop || len(rejected) == 0 {
			t.unblock()
			status.note(results, len(rejected))
			return t.dropRows(status.Name, results, rejected)
		}
		if err := t.block(status.Name, results, rejected[0]); err != nil {
			return err
		}
	}
}

func (t *tenure) block(output string, results *value.Results, rejection sink.Rejection) error {
	t.status.Phase = Blocked
	t.status.Problem = fmt.Sprintf("output %s cannot write the row %.300s: %s", output, rowJSON(results, rejection.Row), rejection.Reason)
	t.warn("task is blocked; remove the cause, or restart it with on_error: drop", "output", output, "problem", t.status.Problem)
	t.publish(time.Now())
	return fault.Sleep(t.running, blockedPause)
}

func (t *tenure) unblock() {
	if t.status.Phase == Blocked {
		t.status.Phase, t.status.Problem = Running, ""
		t.logger.Info("task is no longer blocked")
	}
}

// dropRows makes dead letters of rejected rows. Each keeps its row's position, so replay adds no copy.
func (t *tenure) dropRows(output string, results *value.Results, rejected []sink.Rejection) error {
	var letters []value.DeadLetter
	for i, rejection := range rejected {
		letters = append(letters, value.DeadLetter{
			Reason: value.Conversion, Detail: rejection.Reason, Origin: output, Partition: -1, Payload: rowJSON(results, rejection.Row),
		})
		if i+1 < len(rejected) && rejected[i+1].Row == rejection.Row+1 {
			continue
		}
		if err := t.setAside("output "+output, results.First+uint64(rejection.Row+1-len(letters)), letters); err != nil {
			return err
		}
		letters = nil
	}
	return nil
}

func (t *tenure) setAside(channel string, first uint64, letters []value.DeadLetter) error {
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

func rowJSON(results *value.Results, row int) []byte {
	return value.AppendJSON(nil, value.Record(results.AppendFields(nil, row)))
}
