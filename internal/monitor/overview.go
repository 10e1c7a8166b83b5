package monitor

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"tidemark/internal/kafkaconn"
	"tidemark/internal/monitor/advice"
	"tidemark/internal/monitor/letters"
	"tidemark/internal/plan/explain"
	"tidemark/internal/sink"
	"tidemark/internal/task"
)

// overview is all that the page shows. page/types.js describes it to the scripts.
type overview struct {
	Job      string    `json:"job"`
	Instance string    `json:"instance"`
	At       time.Time `json:"at"`
	Revision int       `json:"revision,omitempty"`
	Verdict  *verdict  `json:"verdict"`
	Notices  []string  `json:"notices,omitempty"`

	Triggered   bool         `json:"triggered,omitempty"`
	Query       string       `json:"query,omitempty"`
	Connections []connection `json:"connections,omitempty"`

	Points     []point         `json:"points,omitempty"`
	Operators  []operatorView  `json:"operators,omitempty"`
	Tasks      []taskView      `json:"tasks,omitempty"`
	Partitions []partitionView `json:"partitions,omitempty"`
	Outputs    []outputView    `json:"outputs,omitempty"`
	Letters    []letters.Shown `json:"letters,omitempty"`
	Advice     *advice.Advice  `json:"advice,omitempty"`
	Runs       []runView       `json:"runs,omitempty"`
}

type operatorView struct {
	Name       string   `json:"name"`
	Details    []string `json:"details"`
	Sources    []int    `json:"sources"`
	Rows       uint64   `json:"rows"`
	Rate       float64  `json:"rate"`
	Errors     uint64   `json:"errors"`
	StateBytes int      `json:"stateBytes"`
}

type taskView struct {
	Name            string    `json:"name"`
	Owner           string    `json:"owner"`
	State           string    `json:"state"`
	CheckpointAt    time.Time `json:"checkpointAt,omitzero"`
	CheckpointBytes int       `json:"checkpointBytes"`
}

type partitionView struct {
	Input     string   `json:"input"`
	Partition int32    `json:"partition"`
	Task      int      `json:"task"` // indexes Tasks
	Backlog   int64    `json:"backlog"`
	Watermark string   `json:"watermark"`
	Delay     *float64 `json:"delay"`
	Mark      string   `json:"mark,omitempty"`
	offset    int64
}

func newOverview(of *target, h *history) overview {
	o := overview{Instance: kafkaconn.ClientID(), At: time.Now()}
	if of.job == nil {
		o.Verdict = &verdict{waiting, "Starting", "The instance is connecting to Kafka and Redis."}
		return o
	}
	var stored []sink.StoredLetter
	var lettersErr error
	var asking sync.WaitGroup
	asking.Go(func() { stored, lettersErr = of.letters.get() })
	s := readJobStatus(of)
	asking.Wait()
	s.redisErr = cmp.Or(s.redisErr, lettersErr)
	o.Job, o.Points = of.job.Name, h.record(s)
	o.Verdict, o.Operators, o.Outputs = s.judge(), s.operatorViews(), s.outputViews()
	o.Tasks, o.Partitions = s.taskViews(), s.partitionViews()
	o.Advice = advice.Of(s.totals.Stats.Inputs, of.job.Ordering, of.canRevise())
	o.Notices, o.Runs = s.notices(), runViews(s.histories)
	revision := of.revisionStatus()
	if o.Revision = revision.Own; revision.Rebuild != nil && revision.Own == revision.Running {
		o.Notices = append(o.Notices, describeRebuild(revision))
	}
	o.Triggered, o.Query, o.Connections = of.triggered(), of.job.Query, of.connections()
	for i := range stored {
		o.Letters = append(o.Letters, letters.Show(&stored[i]))
	}
	return o
}

func (s *jobStatus) operatorViews() (views []operatorView) {
	for i, op := range s.plan.Operators {
		stats := s.totals.Stats.Operators[i]
		view := operatorView{
			Name: stats.Name, Details: append([]string{}, explain.Details(op)...), Sources: []int{},
			Rows: stats.Rows, Rate: s.rates[firstOperator+i], Errors: stats.Errors, StateBytes: stats.StateBytes,
		}
		for _, source := range op.Base().Sources {
			view.Sources = append(view.Sources, slices.Index(s.plan.Operators, source))
		}
		views = append(views, view)
	}
	return views
}

func (s *jobStatus) taskViews() (views []taskView) {
	for _, t := range s.tasks {
		views = append(views, taskView{t.Task, t.owner, s.stateOf(t), t.CheckpointAt, t.CheckpointBytes})
	}
	return views
}

func (s *jobStatus) stateOf(t taskStatus) string {
	switch {
	case t.owner == "" && (s.redisErr != nil || s.redisFull):
		return "unknown" // its owner cannot report
	case t.owner == "":
		return "no owner"
	case t.Problem != "" && t.Phase != task.Blocked:
		return "retrying"
	}
	return string(t.Phase)
}

func (s *jobStatus) partitionViews() (views []partitionView) {
	foremost := s.foremost()
	for i, t := range s.tasks {
		for _, partition := range t.Partitions {
			views = append(views, partitionView{
				Input: partition.Source(), Partition: partition.Partition, Task: i, Backlog: s.ends.Backlog(partition),
				Watermark: task.DescribeWatermark(partition.Watermark), Delay: s.secondsBehind(partition.Watermark),
				Mark: s.markOf(partition, foremost), offset: partition.Next,
			})
		}
	}
	slices.SortFunc(views, func(a, b partitionView) int {
		return cmp.Or(cmp.Compare(a.Input, b.Input), cmp.Compare(a.Partition, b.Partition))
	})
	return views
}
