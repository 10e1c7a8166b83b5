package trigger

import (
	"context"
	"crypto/rand"
	"fmt"
	"strconv"

	"tidemark/internal/job"
	"tidemark/internal/value"
)

// Command is a request from a person or another program. At most one part is set; none runs the whole log.
type Command struct {
	From    string `json:"from"`
	To      string `json:"to"`
	Rerun   string `json:"rerun"` // a time in the interval, or a run's number
	Stop    bool   `json:"stop"`
	Start   bool   `json:"start"`
	request string
}

// Refusal is the error for a command that makes no sense, or not in the trigger's present state.
type Refusal string

// Error implements error.
func (r Refusal) Error() string { return string(r) }

func refuse(format string, args ...any) error { return Refusal(fmt.Sprintf(format, args...)) }

// Send applies a command to a trigger's stored state, from any process, and gives the run that it queued, if any.
func Send(ctx context.Context, d *Definition, store Store, c Command) (queued *Run, err error) {
	c.request = rand.Text()
	history := history{definition: d, store: store}
	err = history.update(ctx, func(m Machine) (err error) {
		queued, err = m.Obey(c)
		return err
	})
	return queued, err
}

// Obey applies a command, and gives the run that it queued, if any.
func (m Machine) Obey(c Command) (*Run, error) {
	ranged := c.From != "" || c.To != ""
	if c.Stop && c.Start || (c.Stop || c.Start) && (ranged || c.Rerun != "") || ranged && c.Rerun != "" {
		return nil, refuse("give only one of a range, rerun, stop and start")
	}
	if c.Stop || c.Start {
		if c.Start && m.Stopped && m.Checked != 0 {
			m.Checked = m.Now
		}
		m.Stopped = c.Stop
		return nil, nil
	}
	if r := m.find(func(r *Run) bool { return r.Request != "" && r.Request == c.request }); r != nil {
		return r, nil
	}
	switch {
	case m.Stopped:
		return nil, refuse("the trigger is stopped; start it first")
	case m.room() <= 0:
		return nil, refuse("the trigger has %d runs open, which is the limit; try again when some are done", maxOpen)
	case c.Rerun != "":
		return m.rerun(c)
	case !ranged:
		return m.queue(Run{Cause: "manual", Request: c.request}), nil
	}
	work, err := parseRange(c.From, c.To, m.Now)
	if err != nil {
		return nil, err
	}
	return m.queue(Run{Work: work, Cause: "manual", Request: c.request}), nil
}

// maxAhead keeps a mistyped year from holding a place in the queue for good.
const maxAhead = 7 * value.Day

func parseRange(from, to string, now value.Time) (w Work, err error) {
	var fromOK, toOK bool
	w.From, fromOK = value.ParseTime(from)
	w.To, toOK = value.ParseTime(to)
	switch {
	case !fromOK || !toOK:
		return Work{}, refuse("a range needs two times such as 2026-01-31T08:00:00Z, not from %.40q to %.40q", from, to)
	case w.To <= w.From:
		return Work{}, refuse("the range must end later than it begins")
	case w.To > now+maxAhead:
		return Work{}, refuse("the range ends at %s, over %s from now", FormatTime(w.To), job.FormatSpan(maxAhead))
	}
	return w, nil
}

// rerun resumes a failed run from its checkpoint, or repeats a done one as a new run.
func (m Machine) rerun(c Command) (*Run, error) {
	r, err := m.named(c.Rerun)
	if err != nil {
		return nil, err
	}
	if later := m.find(func(other *Run) bool { return other.ID > r.ID && other.Work == r.Work && other.Status != Done }); later != nil && r.Interval {
		r = later
	}
	switch r.Status {
	case Done:
		return m.queue(Run{Work: r.Work, Interval: r.Interval, Cause: "rerun", Request: c.request}), nil
	case Failed:
		r.Status, r.Failures, r.NotBefore, r.Request = Waiting, 0, m.Now, c.request
		return r, nil
	default:
		return nil, refuse("run %d is %s; only one that is done or failed can be rerun", r.ID, r.Status)
	}
}

// named finds a run by its number or by a time in its range.
func (m Machine) named(name string) (*Run, error) {
	if id, err := strconv.ParseUint(name, 10, 64); err == nil {
		if r := m.find(func(r *Run) bool { return r.ID == id }); r != nil {
			return r, nil
		}
		return nil, refuse("the history holds no run %d", id)
	}
	at, ok := value.ParseTime(name)
	if !ok {
		return nil, refuse("rerun needs a run's number or a time such as 2026-01-31T08:00:00Z, not %.40q", name)
	}
	inIntervals := at > m.Origin && at <= m.Through
	if r := m.find(func(r *Run) bool { return r.Interval == inIntervals && r.From < at && at <= r.To }); r != nil {
		return r, nil
	}
	if d := m.Definition; d.Type == job.Tumbling && inIntervals {
		to := at.CeilTo(d.Every, d.Start)
		return &Run{Work: Work{From: max(to-d.Every, m.Origin), To: min(to, m.Through)}, Interval: true, Status: Done}, nil
	}
	return nil, refuse("the history holds no run that covers %s; give the range with from and to", FormatTime(at))
}
