package trigger

import (
	"fmt"

	"tidemark/internal/job"
	"tidemark/internal/value"
)

// Definition is a trigger as one job uses it.
type Definition struct {
	job.Trigger
	// Settling is how long after a range's end its events may still arrive.
	Settling value.Time
}

// Machine changes a State. Applying the same outcome, sighting or command again changes nothing more.
type Machine struct {
	Definition *Definition
	*State
	Now value.Time
}

// Advance queues the intervals that have ended and starts the runs that may start.
// Others holds the states of the triggers that this one depends on.
func (m Machine) Advance(others map[job.TriggerRef]*State) {
	if !m.Stopped {
		switch m.Definition.Type {
		case job.Schedule:
			m.queueScheduled()
		case job.Tumbling:
			m.queueTumbling()
		}
		m.startRuns(others)
	}
	m.trim()
}

func (m Machine) queue(r Run) *Run {
	m.LastID++
	r.ID, r.Status, r.NotBefore = m.LastID, Waiting, m.Now+m.Definition.Delay
	if r.To != 0 {
		r.NotBefore = r.To + max(m.Definition.Delay, m.Definition.Settling+value.Tick)
	}
	m.Runs = append(m.Runs, r)
	return &m.Runs[len(m.Runs)-1]
}

func (m Machine) queueInterval(to value.Time) {
	m.queue(Run{Work: Work{From: m.Through, To: to}, Interval: true, Cause: string(m.Definition.Type)})
	m.Through = to
}

// queueScheduled makes one run of all the times that have come since the last look.
func (m Machine) queueScheduled() {
	if m.Checked == 0 {
		m.Checked = m.Now
	}
	if m.Origin == 0 {
		if m.Origin = m.Definition.Start; m.Origin == 0 {
			m.Origin = m.Now
		}
		m.Through = m.Origin
	}
	if due := m.Due(); due <= m.Now && m.room() > 0 {
		m.queueInterval(m.Definition.lastTime(due, m.Now))
	}
}

// queueTumbling keeps as many intervals open as may run at once, so a long backfill takes no room.
func (m Machine) queueTumbling() {
	if m.Origin == 0 {
		m.Origin, m.Through = m.Definition.Start, m.Definition.Start
	}
	wanted := m.Definition.Concurrency
	for i := range m.Runs {
		if r := &m.Runs[i]; r.Interval && r.open() {
			wanted--
		}
	}
	for ; wanted > 0 && m.Due() <= m.Now; wanted-- {
		m.queueInterval(m.Due())
	}
}

// Due is the end of the next interval to be queued, or value.Never.
func (m Machine) Due() value.Time {
	switch d := m.Definition; {
	case m.Origin == 0 || m.Through >= d.End:
		return value.Never
	case d.Type == job.Tumbling:
		return min((m.Through+value.Tick).CeilTo(d.Every, d.Start), d.End)
	default:
		return d.nextTime(max(m.Checked, m.Through))
	}
}

func (m Machine) startRuns(others map[job.TriggerRef]*State) {
	free := m.Definition.Concurrency - m.Count(Running)
	for i := range m.Runs {
		r := &m.Runs[i]
		if r.Status != Waiting || r.NotBefore > m.Now {
			continue
		}
		if r.Note = m.obstacle(r, others); r.Note == "" && free > 0 {
			r.Status, r.Started, r.Ended = Running, m.Now, 0
			free--
		}
	}
}

// obstacle names what a run depends on that is not done, or gives "".
func (m Machine) obstacle(r *Run, others map[job.TriggerRef]*State) string {
	if !r.Interval {
		return ""
	}
	if m.Definition.AfterPrevious && r.From > m.Origin && !m.covers(r.From-value.Tick, r.From) {
		return "needs the previous interval"
	}
	for _, ref := range m.Definition.DependsOn {
		switch other := others[ref]; {
		case other == nil || other.Origin == 0:
			return fmt.Sprintf("needs %s, which has not started, or is no schedule or tumbling window", ref)
		case r.From < other.Origin:
			return fmt.Sprintf("needs %s, which begins only at %s", ref, FormatTime(other.Origin))
		case !other.covers(r.From, r.To):
			return "needs " + ref.String()
		}
	}
	return ""
}

// Outcome is how one attempt at a run ended.
type Outcome struct {
	Run     Run // as it was started
	Summary string
	Err     error
}

// Finish records an outcome.
func (m Machine) Finish(o Outcome) {
	r := m.find(func(r *Run) bool { return *r == o.Run })
	if r == nil {
		return
	}
	if r.Ended = m.Now; o.Err == nil {
		r.Status, r.Note = Done, o.Summary
		m.Succeeded++
		m.Litter = append(m.Litter, r.ID)
		return
	}
	r.Failures++
	r.Status, r.NotBefore, r.Note = Waiting, m.Now+m.Definition.RetryInterval, brief(o.Err.Error())
	if r.Failures > m.Definition.Retries {
		r.Status = Failed
		m.Failed++
	}
}

func brief(note string) string { return fmt.Sprintf("%.600s", note) }
