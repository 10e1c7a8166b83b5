package trigger

import (
	"strings"
	"testing"

	"tidemark/internal/job"
	"tidemark/internal/value"
)

const hourly = "type: tumbling, every: 1h, start: 2026-03-01, "

func TestBackfillKeepsToItsConcurrencyOffsetDelayAndEnd(t *testing.T) {
	b := newBench(t, "2026-03-01T03:20:00Z", hourly+"offset: 15m, delay: 10m, concurrency: 2, end: '2026-03-01T04:00:00Z'")
	b.expect("1 running 00:15-01:15", "2 running 01:15-02:15")
	b.finish(2, nil)
	b.expect("1 running 00:15-01:15", "3 waiting 02:15-03:15")
	b.moveTo("2026-03-01T03:25:00Z")
	b.finish(1, nil)
	b.expect("3 running 02:15-03:15")
	b.moveTo("2026-03-09")
	b.expect("3 running 02:15-03:15", "4 running 03:15-04:00")
	b.finish(3, nil)
	b.finish(4, nil)
	b.expect()
}

func TestARangeWaitsForItsLateEvents(t *testing.T) {
	b := newBench(t, "2026-03-01T01:00:01Z", hourly+"delay: 500ms")
	b.expect("1 waiting 00:00-01:00")
	b.moveTo("2026-03-01T01:00:01.001Z")
	b.expect("1 running 00:00-01:00")
}

func TestRetriesThenRerunUnblocksTheNextInterval(t *testing.T) {
	b := newBench(t, "2026-03-01T02:30:00Z", hourly+"concurrency: 2, retries: 1, retry_interval: 1m, depends_on: previous")
	b.expect("1 running 00:00-01:00", "2 waiting 01:00-02:00")
	first := b.Runs[0]
	b.finish(1, errTest)
	b.expect("1 waiting 00:00-01:00", "2 waiting 01:00-02:00")
	b.moveTo("2026-03-01T02:31:00Z")
	b.Finish(Outcome{Run: first, Err: errTest})
	b.expect("1 running 00:00-01:00", "2 waiting 01:00-02:00")
	b.finish(1, errTest)
	b.expect("1 failed 00:00-01:00", "2 waiting 01:00-02:00")
	b.obey(Command{Rerun: "2026-03-01T01:00:00Z"})
	b.refuses(Command{Rerun: "1"}, "is running")
	b.finish(1, nil)
	b.expect("2 running 01:00-02:00")
}

func TestDependencyOnAnotherJobNeedsEveryOverlappingInterval(t *testing.T) {
	other := newBench(t, "2026-03-01T01:30:00Z", "type: tumbling, every: 30m, start: 2026-03-01, concurrency: 2, retries: 0")
	b := newBench(t, "2026-03-01T01:30:00Z", hourly+"depends_on: first/half")
	b.others = map[job.TriggerRef]*State{{Job: "first", Trigger: "half"}: other.State}
	other.finish(2, nil)
	other.finish(1, errTest)
	b.moveTo("2026-03-01T01:31:00Z")
	b.expect("1 waiting 00:00-01:00")
	other.obey(Command{Rerun: "1"})
	other.finish(1, nil)
	b.moveTo("2026-03-01T01:32:00Z")
	b.expect("1 running 00:00-01:00")
}

func TestHistoryIsCappedAndSuccessHidesNoFailure(t *testing.T) {
	b := newBench(t, "2026-06-01", hourly+"retries: 0")
	b.finish(1, errTest)
	for id := range uint64(3 * keptRuns) {
		b.finish(id+2, nil)
	}
	b.expect("1 failed 00:00-01:00", "302 running 13:00-14:00")
	b.obey(Command{Rerun: "2026-03-01T02:30:00Z"})
	b.expect("1 failed 00:00-01:00", "302 running 13:00-14:00", "303 waiting 02:00-03:00")
	b.refuses(Command{Rerun: "2026-03-01T02:30:00Z"}, "is waiting")
	for id := range uint64(2 * keptRuns) {
		b.finish(id+302, errTest)
	}
	if len(b.Runs) != 2*keptRuns+1 || b.covers(at("2026-03-01"), at("2026-03-01T01:00:00Z")) {
		t.Fatalf("%d runs are kept, or a forgotten failure counts as done", len(b.Runs))
	}
}

func TestScheduleNeverFiresForThePastAndLeavesNoGap(t *testing.T) {
	b := newBench(t, "2026-03-01T02:10:00Z", "type: schedule, cron: 0 * * * *, end: '2026-03-01T12:30:00Z'")
	b.expect()
	b.moveTo("2026-03-01T03:00:02Z")
	b.expect("1 running 02:10-03:00")
	b.finish(1, nil)
	b.moveTo("2026-03-01T06:20:00Z") // an outage
	b.expect("2 running 03:00-06:00")
	b.finish(2, nil)
	b.obey(Command{Stop: true})
	b.moveTo("2026-03-01T08:20:00Z")
	b.refuses(Command{}, "stopped")
	b.obey(Command{Start: true})
	b.expect()
	b.moveTo("2026-03-05")
	b.expect("3 running 06:00-12:00")
	if b.Due() != value.Never {
		t.Fatalf("due at %s, past its end", b.Due())
	}
}

func TestOnceFiresOnceAndOnlyInTheFuture(t *testing.T) {
	const once = "type: schedule, at: '2026-03-01 09:00', start: 2026-03-01, time_zone: Europe/Berlin"
	newBench(t, "2026-03-01T08:30:00Z", once).expect()
	b := newBench(t, "2026-03-01T07:30:00Z", once)
	b.moveTo("2026-03-01T08:30:00Z")
	b.moveTo("2026-03-02T08:30:00Z")
	b.expect("1 running 23:00-08:00")
}

func TestStoppedTumblingWindowCatchesUp(t *testing.T) {
	b := newBench(t, "2026-03-01T01:30:00Z", hourly+"concurrency: 5")
	b.obey(Command{Stop: true})
	b.moveTo("2026-03-01T03:30:00Z")
	b.finish(1, nil)
	b.expect()
	b.obey(Command{Start: true})
	b.expect("2 running 01:00-02:00", "3 running 02:00-03:00")
}

func TestCommandsThatMakeNoSenseAreRefused(t *testing.T) {
	b := newBench(t, "2026-03-01", "type: manual")
	b.refuses(Command{From: "2026-01-01"}, "two times")
	b.refuses(Command{From: "2026-01-02", To: "2026-01-01"}, "later")
	b.refuses(Command{From: "2026-01-02", To: "2062-01-01"}, "from now")
	b.refuses(Command{Stop: true, Rerun: "1"}, "only one")
	b.refuses(Command{Rerun: "7"}, "no run 7")
	b.refuses(Command{Rerun: "2026-01-01"}, "no run that covers")
	for range maxOpen {
		b.obey(Command{})
	}
	b.refuses(Command{}, "limit")
}

func TestPrintKeepsAnErrorOnItsLine(t *testing.T) {
	b := newBench(t, "2026-03-01T01:30:00Z", hourly+"retries: 0")
	b.finish(1, Refusal("row \"a\"\n\x1b[2J"))
	var text strings.Builder
	must(t, b.Print(&text))
	for _, want := range []string{"0 done, 1 failed; the next interval ends at 2026-03-01T02:00:00Z", `row "a"\n\x1b[2J`} {
		if !strings.Contains(text.String(), want) {
			t.Errorf("no %q in:\n%s", want, &text)
		}
	}
}
