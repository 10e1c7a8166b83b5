package task

import (
	"context"
	"fmt"
	"time"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/retry"
	"tidemark/internal/sink"
	"tidemark/internal/stream"
	"tidemark/internal/value"
)

// blockedPause is how often a row that cannot be written is tried again.
const blockedPause = time.Second

func rowJSON(results *record.Results, row int) []byte {
	return value.AppendJSON(nil, value.Record(results.AppendFields(nil, row)))
}

// outputs holds a task's sinks and its dead letters. Each write first commits the journal, which is where it is fenced.
type outputs struct {
	*scope
	journal     journal
	sinks       []sink.Sink
	deadLetters sink.DeadLetterWriter
	rejected    []rejectedRows // for each sink
	last        backgroundWrite
}

// backgroundWrite is the first try at a write. Until done is closed, it and its sink belong to another goroutine.
type backgroundWrite struct {
	output   int
	results  record.Results
	done     chan struct{} // nil once await has taken the outcome
	rejected []sink.Rejection
	err      error
}

// open makes the sinks, and gives what the engine must know of each.
func (o *outputs) open(writer sink.Writer) (all []stream.OutputOptions, err error) {
	for i, output := range o.spec.Outputs {
		options := stream.OutputOptions{Ordered: output.Appends, RowID: output.RowID, FinalOnly: output.FinalOnly}
		if output.Provisional > 0 {
			options.ProvisionalID = output.ID
		}
		own := writer
		own.SoleWriter = o.plan.KeyTrusted && o.plan.Outputs[i].Grouped
		updates := plan.UpdatesOf(o.plan.Outputs[i])
		own.Updating, own.Revisable = updates.Possible(), updates.Within
		destination, err := o.deps.NewSink(i, own)
		if err != nil {
			return nil, err
		}
		all, o.sinks, o.status.Outputs[i].Name = append(all, options), append(o.sinks, destination), o.plan.Outputs[i].Alias
	}
	o.deadLetters = o.deps.NewLetters(writer)
	return all, nil
}

func (o *outputs) close() {
	if o.writing() {
		<-o.last.done
	}
	for _, s := range o.sinks {
		s.Close()
	}
	if o.deadLetters != nil {
		o.deadLetters.Close()
	}
}

func (o *outputs) beginOp() {
	for i := range o.rejected {
		o.rejected[i].beginOp(o.engine.Position(i))
	}
}

// write starts a write, and the engine works on meanwhile. It takes the rows, and leaves the engine the memory of the last ones.
// There is one write at a time, so rows reach the outputs in the order in which they would if the engine waited.
func (o *outputs) write(output int, results *record.Results) error {
	if err := o.await(); err != nil {
		return err
	}
	if err := o.journal.commit(); err != nil {
		return err
	}
	w := &o.last
	w.results, results.Rows, results.Versions = *results, w.results.Rows, w.results.Versions
	w.output, w.done = output, make(chan struct{})
	go func() {
		defer close(w.done)
		w.rejected, w.err = o.sinks[output].Write(o.working, &w.results, !o.spec.Outputs[output].DropOnError)
	}()
	return nil
}

func (o *outputs) writing() bool { return o.last.done != nil }

// await returns once the last write has succeeded, and repeats it if need be.
func (o *outputs) await() error {
	if !o.writing() {
		return nil
	}
	<-o.last.done
	o.last.done = nil
	output, results, rejected, tried := o.last.output, &o.last.results, o.last.rejected, true
	status, drop := &o.status.Outputs[output], o.spec.Outputs[output].DropOnError
	o.rejected[output].forgetBefore(results.First)
	for tries := 0; ; tries++ {
		err := o.retry("writing to output "+status.Name, func(ctx context.Context) (err error) {
			if tried {
				tried = false
				return o.last.err
			}
			rejected, err = o.sinks[output].Write(ctx, results, !drop)
			return err
		})
		if err != nil {
			return err
		}
		if drop {
			status.Rejected += uint64(o.rejected[output].add(status.Name, results, rejected))
		} else if tries == 0 {
			status.Rejected += uint64(len(rejected))
		}
		if drop || len(rejected) == 0 {
			o.unblock()
			status.note(results, rejected)
			return nil
		}
		if err := o.block(status.Name, results, rejected[0]); err != nil {
			return err
		}
	}
}

func (o *outputs) block(output string, results *record.Results, rejection sink.Rejection) error {
	o.status.Phase = Blocked
	o.status.Problem = fmt.Sprintf("output %s cannot write the row %.300s: %s", output, rowJSON(results, rejection.Row), rejection.Reason)
	o.warn("task is blocked; remove the cause, or restart it with on_error: drop", "output", output, "problem", o.status.Problem)
	o.publish(time.Now())
	return retry.Sleep(o.running, blockedPause)
}

func (o *outputs) unblock() {
	if o.status.Phase == Blocked {
		o.status.Phase, o.status.Problem = Running, ""
		o.logger.Info("task is no longer blocked")
	}
}

func (o *outputs) rejectedCount() (count int) {
	for i := range o.rejected {
		count += o.rejected[i].count
	}
	return count
}

// flushDeadLetters writes the rows that the sinks have rejected, and the events that the engine has.
func (o *outputs) flushDeadLetters() error {
	if o.rejectedCount() > 0 { // the rest of their op may be in the last write
		if err := o.await(); err != nil {
			return err
		}
	}
	for i := 0; i < len(o.rejected) && !o.writing(); i++ {
		err := o.rejected[i].take(func(first uint64, letters []record.DeadLetter) error {
			return o.deadLetter("output "+o.status.Outputs[i].Name, first, letters)
		})
		if err != nil {
			return err
		}
	}
	if first, letters := o.engine.TakeDeadLetters(); len(letters) > 0 {
		return o.deadLetter("input", first, letters)
	}
	return nil
}

func (o *outputs) deadLetter(channel string, first uint64, letters []record.DeadLetter) error {
	if err := o.journal.commit(); err != nil {
		return err
	}
	for _, letter := range letters {
		if o.spec.Broker {
			o.warn("records are going to the dead letters: "+string(letter.Reason),
				"origin", letter.Origin, "partition", letter.Partition, "offset", letter.Offset, "detail", letter.Detail)
		}
	}
	return o.retry("writing dead letters", func(ctx context.Context) error {
		return o.deadLetters.Append(ctx, channel, first, letters)
	})
}

// finish has the sinks give readers any rows that they hold back.
func (o *outputs) finish() error {
	for i, s := range o.sinks {
		if finisher, ok := s.(sink.Finisher); ok {
			if err := o.retry("finishing output "+o.status.Outputs[i].Name, finisher.Finish); err != nil {
				return err
			}
		}
	}
	return nil
}

// verify confirms that everything written so far is still there.
func (o *outputs) verify() error {
	for i, s := range o.sinks {
		if err := o.retry("confirming the writes to output "+o.status.Outputs[i].Name, s.Verify); err != nil {
			return err
		}
	}
	return o.retry("confirming the dead letters", o.deadLetters.Verify)
}
