package task

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"tidemark/internal/oracle"
	"tidemark/internal/record"
	"tidemark/internal/source"
	"tidemark/internal/stream"
)

// quietLog calls a function when the log is first found quiet, which closes every window at once.
type quietLog struct {
	source.Log
	quiet func()
}

func (l quietLog) Next(ctx context.Context, wanted []record.InputPartition, wait time.Duration) (*source.Chunk, error) {
	chunk, err := l.Log.Next(ctx, wanted, wait)
	if chunk != nil && chunk.QuietAt != 0 {
		l.quiet()
	}
	return chunk, err
}

// longEmission runs a job whose old events give 20 keys 1,000 windows each in one op, and calls atStart just before it.
func longEmission(t *testing.T, having string, atStart func(*owner)) (published []Status, stopped time.Time) {
	s := steadyJob(t, windowsOf("Hopping(minute, 1000, 1)"+having), 0)
	synctest.Test(t, func(*testing.T) {
		time.Sleep(time.Until(oracle.Origin.Go()) + 48*time.Hour)
		ctx, cancel := context.WithCancelCause(context.Background())
		defer cancel(nil)
		o := &owner{simulation: s, id: ID{}, cancel: cancel}
		s.kafka.owners[o.id] = o
		deps := o.deps()
		newLog := deps.NewLog
		deps.NewLog = func() source.Log { return quietLog{newLog(), func() { atStart(o) }} }
		deps.Publish = func(status Status) { published = append(published, status) }
		status, err := Run(ctx, s.spec, deps, o.id)
		if err != nil {
			t.Error(err)
		}
		published, stopped = append(published, status), time.Now()
	})
	return published, stopped
}

func TestLongEmissionKeepsReportingAndYieldsToAStop(t *testing.T) {
	var told time.Time
	published, stopped := longEmission(t, "", func(o *owner) {
		told = time.Now().Add(30 * time.Second)
		time.AfterFunc(30*time.Second, func() { o.cancel(errors.New("SIGTERM")) })
	})
	for i := 1; i < len(published); i++ {
		if silence := published[i].At.Sub(published[i-1].At); silence > 2*time.Second {
			t.Fatalf("no status for %s", silence)
		}
	}
	if written := published[len(published)-1].Outputs[0].Written; stopped.Sub(told) > 8*time.Second || written == 0 || written >= 20_000 {
		t.Errorf("it stopped %s after it was told to, with %d rows written", stopped.Sub(told), written)
	}
}

func TestLongOpThatWritesNothingYieldsToo(t *testing.T) {
	published, _ := longEmission(t, " HAVING COUNT(*) < 0", func(o *owner) {
		o.cancel(ErrLost)
		synctest.Wait()
	})
	busiest := slices.MaxFunc(published[len(published)-1].Stats.Operators, func(a, b stream.OperatorStats) int { return cmp.Compare(a.Rows, b.Rows) })
	if rows := busiest.Rows; rows < 200 || rows > 2000 {
		t.Errorf("the window gave %d rows after the task was lost", rows)
	}
}
