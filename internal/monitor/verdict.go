package monitor

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"tidemark/internal/app"
	"tidemark/internal/job"
	"tidemark/internal/monitor/advice"
	"tidemark/internal/monitor/letters"
	"tidemark/internal/plan"
	"tidemark/internal/plan/explain"
	"tidemark/internal/task"
	"tidemark/internal/value"
)

const (
	// patience is how far past its settings a job may fall before the verdict says so.
	patience = 30 * time.Second
	// A backlog counts from this many records, and this many seconds of reading.
	leastBacklog, backlogSeconds = 1000, 10
	// tightMemory is the share of the limit at which to warn; the job stops at 0.75.
	tightMemory = 0.6
	// staleIntervals is how many checkpoints a task may miss; a large state stretches the interval.
	staleIntervals = 10
	// leastDeadLetters is how many records must be set aside to raise an alarm. Fewer are only mentioned.
	leastDeadLetters = 5
)

const seeDeadLetters = "The dead letters say why."

type level string

const (
	healthy level = "healthy"
	waiting level = "waiting" // nothing is wrong, and nothing is coming out
	warning level = "warning"
	stopped level = "stopped"
)

// verdict answers the first question of the person on call.
type verdict struct {
	Level  level  `json:"level"`
	Title  string `json:"title"`
	Detail string `json:"detail"`
}

// judge gives the first finding. Causes come before their symptoms: an outage also builds a backlog.
func (s *jobStatus) judge() *verdict {
	checks := []func() *verdict{
		s.findRevision, s.findStoppage, s.findStart, s.findAbsence, s.findNothingUsable, s.findQuota, s.findBacklog, s.findHeldTime,
		s.findOldTime, s.findStrain, s.findLosses, s.findSilence, s.findUnusedPartition, s.findDeadEnd,
	}
	if s.triggered() {
		// A run reads a stretch of the past, so a backlog and old times are its normal state.
		checks = []func() *verdict{s.findStoppage, s.findStart, s.findTriggerTrouble, s.findAbsence, s.findQuota, s.findStrain, s.findNoRun}
	}
	for _, find := range checks {
		if found := find(); found != nil {
			return found
		}
	}
	return &verdict{healthy, "Healthy", "Every task is running and keeping up with its input." + s.pastLosses()}
}

func (s *jobStatus) findStoppage() *verdict {
	if found := s.findTask(func(t taskStatus) bool { return t.owner != "" && t.Phase == task.Blocked }); found != nil {
		return &verdict{stopped, fmt.Sprintf("Task %s is blocked on a row that it cannot write", found.Task),
			letters.Printable(found.Problem) + ". Remove the cause, or restart with on_error: drop."}
	}
	if s.redisFull || s.findTask(func(t taskStatus) bool { return t.owner != "" && strings.Contains(t.Problem, "OOM command") }) != nil {
		return &verdict{stopped, "Redis is full", "It has reached maxmemory and refuses writes. Raise that or delete keys, and the job carries on by itself."}
	}
	const resumes = ". The job carries on by itself when it is back."
	if s.redisErr != nil {
		return &verdict{stopped, "Redis is not answering", s.redisErr.Error() + resumes}
	}
	if s.kafkaErr != nil {
		return &verdict{stopped, "Kafka is not answering", s.kafkaErr.Error() + resumes}
	}
	if found := s.findTask(func(t taskStatus) bool { return t.owner != "" && t.Problem != "" }); found != nil {
		return &verdict{stopped, fmt.Sprintf("Task %s is retrying a call that fails", found.Task), letters.Printable(found.Problem)}
	}
	return nil
}

func (s *jobStatus) findStart() *verdict {
	switch {
	case s.noInstance:
		return &verdict{stopped, "No instance is up", "`processor run` resumes the job from its stored state."}
	case len(s.tasks) == 0 && (!s.triggered() || s.run != nil && !s.run.Ready()):
		return &verdict{waiting, "Starting", "The instance is checking its stored state and joining the consumer group."}
	}
	return nil
}

func (s *jobStatus) findQuota() *verdict {
	if s.findTask(func(t taskStatus) bool { return t.owner != "" && t.Throttled }) == nil {
		return nil
	}
	return &verdict{warning, "A Kafka quota is holding the job back",
		"The brokers are making it pause between reads. Raise consumer_byte_rate or request_percentage for its user or client id."}
}

func (s *jobStatus) findAbsence() *verdict {
	if found := s.findTask(func(t taskStatus) bool { return t.owner == "" }); found != nil {
		return &verdict{stopped, fmt.Sprintf("No instance is running task %s", found.Task),
			fmt.Sprintf("Kafka reassigns it at once after a clean stop, and within %s of a crash.", s.job.Kafka.SessionTimeout)}
	}
	if found := s.findTask(func(t taskStatus) bool { return t.Phase == task.Restoring }); found != nil {
		return &verdict{waiting, fmt.Sprintf("Task %s is restoring", found.Task), "Its results resume once it has loaded its checkpoint and replayed what came after."}
	}
	if found := s.findTask(func(t taskStatus) bool { return s.at.Sub(t.At) > patience }); found != nil {
		return &verdict{stopped, fmt.Sprintf("Task %s has made no progress for %s", found.Task, s.since(found.At)),
			"It is held up in one call to Kafka or Redis. See the log of " + found.owner + "."}
	}
	return nil
}

func (s *jobStatus) findNothingUsable() *verdict {
	for _, counts := range []rates{s.recent, s.counts()} {
		usable := slices.ContainsFunc(s.plan.Inputs, func(input *plan.Input) bool { return s.rowsOf(input, counts) > 0 })
		if counts[recordsRead] > 0 && counts[deadLetters] >= leastDeadLetters && !usable {
			return &verdict{stopped, "Every event is being set aside", seeDeadLetters}
		}
	}
	return nil
}

func (s *jobStatus) findBacklog() *verdict {
	backlog := s.backlog()
	if float64(backlog) < max(leastBacklog, backlogSeconds*s.rates[recordsRead]) {
		return nil
	}
	records := humanize.Comma(backlog) + " records are waiting"
	switch {
	case s.trend < 0:
		left := secondsSpan(float64(backlog) / -s.trend)
		return &verdict{waiting, "Catching up", fmt.Sprintf("%s; at this pace that takes %s.", records, spanText(left))}
	case s.trend > 0:
		return &verdict{warning, "Falling behind its input", records + ", and the number is rising. `processor check` says whether more instances would help."}
	}
	return &verdict{waiting, "Behind its input", records + "."}
}

func (s *jobStatus) findStrain() *verdict {
	if used, limit := app.LiveMemory(), uint64(app.MemoryLimit()); limit > 0 && float64(used) > tightMemory*float64(limit) {
		return &verdict{warning, "This instance is short of memory",
			"It holds " + advice.Percent(used, limit) + " of its limit and stops at 75%. The plan shows which step keeps the state."}
	}
	stale := max(staleIntervals*s.job.CheckpointInterval, 10*patience)
	if found := s.findTask(func(t taskStatus) bool { return !t.CheckpointAt.IsZero() && s.at.Sub(t.CheckpointAt) > stale }); found != nil {
		return &verdict{warning, fmt.Sprintf("Task %s has saved no checkpoint for %s", found.Task, s.since(found.CheckpointAt)),
			"A restart would replay all of that. See the log of " + found.owner + "."}
	}
	return nil
}

func (s *jobStatus) findLosses() *verdict {
	if count := s.recent[deadLetters]; count >= leastDeadLetters {
		return &verdict{warning, "Running, but setting some events aside",
			humanize.Commaf(count) + " recent records are missing from the results. " + seeDeadLetters}
	}
	// The advised settings leave one event in a thousand, so twice that is news.
	if adjusted, events := s.recent[eventsAdjusted], s.recent[eventsRead]; adjusted > events/500 {
		return &verdict{warning, "Running, but " + advice.Percent(adjusted, events) + " of events are given a later time",
			fmt.Sprintf("That is %s of the last %s. They may count in the wrong window. The tolerance advice shows what other settings would do.",
				humanize.Commaf(adjusted), humanize.Commaf(events))}
	}
	return nil
}

// pastLosses mentions, after a verdict that raises no alarm, the losses that are too few or too old to raise one.
func (s *jobStatus) pastLosses() (text string) {
	counts := s.counts()
	if count := counts[deadLetters]; count > 0 {
		text = " Records set aside so far: " + humanize.Commaf(count) + "."
	}
	if count, events := counts[eventsAdjusted], counts[eventsRead]; count > 0 {
		text += fmt.Sprintf(" Events given a later time so far: %s of %s (%s).", humanize.Commaf(count), humanize.Commaf(events), advice.Percent(count, events))
	}
	return text
}

func (s *jobStatus) findSilence() *verdict {
	if !s.measured || s.rates[recordsRead] > 0 || s.backlog() > 0 {
		return nil
	}
	return &verdict{waiting, "No events are arriving", "The job is running, and has read all that its topics hold." + s.pastLosses()}
}

// findDeadEnd names the first operator that has had rows and given none, for a job that has written nothing.
func (s *jobStatus) findDeadEnd() *verdict {
	counts := s.counts()
	if counts[rowsWritten] > 0 {
		return nil
	}
	hasGiven := func(op plan.Operator) bool { return s.rowsOf(op, counts) > 0 }
	for _, op := range s.plan.Operators {
		if hasGiven(op) || !slices.ContainsFunc(op.Base().Sources, hasGiven) {
			continue
		}
		if _, isWindow := op.(*plan.Window); isWindow {
			return &verdict{waiting, "No results yet: no window has closed", fmt.Sprintf("Step “%s” gives its rows when the watermark passes a window's end.", op.Base().Name)}
		}
		return &verdict{waiting, fmt.Sprintf("No results yet: no row has passed step “%s”", op.Base().Name), "The step: " + strings.Join(explain.Details(op), "; ") + "."}
	}
	return nil
}

func (s *jobStatus) counts() rates { return countsOf(&s.totals, len(s.plan.Operators)) }

func (s *jobStatus) rowsOf(op plan.Operator, counts rates) float64 {
	return counts[firstOperator+slices.Index(s.plan.Operators, op)]
}

func (s *jobStatus) since(at time.Time) string { return spanText(value.SpanOf(s.at.Sub(at))) }

func secondsSpan(seconds float64) value.Time {
	return value.Time(min(seconds, math.MaxInt32)) * value.Second
}

func spanText(span value.Time) string {
	unit := value.Second
	if span > value.Hour {
		unit = value.Minute
	}
	return job.FormatSpan(span / unit * unit)
}
